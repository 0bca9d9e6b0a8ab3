import { deepStrictEqual } from "node:assert";
import { cpus } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { ConfigServiceDefinition } from "../lib/gen/rowbridge/config/v1/config.js";
import { queryOn } from "../test/support/tables.js";
import { Cluster, type ServiceProcess } from "../tools/servers/cluster.js";
import { startMysql } from "../tools/servers/mysql.js";
import { startRedis } from "../tools/servers/redis.js";
import { startZooKeeper } from "../tools/servers/zookeeper.js";
import { judge } from "./goals.js";
import { median } from "./measure.js";

/** The default of --session-timeout. */
const SESSION_MS = 5000;
const [PIPELINES, WORKERS] = [200, 4];
const BEAT_MS = 10;
const parent = "namespaces/default";

const { values: flags } = parseArgs({ options: { runs: { type: "string", default: "3" } } });
const roomy = { args: ["--max-connections=2000"] };
const servers = await Promise.all([startZooKeeper(), startMysql(roomy), startMysql(roomy), startRedis()]);
const [zookeeper, sourceServer, targetServer, redisServer] = servers;
const [source, target] = [queryOn(await sourceServer.connect()), queryOn(await targetServer.connect())];
const redis = redisServer.connect();
const cluster = new Cluster({ zookeeper: zookeeper.address, store: `${targetServer.url}/store` });
await cluster.start({ configs: 2, coordinators: 2, workers: 2 });
console.log(`A cluster on ${cpus().length} cores of ${cpus()[0]?.model}`);

const connections = {
  source: { url: sourceServer.url },
  mariadb: { url: `${targetServer.url}/copy` },
  redis: { url: redisServer.url },
};
const pipeline = (connection: string, rule: object) => ({
  source: { connection: "source" },
  target: { connection },
  rules: [rule],
});
const results = new Map<string, number[]>();
const record = (name: string, ms: number): void => {
  results.set(name, [...(results.get(name) ?? []), Math.round(ms)]);
  console.log(`${name}: ${Math.round(ms)} ms`);
};

/** The longest that a target stood still during the event, while the source changed every few milliseconds. */
async function longestPause(read: () => Promise<unknown>, event: () => Promise<void>): Promise<number> {
  let [isOver, longest, last, since] = [false, 0, await read(), performance.now()];
  const writing = (async () => {
    for (; !isOver; await sleep(BEAT_MS)) await source("UPDATE shop.beat SET n = n + 1");
  })();
  let hasEnded = false;
  const happening = event().then(() => (hasEnded = true));
  for (; !isOver; await sleep(BEAT_MS / 2)) {
    const wasEnded = hasEnded;
    const now = await read();
    if (now === last) continue;
    longest = Math.max(longest, performance.now() - since);
    [last, since, isOver] = [now, performance.now(), wasEnded];
  }
  await Promise.all([writing, happening]);
  const [{ n }] = (await source("SELECT n FROM shop.beat")) as [{ n: number }];
  await sleep(500);
  deepStrictEqual(Number(await read()), n);
  return longest;
}

const EVENTS: Record<string, (worker: ServiceProcess) => Promise<unknown>> = {
  SIGKILL: (worker) => worker.stop(),
  SIGSTOP: async (worker) => worker.freeze(),
  drain: ({ name }) => cluster.config.drainWorker({ parent, worker: name }),
  SIGTERM: (worker) => worker.stop("SIGTERM"),
};
const READERS = {
  mariadb: async () => (await target("SELECT n FROM copy.beat"))[0]?.n,
  redis: () => redis.get("beat"),
};

await source(
  "CREATE DATABASE shop; CREATE TABLE shop.beat (id INT PRIMARY KEY, n INT); INSERT INTO shop.beat VALUES (1, 0)",
);
const beatRules = {
  mariadb: { from: "shop.beat" },
  redis: { from: "shop.beat", redis: { key: "beat", value: "${n}" } },
};
for (const [kind, read] of Object.entries(READERS)) {
  await cluster.apply({
    connections,
    pipelines: { [kind]: pipeline(kind, beatRules[kind as keyof typeof READERS]) },
  });
  await cluster.settled();
  for (let run = 0; run < Number(flags.runs); run++) {
    for (const [name, event] of Object.entries(EVENTS)) {
      const worker = await cluster.workerOf(kind);
      const pause = await longestPause(read, async () => {
        await sleep(200);
        await event(worker);
        await cluster.waitFor(({ pipelines: [one] }) => one!.caught_up && one!.workers[0] !== worker.name);
      });
      record(`${name}, into ${kind}`, pause);
      await worker.stop(name === "drain" ? "SIGTERM" : "SIGKILL");
      await cluster.add("sink-writer");
      await cluster.settled();
    }
  }
}

// The change is made on each config replica in turn, and the worker watches only one.
for (let run = 0; run < 4 * Number(flags.runs); run++) {
  const { grpcAddress } = cluster.all("config")[run % 2]!;
  const config = cluster.peer(grpcAddress).client(ConfigServiceDefinition);
  const rules = [{ from: ["shop.beat"], redis: { key: `beat-${run}`, value: "${n}" } }];
  await sleep(37 * run);
  const start = performance.now();
  await config.updatePipeline({ pipeline: { name: `${parent}/pipelines/redis`, rules } });
  while (!(await redis.exists(`beat-${run}`))) await sleep(2);
  record("a changed rule, to its first write", performance.now() - start);
}

while (cluster.all("sink-writer").filter(({ isUp }) => isUp).length < WORKERS)
  await cluster.add("sink-writer");
const tables = Array.from({ length: PIPELINES }, (_, index) => `t${index}`);
for (let run = 0; run < Number(flags.runs); run++) {
  await cluster.apply({ connections });
  await cluster.waitFor(({ clusters }) => clusters[0]!.workers.every(({ active }) => active === 0));
  // A database each, as services have. Half go to each kind of target.
  const database = (table: string): string => `run${run}_${table}`;
  for (const table of tables) {
    await source(
      `CREATE DATABASE ${database(table)}; CREATE TABLE ${database(table)}.${table}_${run} (id INT PRIMARY KEY) SELECT 1 AS id`,
    );
  }
  const entries = tables.map((table, index) => [
    database(table),
    pipeline(index % 2 ? "redis" : "mariadb", { from: `${database(table)}.${table}_${run}` }),
  ]);
  const start = performance.now();
  const { warnings } = await cluster.apply({ connections, pipelines: Object.fromEntries(entries) });
  deepStrictEqual(warnings, []);
  const applied = performance.now();
  const { pipelines, clusters } = await cluster.settled();
  record(`${PIPELINES} pipelines, checked and stored`, applied - start);
  record(`${PIPELINES} pipelines, from stored to settled`, performance.now() - applied);
  record(`${PIPELINES} pipelines, in all`, performance.now() - start);
  deepStrictEqual(
    pipelines.map(({ rows_written }) => rows_written),
    tables.map(() => 1),
  );
  deepStrictEqual(
    clusters[0]!.workers.map(({ active }) => active),
    Array(WORKERS).fill(PIPELINES / WORKERS),
  );
}
await cluster.close();
await Promise.all(servers.map((server) => server.close()));

const rows = [...results].map(([name, times]) => [
  name,
  { "median ms": median(times), lowest: Math.min(...times), highest: Math.max(...times) },
]);
console.table(Object.fromEntries(rows));
const worst = (pattern: RegExp): number =>
  Math.max(...[...results].flatMap(([name, times]) => (pattern.test(name) ? times : [])));
const goal = (text: string, pattern: RegExp, limit: number) =>
  [
    `${text}: at worst ${worst(pattern)} ms, ${(worst(pattern) / limit).toFixed(2)} of the goal of ${limit}`,
    worst(pattern) < limit,
  ] as const;
judge([
  goal("A killed or frozen worker", /^SIG(KILL|STOP)/, SESSION_MS + 2000),
  goal("A drain", /^(drain|SIGTERM)/, 1000),
  goal("A changed rule", /^a changed/, 1000),
  goal(`${PIPELINES} pipelines settling on ${WORKERS} workers`, /to settled$/, 10_000),
]);
