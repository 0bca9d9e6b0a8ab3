import { afterAll, beforeAll, expect, test } from "vitest";
import { Cluster, type ServiceProcess } from "../../tools/servers/cluster.js";
import { startKafka, type KafkaServer } from "../../tools/servers/kafka.js";
import { startMysql } from "../../tools/servers/mysql.js";
import { startRedis } from "../../tools/servers/redis.js";
import { startZooKeeper } from "../../tools/servers/zookeeper.js";
import { RandomWrites } from "../support/random-writes.js";
import { eventually } from "../support/scene.js";
import { queryOn, type Query } from "../support/tables.js";

const PARTITIONS = 6;
const READERS = ["mysql", "redis"];
const writes = new RandomWrites(300);
let kafka: KafkaServer, cluster: Cluster, zookeeper, mysql, redisServer, redis, sql: Query, writer: Query;
let ticks = 0;

beforeAll(async () => {
  [kafka, zookeeper, mysql, redisServer] = await Promise.all([
    startKafka(),
    startZooKeeper(),
    startMysql(),
    startRedis(),
  ]);
  [sql, writer, redis] = [
    queryOn(await mysql.connect()),
    queryOn(await mysql.connect()),
    redisServer.connect(),
  ];
  await writer(`CREATE DATABASE shop; USE shop; ${writes.schema}; CREATE TABLE ticks (id INT PRIMARY KEY)`);
  const env = { ROWBRIDGE_SESSION_TIMEOUT: "4s" };
  cluster = await new Cluster({ zookeeper: zookeeper.address, store: `${mysql.url}/store`, env }).start();
  const reader = (connection: string, topic: string, format: string, rules: object[]) => ({
    source: { connection: "bus", topic, format },
    target: { connection },
    instances: 3,
    rules,
  });
  await cluster.apply({
    connections: {
      shop: { url: mysql.url },
      bus: { url: kafka.url },
      copy: { url: `${mysql.url}/copy` },
      cache: { url: redisServer.url },
    },
    pipelines: {
      capture: {
        source: { connection: "shop" },
        target: { connection: "bus" },
        rules: [
          { from: "shop.*", topic: { name: "canal", format: "canal-json", partitions: PARTITIONS } },
          { from: "shop.*", topic: { name: "debezium", schema: true, partitions: PARTITIONS } },
        ],
      },
      mysql: reader("copy", "canal", "canal-json", [{ from: "shop.*" }]),
      redis: reader("cache", "debezium", "debezium-json", [
        { from: "shop.t", redis: { key: "t:${id}" } },
        { from: "shop.ticks", redis: { type: "counter", key: "ticks" } },
      ]),
    },
  });
});
afterAll(async () => {
  await writes.stop();
  await cluster?.close();
  await Promise.all([kafka, zookeeper, mysql, redisServer].map((server) => server?.close()));
});

const soon = (assertions: () => Promise<void>) =>
  eventually(assertions, 90_000).catch((error) => {
    error.message += `\n${cluster.logs()}`;
    throw error;
  });

/** Enough new rows to reach every partition. A counter shows any that is applied twice. */
async function tick(): Promise<void> {
  await sql(`INSERT INTO shop.ticks VALUES ${Array.from({ length: 40 }, () => `(${++ticks})`).join()}`);
}

async function expectFlowing(): Promise<void> {
  await tick();
  await soon(async () => {
    expect(await sql("SELECT id FROM copy.ticks")).toHaveLength(ticks);
    expect(await redis.get("ticks")).toBe(`${ticks}`);
  });
}

/** Each partition streams on one worker, and each of these workers has its share. */
const sharedBy = (workers: ServiceProcess[]) =>
  soon(async () => {
    const share = PARTITIONS / workers.length;
    const expected = workers.flatMap(({ name }) => Array(share).fill(`${name} streaming`)).sort();
    for (const id of READERS) {
      const { partitions = [] } = await cluster.pipeline(id);
      expect(partitions.map(({ worker, state }) => `${worker} ${state}`).sort(), id).toEqual(expected);
    }
  });

const up = () => cluster.all("sink-writer").filter(({ isUp }) => isUp);

test("a log goes through six partitions to two targets, while workers join, die and freeze, and the broker restarts", async () => {
  await sharedBy(up());
  writes.start(writer, 20);
  await expectFlowing();

  await Promise.all([cluster.add("sink-writer"), cluster.add("sink-writer"), tick()]);
  await sharedBy(up());
  await expectFlowing();

  await Promise.all([tick(), (await cluster.workerOf("capture")).stop()]);
  await expectFlowing();
  await cluster.add("sink-writer");
  await sharedBy(up());

  const frozen = await cluster.workerOf("capture");
  await tick();
  frozen.freeze();
  await expectFlowing();
  await sharedBy(up());
  frozen.thaw();
  await tick();
  await sharedBy(up());

  await Promise.all([tick(), kafka.stop()]);
  await tick();
  await kafka.start();
  await expectFlowing();
  await sharedBy(up());

  await writes.stop();
  await expectFlowing();
  const rows = await sql("SELECT * FROM shop.t ORDER BY id");
  await soon(async () => {
    expect(await sql("SELECT * FROM copy.t ORDER BY id")).toEqual(rows);
    const documents = await redis.mget(await redis.keys("t:*"));
    expect(documents.map((text) => JSON.parse(text)).sort((a, b) => a.id - b.id)).toEqual(rows);
  });
  expect(writes.committedChanges).toBeGreaterThan(1000);
}, 400_000);
