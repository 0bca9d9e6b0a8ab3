import { deepStrictEqual } from "node:assert";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { parse } from "yaml";
import { statusText } from "../../cli/status-text.js";
import { queryOn } from "../../test/support/tables.js";
import { Cluster } from "../servers/cluster.js";
import { startMysql } from "../servers/mysql.js";
import { startRedis } from "../servers/redis.js";
import { startZooKeeper } from "../servers/zookeeper.js";
import { randomOrder, SCHEMA } from "./shop.js";

const FILE = "examples/shop.yaml";
const READING_PAUSE_MS = process.stdout.isTTY ? 3000 : 200;
const PATIENCE_MS = 60_000;

console.log(
  "Starting ZooKeeper, two MariaDB servers and Redis on loopback, in folders that go when the demo ends.",
);
const servers = await Promise.all([startZooKeeper(), startMysql(), startMysql(), startRedis()]);
const [zookeeper, store, mariadb, redisServer] = servers;
const [sql, customers] = [queryOn(await mariadb.connect()), queryOn(await mariadb.connect())];
const redis = redisServer.connect();
await sql(SCHEMA);

console.log("Starting 2 config services, 2 coordinators and 3 workers.");
const env = { SHOP_URL: mariadb.url, CACHE_URL: redisServer.url };
const cluster = new Cluster({ zookeeper: zookeeper.address, store: `${store.url}/rowbridge`, env });
await cluster.start({ configs: 2, coordinators: 2, workers: 3 });

async function showStatus(): Promise<void> {
  console.log(`\n$ rowbridge status --server ${cluster.address}\n${statusText(await cluster.settled())}`);
  await sleep(READING_PAUSE_MS);
}

/** Gives how long the check took to pass. */
async function until(check: () => Promise<void>): Promise<number> {
  for (const start = performance.now(); ; await sleep(10)) {
    try {
      await check();
      return performance.now() - start;
    } catch (cause) {
      if (performance.now() - start > PATIENCE_MS)
        throw new Error(`A change did not arrive.\n${cluster.logs()}`, { cause });
    }
  }
}

/** Changes a price, and times its way to both targets. */
async function probe(price: string): Promise<void> {
  await sql(`UPDATE shop.products SET price = ${price} WHERE id = 3`);
  const ms = await until(async () => {
    deepStrictEqual(await sql("SELECT price FROM reporting.products WHERE id = 3"), [{ price }]);
    deepStrictEqual(JSON.parse((await redis.get("product:3"))!).price, price);
  });
  console.log(`A price that was changed just then reached both targets after ${(ms / 1000).toFixed(2)} s.`);
}

console.log(
  `\nApplying ${FILE}, with a standby for each pipeline. Customers order up to 100 times a second.`,
);
const file = parse(readFileSync(FILE, "utf8"));
for (const pipeline of Object.values<{ instances: number }>(file.pipelines)) pipeline.instances = 2;
await cluster.apply(file);
await cluster.settled();
let isOpen = true;
const orders = (async () => {
  for (; isOpen; await sleep(10)) await customers(randomOrder());
})();
await showStatus();

const [first] = Object.keys(file.pipelines);
const worker = await cluster.workerOf(first!);
console.log(`\n${worker.name}, which runs ${first}, is killed with SIGKILL.`);
await worker.stop("SIGKILL");
await probe("4.50");
await showStatus();

const leader = await cluster.leader();
console.log(`\n${leader.name}, the leader, is killed with SIGKILL.`);
await leader.stop("SIGKILL");
await probe("4.75");
await showStatus();

isOpen = false;
await orders;
const placed = await sql("SELECT * FROM shop.orders");
const sold = await sql("SELECT product_id AS id, SUM(quantity) AS units FROM shop.orders GROUP BY 1");
await until(async () => {
  deepStrictEqual(await sql("SELECT * FROM reporting.orders"), placed);
  for (const { id, units } of sold) deepStrictEqual(await redis.get(`sold:${id}`), units);
});
console.log(
  `\nAfter ${placed.length} orders and two crashes, the copy equals the source, and the counters are exact.`,
);
await cluster.close();
await Promise.all(servers.map((server) => server.close()));
