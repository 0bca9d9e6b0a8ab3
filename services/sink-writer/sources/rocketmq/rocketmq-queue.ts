import { hasCode, RowbridgeError, type Finding } from "../../../../lib/errors.js";
import type { LaneSpec } from "../../lane/connector.js";
import { groupOf, type Feed, type Partition, type Queue } from "../../lane/queue.js";
import { namedTopics, silenceMs, topicSelector } from "../../lane/source-settings.js";
import { BrokerQueue } from "./broker-queue.js";
import { Link, Links, type LinkSettings } from "./link.js";
import { NameServers } from "./name-servers.js";
import { RocketmqFeed } from "./rocketmq-feed.js";

const NAME = /^[\w%|-]+$/;
const NAME_RULE = "on RocketMQ has only letters, digits, _, -, % and |";
const LONGEST_GROUP = 120;

export async function openRocketmqQueue(spec: LaneSpec, signal: AbortSignal): Promise<Queue> {
  const queue = new RocketmqQueue(spec, {
    endpoint: spec.source,
    silenceMs: silenceMs(spec.pipeline.source!),
    signal,
  });
  await queue.nameServers.holdings("TBW102");
  return queue;
}

class RocketmqQueue implements Queue {
  readonly nameServers: NameServers;
  private readonly links: Links;
  private readonly group: string;
  private readonly patterns: readonly string[];
  /** By topic and broker. A broker that has left the route stays, and its lanes report an outage. */
  private readonly queueCounts = new Map<string, Map<string, number>>();

  constructor(
    { source, pipeline }: LaneSpec,
    private readonly settings: LinkSettings,
  ) {
    this.links = new Links(settings);
    this.nameServers = new NameServers(source.addresses, this.links);
    this.group = groupOf(pipeline);
    this.patterns = pipeline.source!.topic;
  }

  async inspect(): Promise<Finding[]> {
    const { group, patterns } = this;
    const findings = namedTopics(patterns)
      .filter((topic) => !NAME.test(topic))
      .map((topic): Finding => ({
        field: "source.topic",
        message: `"${topic}" can't exist: a topic's name ${NAME_RULE}`,
      }));
    if (!NAME.test(group) || group.length > LONGEST_GROUP)
      findings.push({
        field: "source.group",
        message: `a group's name ${NAME_RULE}, and at most ${LONGEST_GROUP} of them`,
      });
    if (findings.length > 0) return findings;
    try {
      for (const topic of await this.topics(topicSelector(patterns))) {
        for (const { broker, master } of await this.nameServers.holdings(topic))
          if (master)
            await new BrokerQueue(this.links.to(master), {
              topic,
              broker,
              queueId: "0",
              group,
            }).groupOffset();
      }
      return [];
    } catch (error) {
      if (!hasCode(error, "misconfigured")) throw error;
      return [{ field: "source.connection", server: true, message: `${error.message}. ${error.remedy}` }];
    }
  }

  async partitions(selects: (topic: string) => boolean): Promise<Partition[]> {
    const { queueCounts } = this;
    for (const topic of await this.topics(selects)) {
      for (const { broker, queues } of await this.nameServers.holdings(topic))
        queueCounts.set(topic, (queueCounts.get(topic) ?? new Map<string, number>()).set(broker, queues));
    }
    return [...queueCounts.keys()].sort().flatMap((topic) => {
      const counts = queueCounts.get(topic)!;
      return [...counts.keys()].sort().flatMap((broker) =>
        Array.from({ length: counts.get(broker)! }, (_, place) => ({
          topic,
          id: `${broker}:${place}`,
          broker,
        })),
      );
    });
  }

  async feed({ topic, id }: Partition, signal: AbortSignal): Promise<Feed> {
    const colon = id.lastIndexOf(":");
    const name = { topic, broker: id.slice(0, colon), queueId: id.slice(colon + 1), group: this.group };
    const master = (await this.nameServers.holdings(topic)).find(
      ({ broker }) => broker === name.broker,
    )?.master;
    if (!master)
      throw new RowbridgeError(
        "unavailable",
        `the route of topic ${topic} has no master for broker ${name.broker}`,
      );
    return new RocketmqFeed(new BrokerQueue(new Link(master, { ...this.settings, signal }), name), (cursor) =>
      new BrokerQueue(this.links.to(master), name).saveGroupOffset(cursor),
    );
  }

  private async topics(selects: (topic: string) => boolean): Promise<string[]> {
    const named = namedTopics(this.patterns);
    const listed = named.length < this.patterns.length ? await this.nameServers.topics() : [];
    return [...new Set([...named, ...listed])].filter(selects);
  }
}
