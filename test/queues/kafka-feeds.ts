import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { batchesIn } from "../../services/sink-writer/kafka/batch-reader.js";
import { Cluster } from "../../services/sink-writer/kafka/cluster.js";
import { fetchBatches } from "../../services/sink-writer/kafka/requests.js";
import type { Partition } from "../../services/sink-writer/lane/queue.js";
import { topicSelector } from "../../services/sink-writer/lane/source-settings.js";
import { kafkaClassPath } from "../../tools/servers/kafka.js";
import { Child } from "../../tools/servers/process.js";
import { program } from "../../tools/servers/programs.js";
import { QUICK_JVM } from "../../tools/servers/zookeeper.js";
import { eventually } from "../support/scene.js";
import {
  newName,
  newTopic,
  openFeed,
  openQueue,
  publish,
  readMessages,
  readValues,
  valued,
  type Broker,
} from "./kafka-setup.js";

export function describeFeeds(broker: Broker): void {
  /** A stock transaction that holds these messages, and is still open. */
  async function begin(topic: string, messages: { key?: Buffer; value: string }[]) {
    const producer = broker.server.client.producer({ transactionalId: newName(), idempotent: true });
    await producer.connect();
    const transaction = await producer.transaction();
    await transaction.send({ topic, messages });
    return {
      send: (...values: string[]) => transaction.send({ topic, messages: valued(...values) }),
      end: (how: "commit" | "abort") => transaction[how]().finally(() => producer.disconnect()),
    };
  }

  /** Markers are written after a transaction's end is answered. */
  async function settled(topic: string, end: number) {
    const feed = await openFeed(broker, topic);
    await eventually(async () => expect(Number.parseInt(await feed.end())).toBe(end));
    return feed;
  }

  async function member(topic: string, group: string) {
    const queue = await openQueue(broker, { topic: [topic], group });
    const leaving = new AbortController();
    const shares: Partition[][] = [];
    const left = queue.join!([topic], (own) => shares.push(own), leaving.signal);
    return {
      queue,
      shares,
      own: () => shares.at(-1)?.map(({ id }) => id),
      leave: () => (leaving.abort(), left),
    };
  }

  async function groupOffset(topic: string, groupId: string) {
    const [stored] = await broker.server.admin.fetchOffsets({ groupId, topics: [topic] });
    return stored!.partitions.find(({ partition }) => partition === 0)!.offset;
  }

  describe.concurrent("a Kafka feed", () => {
    test("F7, kafkajs 4: a reader that is blocked for longer than a session keeps its place and its share", async () => {
      const [topic, group] = [await newTopic(broker, 2), newName()];
      const put = (value: string) => broker.server.produce(topic, [{ key: "k", value, partition: 0 }]);
      await put("v=1");
      const first = await member(topic, group);
      await eventually(async () => expect(first.own()).toEqual(["0", "1"]));
      const feed = await first.queue.feed({ topic, id: "0" }, broker.signal);
      const pages = feed.read(await feed.cursorAt({ at: "earliest" }))[Symbol.asyncIterator]();
      const held = (await pages.next()).value;
      await put("v=2");

      const second = await member(topic, group);
      await eventually(async () => expect([...first.own()!, ...second.own()!].sort()).toEqual(["0", "1"]));
      const members = async () => (await broker.server.admin.describeGroups([group])).groups[0]!;
      const before = await members();
      await sleep(6500);
      expect(await members()).toEqual({ ...before, state: "Stable" });
      expect(await groupOffset(topic, group)).toBe("-1");
      expect(String((await pages.next()).value.messages[0].value)).toBe("v=2");

      // The checkpoint is ahead of the group's offsets, and nothing before it may come again.
      await first.leave();
      expect((await members()).members).toHaveLength(1);
      await eventually(async () => expect(second.own()).toEqual(["0", "1"]));
      const next = await second.queue.feed({ topic, id: "0" }, broker.signal);
      expect(await readValues(next, held.next)).toEqual(["v=2"]);
      next.acknowledge(held.next);
      await eventually(async () => expect(await groupOffset(topic, group)).toBe("1"));
      next.acknowledge(await next.end());
      await second.leave();
      expect(await groupOffset(topic, group)).toBe("2");
    });

    test("F6: reads all four codecs from Kafka's own producer, and passes an aborted transaction by", async () => {
      const topic = await newTopic(broker);
      await (await begin(topic, valued("aborted"))).end("abort");
      const source = fileURLToPath(new URL("KafkaCodecs.java", import.meta.url));
      const args = ["-cp", kafkaClassPath(), source, `127.0.0.1:${broker.server.ports.direct}`, topic];
      const java = new Child(program("java", "java"), [...QUICK_JVM, ...args]);
      expect(await java.exited, java.output).toBe(0);
      const expected = ["gzip", "snappy", "lz4", "zstd"].flatMap((codec) =>
        Array.from({ length: 300 }, (_, i) => `${codec}${i} `.repeat(100)),
      );
      expect(await readValues(await openFeed(broker, topic))).toEqual(expected);
    });

    test("kafkajs 1: no aborted record comes, from inside interleaved transactions or under a key of zeros", async () => {
      const topic = await newTopic(broker);
      const a = await begin(topic, valued("a1"));
      const b = await begin(topic, [{ key: Buffer.alloc(4), value: "b1" }]);
      const kept = await begin(topic, valued("kept1"));
      await b.send("b2");
      await a.send("a2");
      await kept.send("kept2");
      await Promise.all([a.end("abort"), b.end("abort"), kept.end("commit")]);
      const feed = await settled(topic, 9);
      for (let offset = 0; offset < 9; offset++) {
        const expected = [...(offset <= 2 ? ["kept1"] : []), ...(offset <= 5 ? ["kept2"] : [])];
        expect(await readValues(feed, { at: "offset", offset: String(offset) })).toEqual(expected);
      }
    });

    test("kafkajs 2: goes on past a segment that ends in an emptied batch", async () => {
      const compacted = { "cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0" };
      const topic = await newTopic(broker, 1, { ...compacted, "segment.bytes": String(1 << 20) });
      // Each fills a segment. The first is superseded, and its batch is kept for its producer's sake.
      const [old, fresh, last] = ["o", "f", "l"].map((letter) => letter.repeat(600_000));
      const producer = broker.server.client.producer({ idempotent: true });
      await producer.connect();
      await producer.send({ topic, messages: [{ key: "k", value: old! }] });
      await producer.disconnect();
      await broker.server.produce(topic, [{ key: "k", value: fresh! }]);
      await broker.server.produce(topic, [{ key: "other", value: last! }]);
      const at = { topic, partition: 0 };
      const leader = await new Cluster(broker.direct, broker.signal).leader(at);
      await eventually(async () => {
        const { batches } = await fetchBatches(leader, at, { offset: 0, waitMs: 0, committed: true });
        expect([...batchesIn(batches)].map((batch) => batch.records().next())).toEqual([false]);
      });
      expect(await readValues(await openFeed(broker, topic))).toEqual([fresh, last]);
    });

    test("kafkajs 3: offsets that have expired, or never were, stop it", async () => {
      const topic = await newTopic(broker);
      await broker.server.produce(topic, valued("0", "1", "2"));
      const feed = await openFeed(broker, topic);
      const cursor = await feed.cursorAt({ at: "earliest" });
      await broker.server.admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: "2" }] });
      await expect(readValues(feed, cursor)).rejects.toMatchObject({
        code: "unreadable-log",
        message: `topic ${topic}, partition 0: offsets 0 to 1 were deleted before they were read`,
      });
      await expect(readValues(feed, { at: "offset", offset: "9" })).rejects.toThrow(
        "offset 9 is past its end, at 3",
      );
      expect(await readValues(feed)).toEqual(["2"]);
    });

    test("a topic that was deleted and made again stops it, open or not", async () => {
      const topic = await newTopic(broker);
      await broker.server.produce(topic, valued("old"));
      const open = await openFeed(broker, topic);
      const cursor = await open.end();
      await broker.server.admin.deleteTopics({ topics: [topic] });
      await sleep(100);
      await broker.server.createTopic(topic);
      await broker.server.produce(topic, valued("new 0", "new 1"));
      for (const feed of [open, await openFeed(broker, topic)]) {
        await expect(readValues(feed, cursor)).rejects.toMatchObject({
          code: "unreadable-log",
          message: expect.stringContaining("deleted and made again"),
        });
      }
    });

    test("its end is reached while a transaction is open, and after its marker", async () => {
      const topic = await newTopic(broker);
      await broker.server.produce(topic, valued("before"));
      const open = await begin(topic, valued("inside"));
      await broker.server.produce(topic, valued("behind"));
      expect(await readValues(await openFeed(broker, topic))).toEqual(["before"]);
      await open.end("commit");
      expect(await readValues(await settled(topic, 4))).toEqual(["before", "inside", "behind"]);
    });

    test("starts at each kind of start", async () => {
      const [topic, groupId, now] = [await newTopic(broker), newName(), Date.now()];
      const messages = [0, 1, 2, 3].map((i) => ({ value: `${i}`, timestamp: `${now + 1000 * i}` }));
      await broker.server.produce(topic, messages);
      const feed = await openFeed(broker, topic, groupId);
      expect(await readValues(feed, { at: "group" })).toEqual(["0", "1", "2", "3"]);
      const earlier = await member(topic, groupId);
      await eventually(async () => expect(earlier.own()).toEqual(["0"]));
      const earlierFeed = await earlier.queue.feed({ topic, id: "0" }, broker.signal);
      earlierFeed.acknowledge(await feed.cursorAt({ at: "offset", offset: "3" }));
      await earlier.leave();
      expect(await readValues(feed, { at: "group" })).toEqual(["3"]);
      expect(await readValues(feed, { at: "latest" })).toEqual([]);
      expect(await readValues(feed, { at: "time", ms: now + 1 })).toEqual(["1", "2", "3"]);
      expect(await feed.cursorAt({ at: "time", ms: now + 9000 })).toBe(await feed.end());
      const [third] = await readMessages(feed, { at: "offset", offset: "2" });
      expect([third!.where(), third!.time]).toEqual(["offset 2", now + 2000]);
      expect(await readValues(feed, third!.cursor())).toEqual(["2", "3"]);
      await expect(feed.cursorAt({ at: "offset", offset: "1-0" })).rejects.toMatchObject({
        code: "invalid-input",
      });
    });

    test("lists several topics and patterns, never Kafka's or our own, and creates none", async () => {
      const name = newName();
      await Promise.all([broker.server.createTopic(`${name}.b`, 2), broker.server.createTopic(`${name}.a`)]);
      await publish(broker, name);
      const list = async (...topic: string[]) =>
        (await (await openQueue(broker, { topic })).partitions(topicSelector(topic))).map(
          (one) => `${one.topic}/${one.id}`,
        );
      expect(await list(`${name}.*`)).toEqual([`${name}.a/0`, `${name}.b/0`, `${name}.b/1`]);
      expect(await list(`${name}.a`, `${name}.missing`, name)).toEqual([`${name}/0`, `${name}.a/0`]);
      expect(await list("_*")).toEqual([]);
      expect(await broker.server.admin.listTopics()).not.toContain(`${name}.missing`);
    });
  });
}
