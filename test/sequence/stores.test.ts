import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { parseConnectionUrl } from "../../lib/connection-url.js";
import { RowbridgeError } from "../../lib/errors.js";
import { idsOf } from "../../lib/id-supply.js";
import { MAX_ID } from "../../lib/sequences.js";
import { Allocator } from "../../services/sequence/allocator.js";
import { FolderWitness } from "../../services/sequence/folder-witness.js";
import { Store } from "../../services/sequence/store.js";
import { FLAVORS, startMysql } from "../../tools/servers/mysql.js";
import { scratchFolder } from "../../tools/servers/process.js";
import { IdLog } from "../support/ids.js";
import { proxyTo, Scene } from "../support/scene.js";
import { queryOn } from "../support/tables.js";

const away = () => Promise.reject(new RowbridgeError("unavailable", "it is away"));
const AWAY = { isDown: true, marks: away, accept: away };
const NOWHERE = "mysql://root@127.0.0.1:1";

describe.each(FLAVORS)("leases from %s", (flavor) => {
  let server, sql;
  beforeAll(async () => {
    server = await startMysql({ flavor, args: ["--auto-increment-increment=7", "--sql-mode=ANSI_QUOTES"] });
    sql = queryOn(await server.connect());
  });
  afterAll(() => server.close());

  /** Three databases, a witness, and a log of what instances on them have leased. */
  function scene() {
    const databases = [1, 2, 3].map(() => Scene.newName());
    const urls = databases.map((name) => `${server.url}/${name}`);
    const marks = new FolderWitness(join(scratchFolder("marks"), "marks"));
    const log = new IdLog();
    const instance = (own: string[], { witness = marks, ...more }: Record<string, unknown> = {}) => {
      const stores = own.map((url, place) => new Store("abc"[place]!, parseConnectionUrl(url)));
      onTestFinished(async () => void (await Promise.all(stores.map((store) => store.disconnect()))));
      const allocator = new Allocator(
        { name: "s", stores, start: 1n, max: MAX_ID, adopts: [], ...more },
        witness,
      );
      const lease = async (place: number, count = 10) => {
        const ids = [...idsOf([await allocator.lease(place, count)])];
        log.add(ids);
        return ids;
      };
      return Object.assign(lease, { allocator });
    };
    const set = (place: number, change: string) =>
      sql(`UPDATE ${databases[place]}._rowbridge_sequences SET ${change}`);
    onTestFinished(() => expect(log.repeats()).toEqual([]));
    return { databases, urls, instance, log, set };
  }

  test("I1: four instances race for blocks of 10", async () => {
    const { urls, instance, log } = scene();
    // With no witness but the other store, as when ZooKeeper is away.
    const race = async (lease) => {
      for (let round = 0; round < 50; round++) await lease(round % 2);
    };
    await Promise.all([1, 2, 3, 4].map(() => race(instance(urls.slice(0, 2), { witness: AWAY }))));
    expect(log.count).toBe(2000);
  });

  test("I1: a block whose reply is lost is never used", async () => {
    const { urls, databases, instance } = scene();
    const proxy = await proxyTo(urls[0]!);
    const lease = instance([proxy.url]);
    expect(await lease(0, 3)).toEqual([1n, 2n, 3n]);
    proxy.loseReplyTo = (request) => request.includes("SET high");
    await expect(lease(0, 3)).rejects.toMatchObject({ code: "unavailable" });
    expect(await sql(`SELECT high FROM ${databases[0]}._rowbridge_sequences`)).toEqual([{ high: "6" }]);
    proxy.loseReplyTo = undefined;
    expect(await lease(0, 3)).toEqual([7n, 8n, 9n]);
  });

  test("I2: each store yields its own remainder, and one that is far behind is brought close", async () => {
    const { urls, instance, set } = scene();
    const lease = instance(urls);
    expect([await lease(0, 2), await lease(1, 2), await lease(2, 2)]).toEqual([
      [1n, 4n],
      [2n, 5n],
      [3n, 6n],
    ]);
    await set(0, "high = 9007199254740993");
    expect([await lease(0, 2), await lease(1, 1)]).toEqual([
      [9007199254740994n, 9007199254740997n],
      [9007199254740995n],
    ]);
  });

  test("I2: swapped, repeated, dropped and altered stores are refused, at the start and later", async () => {
    const {
      urls: [a, b, c],
      instance,
      set,
    } = scene() as ReturnType<typeof scene> & { urls: string[] };
    const lease = instance([a, b]);
    await Promise.all([lease(0), lease(1)]);
    const refused = { code: "misconfigured" };
    for (const place of [0, 1]) await expect(instance([b, a])(place)).rejects.toMatchObject(refused);
    await expect(instance([a, a])(1)).rejects.toThrow(
      "is recorded as store 1 of 2 for sequence s, and is listed as 2 of 2",
    );
    await expect(instance([a])(0)).rejects.toMatchObject(refused);
    await expect(instance([c, a])(0)).rejects.toMatchObject(refused);
    await expect(instance([c])(0)).rejects.toThrow("has had 2 stores");
    for (const change of [
      "id_offset = 1",
      "id_offset = 2, stride = 3, next_stride = 3",
      "stride = 2, next_stride = 2, format = 2",
    ]) {
      await set(1, change);
      await expect(lease(1)).rejects.toMatchObject(refused);
      await lease(0);
    }
  });

  test.each([
    ["the other store", (urls) => urls.slice(0, 2), { witness: AWAY }],
    ["the outside witness", (urls) => [urls[0], NOWHERE], {}],
  ])("I3: %s keeps a store that went back, or was emptied, from repeating", async (_, choose, options) => {
    const { urls, databases, instance, set } = scene();
    await instance(urls.slice(0, 2))(1);
    const [first, second] = [instance(choose(urls), options), instance(choose(urls), options)];
    await first(0, 200);
    await second(0, 300);
    await set(0, "high = 500");
    expect((await first(0))[0]).toBeGreaterThan(999n);
    await set(0, "high = 500");
    await instance(choose(urls), options)(0);
    await sql(`DROP DATABASE ${databases[0]}`);
    await instance(choose(urls), options)(0);
  });

  test("I3: with no witness, a store serves on only where one has vouched for it", async () => {
    const { urls, instance } = scene();
    const proxy = await proxyTo(urls[1]!);
    const known = instance([urls[0]!, proxy.url], { witness: AWAY });
    await known(0);
    proxy.refusing = true;
    proxy.cut();
    const [, last] = await known(0, 2);
    await expect(instance([urls[0]!, proxy.url], { witness: AWAY })(0)).rejects.toThrow(
      "may have been restored",
    );

    proxy.refusing = false;
    await known.allocator.review();
    expect(await known.allocator.layout.stores[1]!.marks("s")).toMatchObject([{ offset: 1, high: last }]);
  });

  test("stores are added while instances with the old list go on leasing", async () => {
    const { urls, instance, log } = scene();
    for (const count of [1, 2]) {
      const old = instance(urls.slice(0, count));
      await old(0);
      const leasing = (async () => {
        for (let round = 0; ; round++) await old(round % count);
      })().catch((error) => error);
      const grown = [1, 2].map(() => instance(urls.slice(0, count + 1)));
      const blocks = await Promise.all(grown.flatMap((lease) => [lease(count, 500), lease(0, 500)]));
      expect(await leasing).toMatchObject({ code: "misconfigured" });
      expect(blocks[0]!.every((id) => id % BigInt(count + 1) === 0n)).toBe(true);
    }
    expect(log.count).toBeGreaterThan(4000);
  });

  test("a store is not added while an old one is away, and a copy from before the addition is mended", async () => {
    const {
      urls: [a, b],
      instance,
      set,
    } = scene() as ReturnType<typeof scene> & { urls: string[] };
    await instance([a])(0);
    await expect(instance([NOWHERE, b])(1)).rejects.toThrow("can't take another store yet");
    const lease = instance([a, b]);
    await Promise.all([lease(0), lease(1)]);
    await set(0, "stride = 1, next_stride = 1, high = 5");
    await expect(instance([a])(0)).rejects.toThrow("has had 2 stores");
    expect((await lease(0)).every((id) => id % 2n === 1n)).toBe(true);
  });

  test("a sequence that looks new does not begin while a store that may know better is away", async () => {
    const { urls, instance } = scene();
    await instance([urls[0]!], { witness: new FolderWitness(scratchFolder("lost")) })(0);
    await expect(instance([NOWHERE, urls[1]!])(1)).rejects.toThrow("can't begin yet");
    expect(await instance(urls.slice(0, 2))(1, 1)).toEqual([12n]);
  });

  test("old tables are passed, though their rows were deleted, and may then be dropped", async () => {
    const { urls, databases, instance } = scene();
    const table = `${databases[0]}.Old`;
    await sql(`CREATE DATABASE ${databases[0]}; CREATE TABLE ${table} (id BIGINT AUTO_INCREMENT PRIMARY KEY) ENGINE=MyISAM;
      INSERT INTO ${table} VALUES (5), (900); DELETE FROM ${table} WHERE id = 900`);
    expect((await instance([urls[0]!], { adopts: ["Old"] })(0))[0]).toBeGreaterThan(900n);
    await sql(`DROP TABLE ${table}`);
    await instance([urls[0]!], { adopts: ["Old"] })(0);
  });

  test("a witness that never answers holds up no block for good, and one that fails is named", async () => {
    const { urls, instance } = scene();
    const witness = { isDown: false, marks: async () => [], accept: async () => undefined };
    const lease = instance([urls[0]!], { witness });
    await lease(0);
    witness.accept = () => new Promise(() => {});
    await lease(0);
    witness.accept = away;
    await lease(0);
    expect([...lease.allocator.witnessFailures.values()]).toEqual(["it is away"]);
  });

  test("the last IDs of 64 bits come exactly, and then no more", async () => {
    const { urls, instance } = scene();
    const lease = instance(urls.slice(0, 2), { start: MAX_ID - 3n });
    expect([await lease(0), await lease(1)]).toEqual([
      [MAX_ID - 2n, MAX_ID],
      [MAX_ID - 3n, MAX_ID - 1n],
    ]);
    for (const place of [0, 1]) await expect(lease(place)).rejects.toMatchObject({ code: "exhausted" });
  });
});
