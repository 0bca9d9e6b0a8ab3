import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { expect, onTestFinished, test } from "vitest";
import { SequenceClient } from "../../client/index.js";
import { ConfigServiceDefinition } from "../../lib/gen/rowbridge/config/v1/config.js";
import { Strategy } from "../../lib/gen/rowbridge/config/v1/resources.js";
import { SequenceServiceDefinition } from "../../lib/gen/rowbridge/sequence/v1/sequence.js";
import { Peer } from "../../lib/rpc/client.js";
import { IdLog, oddShare } from "../support/ids.js";
import { pipelineFile, Rowbridge, rowbridge } from "../support/rowbridge.js";
import { eventually, proxyTo, Scene, useServers } from "../support/scene.js";

const servers = useServers();
const token = "Planted7Token é&=";
const name = "namespaces/default/sequences/video";

/** A process with the stores odd and even, on two servers. */
async function start(sequences: object, setup?: string) {
  const scene = await Scene.open(servers, setup);
  const stores = {
    odd: { url: `${servers.source.url}/${scene.db}` },
    even: { url: `${servers.target.url}/${scene.copyDb}` },
  };
  const file = (own: object, rest: Record<string, object> = {}) => ({
    ...rest,
    connections: { ...stores, ...rest.connections },
    sequences: own,
  });
  const process = (scene.rowbridge = await new Rowbridge(file(sequences), {
    env: { VIDEO_TOKEN: token },
  }).start());
  const peer = new Peer(process.grpcAddress, {});
  onTestFinished(() => peer.close());
  const service = peer.client(SequenceServiceDefinition);
  const singles = async (count: number) =>
    (await Promise.all(Array.from({ length: count }, () => service.nextId({ token })))).map(({ id }) => id);
  const get = async (query: string) => {
    const response = await fetch(`http://${process.httpAddress}/seq?${query}`);
    return [response.status, await response.text()] as const;
  };
  return {
    scene,
    process,
    file,
    stores,
    service,
    singles,
    get,
    config: peer.client(ConfigServiceDefinition),
  };
}

test("a token unlocks its own sequence, through every way in, and a wrong one never gives a number", async () => {
  const { process, service, get, config } = await start({
    video: { stores: ["odd"], token: "${env:VIDEO_TOKEN}" },
    wide: { stores: ["odd"], token: "w", start: "9007199254740993" },
  });
  const query = new URLSearchParams({ token }).toString();
  expect(await service.nextId({ token })).toEqual({ id: 1n });
  expect(await service.nextIds({ token, count: 2, sequence: "video" })).toEqual({ ids: [2n, 3n] });
  expect([await get(query), await get(`${query}&count=2`)]).toEqual([
    [200, "4"],
    [200, "5\n6\n"],
  ]);
  expect((await process.command("id", "--token", token, "--count", "2")).stdout).toBe("7\n8\n");
  const replies = service.leaseRanges(
    Readable.from([
      { token, count: 3 },
      { token: "w", count: 1 },
    ]),
  );
  expect(await Readable.from(replies).toArray()).toEqual([
    { ranges: [{ first: 9n, step: 1, count: 3 }] },
    { ranges: [{ first: 9007199254740993n, step: 1, count: 1 }] },
  ]);
  expect(await get("token=w")).toEqual([200, "9007199254740994"]);
  expect((await process.command("id", "wide", "--token", "w", "--json")).stdout).toBe(
    '{"ids":["9007199254740995"]}\n',
  );

  for (const request of [
    {},
    { token: "video" },
    { token: `${token} ` },
    { sequence: "video" },
    { token: "w", sequence: "video" },
  ]) {
    await expect(service.nextId(request)).rejects.toMatchObject({ code: "unauthenticated" });
  }
  for (const [wrong, status] of [
    ["", 401],
    ["token=x", 401],
    ["token=w&count=0", 400],
    ["token=w&count=1e3", 400],
    ["token=w&count=100001", 400],
  ]) {
    expect(await get(wrong)).toEqual([status, expect.stringMatching(/^[a-z]/)]);
  }
  expect((await service.nextIds({ token, count: 100_000 })).ids).toHaveLength(100_000);

  const exported = (await process.command("export")).stdout;
  expect(exported).toContain("${env:VIDEO_TOKEN}");
  const env = { VIDEO_TOKEN: token, WIDE_TOKEN: "w" };
  expect(
    (await rowbridge(["apply", pipelineFile(exported), "--server", process.grpcAddress], { env })).stdout,
  ).toBe("No changes.\n");
  const told = [
    await config.getSequence({ name }),
    await config.listRevisions({ parent: name }),
    exported,
    process.output,
  ];
  expect(told[0]).toMatchObject({ token: "", tokenDigest: "" });
  expect(JSON.stringify(told, (_, value) => (typeof value === "bigint" ? 0 : value))).not.toContain(
    "Planted",
  );
  await expect(config.deleteConnection({ name: "namespaces/default/connections/odd" })).rejects.toThrow(
    "in use by sequence video",
  );
  await expect(config.updateSequence({ sequence: { name, token: "w" } })).rejects.toThrow(
    "another sequence has this token",
  );
  await config.updateSequence({ sequence: { name, token: "new" } });
  await eventually(async () =>
    expect([(await get(query))[0], (await get("token=new"))[0]]).toEqual([401, 200]),
  );
});

test("a second store is added, and strategies are switched, with no restart and no repeat", async () => {
  const { process, file, singles, config } = await start({ video: { stores: ["odd"], token } });
  const log = new IdLog();
  const draw = async (count: number) => {
    const ids = await singles(count);
    log.add(ids);
    return ids;
  };
  await draw(50);
  let isDrawing = true;
  const drawing = (async () => {
    while (isDrawing) await draw(5);
  })();
  expect(
    await process.reload(
      file({ video: { stores: ["odd", "even"], token, strategy: "preferred", preferred: "even" } }),
    ),
  ).toBe(true);
  await eventually(async () => expect(oddShare(await draw(100))).toBe(0));
  isDrawing = false;
  await drawing;

  const cases = [
    [{ strategy: Strategy.PREFERRED }, 1, 0],
    [{ strategy: Strategy.ROUND_ROBIN }, 0.5, 0],
    [{ strategy: Strategy.WEIGHTED, weights: [1, 4] }, 0.2, 0.08],
    [{ strategy: Strategy.RANDOM }, 0.5, 0.1],
  ] as const;
  for (const [routing, share, margin] of cases) {
    await config.updateSequence({
      sequence: { name, ...routing },
      updateMask: ["strategy", "weights", "preferred"],
    });
    await eventually(async () =>
      expect(Math.abs(oddShare(await draw(500)) - share)).toBeLessThanOrEqual(margin),
    );
  }
  expect(log.repeats()).toEqual([]);

  expect(await process.reload(file({ video: { stores: ["even", "odd"], token } }))).toBe(false);
  expect(process.output).toMatch(
    /sequences\.video\.stores\[0\]: store even at .* is recorded as store 2 of 2/,
  );
  expect((await process.command("status")).stdout).toMatch(/^video +odd +[\d,]+ +up\nvideo +even/m);
});

test("a sequence ends at its max with a clear error, and goes on when that is raised", async () => {
  const { process, service, get, config } = await start({
    video: { stores: ["odd", "even"], token, start: 5, max: 12 },
  });
  await expect(service.nextIds({ token, count: 9 })).rejects.toThrow(
    "has reached its highest ID, 12, and this instance has 8 left",
  );
  const client = new SequenceClient({ servers: [process.grpcAddress], token });
  onTestFinished(() => client.close());
  expect([...(await client.take(7)), await client.next()].sort((a, b) => Number(a - b))).toEqual([
    5n,
    6n,
    7n,
    8n,
    9n,
    10n,
    11n,
    12n,
  ]);
  await expect(client.next()).rejects.toMatchObject({ code: "exhausted" });
  expect((await get(new URLSearchParams({ token }).toString()))[0]).toBe(410);
  await config.updateSequence({ sequence: { name, max: 1000n } });
  expect(await eventually(() => client.next())).toBeGreaterThan(12n);
  client.close();
  await expect(client.next()).rejects.toThrow("has been closed");
});

test("I3: with one store, the data folder keeps its marks through a crash", async () => {
  const { scene, process, service } = await start({ video: { stores: ["odd"], token } });
  const { ids } = await service.nextIds({ token, count: 1000 });
  await process.kill();
  await scene.source("UPDATE _rowbridge_sequences SET high = 500");
  await process.start();
  expect(BigInt((await process.command("id", "--token", token)).stdout)).toBeGreaterThan(ids.at(-1)!);
});

test("check names each fault of a sequence, and writes nothing", async () => {
  const scene = await Scene.open(servers);
  const url = `${servers.source.url}/${scene.db}`;
  const connections = {
    a: { url },
    twin: { url: (await proxyTo(url)).url },
    cache: { url: servers.redis.url },
  };
  const check = (sequences: object) => rowbridge(["check", pipelineFile({ connections, sequences })]);
  const offline = await check({
    s: { stores: ["a", "a", "b"], weights: [1], preferred: "a", start: 9, max: 8 },
  });
  expect(offline.stderr.match(/(?<=sequences\.s)\S*(?=:)/g)!.sort()).toEqual([
    ".max",
    ".preferred",
    ".stores[1]",
    ".stores[2]",
    ".token",
    ".weights",
  ]);
  const live = await check({ s: { stores: ["a", "twin"], token }, t: { stores: ["cache"], token: "t" } });
  expect([live.code, live.stderr]).toEqual([
    2,
    expect.stringMatching(/twin is the same database as a[^]*a redis connection can't be a store/),
  ]);
  expect((await check({ s: { stores: ["a"], token } })).code).toBe(0);
  expect(await scene.source("SHOW TABLES")).toEqual([]);
});

test("a rule gives each row an ID, which outlasts updates, a new key, a crash and a fresh copy", async () => {
  const sequences = { video: { stores: ["odd", "even"], token } };
  const { scene, process, file, config } = await start(
    sequences,
    "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)",
  );
  const from = `${scene.db}.t`;
  await scene.target(
    "CREATE TABLE theirs (n BIGINT PRIMARY KEY, id INT NOT NULL, v INT, note INT DEFAULT 7, KEY (id))",
  );
  const rules = [
    { from, columns: { source_id: "id", v: "v" }, table: { name: "made", sequence: "video" } },
    { from, table: { name: "theirs", mode: "replace", sequence: { name: "video", column: "n" } } },
  ];
  expect(
    await process.reload(file(sequences, scene.file({ mirror: [{ from, table: { sequence: "video" } }] }))),
  ).toBe(false);
  expect(process.output).toContain('the rule writes "id" already');
  expect(await process.reload(file(sequences, scene.file({ mirror: rules })))).toBe(true);

  const both =
    "SELECT id AS n, source_id AS id, v FROM made UNION ALL SELECT n, id, v FROM theirs ORDER BY id";
  const idsByKey = async () => {
    const rows = await scene.source("SELECT id, v FROM t ORDER BY id");
    await eventually(async () =>
      expect(await scene.target(both)).toMatchObject(rows.flatMap((row) => [row, row])),
    );
    const held = await scene.target(both);
    expect(new Set(held.map(({ n }) => n)).size).toBe(held.length);
    return (id: number) =>
      held
        .filter((row) => row.id === id)
        .map(({ n }) => n)
        .sort();
  };
  const before = await idsByKey();
  await scene.source(
    "UPDATE t SET v = 9 WHERE id = 1; UPDATE t SET id = 20 WHERE id = 2; DELETE FROM t WHERE id = 3",
  );
  await config.snapshotPipeline({ name: `namespaces/default/pipelines/${scene.mirror}` });
  await expect(config.deleteSequence({ name })).rejects.toThrow(`in use by pipeline ${scene.mirror}`);
  await process.restart();
  await scene.source("INSERT INTO t VALUES (3, 0); ALTER TABLE t ADD w INT");
  await process.waitForCaughtUp();
  const after = await idsByKey();
  expect([after(1), after(20)]).toEqual([before(1), before(2)]);
  expect(after(3)).not.toEqual(before(3));
  expect((await scene.target("SHOW CREATE TABLE made"))[0]!["Create Table"]).toMatch(
    /`id` bigint.* NOT NULL[^]*PRIMARY KEY \(`id`\)[^]*UNIQUE KEY `rule_key` \(`source_id`\)/,
  );
});

test("an ID that the table has already stops the pipeline, and a higher start lets it go on", async () => {
  const video = { stores: ["odd"], token };
  const { scene, process, file } = await start(
    { video },
    "CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (7)",
  );
  await scene.target("CREATE TABLE t (n BIGINT PRIMARY KEY, id INT UNIQUE); INSERT INTO t VALUES (1, 99)");
  const mirror = [{ from: `${scene.db}.t`, table: { sequence: { name: "video", column: "n" } } }];
  await process.reload(file({ video }, scene.file({ mirror })));
  const { error } = await process.waitForState(scene.mirror, "stopped");
  expect(error!.remedy).toContain("Raise the sequence's `start`");

  await process.reload(file({ video: { ...video, start: 1_000_000 } }, scene.file({ mirror })));
  await process.command("resume", scene.mirror);
  await eventually(async () =>
    expect(await scene.target("SELECT id FROM t ORDER BY n")).toEqual([{ id: 99 }, { id: 7 }]),
  );
});

test("status names a witness that can keep no marks", async () => {
  const { process, service } = await start({ video: { stores: ["odd", "even"], token } });
  await service.nextId({ token });
  // A running process would make the folder again.
  await process.kill();
  const marks = join(process.dataFolder, "marks");
  rmSync(marks, { recursive: true });
  writeFileSync(marks, "");
  await process.start();
  await eventually(async () => {
    await process.command("id", "--token", token);
    expect((await process.command("status")).stdout).toMatch(/video.*a witness keeps no marks: ENOTDIR/);
  });
});
