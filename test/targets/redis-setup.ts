import { Cluster, type Redis } from "ioredis";
import { afterAll, afterEach, beforeAll } from "vitest";
import { parseConnectionUrl } from "../../lib/connection-url.js";
import { Pipeline } from "../../lib/gen/rowbridge/config/v1/resources.js";
import { TestLane, uniqueName, type TestRule } from "../../plugin/testing/test-lane.js";
import type { Target } from "../../services/sink-writer/lane/target.js";
import { openRedisTarget } from "../../services/sink-writer/targets/redis/redis-target.js";
import { emptyRedisDatabase } from "../../tools/servers/redis.js";
import { startRedisCluster, startRedisSentinel } from "../../tools/servers/redis-topologies.js";

export interface Deployment {
  readonly url: string;
  connect(): Redis | Cluster;
  close(): Promise<void>;
}

/** These tests empty their database, so each suite names one of its own. */
export function topologies(database: number): [string, () => Promise<Deployment>][] {
  return [
    ["Redis", () => emptyRedisDatabase(database)],
    ["Redis Sentinel", startRedisSentinel],
    ["Redis Cluster", startRedisCluster],
  ];
}

export interface OpenOptions {
  readonly url?: string;
  readonly lane?: string;
  readonly tls?: { ca: string; anyHost: boolean };
}

/** Servers for the tests of one `describe`, and lanes that are closed after each test. */
export class RedisSetup<D extends Deployment> {
  server!: D;
  client!: ReturnType<D["connect"]>;
  /** The lane that `open` takes, new in each test. */
  lane = uniqueName("default/lane");
  private readonly targets: Target[] = [];

  constructor(start: () => Promise<D>) {
    beforeAll(async () => {
      this.server = await start();
      this.client = this.server.connect() as typeof this.client;
      await this.client.ping();
    });
    afterEach(() => {
      for (const target of this.targets.splice(0)) target.close();
      this.lane = uniqueName("default/lane");
    });
    afterAll(() => this.server.close());
  }

  async open({ url = this.server.url, lane = this.lane, tls }: OpenOptions = {}): Promise<TestLane> {
    const target = parseConnectionUrl(url, tls);
    const spec = { lane, pipeline: Pipeline.create(), source: target, target };
    this.targets.push(
      await openRedisTarget(spec, { signal: new AbortController().signal, sourceServer: "" }),
    );
    return new TestLane(this.targets.at(-1)!);
  }

  async start(rules: readonly TestRule[], options?: OpenOptions): Promise<TestLane> {
    const lane = await this.open(options);
    await lane.start(rules);
    return lane;
  }

  /** Claims the lane, to see where it stands. */
  async position(): Promise<string> {
    return (await (await this.open()).start([])).position;
  }

  async keys(pattern: string): Promise<string[]> {
    return (await Promise.all(this.masters().map((node) => node.keys(pattern)))).flat().sort();
  }

  async flush(): Promise<void> {
    await Promise.all(this.masters().map((node) => node.flushdb()));
  }

  private masters(): Redis[] {
    const client: Redis | Cluster = this.client;
    return client instanceof Cluster ? client.nodes("master") : [client];
  }

  /** A key's whole value, whatever its type. */
  async read(key: string): Promise<unknown> {
    const type = await this.client.type(key);
    if (type === "hash") return this.client.hgetall(key);
    if (type === "set") return (await this.client.smembers(key)).sort();
    return type === "zset" ? this.client.zrange(key, 0, "-1", "WITHSCORES") : this.client.get(key);
  }

  /** Every key under the prefix, without the prefix, with its value. */
  async dump(prefix: string): Promise<Record<string, unknown>> {
    const keys = await this.keys(`${prefix}*`);
    return Object.fromEntries(
      await Promise.all(keys.map(async (key) => [key.slice(prefix.length), await this.read(key)])),
    );
  }
}
