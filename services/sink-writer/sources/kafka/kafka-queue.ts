import { hasCode, type Finding } from "../../../../lib/errors.js";
import { Cluster, isOwnTopic, isTopicName, TOPIC_NAME_RULE } from "../../kafka/cluster.js";
import { findingOf, isRefusal } from "../../kafka/refusal.js";
import { fetchBatches } from "../../kafka/requests.js";
import type { LaneSpec } from "../../lane/connector.js";
import { groupOf, parseStart, type Feed, type Partition, type Queue } from "../../lane/queue.js";
import { silenceMs, topicSelector } from "../../lane/source-settings.js";
import { Group } from "./group.js";
import { KafkaFeed } from "./kafka-feed.js";

export async function openKafkaQueue(spec: LaneSpec, signal: AbortSignal): Promise<Queue> {
  const cluster = await Cluster.open(spec.source, signal, silenceMs(spec.pipeline.source!));
  return new KafkaQueue(spec, cluster);
}

class KafkaQueue implements Queue {
  private readonly group: Group;
  private readonly patterns: readonly string[];

  constructor(
    private readonly spec: LaneSpec,
    private readonly cluster: Cluster,
  ) {
    this.group = new Group(cluster, groupOf(spec.pipeline));
    this.patterns = spec.pipeline.source!.topic.map((pattern) => pattern.trim());
  }

  async inspect(): Promise<Finding[]> {
    const findings: Finding[] = [];
    for (const [place, pattern] of this.patterns.entries()) {
      const field = `source.topic[${place}]`;
      if (!isTopicName(pattern.replaceAll("*", "x"))) findings.push({ field, message: TOPIC_NAME_RULE });
      else if (isOwnTopic(pattern)) findings.push({ field, message: "this topic holds no changes" });
    }
    const start = parseStart(this.spec.pipeline.source!.start);
    if (start.at === "offset" && !Number.isSafeInteger(Number(start.offset)))
      findings.push({ field: "source.start", message: `${start.offset} is not a Kafka offset` });
    if (findings.length > 0) return findings;

    let field = "source.topic";
    try {
      const firsts = (await this.partitions(topicSelector(this.patterns))).filter(({ id }) => id === "0");
      for (const { topic } of firsts) await this.tryReading(topic);
      field = "source.group";
      if (firsts[0]) await this.group.storedOffset({ topic: firsts[0].topic, partition: 0 });
      return [];
    } catch (error) {
      if (!hasCode(error, "misconfigured")) throw error;
      return [findingOf(error, field)];
    }
  }

  async partitions(selects: (topic: string) => boolean): Promise<Partition[]> {
    // A large cluster's whole list is long, and this is asked every second.
    const layout = await this.cluster.layout(
      this.patterns.every(isTopicName) ? [...new Set(this.patterns)] : [],
    );
    return layout
      .filter(({ name, isInternal }) => !isInternal && !isOwnTopic(name) && selects(name))
      .sort((a, b) => (a.name < b.name ? -1 : 1))
      .flatMap(({ name, leaders, error }) => {
        if (error && !isRefusal(error, "UNKNOWN_TOPIC_OR_PARTITION")) throw error;
        return leaders.map((_, id) => ({ topic: name, id: String(id) }));
      });
  }

  join(topics: readonly string[], onShare: (own: Partition[]) => void, signal: AbortSignal): Promise<void> {
    return this.group.join(
      topics,
      (own) => onShare(own.map(({ topic, partition }) => ({ topic, id: String(partition) }))),
      signal,
    );
  }

  feed({ topic, id }: Partition, signal: AbortSignal): Promise<Feed> {
    const at = { topic, partition: Number(id) };
    return KafkaFeed.open({ at, group: this.group, shared: this.cluster }, signal);
  }

  private async tryReading(topic: string): Promise<void> {
    const at = { topic, partition: 0 };
    const offset = await this.cluster.offset(at, "latest");
    await fetchBatches(await this.cluster.leader(at), at, { offset, waitMs: 0, committed: true });
  }
}
