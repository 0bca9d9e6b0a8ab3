import type { Address } from "../../../../lib/connection-url.js";
import { RowbridgeError } from "../../../../lib/errors.js";
import { batchesIn } from "../../kafka/batch-reader.js";
import type { RecordRange } from "../../kafka/batch-writer.js";
import { CHECKPOINT_TOPIC, type Cluster, type NewTopic } from "../../kafka/cluster.js";
import type { Connection } from "../../kafka/connection.js";
import { fetchBatches, topicId } from "../../kafka/requests.js";
import { CHECKPOINT_FORMAT, type CheckpointUpdate } from "../../lane/checkpoint.js";
import { DESTINATION_PREFIX } from "../../lane/state.js";
import { ByteWriter } from "../../rows/byte-writer.js";

const AT = { topic: CHECKPOINT_TOPIC, partition: 0 };
const LATEST = -1;
const SEGMENT_BYTES = 4 << 20;
const DESTINATION_KEY = Buffer.from(`","${DESTINATION_PREFIX}`);

/** A claim reads all of it. Small segments, and markers that soon go, let compaction keep that short. */
export const CHECKPOINTS: NewTopic = {
  name: CHECKPOINT_TOPIC,
  partitions: 1,
  // As Kafka's own state has. The brokers' default is one, and every lane depends on this partition.
  replicas: 3,
  settings: {
    "cleanup.policy": "compact",
    "segment.bytes": SEGMENT_BYTES,
    "max.message.bytes": SEGMENT_BYTES,
    "min.compaction.lag.ms": 0,
    "delete.retention.ms": 600_000,
  },
};

/** The value under the key `["LANE"]`. Each part is a JSON string under `["LANE","PART"]`. */
export interface Head {
  readonly format: number;
  readonly epoch: number;
  readonly owner: string;
  readonly position: string;
  /** How many there are, which shows if some were lost with an earlier topic. */
  readonly parts: number;
}

export function checkpointRecords(
  lane: string,
  head: Head,
  parts: CheckpointUpdate["parts"],
): { bytes: Buffer; records: RecordRange[] } {
  const out = new ByteWriter();
  const record = (key: string[], value: unknown): RecordRange => {
    const start = out.length;
    out.utf8(JSON.stringify(key));
    const keyEnd = out.length;
    if (value !== undefined) out.utf8(JSON.stringify(value));
    return { start, keyEnd, end: out.length, isInEveryPartition: false };
  };
  const records = [...[...parts].map(([name, text]) => record([lane, name], text)), record([lane], head)];
  return { bytes: out.bytes, records };
}

type Entry = [key: Buffer, value: Buffer | undefined];

/**
 * Follows one lane's committed records. It reads uncommitted and applies the transactions' markers
 * itself, because a committed read would stop at any other lane's open transaction.
 */
export class CheckpointLog {
  readonly parts = new Map<string, string>();
  /** The other lanes that have a record of each destination. */
  private readonly others = new Map<string, Set<string>>();
  private headText: string | undefined;
  private readonly open = new Map<bigint, Entry[]>();
  private readonly keyStart: Buffer;

  private constructor(
    private readonly lane: string,
    private readonly place: { readonly leader: Connection; readonly id: string; offset: number },
  ) {
    this.keyStart = Buffer.from(JSON.stringify([lane]).slice(0, -1));
  }

  /**
   * `address` is the broker that the claim will be written to. One that wrongly thinks it still leads
   * can show an old checkpoint, but can't commit that claim.
   */
  static async open(cluster: Cluster, address: Address, lane: string): Promise<CheckpointLog> {
    const offset = await cluster.offset(AT, "earliest");
    const leader = cluster.at(address);
    return new CheckpointLog(lane, { leader, offset, id: await topicId(leader, AT.topic) });
  }

  /** A leader that was just elected may not yet show all that is committed. It lists no offsets until it does. */
  async awaitSettledLeader(): Promise<void> {
    const topics = [{ topic: AT.topic, partitions: [{ partition: AT.partition, timestamp: LATEST }] }];
    await this.place.leader.call("ListOffsets", { isolationLevel: 0, topics }, `read topic ${AT.topic}`);
  }

  /** Reads to the present end, and gives the lane's last committed head. */
  async catchUp(waitMs = 0): Promise<Head | undefined> {
    const { place } = this;
    let end;
    do {
      const fetched = await fetchBatches(place.leader, AT, {
        offset: place.offset,
        waitMs,
        committed: false,
      });
      if (place.id !== (await topicId(place.leader, AT.topic)))
        throw new RowbridgeError("unavailable", `topic ${AT.topic} was deleted and made again`);
      this.take(fetched.batches);
      // Others keep writing, so the end is the one first seen.
      end = Math.min(end ?? Infinity, fetched.end);
    } while (place.offset < end);
    return this.head();
  }

  isShared(destination: string): boolean {
    return Boolean(this.others.get(destination)?.size);
  }

  private take(bytes: Buffer): void {
    const { open } = this;
    for (const batch of batchesIn(bytes)) {
      const { producerId } = batch;
      this.place.offset = batch.nextOffset;
      if (batch.isControl) {
        const entries = open.get(producerId!);
        if (entries && batch.outcome() === "commit") for (const entry of entries) this.apply(entry);
        open.delete(producerId!);
        continue;
      }
      for (const records = batch.records(); records.next();) {
        const { key, value } = records;
        if (!key || !(this.isOwn(key) || key.includes(DESTINATION_KEY))) continue;
        if (producerId === undefined) this.apply([key, value]);
        else if (!open.get(producerId)?.push([key, value])) open.set(producerId, [[key, value]]);
      }
    }
  }

  private isOwn(key: Buffer): boolean {
    return key.subarray(0, this.keyStart.length).equals(this.keyStart);
  }

  private apply([key, value]: Entry): void {
    const [lane, part] = this.parse<string[]>(key.toString());
    if (!this.isOwn(key)) {
      const destination = part!.slice(DESTINATION_PREFIX.length);
      const lanes = this.others.get(destination) ?? new Set();
      if (value) this.others.set(destination, lanes.add(lane!));
      else lanes.delete(lane!);
    } else if (part === undefined) this.headText = value?.toString();
    else if (value) this.parts.set(part, this.parse(value.toString()));
    else this.parts.delete(part);
  }

  private head(): Head | undefined {
    if (this.headText === undefined) return undefined;
    const head = this.parse<Head | null>(this.headText);
    if (head && head.format > CHECKPOINT_FORMAT) {
      const message = `the checkpoint of ${this.lane} has format ${head.format}, and this Rowbridge reads up to ${CHECKPOINT_FORMAT}`;
      throw new RowbridgeError("misconfigured", message, { remedy: "Upgrade Rowbridge." });
    }
    if (!Number.isSafeInteger(head?.epoch) || typeof head?.position !== "string") throw this.damaged();
    return head;
  }

  private parse<Value>(text: string): Value {
    try {
      return JSON.parse(text) as Value;
    } catch {
      throw this.damaged();
    }
  }

  private damaged(): RowbridgeError {
    return new RowbridgeError("misconfigured", `the checkpoint of ${this.lane} in ${AT.topic} is damaged`, {
      remedy: "Write a tombstone over its keys, to start the pipeline afresh.",
    });
  }
}
