import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { SequenceClient } from "../../client/index.js";
import { FAST_SEQUENCE_SERVICE } from "../../lib/rpc/packed-ids.js";
import { Cluster, type ServiceProcess } from "../../tools/servers/cluster.js";
import { startMysql, type OwnMysqlServer } from "../../tools/servers/mysql.js";
import { freePort, scratchFolder } from "../../tools/servers/process.js";
import { FaultProxy } from "../../tools/servers/proxy.js";
import { startZooKeeper } from "../../tools/servers/zookeeper.js";
import { IdLog, oddShare } from "../support/ids.js";
import { rowbridge } from "../support/rowbridge.js";
import { eventually } from "../support/scene.js";
import { queryOn } from "../support/tables.js";
import { linkTo } from "../support/zookeeper.js";

let zookeeper,
  configStore,
  cluster: Cluster,
  stores: OwnMysqlServer[],
  proxies: FaultProxy[],
  instances: ServiceProcess[];
const TOKENS = ["many", "both", "restored", "alone"];

beforeAll(async () => {
  [zookeeper, configStore, ...stores] = await Promise.all([
    startZooKeeper(),
    startMysql(),
    startMysql(),
    startMysql(),
  ]);
  proxies = await Promise.all(stores.map(({ url }) => FaultProxy.start(url)));
  cluster = new Cluster({ zookeeper: zookeeper.address, store: `${configStore.url}/store` });
  const ports = [await freePort(), await freePort(), await freePort()];
  [, ...instances] = await Promise.all([
    cluster.add("config"),
    ...ports.map((port) => cluster.add("sequence", "--listen", `${port}`)),
  ]);
  await cluster.apply({
    connections: { odd: { url: proxies[0]!.url }, even: { url: proxies[1]!.url } },
    sequences: Object.fromEntries(TOKENS.map((token) => [token, { stores: ["odd", "even"], token }])),
  });
  for (const instance of instances) await ready(instance);
});
afterAll(() =>
  Promise.all([cluster, zookeeper, configStore, stores, proxies].flat().map((one) => one?.close())),
);

const serviceOf = ({ grpcAddress }: ServiceProcess) =>
  cluster.peer(grpcAddress).client(FAST_SEQUENCE_SERVICE);
const batch = async (instance: ServiceProcess, token: string, count: number) =>
  (await serviceOf(instance).nextIds({ token, count })).ids;
const ready = (instance: ServiceProcess) => eventually(() => batch(instance, "alone", 1));

/** Draws until both stores serve. */
async function expectBothServing(instance: ServiceProcess, token: string, log: IdLog): Promise<void> {
  const remainders = new Set();
  await eventually(async () => {
    const ids = await batch(instance, token, 100_000);
    log.add(ids);
    expect(remainders.add(ids[0]! % 2n).size).toBe(2);
  });
}

test("three instances hand out 10 million IDs while stores and instances are killed, and no call fails", async () => {
  const log = new IdLog();
  const client = new SequenceClient({
    servers: instances.map(({ grpcAddress }) => grpcAddress),
    token: "many",
  });
  onTestFinished(() => client.close());
  /** Calls the instances in every way, until the fault has passed and a million more IDs have come. */
  const during = async (fault: () => Promise<unknown>, spared = instances) => {
    let goal = Infinity;
    const callers = [
      ...spared.map((instance) => async () => log.add(await batch(instance, "many", 2000))),
      ...spared.map(
        (instance) => async () => log.add([(await serviceOf(instance).nextId({ token: "many" })).id]),
      ),
      async () => (log.add(await client.take(999)), log.add([await client.next()])),
    ];
    const calling = callers.map(async (call) => {
      // The pause keeps the log within memory while a process starts.
      for (; log.count < goal; await sleep(goal === Infinity ? 20 : 0)) await call();
    });
    await Promise.all([fault().then(() => (goal = log.count + 1_000_000)), ...calling]);
  };
  const crash = (place: number) => {
    const victim = instances[place]!;
    return during(
      () =>
        victim
          .stop()
          .then(() => victim.start())
          .then(ready),
      instances.filter((one) => one !== victim),
    );
  };

  for (const [place, store] of stores.entries()) {
    // Whatever the store had not yet written to its disk is lost.
    await during(() => store.stop());
    await crash(place);
    await during(() => store.start());
    for (const instance of instances) await expectBothServing(instance, "many", log);
  }
  await crash(2);
  await during(async () => proxies[0]!.silence());
  for (const instance of instances) await expectBothServing(instance, "many", log);
  let lost = 0;
  proxies[1]!.loseReplyTo = (request) => /sequences` SET high.*'many'/.test(`${request}`) && lost++ === 0;
  await during(() =>
    eventually(async () => {
      const requests = Readable.from([{ token: "many", count: 100_000_000 }]);
      await Readable.from(serviceOf(instances[0]!).leaseRanges(requests)).toArray();
      expect(lost).toBeGreaterThan(0);
    }),
  );
  while (log.count < 10_000_000) await during(async () => {});
  expect(log.repeats()).toEqual([]);
}, 300_000);

test("I2: with both stores down the stock runs out, calls fail, and the stores rejoin by themselves", async () => {
  const [instance, log] = [instances[0]!, new IdLog()];
  await expectBothServing(instance, "both", log);
  await Promise.all(stores.map((store) => store.stop("SIGTERM")));
  const before = log.count;
  const failure = await (async () => {
    for (;;) log.add(await batch(instance, "both", 20_000));
  })().catch((error) => error);
  expect(log.count).toBeGreaterThan(before);
  expect(failure).toMatchObject({
    code: "unavailable",
    message: expect.stringMatching(/store odd .*; store even/),
  });
  expect((await fetch(`http://${instance.httpAddress}/healthz`)).status).toBe(503);
  await Promise.all(stores.map((store) => store.start()));
  await expectBothServing(instance, "both", log);
  expect(log.repeats()).toEqual([]);
});

test("I3: a store restored from an old copy repeats nothing, though the other is down and the instance is new", async () => {
  const [[odd, even], log] = [stores as [OwnMysqlServer, OwnMysqlServer], new IdLog()];
  const copy = join(scratchFolder("copy"), "data");
  await Promise.all([odd.stop("SIGTERM"), even.stop("SIGTERM")]);
  cpSync(odd.dataFolder, copy, { recursive: true });
  await odd.start();
  for (const instance of instances) log.add(await eventually(() => batch(instance, "restored", 50_000)));

  await Promise.all([odd.stop(), ...instances.map((instance) => instance.stop())]);
  rmSync(odd.dataFolder, { recursive: true });
  cpSync(copy, odd.dataFolder, { recursive: true });
  await odd.start();
  instances = [await instances[0]!.start()];
  await ready(instances[0]!);
  for (let round = 0; round < 5; round++) log.add(await batch(instances[0]!, "restored", 100_000));
  await even.start();
  expect(log.repeats()).toEqual([]);
});

test("a config service passes calls on", async () => {
  const id = () => rowbridge(["id", "--token", "alone", "--server", cluster.address]);
  await eventually(async () => expect((await id()).stdout).toMatch(/^\d+\n$/));
  const seq = (query: string) => fetch(`http://${cluster.named("config-1").httpAddress}/seq?${query}`);
  expect(await (await seq("token=alone&count=2")).text()).toMatch(/^\d+\n\d+\n$/);
  expect([(await seq("token=x")).status, (await seq("token=alone&namespace=none")).status]).toEqual([
    401, 404,
  ]);
});

test("a config service passes over an instance that has died", async () => {
  const victim = await cluster.add("sequence");
  await ready(victim);
  await victim.stop();
  for (let call = 0; call < 6; call++)
    expect((await fetch(`http://${cluster.named("config-1").httpAddress}/seq?token=alone`)).status).toBe(200);
});

test("--tokens-from follows the old service's nodes, and carries on above its tables", async () => {
  const link = await linkTo(zookeeper);
  const table = (name: string, id: string) =>
    `CREATE TABLE old.${name} (id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, stub CHAR(1) NOT NULL UNIQUE) ENGINE=MyISAM;
     REPLACE INTO old.${name} VALUES (${id}, '0');`;
  for (const [place, id] of ["41", "9007199254740994"].entries()) {
    await queryOn(await stores[place]!.connect())(
      `CREATE DATABASE old; ${table("invoice_seq", id)} ${table("video_seq", "7")} ${table("Video_Seq", "3")}`,
    );
  }
  await link.create("/seq");
  await link.create("/seq/token", { text: "billing=invoice_seq\r\n" });
  const urls = stores.map(({ url }) => `${url}/old`).join();
  const instance = await cluster.add(
    "sequence",
    "--zookeeper",
    `${zookeeper.address}/moved`,
    "--tokens-from",
    "/seq",
    "--stores",
    urls,
  );
  const get = async (token: string) =>
    (await fetch(`http://${instance.httpAddress}/seq?token=${token}`)).text();
  const some = async (token: string) =>
    (await Promise.all(Array.from({ length: 40 }, () => get(token)))).map(BigInt);
  const ids = await eventually(() => some("billing"));
  expect(ids.every((id) => id > 9007199254740994n)).toBe(true);
  expect(new Set(ids).size).toBe(40);

  await link.create("/seq/strategy", { text: "preferred:2" });
  await eventually(async () => expect(oddShare(await some("billing"))).toBe(0));
  await link.write("/seq/token", "video=video_seq\nclip=Video_Seq\nnew=absent_seq");
  await eventually(async () => expect(await get("video")).toBe("8"));
  expect(await get("clip")).toBe("10");
  expect([await get("billing"), await get("new")]).toEqual([
    expect.stringContaining("wrong"),
    expect.stringContaining("no table old.absent_seq"),
  ]);
  await instance.stop();
});

test("an instance serves on while ZooKeeper and the config service are down, and then a store too", async () => {
  const [instance, log] = [instances[0]!, new IdLog()];
  await expectBothServing(instance, "alone", log);
  await Promise.all([zookeeper.stop(), cluster.named("config-1").stop()]);
  const lease = async () => {
    const replies = serviceOf(instance).leaseRanges(Readable.from([{ token: "alone", count: 100_000_000 }]));
    return (await Readable.from(replies).toArray())[0].ranges;
  };
  // More than any stock holds.
  for (let round = 0; round < 6; round++) await lease();
  await stores[1]!.stop();
  for (let round = 0; round < 6; round++) await lease();
  log.add(await batch(instance, "alone", 1000));
  expect(log.repeats()).toEqual([]);
});
