import { deepStrictEqual } from "node:assert";
import { cpus } from "node:os";
import { createHistogram } from "node:perf_hooks";
import { parseArgs } from "node:util";
import { FAST_SEQUENCE_SERVICE } from "../lib/rpc/packed-ids.js";
import { IdLog } from "../test/support/ids.js";
import { Cluster } from "../tools/servers/cluster.js";
import { startMysql } from "../tools/servers/mysql.js";
import { Child } from "../tools/servers/process.js";
import { startZooKeeper } from "../tools/servers/zookeeper.js";
import { judge } from "./goals.js";
import { median } from "./measure.js";

const { SequenceClient } = (await import(
  new URL("../dist/client.js", import.meta.url).href
)) as typeof import("../client/index.js");
const { values: flags } = parseArgs({
  options: { runs: { type: "string", default: "5" }, seconds: { type: "string", default: "3" } },
});
const [CALLERS, BATCH] = [16, 10_000];
/** Timing each of the client's calls would cost more than the call. */
const CLIENT_SAMPLE = 1000;
const token = "bench";

const durable = { args: ["--innodb-flush-log-at-trx-commit=1", "--skip-log-bin"] };
const servers = await Promise.all([startZooKeeper(), startMysql(durable), startMysql(durable)]);
const [zookeeper, odd, even] = servers;
const cluster = new Cluster({ zookeeper: zookeeper.address, store: `${odd.url}/store` });
const [, instance] = await Promise.all([cluster.add("config"), cluster.add("sequence")]);
await cluster.apply({
  connections: { odd: { url: odd.url }, even: { url: even.url } },
  sequences: { s: { stores: ["odd", "even"], token } },
});
await cluster.waitFor(({ sequences }) => sequences[0]?.stores.length);
const other = new Child({ path: process.execPath, env: process.env }, [
  "--import=tsx",
  "bench/sequence-baselines.ts",
  `${odd.url}/store`,
]);
const port = await other.ready(async () => /port (\d+)/.exec(other.output)![1]);

const ours = cluster.peer(instance.grpcAddress).client(FAST_SEQUENCE_SERVICE);
const baselines = cluster.peer(`127.0.0.1:${port}`).client(FAST_SEQUENCE_SERVICE);
const client = new SequenceClient({ servers: [instance.grpcAddress], token });
const log = new IdLog();
const singles: bigint[] = [];

interface Contender {
  readonly callers: number;
  readonly call: () => Promise<unknown>;
  /** For each timed call. */
  readonly ids: number;
  /** Makes the rest of those IDs, untimed. */
  readonly between?: () => Promise<void>;
}

const CONTENDERS: Record<string, Contender> = {
  "an empty RPC": { callers: CALLERS, ids: 1, call: () => baselines.nextId({ token: "empty" }) },
  NextId: { callers: CALLERS, ids: 1, call: async () => singles.push((await ours.nextId({ token })).id) },
  "an UPDATE for each ID": { callers: CALLERS, ids: 1, call: () => baselines.nextId({ token }) },
  NextIds: {
    callers: 4,
    ids: BATCH,
    async call() {
      const { ids } = await ours.nextIds({ token, count: BATCH });
      singles.push(ids[0]!, ids.at(-1)!);
    },
  },
  "client.next()": {
    callers: 1,
    ids: CLIENT_SAMPLE,
    call: async () => singles.push(await client.next()),
    async between() {
      for (let call = 1; call < CLIENT_SAMPLE; call++) await client.next();
      // A program that never yields would never see its next lease arrive.
      await new Promise(setImmediate);
    },
  },
};

async function measure(
  { callers, call, ids, between }: Contender,
  seconds: number,
): Promise<{ rate: number; p99: number }> {
  const latencies = createHistogram();
  const start = performance.now();
  const caller = async (): Promise<void> => {
    while (performance.now() - start < seconds * 1000) {
      const before = process.hrtime.bigint();
      await call();
      latencies.record(process.hrtime.bigint() - before + 1n);
      await between?.();
    }
  };
  await Promise.all(Array.from({ length: callers }, caller));
  return {
    rate: (latencies.count * ids * 1000) / (performance.now() - start),
    p99: latencies.percentile(99) / 1e6,
  };
}

console.log(`IDs on ${cpus().length} cores of ${cpus()[0]?.model}`);
const results = new Map(Object.keys(CONTENDERS).map((name) => [name, [] as { rate: number; p99: number }[]]));
// The first round only warms the processes. Contenders take turns, so that a slow spell falls on all.
for (let run = -1; run < Number(flags.runs); run++) {
  for (const [name, contender] of Object.entries(CONTENDERS)) {
    const result = await measure(contender, Number(flags.seconds));
    if (run >= 0) results.get(name)!.push(result);
  }
}
log.add(singles);
deepStrictEqual(log.repeats(), []);
client.close();
await Promise.all([cluster.close(), other.stop()]);
await Promise.all(servers.map((server) => server.close()));

const rates = (name: string): number[] => results.get(name)!.map(({ rate }) => Math.round(rate));
const rows = [...results].map(([name, runs]) => [
  name,
  {
    "IDs/s": median(rates(name)),
    lowest: Math.min(...rates(name)),
    highest: Math.max(...rates(name)),
    "p99 ms": Number(median(runs.map(({ p99 }) => p99)).toPrecision(2)),
  },
]);
console.table(Object.fromEntries(rows));
const goal = (name: string, other: string, least: number) => {
  const ratio = median(rates(name).map((rate, run) => rate / rates(other)[run]!));
  return [`${name}: ${ratio.toFixed(2)} times ${other} (goal: ${least})`, ratio >= least] as const;
};
judge([
  goal("NextId", "an empty RPC", 0.9),
  goal("NextIds", "an UPDATE for each ID", 1000),
  goal("client.next()", "an UPDATE for each ID", 1000),
]);
