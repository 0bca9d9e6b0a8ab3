/** The requests that carry record batches, as raw bytes, and one that is newer than kafkajs. */
import { placeOf, type TopicPartition } from "./cluster.js";
import type { Connection } from "./connection.js";
import { API_KEYS, Decoder, Encoder } from "./kafkajs.js";
import { Refusal } from "./refusal.js";

/** A larger batch still comes whole, if it is the first. */
const FETCH_BYTES = 1 << 20;
const PRODUCE_WAIT_MS = 10_000;
const ALL_REPLICAS = -1;
const NO_TOPIC_ID = Buffer.alloc(16);

export interface AbortedTransaction {
  readonly producerId: bigint;
  readonly firstOffset: number;
}

export interface Fetched {
  /** Whole batches, and then perhaps the start of another. */
  readonly batches: Buffer;
  /** Past the last offset that this kind of read can be given now. */
  readonly end: number;
  readonly aborted: readonly AbortedTransaction[];
}

export interface PartitionBatch extends TopicPartition {
  readonly bytes: Buffer;
}

export async function fetchBatches(
  leader: Connection,
  at: TopicPartition,
  { offset, waitMs, committed }: { offset: number; waitMs: number; committed: boolean },
): Promise<Fetched> {
  const request = new Encoder().writeInt32(-1).writeInt32(waitMs).writeInt32(1).writeInt32(FETCH_BYTES);
  // No fetch session; one topic with one partition, under any leader epoch; no topics to forget.
  request.writeInt8(Number(committed)).writeInt32(0).writeInt32(-1);
  request.writeInt32(1).writeString(at.topic).writeInt32(1).writeInt32(at.partition).writeInt32(-1);
  request.writeInt64(offset).writeInt64(-1).writeInt32(FETCH_BYTES).writeInt32(0);
  const reply = new Decoder(
    await leader.send({ apiKey: API_KEYS.Fetch, version: 10, body: [request.buffer], waitMs }),
  );
  const check = (code: number): void => {
    if (code !== 0) throw Refusal.ofCode(code, `read ${placeOf(at)}`);
  };
  reply.forward(4);
  check(reply.readInt16());
  reply.forward(4);
  // A reader that is over its quota is given no topics.
  if (reply.readInt32() === 0) return { batches: Buffer.alloc(0), end: Infinity, aborted: [] };
  reply.readString();
  reply.forward(8);
  check(reply.readInt16());
  const [high, stable] = [Number(reply.readInt64().toString()), Number(reply.readInt64().toString())];
  reply.forward(8);
  const aborted = Array.from({ length: reply.readInt32() }, () => ({
    producerId: BigInt(reply.readInt64().toString()),
    firstOffset: Number(reply.readInt64().toString()),
  }));
  return { batches: reply.readBytes() ?? Buffer.alloc(0), end: committed ? stable : high, aborted };
}

/** At most one batch for each partition. Resolves when all replicas in sync have them. */
export async function produceBatches(
  leader: Connection,
  transactionalId: string,
  batches: readonly PartitionBatch[],
): Promise<void> {
  const byTopic = groupByTopic(batches);
  let fields = new Encoder().writeString(transactionalId).writeInt16(ALL_REPLICAS);
  fields.writeInt32(PRODUCE_WAIT_MS).writeInt32(byTopic.length);
  const body: Buffer[] = [];
  for (const { topic, partitions } of byTopic) {
    fields.writeString(topic).writeInt32(partitions.length);
    for (const { partition, bytes } of partitions) {
      body.push(fields.writeInt32(partition).writeInt32(bytes.length).buffer, bytes);
      fields = new Encoder();
    }
  }
  const reply = new Decoder(
    await leader.send({ apiKey: API_KEYS.Produce, version: 7, body, waitMs: PRODUCE_WAIT_MS }),
  );
  for (let topics = reply.readInt32(); topics > 0; topics--) {
    const topic = reply.readString();
    for (let partitions = reply.readInt32(); partitions > 0; partitions--) {
      const [partition, code] = [reply.readInt32(), reply.readInt16()];
      if (code !== 0) throw Refusal.ofCode(code, `write to ${placeOf({ topic, partition })}`);
      reply.forward(24);
    }
  }
}

export function groupByTopic<Item extends { readonly topic: string }>(
  items: Iterable<Item>,
): { topic: string; partitions: Item[] }[] {
  const groups = new Map<string, Item[]>();
  for (const item of items) if (!groups.get(item.topic)?.push(item)) groups.set(item.topic, [item]);
  return [...groups].map(([topic, partitions]) => ({ topic, partitions }));
}

/** What tells a topic from an earlier one of the same name. Empty before Kafka 2.8. */
export async function topicId(broker: Connection, topic: string): Promise<string> {
  if (!(await broker.supports("Metadata", 10))) return "";
  // No header tags, and a list of one. After the name: no tags, three flags that are off, no tags.
  const request = new Encoder().writeInt8(0).writeInt8(2).writeBuffer(NO_TOPIC_ID).writeUVarIntString(topic);
  const body = [request.buffer, Buffer.alloc(5)];
  const reply = new Decoder(await broker.send({ apiKey: API_KEYS.Metadata, version: 10, body }));
  const skipText = (): void => reply.forward(Math.max(reply.readUVarInt() - 1, 0));
  const skipTags = (): void => {
    for (let tags = reply.readUVarInt(); tags > 0; tags--) {
      reply.readUVarInt();
      reply.forward(reply.readUVarInt());
    }
  };
  skipTags();
  reply.forward(4);
  for (let brokers = reply.readUVarInt() - 1; brokers > 0; brokers--) {
    reply.forward(4);
    skipText();
    reply.forward(4);
    skipText();
    skipTags();
  }
  skipText();
  reply.forward(4);
  reply.readUVarInt();
  const code = reply.readInt16();
  if (code !== 0) throw Refusal.ofCode(code, `describe topic ${topic}`);
  skipText();
  const id = reply.readBytes(NO_TOPIC_ID.length)!;
  return id.equals(NO_TOPIC_ID) ? "" : id.toString("base64url");
}
