import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { startMysql } from "../../tools/servers/mysql.js";
import { pluginFolder } from "../plugins/plugin-files.js";
import { pipelineFile, rowbridge, Rowbridge } from "../support/rowbridge.js";
import { scaled } from "../support/scale.js";
import { forThisTest, Scene, useServers } from "../support/scene.js";
import { expectResult, joined, plain, selectCount, sketchOf } from "./results.js";

const servers = useServers();
const SHOP = `CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR(20), visits INT DEFAULT 0) PARTITION BY RANGE (id)
    (PARTITION low VALUES LESS THAN (3), PARTITION high VALUES LESS THAN MAXVALUE);
  CREATE TABLE orders (id INT PRIMARY KEY, customer_id INT, total INT, region VARCHAR(5), KEY (customer_id));
  INSERT INTO customers (id, name) SELECT seq, CONCAT('c', seq) FROM seq_1_to_5;
  INSERT INTO orders SELECT seq, seq % 6, seq, 'north' FROM seq_1_to_30`;
const ORDERS =
  "SELECT o.id, o.total, o.region, c.name FROM orders o LEFT JOIN customers c ON c.id = o.customer_id";
const INNER = ORDERS.replace("LEFT ", "");

test("a root with no result is deleted or cleared, and one that moves leaves nothing behind", async () => {
  const scene = await Scene.open(servers, SHOP);
  await scene.target(
    "CREATE TABLE notes (id INT PRIMARY KEY, name VARCHAR(20), own INT); INSERT INTO notes SELECT seq, NULL, 7 FROM seq_1_to_30",
  );
  const rule = { from: `${scene.db}.orders`, query: INNER };
  const sketch = sketchOf([joined(scene, "held", { root: "orders", query: INNER, where: 'name != "gone"' })]);
  await scene.start({
    mirror: [
      ...sketch.mirror,
      rule,
      { ...rule, query: undefined, table: "plain" },
      { ...rule, query: undefined, audit: {}, table: "trail" },
      { ...rule, columns: ["id", "name"], table: { name: "notes", mode: "patch" } },
    ],
    cache: [
      ...sketch.cache,
      { ...rule, redis: { key: `${scene.db}:names:\${region}:\${id}`, value: "${name}" } },
      { ...rule, redis: { key: `${scene.db}:ranks`, member: "${id}", score: "total" } },
    ],
  });
  for (const change of [
    "DO 0",
    "UPDATE customers SET name = 'gone' WHERE id = 1; UPDATE customers SET name = NULL WHERE id = 2",
    "UPDATE orders SET region = 'south' WHERE id < 12; UPDATE orders SET total = NULL WHERE id = 9",
    "BEGIN; UPDATE orders SET region = 'east' WHERE id < 20; DELETE FROM customers WHERE id = 3; COMMIT",
    "DELETE FROM orders WHERE id % 5 = 0; UPDATE orders SET id = 104 WHERE id = 4",
  ]) {
    await scene.source(change);
    await expectResult(scene, "held", `${INNER} WHERE name <> 'gone'`);
    await scene.eventually(async () => {
      const rows = await scene.source(INNER);
      const named = rows.filter(({ name }) => name !== null);
      expect(plain(await scene.target("SELECT * FROM orders"))).toEqual(plain(rows));
      expect(plain(await scene.target("SELECT * FROM plain"))).toEqual(
        plain(await scene.source("SELECT * FROM orders")),
      );
      expect(await scene.cachedText("names")).toEqual(
        Object.fromEntries(named.map((row) => [`${row.region}:${row.id}`, row.name])),
      );
      const ranked = rows.filter(({ total }) => total !== null).map(({ id }) => `${id}`);
      expect((await scene.redis.zrange(`${scene.db}:ranks`, "0", "-1")).sort()).toEqual(ranked.sort());
      const notes = Array.from({ length: 30 }, (_, place) => ({
        id: place + 1,
        name: rows.find(({ id }) => id === place + 1)?.name ?? null,
        own: 7,
      }));
      expect(await scene.target("SELECT * FROM notes ORDER BY id")).toEqual(notes);
    });
  }
  // A trail beside a join records the table's own changes, and no refresh.
  await scene.eventually(async () =>
    expect(await scene.target("SELECT COUNT(*) n FROM trail")).toEqual([{ n: `${11 + 1 + 19 + 6 + 1}` }]),
  );
});

test("a change to a column that the query does not use costs no read and no write", async () => {
  const scene = await Scene.open(servers, `${SHOP}; CREATE TABLE t (id INT PRIMARY KEY)`);
  const { cache } = joined(scene, "o", { root: "orders", query: ORDERS });
  await scene.start({ cache: [cache, ...(scene.both().cache as object[])] });
  await scene.redis.set(`${scene.db}:o:1`, "{}");
  const before = await selectCount(scene);
  await scene.source("UPDATE customers SET visits = visits + 1; INSERT INTO t VALUES (1)");
  await scene.eventually(async () => expect(await scene.cached()).toEqual({ 1: { id: 1 } }));
  await scene.source("UPDATE orders SET total = 0 WHERE id = 2");
  await scene.eventually(async () => expect((await scene.cached("o"))[2]).toMatchObject({ total: 0 }));
  expect((await selectCount(scene)) - before).toBe(1);
  expect((await scene.cached("o"))[1]).toEqual({});
});

test("DDL on any of the tables is followed, and so is a change of the rule, from and to a plain one too", async () => {
  const scene = await Scene.open(servers, SHOP);
  const query = ORDERS.replace("o.id, o.total, o.region", "o.*");
  const sketch = (rule: { query: string }) => sketchOf([joined(scene, "o", { root: "orders", ...rule })]);
  const running = await scene.start(sketch({ query: "" }));
  const inner = "SELECT o.* FROM orders o JOIN customers c ON c.id = o.customer_id";
  for (const next of [inner, "", query]) {
    await running.reload(scene.file(sketch({ query: next })));
    await expectResult(scene, "o", next || "SELECT * FROM orders");
  }
  for (const change of [
    "ALTER TABLE customers DROP PARTITION low",
    "ALTER TABLE customers MODIFY name VARCHAR(90); UPDATE customers SET name = REPEAT('x', 90) WHERE id = 4",
    "ALTER TABLE orders ADD paid INT NOT NULL DEFAULT 5",
    "ALTER TABLE customers DROP name, ADD name VARCHAR(90) DEFAULT 'new'",
    "CREATE TABLE fresh LIKE customers; INSERT INTO fresh VALUES (1, 0, 'swapped'); RENAME TABLE customers TO old, fresh TO customers",
    "TRUNCATE customers",
    "DROP TABLE customers; DO SLEEP(0.3); CREATE TABLE customers LIKE old; INSERT INTO customers VALUES (2, 0, 'again')",
    "TRUNCATE orders; INSERT INTO orders SELECT seq, seq % 3, 1, 'west', 1 FROM seq_25_to_40",
  ]) {
    await scene.source(change);
    await expectResult(scene, "o", query);
  }
  const narrower = `${query} WHERE o.id > 30`;
  expect(await running.reload(scene.file(sketch({ query: narrower })))).toBe(true);
  await expectResult(scene, "o", narrower);
  await scene.source("ALTER TABLE customers DROP name");
  await running.waitForOutput(/stopped: rules\[0\].query: the server refuses it: Unknown column 'c.name'/);
});

test("a cascade that is added later is followed, and one from a table outside the query too", async () => {
  const scene = await Scene.open(
    servers,
    `${SHOP}; ALTER TABLE customers REMOVE PARTITIONING; ALTER TABLE customers ADD KEY (visits); INSERT INTO customers (id) VALUES (0);
     CREATE TABLE counts (n INT PRIMARY KEY); INSERT INTO counts VALUES (0), (1); UPDATE customers SET visits = id % 2`,
  );
  await scene.start(sketchOf([joined(scene, "o", { root: "orders", query: ORDERS })]));
  for (const change of [
    "ALTER TABLE orders ADD FOREIGN KEY (customer_id) REFERENCES customers (id) ON DELETE CASCADE",
    "DELETE FROM customers WHERE id = 2",
    "ALTER TABLE customers ADD FOREIGN KEY (visits) REFERENCES counts (n) ON DELETE CASCADE",
    "DELETE FROM counts WHERE n = 1",
  ]) {
    await scene.source(change);
    await expectResult(scene, "o", ORDERS);
  }
});

test("a root is read only once its change is visible, and stays in the checkpoint until then", async () => {
  // With no replica to answer it, a semi-synchronous commit is logged, and stays invisible.
  const args = ["--rpl-semi-sync-master-wait-point=AFTER_SYNC", "--rpl-semi-sync-master-timeout=600000"];
  const source = await forThisTest(startMysql({ args }));
  const scene = await Scene.open({ ...servers, source }, SHOP);
  const { mirror, cache } = sketchOf([joined(scene, "o", { root: "orders", query: ORDERS })]);
  const running = await scene.start({ mirror: [...mirror, { from: `${scene.db}.customers` }], cache });
  const writer = await scene.connect();
  const update = writer(
    "SET GLOBAL rpl_semi_sync_master_enabled = ON; UPDATE customers SET name = 'late' WHERE id = 1",
  );
  // The plain rule shows that the checkpoint has passed the change.
  await scene.eventually(async () =>
    expect(await scene.target("SELECT id FROM customers WHERE name = 'late'")).toHaveLength(1),
  );
  await running.restart();
  // A lane that did not wait would have read the old name well within this time.
  await sleep(1000);
  await scene.source("SET GLOBAL rpl_semi_sync_master_enabled = OFF");
  await update;
  await expectResult(scene, "o", ORDERS);
});

test("a query's result can be published, and read back", async () => {
  const scene = await Scene.open(servers, SHOP);
  const [from, format] = [`${scene.db}.orders`, "canal-json"];
  const { mirror, cache } = sketchOf([joined(scene, "o", { root: "orders", query: "" })]);
  const source = { connection: "redis", topic: scene.db, format };
  const file = scene.file({ mirror: { source, rules: mirror }, cache: { source, rules: cache } }) as {
    pipelines: object;
  };
  const rules = [{ from, query: INNER, topic: { name: scene.db, format } }];
  const publish = { source: { connection: "source" }, target: { connection: "redis" }, rules };
  scene.rowbridge = await new Rowbridge({ ...file, pipelines: { ...file.pipelines, publish } }).start();
  for (const change of [
    "DO 0",
    "UPDATE customers SET name = 'new' WHERE id = 1; DELETE FROM customers WHERE id = 2; DELETE FROM orders WHERE id = 3",
    "TRUNCATE orders; INSERT INTO orders VALUES (1, 1, 1, 'west')",
  ]) {
    await scene.source(change);
    await expectResult(scene, "o", INNER);
  }
});

test("from a file, with a transform that never sees a removed root's NULLs", async () => {
  const scene = await Scene.open(servers, SHOP);
  const { folder, kit } = pluginFolder();
  const path = join(folder, "changes.jsonl");
  const log = (table: string, type: string, row: object) =>
    appendFileSync(
      path,
      `${JSON.stringify({ database: scene.db, table, type, data: [row], pkNames: ["id"], isDdl: false })}\n`,
    );
  const query = INNER.replace("c.name", "c.name AS title");
  const rule = { root: "orders", query, connection: "shop", transform: "slug" };
  const file = (own: object) => {
    const { mirror, cache } = joined(scene, "o", { ...rule, ...own });
    const source = { format: "canal-json" };
    const copy = { ...cache, redis: undefined, topic: { name: scene.db, format: "canal-json" } };
    const sketch = { mirror: { source, rules: [mirror] }, cache: { source, rules: [copy] } };
    const whole = scene.file({ ...sketch, urls: { source: `file://${path}` } }) as { connections: object };
    return { ...whole, connections: { ...whole.connections, shop: { url: servers.source.url } } };
  };
  await scene.source("UPDATE customers SET name = 'draft' WHERE id = 2; DELETE FROM orders WHERE id = 7");
  await scene.target(
    `CREATE TABLE o (id INT PRIMARY KEY, total INT, region TEXT, title TEXT, slug TEXT);
     INSERT INTO o (id) VALUES (2), (7)`,
  );
  log("customers", "INSERT", { id: "1", name: "c1", visits: "0" });
  log("customers", "INSERT", { id: "2", name: "draft", visits: "0" });
  log("orders", "DELETE", { id: "7", customer_id: "1", total: "7", region: "north" });
  const args = ["--plugin", kit];
  scene.rowbridge = new Rowbridge(file({}), { args });
  const [refused] = await Promise.all([
    rowbridge(["check", ...args, pipelineFile(file({ key: ["slug"] }))]),
    scene.catchUp(),
  ]);
  expect(refused.stderr).toMatch(/key: a transform needs a whole row/);
  expect(await scene.target("SELECT id, title, slug FROM o ORDER BY id")).toEqual(
    [1, 13, 19, 25].map((id) => ({ id, title: "C1", slug: "c1" })),
  );
});

test("E2: a fan-out is paged, lets other changes by, and carries on after a crash", async () => {
  const roots = scaled(60_000, 1_000_000);
  const scene = await Scene.open(
    servers,
    `${SHOP}; INSERT INTO orders SELECT 100 + seq, 5, 1, 'north' FROM seq_1_to_${roots}`,
  );
  const running = scene.prepare({ mirror: [joined(scene, "o", { root: "orders", query: ORDERS }).mirror] });
  await (await running.start()).waitForCaughtUp(undefined, 600_000);
  const renamed = async () =>
    Number((await scene.target("SELECT COUNT(*) n FROM o WHERE name = 'all'"))[0]!.n);
  const until = async (id: number, name: string) => {
    while ((await scene.target(`SELECT 1 FROM o WHERE id = ${id} AND name = '${name}'`)).length === 0)
      await sleep(5);
  };
  // Locks keep the job from running ahead of the test, however fast it is.
  const lock = async (place: number) => {
    const holder = await scene.connect(servers.target, scene.copyDb);
    await holder(`BEGIN; SELECT * FROM o WHERE id = ${100 + place} FOR UPDATE`);
    return () => holder("ROLLBACK");
  };
  const [freeEarly, freeLast] = [await lock(15_000), await lock(roots)];
  await scene.source("UPDATE customers SET name = 'all' WHERE id = 5");
  await until(5, "all");
  await scene.source("UPDATE customers SET name = 'meanwhile' WHERE id = 1");
  await freeEarly();
  await until(1, "meanwhile");
  await running.kill();
  await freeLast();
  expect(await renamed()).toBeLessThan(roots);
  await scene.target("UPDATE o SET total = -1 WHERE id = 5");
  await scene.catchUp();
  expect(await renamed()).toBe(roots + 5);
  expect(await scene.target("SELECT total FROM o WHERE id = 5")).toEqual([{ total: -1 }]);

  // One transaction with more keys than may wait, and too large for one batch.
  await scene.source("UPDATE orders SET total = total + 1, region = 'wide' WHERE id > 100");
  await scene.catchUp();
  expect(await scene.target("SELECT COUNT(*) n FROM o WHERE total = 2 AND region = 'wide'")).toEqual([
    { n: `${roots}` },
  ]);
}, 1_200_000);

test("from a queue's partitions, the rule names the connection to query, and the lanes agree", async () => {
  const scene = await Scene.open(servers, SHOP);
  const user = `${scene.db}@'127.0.0.1'`;
  await scene.source(
    `CREATE USER ${user} IDENTIFIED BY 'first-secret'; GRANT SELECT ON ${scene.db}.* TO ${user}`,
  );
  const file = (password: string, connection = "reader") => {
    const source = { connection: "redis", topic: scene.db, format: "canal-json" };
    const { mirror, cache } = joined(scene, "o", { root: "orders", query: INNER, connection });
    const { connections } = scene.file({}) as { connections: object };
    const url = `mysql://${scene.db}:${password}@${new URL(servers.source.url).host}`;
    const topic = { name: scene.db, format: source.format, partitions: 3 };
    return {
      connections: { ...connections, reader: { url } },
      pipelines: {
        capture: {
          source: { connection: "source" },
          target: { connection: "redis" },
          rules: [{ from: `${scene.db}.*`, topic }],
        },
        [scene.mirror]: { source, target: { connection: "copy" }, rules: [mirror] },
        [scene.cache]: { source, target: { connection: "redis" }, rules: [cache] },
      },
    };
  };
  const refused = await rowbridge(["check", pipelineFile(file("first-secret", ""))]);
  expect(refused.stderr).toMatch(/a redis source takes no queries: name the database/);

  scene.rowbridge = await new Rowbridge(file("first-secret")).start();
  await expectResult(scene, "o", INNER);
  for (let round = 0; round < 3; round++) {
    for (let n = 100 * round; n < 100 * round + 100; n++) {
      await scene.source(`UPDATE customers SET name = 'n${n}' WHERE id = ${1 + (n % 5)};
        REPLACE INTO orders VALUES (${n % 37}, ${n % 7}, ${n}, 'west'); DELETE FROM orders WHERE id = ${(n * 7) % 41}`);
    }
    if (round === 1) await scene.rowbridge.restart();
    await expectResult(scene, "o", INNER);
  }
  await scene.source(`ALTER USER ${user} IDENTIFIED BY 'second-secret'`);
  expect(await scene.rowbridge.reload(file("second-secret"))).toBe(true);
  await scene.source("TRUNCATE orders; INSERT INTO orders SELECT seq, seq % 6, 1, 'east' FROM seq_20_to_50");
  await expectResult(scene, "o", INNER);
  await scene.source("TRUNCATE customers; INSERT INTO customers VALUES (1, 'only', 0)");
  await expectResult(scene, "o", INNER);
  const deleted = await scene.rowbridge.command("delete", "connection", "reader");
  expect(deleted.stderr).toMatch(/pipeline/);
  expect(scene.rowbridge.output).not.toMatch(/-secret/);
  await scene.source(`DROP USER ${user}`);
});
