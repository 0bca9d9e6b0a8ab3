import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { queryOn } from "../test/support/tables.js";
import { startMysql } from "../tools/servers/mysql.js";
import { startRedis } from "../tools/servers/redis.js";
import { intoMariadb, intoRedis, replica, type Bench } from "./contenders.js";
import { judge } from "./goals.js";
import { median, type Measurement } from "./measure.js";
import { SCHEMA, writeBacklog } from "./workload.js";

const CONTENDERS = {
  replica: replica({ waitsForDisk: true }),
  "replica-no-fsync": replica({ waitsForDisk: false }),
  "rowbridge-mariadb": intoMariadb,
  "rowbridge-redis": intoRedis,
};
const ROOMY = ["--innodb-buffer-pool-size=1G", "--innodb-log-file-size=512M"];

const { values: flags } = parseArgs({
  options: {
    changes: { type: "string", default: "500000" },
    runs: { type: "string", default: "3" },
    only: { type: "string", default: "" },
  },
});

const servers = {
  source: await startMysql({ args: ROOMY }),
  target: await startMysql({ args: [...ROOMY, "--skip-log-bin", "--innodb-flush-log-at-trx-commit=1"] }),
  redis: await startRedis(),
};
const bench: Bench = {
  urls: { source: servers.source.url, target: servers.target.url, redis: servers.redis.url },
  source: queryOn(await servers.source.connect()),
  target: queryOn(await servers.target.connect()),
  redis: servers.redis.connect(),
};
await bench.source(SCHEMA);

// Contenders take turns, so that a slow spell of the machine falls on all of them.
const chosen = Object.entries(CONTENDERS).filter(([name]) => name.includes(flags.only));
const runs = [];
for (let turn = 0; turn < Number(flags.runs); turn++) {
  for (const [name, contender] of chosen) runs.push({ name, drain: await contender(bench, turn) });
}
console.log(
  `Writing ${flags.changes} one-row transactions, on ${cpus().length} cores of ${cpus()[0]?.model}`,
);
const backlog = await writeBacklog(bench.source, Number(flags.changes));

const results = new Map<string, Measurement[]>(chosen.map(([name]) => [name, []]));
for (const { name, drain } of runs) {
  const measurement = await drain(backlog);
  results.get(name)!.push(measurement);
  console.log(`${name}: ${Math.round(measurement.changesPerSecond)} changes/s, and equal to the source`);
}
await Promise.all(Object.values(servers).map((server) => server.close()));

const rates = (name: string): number[] =>
  results.get(name)?.map((one) => Math.round(one.changesPerSecond)) ?? [];
const peak = (name: string): number => Math.max(...results.get(name)!.map((one) => one.peakMegabytes ?? NaN));
const rows = [...results].map(([name, measurements]) => [
  name,
  {
    "changes/s": median(rates(name)),
    lowest: Math.min(...rates(name)),
    highest: Math.max(...rates(name)),
    ...(name.startsWith("rowbridge") && {
      "CPU s": median(measurements.map((one) => one.cpuSeconds!)),
      "peak MB": Math.round(peak(name)),
    }),
  },
]);
console.table(Object.fromEntries(rows));

if (flags.only === "") {
  const ratio = (name: string, other: string): number => median(rates(name)) / median(rates(other));
  const overReplica = ratio("rowbridge-mariadb", "replica");
  const overMariadb = ratio("rowbridge-redis", "rowbridge-mariadb");
  const megabytes = Math.max(peak("rowbridge-mariadb"), peak("rowbridge-redis"));
  const goals = [
    [`Into MariaDB: ${overReplica.toFixed(2)} times the replica (goal: 3)`, overReplica >= 3],
    [`Into Redis: ${overMariadb.toFixed(2)} times the rate into MariaDB (goal: 1)`, overMariadb >= 1],
    [`Peak memory: ${Math.round(megabytes)} MB (goal: under 250)`, megabytes < 250],
  ] as const;
  judge(goals);
  const overUnsynced = ratio("rowbridge-mariadb", "replica-no-fsync");
  console.log(`Into MariaDB: ${overUnsynced.toFixed(2)} times the replica that waits for no disk`);
}
