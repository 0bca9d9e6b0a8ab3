import { randomUUID } from "node:crypto";
import { RowbridgeError } from "../../../lib/errors.js";
import type { Connectors, LaneSpec } from "../lane/connector.js";
import type { Partition } from "../lane/queue.js";
import { namedTopics } from "../lane/source-settings.js";

type Placement = [topic: string, broker: string];

/** The position of a checkpoint that belongs to the pipeline as a whole. */
interface Counts {
  /** The last request for a snapshot, after which any counts are accepted. */
  readonly snapshot: string;
  readonly topics: [topic: string, partitions: number][];
  /** Those that appeared after the pipeline had started. */
  readonly late: string[];
  /** The brokers that each topic has been seen on, where partitions name theirs. */
  readonly brokers?: Placement[];
}

export function countByTopic(partitions: readonly Partition[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const { topic } of partitions) counts.set(topic, (counts.get(topic) ?? 0) + 1);
  return counts;
}

/**
 * Holds each topic to the number of partitions that it first had, by a record in the target, since
 * a lane for a new partition could not tell that it is new. Gives the topics that came late.
 */
export async function holdToCounts(
  spec: LaneSpec,
  partitions: readonly Partition[],
  { connectors, ...context }: { connectors: Connectors; signal: AbortSignal; lockSeconds?: number },
): Promise<ReadonlySet<string>> {
  const target = await connectors.openTarget(
    { ...spec, lane: `${spec.lane}/partitions` },
    { ...context, sourceServer: "" },
  );
  try {
    const { position } = await target.claim({ owner: randomUUID(), heldEpoch: undefined });
    const snapshot = spec.pipeline.snapshots.at(-1)?.id ?? "";
    const stored = position === "" ? undefined : (JSON.parse(position) as Counts);
    const old = stored?.snapshot === snapshot ? stored : undefined;
    const present = countByTopic(partitions);
    const brokers = holdToBrokers(spec, old?.brokers ?? [], partitions);
    const known = new Map(old?.topics);
    for (const [topic, count] of present) {
      if ((known.get(topic) ?? count) === count) continue;
      const message = `topic ${topic} had ${known.get(topic)} partitions and now has ${count}, so one row's changes may no longer be in order`;
      throw new RowbridgeError("unreadable-log", message, {
        remedy: "Have its writer send the tables afresh.",
      });
    }
    const late = old ? [...old.late, ...[...present.keys()].filter((topic) => !known.has(topic))] : [];
    const text = JSON.stringify({
      snapshot,
      topics: [...new Map([...known, ...present])],
      late,
      brokers,
    } satisfies Counts);
    if (text !== position)
      await target.prepare([]).commit({ position: text, parts: new Map() }, () => Promise.resolve());
    return new Set(late);
  } finally {
    target.close();
  }
}

/** A broker that is down takes its partitions off the list, which is an outage and not a new count. */
function holdToBrokers(
  spec: LaneSpec,
  known: readonly Placement[],
  partitions: readonly Partition[],
): Placement[] {
  const present = partitions.flatMap(({ topic, broker }): Placement[] => (broker ? [[topic, broker]] : []));
  const listed = new Set(present.map(String));
  const wanted = new Set([...namedTopics(spec.pipeline.source!.topic), ...present.map(([topic]) => topic)]);
  for (const [topic, broker] of known) {
    if (!wanted.has(topic) || listed.has(String([topic, broker]))) continue;
    throw new RowbridgeError("unavailable", `broker ${broker} is missing from the route of topic ${topic}`, {
      remedy:
        "If it has gone for good, have the topic's writer send the tables afresh, and run `rowbridge snapshot`.",
    });
  }
  return [...new Map([...known, ...present].map((pair) => [String(pair), pair])).values()];
}
