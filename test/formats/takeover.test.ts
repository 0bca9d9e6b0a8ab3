import { pino } from "pino";
import { describe, expect, test } from "vitest";
import { Format, OnTruncate, TableMode } from "../../lib/gen/rowbridge/config/v1/resources.js";
import { connectors } from "../../services/sink-writer/connectors.js";
import { Lane } from "../../services/sink-writer/lane/lane.js";
import type { Feed } from "../../services/sink-writer/lane/queue.js";
import { canal, canalDdl, memoryFeed, partitionSpec, typesOf, type Reading } from "../support/memory-feed.js";
import { eventually, Scene, useServers } from "../support/scene.js";
import { MemoryTopics, type KeptMessage } from "./memory-topics.js";

const servers = useServers();
const { CANAL_JSON, CANAL_PROTOBUF, DEBEZIUM_JSON, MAXWELL_JSON } = Format;
const TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v INT)";
const FILLED = `${TABLE}; INSERT INTO t VALUES (7, 7)`;
const TRUNCATE = canalDdl("TRUNCATE", "TRUNCATE t");
const AGAIN = [canalDdl("ERASE", "DROP TABLE t"), canalDdl("CREATE", TABLE)];
const STRAYS = /d\.t was truncated, and .* holds rows that Rowbridge did not write.*rowbridge resume/;

const row = (id: number, name = "v") =>
  canal("INSERT", { id: "int", [name]: "int" }, [{ id: `${id}`, [name]: `${id}` }]);
const ids = async (scene: Scene) => (await scene.target("SELECT id FROM t ORDER BY id")).map(({ id }) => id);

/** Runs one partition's lane from its checkpoint to the end of its messages. Gives its error and the way out. */
async function read(
  scene: Scene,
  messages: object[] | Feed,
  { format = CANAL_JSON, ...reading }: Reading & { format?: Format } = {},
) {
  const feed = Array.isArray(messages) ? memoryFeed(messages) : messages;
  const spec = partitionSpec(format, feed, { target: `${servers.target.url}/${scene.copyDb}`, ...reading });
  const lane = new Lane(
    { ...spec, lane: `${scene.db}/${spec.lane}` },
    { connectors, log: pino({ enabled: false }), park: async () => {}, onChange() {} },
  );
  lane.start();
  await eventually(async () => expect(lane.status().caughtUp || lane.status().error).toBeTruthy());
  await lane.stop();
  const { error } = lane.status();
  return error && `${error.message}. ${error.remedy}`;
}

describe("a TRUNCATE on a target that an earlier consumer filled", () => {
  test.each([
    ["after a row", [row(1), TRUNCATE]],
    ["as the first message", [TRUNCATE]],
    ["as a plain statement", [canalDdl("QUERY", "TRUNCATE t")]],
    ["as a table that is made again", AGAIN],
  ])("stops until its rows are gone: %s", async (_, first) => {
    const scene = await Scene.open(servers);
    await scene.target(FILLED);
    const messages = [...first, row(2)];
    expect(await read(scene, messages)).toMatch(STRAYS);
    expect(await read(scene, messages)).toMatch(STRAYS);
    await scene.target("DELETE FROM t WHERE id = 7");
    expect(await read(scene, messages)).toBeUndefined();
    expect(await ids(scene)).toEqual([2]);
  });

  test("is applied once the partitions have written every row, and spares other markers", async () => {
    const scene = await Scene.open(servers);
    await scene.target(`CREATE TABLE t (id INT, v INT, shard CHAR(1), PRIMARY KEY (shard, id));
      INSERT INTO t VALUES (1, 0, 'a'), (2, 0, 'a'), (9, 0, 'b')`);
    const rule = { table: { marker: [{ name: "shard", value: "a" }] } };
    const part = (id: string, messages) =>
      read(scene, memoryFeed(messages, true), { id, rule, isAlone: false });
    expect(await part("0", [row(1)])).toBeUndefined();
    expect(await part("1", [row(2), TRUNCATE, row(4)])).toBeUndefined();
    expect(await part("2", [TRUNCATE])).toBeUndefined();
    expect(await part("0", [row(1), TRUNCATE])).toBeUndefined();
    expect(await ids(scene)).toEqual([4, 9]);
  });

  test("stops a patch only while a row has a value to clear", async () => {
    const scene = await Scene.open(servers);
    await scene.target(`${FILLED}, (1, NULL), (2, NULL)`);
    const rule = { key: ["id"], columns: [{ name: "id" }, { name: "v" }], table: { mode: TableMode.PATCH } };
    expect(await read(scene, [row(1), TRUNCATE], { rule })).toMatch(STRAYS);
    await scene.target("UPDATE t SET v = NULL WHERE id = 7");
    expect(await read(scene, [row(1), TRUNCATE], { rule })).toBeUndefined();
    expect(await scene.target("SELECT DISTINCT v FROM t")).toEqual([{ v: null }]);
  });

  test("stops in partition 0 of several, though that has none of the rows, unless it is ignored", async () => {
    const scene = await Scene.open(servers);
    await scene.target(FILLED);
    expect(await read(scene, [TRUNCATE], { isAlone: false })).toMatch(/other partitions/);
    expect(await read(scene, AGAIN.slice(0, 1), { id: "1", isAlone: false })).toBeUndefined();
    expect(await read(scene, AGAIN, { id: "1", isAlone: false })).toMatch(/other partitions/);
    expect(
      await read(scene, [TRUNCATE, row(1)], { rule: { onTruncate: OnTruncate.IGNORE } }),
    ).toBeUndefined();
    expect(await ids(scene)).toEqual([1, 7]);
  });

  test("takes the lane's own rows when a replay starts with it", async () => {
    const scene = await Scene.open(servers);
    expect(await read(scene, [row(1)])).toBeUndefined();
    expect(await read(scene, [TRUNCATE], { pipeline: { snapshots: [{ id: "1" }] } })).toBeUndefined();
    expect(await ids(scene)).toEqual([]);
  });

  test.each([
    ["keys", { key: ":${source_table()}:${id}" }, ["SET", ":t:7", "{}"], ["DEL", ":t:7"], [":t:2", ":t:3"]],
    [
      "members",
      { key: ":t:all", member: "${id}" },
      ["SADD", ":t:all", "7"],
      ["SREM", ":t:all", "7"],
      [":t:all"],
    ],
  ])("stops on Redis for %s that are in no partition's ledger", async (_, redis, fill, mend, left) => {
    const scene = await Scene.open(servers);
    const call = ([name, key, ...rest]: string[]) => scene.redis.call(name!, scene.db + key, ...rest);
    const reading = {
      target: servers.redis.url,
      isAlone: false,
      rule: { redis: { ...redis, key: scene.db + redis.key } },
    };
    const part = (id: string, messages) => read(scene, memoryFeed(messages, true), { id, ...reading });
    await call(fill);
    await call(["SET", ":other:1", "kept"]);
    expect(await part("0", [row(1)])).toBeUndefined();
    expect(await part("1", [TRUNCATE, row(2)])).toMatch(STRAYS);
    await call(mend);
    expect(await part("1", [TRUNCATE, row(2)])).toBeUndefined();
    expect(await part("0", [row(1), TRUNCATE, row(3)])).toBeUndefined();
    const keys = await scene.redis.keys(`${scene.db}:*`);
    expect(keys.map((key) => key.slice(scene.db.length)).sort()).toEqual([":other:1", ...left]);
    if ("member" in redis) expect(await call(["SMEMBERS", ":t:all"])).toEqual(["2", "3"]);
  });
});

test.each([
  ["RENAME COLUMN v TO w", /"v" renamed to "w" before any of its rows/, "w"],
  ["CHANGE V w INT", /"V" renamed to "w" before any of its rows/, "w"],
  ["ADD w INT DEFAULT 7", /gained the column "w"/, "w"],
])("%s before any row stops until the target has followed", async (clause, cause, name) => {
  const scene = await Scene.open(servers);
  await scene.target(FILLED);
  const harmless = canalDdl("ALTER", "ALTER TABLE t MODIFY v INT, ADD plain INT, ADD INDEX (v)");
  const messages = [harmless, canalDdl("ALTER", `ALTER TABLE t ${clause}`), row(1, name)];
  expect(await read(scene, messages)).toMatch(cause);
  await scene.target(`ALTER TABLE t ${clause}`);
  expect(await read(scene, messages)).toBeUndefined();
  expect(await scene.target("SELECT w FROM t ORDER BY id")).toEqual([{ w: 1 }, { w: 7 }]);
});

describe("a fresh copy through a topic", () => {
  function feedOf(kept: KeptMessage[]): Feed {
    const feed = memoryFeed(kept.map(({ key, bytes }) => [Buffer.from(key), bytes]));
    return {
      ...feed,
      async *read(cursor) {
        for await (const page of feed.read(cursor)) {
          const messages = page.messages.map((message) => ({
            ...message,
            isInEveryPartition: kept[Number(message.cursor())]!.isInEveryPartition,
          }));
          yield { ...page, messages };
        }
      },
    };
  }

  async function chain(topic: { format: Format; schema?: boolean }, table = TABLE) {
    const scene = await Scene.open(servers, `${table}; INSERT INTO t SELECT seq, seq FROM seq_1_to_30`);
    const topics = new MemoryTopics();
    const from = [`${scene.db}.t`];
    const publish = (rule = {}, snapshots: object[] = []) =>
      topics.follow(servers.source.url, {
        snapshots,
        rules: [{ from, topic: { name: "out", partitions: 2, ...topic }, ...rule }],
      });
    const drain = async (messages = topics.messages, reading = {}) => {
      const rule = { from, ...typesOf({ id: "int", v: "int" }) };
      for (const id of [0, 1]) {
        const feed = feedOf(messages.filter(({ partition }) => partition === id));
        expect(
          await read(scene, feed, { format: topic.format, id: `${id}`, isAlone: false, rule, ...reading }),
        ).toBeUndefined();
      }
    };
    const marks = () => topics.messages.filter((one) => one.isInEveryPartition && one.partition === 0);
    return { scene, topics, publish, drain, marks };
  }

  test.each([
    { format: DEBEZIUM_JSON },
    { format: DEBEZIUM_JSON, schema: true },
    { format: CANAL_JSON },
    { format: CANAL_PROTOBUF },
    { format: MAXWELL_JSON },
  ])("removes what a changed `where` leaves out, only at its end: %o", async (topic) => {
    const { scene, topics, publish, drain, marks } = await chain(topic);
    await (await publish()).stop();
    expect(marks()).toEqual([]);
    await publish({ where: "v > 27" });
    expect(marks().map(({ key }) => /copy-\w+/.exec(key)![0])).toEqual(["copy-start", "copy-end"]);
    if ("schema" in topic) expect(JSON.parse(marks()[0]!.key).payload).toEqual({ id: null });
    await drain(topics.messages.slice(0, -2));
    expect(await ids(scene)).toHaveLength(30);
    await drain();
    expect(await ids(scene)).toEqual([28, 29, 30]);
    // To a reader that knows no marks, they are messages with no change.
    const plain = topics.messages.map((one) => ({ ...one, isInEveryPartition: false }));
    await drain(plain, { pipeline: { snapshots: [{ id: "1" }] } });
    expect(await ids(scene)).toHaveLength(30);
  });

  test("follows a swapped table, and a snapshot after unlogged deletes", async () => {
    const { scene, publish, drain, marks } = await chain({ format: CANAL_JSON });
    const lane = await publish();
    await scene.source(`CREATE TABLE u LIKE t; INSERT INTO u VALUES (1, 1), (2, 2), (40, 40);
      RENAME TABLE t TO old, u TO t`);
    await eventually(async () => expect(marks()).toHaveLength(2));
    await lane.stop();
    await drain();
    expect(await ids(scene)).toEqual([1, 2, 40]);
    await scene.source("SET sql_log_bin = 0; DELETE FROM t WHERE id = 2; SET sql_log_bin = 1");
    await publish({}, [{ id: "1" }]);
    await drain();
    expect(await ids(scene)).toEqual([1, 40]);
  });

  test("S5: follows a dropped partition", async () => {
    const ranges = "(PARTITION low VALUES LESS THAN (29), PARTITION high VALUES LESS THAN MAXVALUE)";
    const { scene, publish, drain } = await chain(
      { format: CANAL_JSON },
      `${TABLE} PARTITION BY RANGE (id) ${ranges}`,
    );
    const lane = await publish();
    await scene.source("ALTER TABLE t DROP PARTITION low");
    await eventually(async () => {
      await drain();
      expect(await ids(scene)).toEqual([29, 30]);
    });
    expect(lane.status().lastError).toBeUndefined();
  });

  test("sweeps nothing if the reader was moved past a part of it", async () => {
    const { scene, topics, publish, drain } = await chain({ format: CANAL_JSON });
    await (await publish()).stop();
    const first = topics.messages.length;
    await publish({}, [{ id: "1" }]);
    await drain(topics.messages.slice(0, first + 2));
    const feed = feedOf(topics.messages.slice(-2, -1));
    const pipeline = { snapshots: [{ id: "1" }] };
    expect(
      await read(scene, feed, { isAlone: false, rule: { from: [`${scene.db}.t`] }, pipeline }),
    ).toBeUndefined();
    expect(await ids(scene)).toHaveLength(30);
  });

  test("of a table with no key doubles no row", async () => {
    const { scene, publish, drain } = await chain({ format: CANAL_JSON }, "CREATE TABLE t (id INT, v INT)");
    await (await publish()).stop();
    await publish({ where: "v > 28" });
    await drain();
    expect(await ids(scene)).toEqual([29, 30]);
  });
});
