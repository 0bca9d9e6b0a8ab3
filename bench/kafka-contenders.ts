import { deepStrictEqual, strictEqual } from "node:assert";
import { setTimeout as sleep } from "node:timers/promises";
import type { Rowbridge } from "../test/support/rowbridge.js";
import type { KafkaServer } from "../tools/servers/kafka.js";
import { checkAndDrop, drainedBy, hasRowIn, primed, type Bench, type Contender } from "./contenders.js";
import { KafkaConnect } from "./kafka-connect.js";
import { drainRate, usageOf } from "./measure.js";
import { DATABASE, SCHEMA, type Backlog } from "./workload.js";

const POLL_MS = 50;
/** A topic that has every change, and has not grown for this long, is complete. */
const QUIET_MS = 1500;

export function debeziumIntoKafka(kafka: KafkaServer): Contender {
  return async (bench, turn) => {
    const connect = new KafkaConnect(`debezium${turn}`, bench.urls.source, kafka.port);
    const topic = `debezium${turn}.${DATABASE}.orders`;
    await kafka.createTopic(topic);
    await connect.prime();
    return async (backlog) => {
      const child = connect.start();
      const changesPerSecond = await publishingRate(kafka, topic, backlog);
      const usage = usageOf(child.process.pid!);
      await child.stop();
      await checkAndDelete(kafka, topic, bench, backlog);
      return { changesPerSecond, ...usage };
    };
  };
}

export function intoKafka(kafka: KafkaServer): Contender {
  return async (bench, turn) => {
    const topic = `rowbridge${turn}`;
    const rowbridge = await publisher(kafka, bench, { name: topic });
    return async (backlog) => {
      const measurement = await drainedBy(rowbridge, () => publishingRate(kafka, topic, backlog));
      await checkAndDelete(kafka, topic, bench, backlog);
      return measurement;
    };
  };
}

/** Every turn reads one topic, which is filled before the first. */
export function fromKafka(kafka: KafkaServer): Contender {
  let filler: Rowbridge | undefined;
  return async (bench, turn) => {
    filler ??= await publisher(kafka, bench, { name: "canal", format: "canal-json" });
    const database = `from_kafka_${turn}`;
    await bench.target(SCHEMA.replaceAll(DATABASE, database));
    const rowbridge = await primed({
      name: database,
      urls: { source: kafka.url, target: `${bench.urls.target}/${database}` },
      source: { topic: "canal", format: "canal-json" },
    });
    return async (backlog) => {
      if (turn === 0) strictEqual((await filler!.runUntilCaughtUp()).code, 0);
      const measurement = await drainedBy(rowbridge, () => drainRate(backlog, hasRowIn(bench, database)));
      await checkAndDrop(bench, database);
      return measurement;
    };
  };
}

function publisher(kafka: KafkaServer, { urls }: Bench, topic: { name: string; format?: string }) {
  return primed({ name: topic.name, urls: { source: urls.source, target: kafka.url }, rule: { topic } });
}

/** Times the second half of the messages, so that a JVM is warm. */
async function publishingRate(kafka: KafkaServer, topic: string, { changes }: Backlog): Promise<number> {
  const growth = [{ end: 0, time: performance.now() }];
  for (; ; await sleep(POLL_MS)) {
    const end = Number((await kafka.admin.fetchTopicOffsets(topic))[0]!.high);
    const [last, time] = [growth.at(-1)!, performance.now()];
    if (end > last.end) growth.push({ end, time });
    else if (end >= changes && time - last.time > QUIET_MS) break;
    else if (time - last.time > 120_000) throw new Error(`topic ${topic} stopped at ${end}`);
  }
  const last = growth.at(-1)!;
  const middle = growth.find(({ end }) => end >= last.end / 2)!;
  return (1000 * changes * (1 - middle.end / last.end)) / (last.time - middle.time);
}

/** There is one message for each change, and together they give the source's rows. */
async function checkAndDelete(kafka: KafkaServer, topic: string, { source }: Bench, backlog: Backlog) {
  const brief = ({ id, quantity, title, note, status }: Record<string, unknown>) =>
    [id, quantity, title, note, status].join();
  const rows = new Map<number, string>();
  const messages = (await kafka.consume(topic)).filter(({ value }) => value);
  for (const { value } of messages) {
    const { before, after } = JSON.parse(value!.toString());
    if (after) rows.set(after.id, brief(after));
    else rows.delete(before.id);
  }
  strictEqual(messages.length, backlog.changes);
  const expected = await source(
    `SELECT id, quantity, title, note, status FROM ${DATABASE}.orders ORDER BY id`,
  );
  deepStrictEqual([...rows.values()], expected.map(brief));
  await kafka.admin.deleteTopics({ topics: [topic] });
}
