import type { Address } from "../../../../lib/connection-url.js";
import { seal } from "../../kafka/batch-writer.js";
import type { Cluster } from "../../kafka/cluster.js";
import type { Connection } from "../../kafka/connection.js";
import type { ProducerIdentity } from "../../kafka/kafkajs.js";
import { patiently } from "../../kafka/refusal.js";
import { groupByTopic, produceBatches, type PartitionBatch } from "../../kafka/requests.js";

/** A broker hangs up on a request above its socket.request.max.bytes, and each must be sent within the timeout. */
const REQUEST_BYTES = 8 << 20;

/** What one transaction adds to one partition. */
export interface PartitionWrite {
  readonly topic: string;
  readonly partition: number;
  readonly leader: Address;
  /** Yet to be sealed. */
  readonly batches: readonly Buffer[];
}

/** One epoch of a transactional id. It can't be used again after a failure. */
export class Producer {
  private readonly sequences = new Map<string, number>();

  private constructor(
    private readonly cluster: Cluster,
    /** Not its connection, which the broker closes while the lane is idle. */
    private readonly coordinator: Address,
    private readonly identity: ProducerIdentity,
  ) {}

  /** Fences the id's last producer. When it resolves, that one's open transaction has ended in every partition. */
  static start(cluster: Cluster, transactionalId: string, transactionTimeout: number): Promise<Producer> {
    return patiently(async () => {
      const coordinator = await cluster.coordinator("transaction", transactionalId);
      const { producerId, producerEpoch } = await coordinator.call(
        "InitProducerId",
        { transactionalId, transactionTimeout },
        `start the producer ${transactionalId}`,
      );
      return new Producer(cluster, coordinator.address, { transactionalId, producerId, producerEpoch });
    });
  }

  async commit(writes: readonly PartitionWrite[]): Promise<void> {
    const { identity } = this;
    const coordinator = this.cluster.at(this.coordinator);
    const requests = this.requestsFor(writes);
    const topics = groupByTopic(writes).map(({ topic, partitions }) => ({
      topic,
      partitions: partitions.map(({ partition }) => partition),
    }));
    const doing = `begin a transaction on ${topics.map(({ topic }) => topic).join(", ")}`;
    // The last transaction's markers are written after its commit is answered, and hold this one up.
    await patiently(
      () => coordinator.call("AddPartitionsToTxn", { ...identity, topics }, doing),
      ["CONCURRENT_TRANSACTIONS"],
    );
    await Promise.all(
      requests.map(([leader, batches]) => produceBatches(leader, identity.transactionalId, batches)),
    );
    await coordinator.call("EndTxn", { ...identity, transactionResult: true }, "commit a transaction");
  }

  /** A request holds one batch for each partition, so a partition's later batches go in later requests. */
  private requestsFor(writes: readonly PartitionWrite[]): [Connection, PartitionBatch[]][] {
    const rounds = new Map<Connection, PartitionBatch[][]>();
    const { producerId, producerEpoch } = this.identity;
    const stamp = { producerId: BigInt(producerId), producerEpoch, sequence: 0, time: Date.now() };
    for (const { topic, partition, leader, batches } of writes) {
      const [connection, name] = [this.cluster.at(leader), `${topic}/${partition}`];
      const own = rounds.get(connection) ?? [];
      rounds.set(connection, own);
      stamp.sequence = this.sequences.get(name) ?? 0;
      for (const [round, bytes] of batches.entries()) {
        stamp.sequence = seal(bytes, stamp);
        (own[round] ??= []).push({ topic, partition, bytes });
      }
      this.sequences.set(name, stamp.sequence);
    }
    return [...rounds].flatMap(([connection, own]) =>
      own.flatMap(splitToFit).map((batches): [Connection, PartitionBatch[]] => [connection, batches]),
    );
  }
}

function splitToFit(batches: readonly PartitionBatch[]): PartitionBatch[][] {
  const requests: PartitionBatch[][] = [];
  let room = 0;
  for (const batch of batches) {
    if (batch.bytes.length > room) {
      requests.push([]);
      room = REQUEST_BYTES;
    }
    requests.at(-1)!.push(batch);
    room -= batch.bytes.length;
  }
  return requests;
}
