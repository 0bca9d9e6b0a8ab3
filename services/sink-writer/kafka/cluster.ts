import { formatAddress, type Address, type Endpoint } from "../../../lib/connection-url.js";
import { hasCode, RowbridgeError } from "../../../lib/errors.js";
import { Connection } from "./connection.js";
import type { Calls } from "./kafkajs.js";
import { isRefusal, patiently, Refusal } from "./refusal.js";

const TIMEOUT_MS = 10_000;
const TOPIC_RESOURCE = 2;
const COORDINATORS = { group: 0, transaction: 1 };
const MOMENTS = { earliest: -2, latest: -1 };

export interface TopicPartition {
  readonly topic: string;
  readonly partition: number;
}

export interface TopicLayout {
  readonly name: string;
  readonly isInternal: boolean;
  /** By partition. Absent where there is none just now. */
  readonly leaders: readonly (Address | undefined)[];
  readonly error: Refusal | undefined;
}

export interface NewTopic {
  readonly name: string;
  readonly partitions: number;
  /** Without it, or while fewer brokers are up, the brokers' default holds. */
  readonly replicas?: number;
  readonly settings?: Readonly<Record<string, string | number>>;
}

export const CHECKPOINT_TOPIC = "_rowbridge_checkpoints";
export const TOPIC_NAME_RULE =
  'a Kafka topic is named with at most 249 ASCII letters, digits, ".", "_" and "-"';

/** Kafka's own, or ours. */
export function isOwnTopic(name: string): boolean {
  return /^(__consumer_offsets$|__transaction_state$|__share_group_state$|_rowbridge)/.test(name);
}

export function isTopicName(name: string): boolean {
  return /^[\w.-]{1,249}$/.test(name) && name !== "." && name !== "..";
}

export function placeOf({ topic, partition }: TopicPartition): string {
  return `topic ${topic}, partition ${partition}`;
}

/** The brokers behind one URL, with a connection to each that is made when it is needed. */
export class Cluster {
  private readonly connections = new Map<string, Connection>();
  private seed = 0;
  private isClosed = false;

  constructor(
    private readonly endpoint: Endpoint,
    private readonly signal: AbortSignal,
    private readonly timeoutMs = TIMEOUT_MS,
  ) {
    signal.addEventListener("abort", this.close);
  }

  /** Throws unless a broker answers. */
  static async open(endpoint: Endpoint, signal: AbortSignal, timeoutMs?: number): Promise<Cluster> {
    const cluster = new Cluster(endpoint, signal, timeoutMs);
    await cluster.id().catch((error: unknown) => {
      cluster.close();
      throw error;
    });
    return cluster;
  }

  readonly close = (): void => {
    this.isClosed = true;
    this.signal.removeEventListener("abort", this.close);
    for (const connection of this.connections.values()) connection.close();
  };

  /** The same brokers on connections of its own, for requests that a broker holds back. */
  apart(signal: AbortSignal): Cluster {
    return Object.assign(new Cluster(this.endpoint, signal, this.timeoutMs), { seed: this.seed });
  }

  at({ host, port }: Address): Connection {
    if (this.isClosed || this.signal.aborted)
      throw new RowbridgeError("unavailable", "the connection to Kafka was closed");
    const name = formatAddress({ host, port });
    const known = this.connections.get(name);
    if (known && !known.failure) return known;
    const connection = new Connection({ host, port }, this.endpoint, this.timeoutMs);
    this.connections.set(name, connection);
    return connection;
  }

  /** No names means every topic. It never creates one. */
  async layout(names: readonly string[]): Promise<TopicLayout[]> {
    const { brokers, topicMetadata } = await this.metadata(names);
    const addresses = new Map(brokers.map((broker) => [broker.nodeId, broker]));
    return topicMetadata.map(({ topic, isInternal, topicErrorCode, partitionMetadata }) => ({
      name: topic,
      isInternal,
      leaders: partitionMetadata
        .sort((a, b) => a.partitionId - b.partitionId)
        .map(({ leader }) => addresses.get(leader)),
      error: topicErrorCode ? Refusal.ofCode(topicErrorCode, `describe topic ${topic}`) : undefined,
    }));
  }

  async id(): Promise<string> {
    return (await this.metadata([CHECKPOINT_TOPIC])).clusterId;
  }

  /** By partition. None if the topic does not exist. */
  async leaders(topic: string): Promise<Address[] | undefined> {
    const { leaders, error } = (await this.layout([topic]))[0]!;
    if (isRefusal(error, "UNKNOWN_TOPIC_OR_PARTITION")) return undefined;
    if (error) throw error;
    if (leaders.includes(undefined)) throw new Refusal("LEADER_NOT_AVAILABLE", `serve topic ${topic}`);
    return leaders as Address[];
  }

  async leader(at: TopicPartition): Promise<Connection> {
    const { leaders, error } = (await this.layout([at.topic]))[0]!;
    const leader = leaders[at.partition];
    if (!leader) throw error ?? new Refusal("LEADER_NOT_AVAILABLE", `serve ${placeOf(at)}`);
    return this.at(leader);
  }

  async coordinator(kind: keyof typeof COORDINATORS, id: string): Promise<Connection> {
    const args = { groupId: id, coordinatorType: COORDINATORS[kind] };
    const { coordinator } = await this.ask("GroupCoordinator", args, `coordinate ${kind} ${id}`);
    return this.at(coordinator);
  }

  /** `latest` is where the first open transaction begins, if there is one. A time after the last message gives -1. */
  offset(at: TopicPartition, moment: keyof typeof MOMENTS | number): Promise<number> {
    const timestamp = typeof moment === "number" ? Math.max(moment, 0) : MOMENTS[moment];
    const topics = [{ topic: at.topic, partitions: [{ partition: at.partition, timestamp }] }];
    return patiently(async () => {
      const leader = await this.leader(at);
      const { responses } = await leader.call(
        "ListOffsets",
        { isolationLevel: 1, topics },
        `read ${placeOf(at)}`,
      );
      return Number(responses[0]!.partitions[0]!.offset);
    });
  }

  /** One that exists is left as it is. */
  async create(
    { name, partitions, replicas = -1, settings = {} }: NewTopic,
    mode?: "validate",
  ): Promise<void> {
    const { brokers, controllerId } = await this.metadata([name]);
    const controller = brokers.find(({ nodeId }) => nodeId === controllerId);
    if (!controller) throw new Refusal("NOT_CONTROLLER", `create topic ${name}`);
    const configEntries = Object.entries(settings).map(([name, value]) => ({ name, value: String(value) }));
    const replicationFactor = brokers.length >= replicas ? replicas : -1;
    const topics = [{ topic: name, numPartitions: partitions, replicationFactor, configEntries }];
    const args = { topics, validateOnly: mode === "validate", timeout: this.timeoutMs };
    try {
      await this.at(controller).call("CreateTopics", args, `create topic ${name}`);
    } catch (error) {
      if (!isRefusal(error, "TOPIC_ALREADY_EXISTS")) throw error;
    }
  }

  async settings(topic: string, configNames: string[]): Promise<Map<string, string>> {
    const args = { resources: [{ type: TOPIC_RESOURCE, name: topic, configNames }] };
    const { resources } = await this.ask("DescribeConfigs", args, `give the settings of topic ${topic}`);
    return new Map(resources[0]!.configEntries.map((entry) => [entry.configName, entry.configValue]));
  }

  private metadata(topics: readonly string[]): Promise<Calls["Metadata"][1]> {
    return this.ask("Metadata", { topics, allowAutoTopicCreation: false }, "describe its topics");
  }

  /** Asks the first of the URL's brokers that answers. */
  private async ask<Name extends keyof Calls>(
    name: Name,
    args: Calls[Name][0],
    doing: string,
  ): Promise<Calls[Name][1]> {
    const { addresses } = this.endpoint;
    const failures: RowbridgeError[] = [];
    for (let { seed } = this; failures.length < addresses.length;) {
      try {
        return await this.at(addresses[seed]!).call(name, args, doing);
      } catch (error) {
        if (error instanceof Refusal || !hasCode(error, "unavailable")) throw error;
        failures.push(error);
        this.seed = seed = (seed + 1) % addresses.length;
      }
    }
    const message = [...new Set(failures.map(({ message }) => message).sort())].join("; ");
    throw new RowbridgeError("unavailable", message, { remedy: failures[0]!.remedy });
  }
}
