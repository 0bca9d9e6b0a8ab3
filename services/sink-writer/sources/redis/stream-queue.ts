import { hasCode, RowbridgeError, type Finding } from "../../../../lib/errors.js";
import type { LaneSpec } from "../../lane/connector.js";
import { groupOf, type Feed, type Partition, type Queue } from "../../lane/queue.js";
import { namedTopics, silenceMs } from "../../lane/source-settings.js";
import { replyPairs, replyText, type Reply } from "../../redis/connection.js";
import { Servers } from "../../redis/servers.js";
import {
  PARTITION_SUFFIX,
  partitionCount,
  streamsOf,
  TOPICS,
  typesOf,
  versionFindings,
} from "../../redis/topics.js";
import { BLOCK_MS, StreamFeed } from "./stream-feed.js";

/** How many keys each master looks through at a time. */
const SCAN_COUNT = "2000";

export async function openStreamQueue(spec: LaneSpec, signal: AbortSignal): Promise<Queue> {
  const queue = new StreamQueue(spec, signal);
  await queue.connect();
  return queue;
}

class StreamQueue implements Queue {
  private opening: Promise<Servers> | undefined;
  /** The names that `source.topic` gives in full. */
  private readonly named: readonly string[];
  private readonly hasWildcard: boolean;
  /** Selected streams that a scan has met. */
  private readonly met = new Set<string>();
  private readonly scans = new WeakMap<object, string>();
  private hasScannedAll = false;
  private counts = new Map<string, number>();

  constructor(
    private readonly spec: LaneSpec,
    private readonly signal: AbortSignal,
  ) {
    const patterns = spec.pipeline.source!.topic;
    this.named = namedTopics(patterns);
    this.hasWildcard = this.named.length < patterns.length;
  }

  async connect(): Promise<void> {
    const [old] = await this.using((servers) => versionFindings(servers, "source.connection"));
    if (old) throw new RowbridgeError("misconfigured", old.message, { remedy: "Upgrade the server." });
  }

  inspect(): Promise<Finding[]> {
    return this.using(async (servers) => {
      const types = await typesOf(servers, this.named);
      const [listed] = await servers.at(TOPICS, ["HKEYS", TOPICS]);
      const published = new Set((listed as Reply[]).map(replyText));
      return this.named.flatMap((name, place) =>
        published.has(name) || types[place] === "stream" || types[place] === "none"
          ? []
          : [{ field: "source.topic", message: `the key ${name} holds a ${types[place]}, not a stream` }],
      );
    });
  }

  partitions(selects: (topic: string) => boolean): Promise<Partition[]> {
    return this.using(async (servers) => {
      if (this.hasWildcard) await this.scan(servers, selects);
      const candidates = [...new Set([...this.named, ...this.met])].filter(selects);
      const types = await typesOf(servers, candidates);
      // Read last, since a writer lists a topic before it makes the streams.
      const [reply] = await servers.at(TOPICS, ["HGETALL", TOPICS]);
      const listed = new Map(replyPairs(reply).map(([name, count]) => [name.toString(), count]));
      const counts = new Map<string, number>();
      for (const [place, name] of candidates.entries()) {
        const isPartition = listed.has(name.replace(PARTITION_SUFFIX, "")) && !this.named.includes(name);
        // One that has gone stays, so that its lane tells of the loss.
        if ((types[place] === "stream" || this.counts.has(name)) && !isPartition) counts.set(name, 1);
      }
      for (const [name, count] of listed) if (selects(name)) counts.set(name, partitionCount(name, count));
      this.counts = counts;
      return [...counts.keys()]
        .sort()
        .flatMap((topic) =>
          Array.from({ length: counts.get(topic)! }, (_, place) => ({ topic, id: `${place}` })),
        );
    });
  }

  async feed({ topic, id }: Partition, signal: AbortSignal): Promise<Feed> {
    const { source, pipeline } = this.spec;
    const reading = await Servers.open(source, signal, silenceMs(pipeline.source!) + BLOCK_MS);
    const [stored] = await reading.at(TOPICS, ["HGET", TOPICS, topic]);
    const count = stored === null ? 1 : partitionCount(topic, replyText(stored));
    const key = streamsOf(topic, count)[Number(id)];
    if (key === undefined)
      throw new RowbridgeError("unavailable", `topic ${topic} no longer has a partition ${id}`);
    return new StreamFeed(key, groupOf(pipeline), {
      reading,
      aside: (command) => this.using((servers) => servers.at(key, command)),
    });
  }

  /** Goes through all keys once, and after that through a few at each call. */
  private async scan({ masters }: Servers, selects: (topic: string) => boolean): Promise<void> {
    const scanning = masters.map(async (master) => {
      do {
        const from = this.scans.get(master) ?? "0";
        const reply = await master.call(["SCAN", from, "COUNT", SCAN_COUNT, "TYPE", "stream"]);
        const [next, keys] = reply as [Buffer, Buffer[]];
        for (const name of keys.map(replyText)) if (selects(name)) this.met.add(name);
        this.scans.set(master, replyText(next));
      } while (!this.hasScannedAll && this.scans.get(master) !== "0");
    });
    await Promise.all(scanning);
    this.hasScannedAll = true;
  }

  private async using<T>(work: (servers: Servers) => Promise<T>): Promise<T> {
    const { source, pipeline } = this.spec;
    const opening = (this.opening ??= Servers.open(source, this.signal, silenceMs(pipeline.source!)));
    let servers: Servers | undefined;
    try {
      return await work((servers = await opening));
    } catch (error) {
      if (servers && !hasCode(error, "unavailable")) throw error;
      servers?.close();
      if (this.opening === opening) this.opening = undefined;
      throw error;
    }
  }
}
