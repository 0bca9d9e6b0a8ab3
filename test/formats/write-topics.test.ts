import kafkajs from "kafkajs";
import { describe, expect, test } from "vitest";
import { RowbridgeError } from "../../lib/errors.js";
import {
  Format,
  OnError,
  OnTruncate,
  type DeepPartial,
  type Rule,
} from "../../lib/gen/rowbridge/config/v1/resources.js";
import { eventually, Scene, useServers } from "../support/scene.js";
import { MemoryTopics, type KeptMessage } from "./memory-topics.js";

const servers = useServers();
const TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v TEXT)";
const CANAL = { format: Format.CANAL_JSON };

/** Each rule reads `t` and writes the topic `out`, unless it says otherwise. */
async function publishing(setup: string, rules: DeepPartial<Rule>[], onError = OnError.UNSPECIFIED) {
  const { source, db } = await Scene.open(servers, setup);
  const topics = new MemoryTopics();
  topics.maxMessageBytes = 4000;
  const lane = await topics.follow(servers.source.url, {
    onError,
    rules: rules.map((rule) => ({
      ...rule,
      from: (rule.from ?? ["t"]).map((table) => `${db}.${table}`),
      topic: { name: "out", ...rule.topic },
    })),
  });
  const stopped = (cause: RegExp) =>
    eventually(async () => expect(lane.status().error?.message).toMatch(cause));
  return { source, db, topics, stopped };
}

function summary({ key, value }: KeptMessage): string {
  if (value === "") return `tombstone ${key}`;
  const { op, before, after } = JSON.parse(value);
  return [op, key, before?.v, after?.v].filter(Boolean).join(" ");
}

test("publishes the snapshot and then every change, in the partition that Kafka gives the key", async () => {
  const { source, topics } = await publishing(`${TABLE}; INSERT INTO t VALUES (1, 'a')`, [
    { topic: { partitions: 6 } },
  ]);
  await source("UPDATE t SET v = 'b'; UPDATE t SET v = 'c'; UPDATE t SET id = 2; DELETE FROM t");
  expect((await topics.counted("out", 8)).map(summary)).toEqual([
    ...['r {"id":1} a', 'u {"id":1} a b', 'u {"id":1} b c', 'd {"id":1} c', 'tombstone {"id":1}'],
    ...['c {"id":2} c', 'd {"id":2} c', 'tombstone {"id":2}'],
  ]);
  await source(`INSERT INTO t SELECT seq * seq, 'x' FROM seq_1_to_200`);
  const messages = await topics.counted("out", 208);
  const [{ gtid, server }] = (await source("SELECT @@last_gtid AS gtid, @@server_id AS server")) as [never];
  expect(JSON.parse(messages[207]!.value).source).toMatchObject({
    gtid,
    server_id: Number(server),
    row: 199,
  });

  const partitionOf = kafkajs.Partitioners.DefaultPartitioner();
  const partitionMetadata = Array.from({ length: 6 }, (_, partitionId) => ({ partitionId })) as never;
  expect(messages.map(({ partition }) => partition)).toEqual(
    messages.map(({ key }) =>
      partitionOf({ topic: "out", partitionMetadata, message: { key, value: null } }),
    ),
  );
});

test("a row that enters the filter is an insert, and one that leaves it a delete", async () => {
  const rule = { where: "v != 'hidden'", exclude: ["secret"] };
  const { source, topics } = await publishing(`${TABLE}; ALTER TABLE t ADD secret INT`, [rule]);
  await source("INSERT INTO t VALUES (1, 'hidden', 7); UPDATE t SET v = 'a'; UPDATE t SET v = 'hidden'");
  const messages = await topics.counted("out", 3);
  expect(messages.map(summary)).toEqual(['c {"id":1} a', 'd {"id":1} a', 'tombstone {"id":1}']);
  expect(JSON.stringify(messages.map(({ value }) => value))).not.toMatch(/hidden|secret/);
});

test("a table with no key stays in one partition, with no keys and no tombstones", async () => {
  const { source, topics } = await publishing("CREATE TABLE t (v TEXT)", [{ topic: { partitions: 6 } }]);
  await source("INSERT INTO t VALUES ('a'), ('b'); UPDATE t SET v = 'c' WHERE v = 'a'; DELETE FROM t");
  const messages = await topics.counted("out", 5);
  expect(messages.map(summary)).toEqual(["c a", "c b", "u a c", "d c", "d b"]);
  expect(new Set(messages.map(({ partition }) => partition)).size).toBe(1);
});

test("Canal's messages hold several rows, within the size limit and in order for each key", async () => {
  const { source, topics } = await publishing(TABLE, [{ topic: { ...CANAL, partitions: 3 } }]);
  await source(`INSERT INTO t SELECT seq, 'a' FROM seq_1_to_900; UPDATE t SET v = 'b'; DELETE FROM t`);
  const histories = () => {
    const byId = new Map<string, string[]>();
    for (const { value, partition } of topics.messages) {
      const { data, type } = JSON.parse(value);
      for (const { id } of data) byId.set(id, [...(byId.get(id) ?? []), `${type} ${partition}`]);
    }
    return [...byId.values()];
  };
  await eventually(async () => expect(histories().flat()).toHaveLength(2700));
  expect([...new Set(histories().map(String))].sort()).toEqual(
    [0, 1, 2].map((p) => `INSERT ${p},UPDATE ${p},DELETE ${p}`),
  );
  expect(topics.messages.length).toBeLessThan(100);
  expect(Math.max(...topics.messages.map(({ bytes }) => bytes.length))).toBeLessThanOrEqual(4000);
});

test.each([Format.DEBEZIUM_JSON, Format.CANAL_JSON])(
  "an oversized change is parked whole (format %i)",
  async (format) => {
    const { source, topics } = await publishing(
      `${TABLE}; INSERT INTO t VALUES (1, 'a')`,
      [{ topic: { format } }],
      OnError.PARK,
    );
    await source("UPDATE t SET id = 2, v = REPEAT('x', 5000); INSERT INTO t VALUES (3, 'after')");
    expect((await topics.counted("out", 2))[1]!.value).toContain('"v":"after"');
    expect(topics.parked).toHaveLength(1);
    expect(JSON.stringify(topics.parked)).toMatch(/its message needs \d+ bytes/);

    await source("UPDATE t SET v = 'mended' WHERE id = 2");
    expect((await topics.counted("out", 3))[2]!.value).toMatch(/"v":"mended".*("op":"c"|"type":"INSERT")/);
  },
);

test("an oversized row stops the pipeline by default", async () => {
  const { source, topics, stopped } = await publishing(TABLE, [{}]);
  await source("INSERT INTO t VALUES (1, REPEAT('x', 5000))");
  await stopped(/id=1.*"out" takes 4000/);
  expect(topics.messages).toEqual([]);
});

test("a schema change that alters published rows is followed by a fresh copy", async () => {
  const { source, topics } = await publishing(`${TABLE}; INSERT INTO t VALUES (1, 'a')`, [{}]);
  await source("ALTER TABLE t ADD plain INT; UPDATE t SET v = 'b'");
  expect((await topics.counted("out", 2)).map(summary)).toEqual(['r {"id":1} a', 'u {"id":1} a b']);
  await source("ALTER TABLE t ADD filled INT DEFAULT 5");
  expect(JSON.parse((await topics.counted("out", 3))[2]!.value)).toMatchObject({
    op: "r",
    after: { filled: 5 },
  });
  await source("ALTER TABLE t CHANGE v w TEXT");
  expect(JSON.parse((await topics.counted("out", 4))[3]!.value)).toMatchObject({
    op: "r",
    after: { w: "b" },
  });
});

describe("TRUNCATE", () => {
  test.each(["before", "after"])(
    "is in every partition once, despite an outage %s its commit",
    async (moment) => {
      const { source, topics } = await publishing(TABLE, [{ topic: { partitions: 3 } }]);
      topics.fault = (when, messages) => {
        if (when !== moment || !messages.some(({ isInEveryPartition }) => isInEveryPartition)) return;
        topics.fault = undefined;
        throw new RowbridgeError("unavailable", "the broker went away");
      };
      await source("INSERT INTO t VALUES (1, 'a'); TRUNCATE t; INSERT INTO t VALUES (2, 'b')");
      const messages = await topics.counted("out", 5);
      expect(topics.fault).toBeUndefined();
      expect(messages.map(summary)).toEqual(['c {"id":1} a', "t", "t", "t", 'c {"id":2} b']);
      expect(messages.filter((one) => one.isInEveryPartition).map(({ partition }) => partition)).toEqual([
        0, 1, 2,
      ]);
    },
  );

  test("also stands for a table that is created again, and names it in a shared Canal topic", async () => {
    const { source, db, topics } = await publishing(`${TABLE}; CREATE TABLE u LIKE t`, [
      { from: ["*"], topic: CANAL },
    ]);
    await source(`DROP TABLE t; ${TABLE}`);
    expect(JSON.parse((await topics.counted("out", 1))[0]!.value)).toMatchObject({
      ...{ type: "TRUNCATE", isDdl: true, database: db, table: "t", data: null },
      sql: `TRUNCATE TABLE \`${db}\`.\`t\``,
    });
  });

  test.each<[string, DeepPartial<Rule>[]]>([
    ["in Maxwell's format", [{ topic: { format: Format.MAXWELL_JSON } }]],
    ["with text values", [{ topic: { textValues: true } }]],
    ["in a Debezium topic with another table", [{ from: ["*"] }]],
    [
      "beside a rule that keeps its rows",
      [{ topic: CANAL }, { topic: CANAL, onTruncate: OnTruncate.IGNORE }],
    ],
  ])("stops the pipeline %s", async (_, rules) => {
    const { source, topics, stopped } = await publishing(`${TABLE}; CREATE TABLE u LIKE t`, rules);
    await source("TRUNCATE t");
    await stopped(/was truncated.*on_truncate: ignore/);
    expect(topics.messages).toEqual([]);
  });

  test("is left out on request", async () => {
    const { source, topics } = await publishing(TABLE, [{ onTruncate: OnTruncate.IGNORE }]);
    await source("TRUNCATE t; INSERT INTO t VALUES (2, 'b')");
    expect((await topics.counted("out", 1)).map(summary)).toEqual(['c {"id":2} b']);
  });
});
