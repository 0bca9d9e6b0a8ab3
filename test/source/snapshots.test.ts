import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { MAIN_FLAVORS, startMysql } from "../../tools/servers/mysql.js";
import { CACHE } from "../../tools/servers/programs.js";
import { scaled } from "../support/scale.js";
import { forThisTest, proxyTo, Scene, useServers } from "../support/scene.js";
import { digest, numbers } from "../support/tables.js";

const T = "CREATE TABLE t (id INT PRIMARY KEY, v INT)";
const CHUNK = /ORDER BY t\./;
const LOG_END = /SHOW (MASTER|BINARY LOG) STATUS/;

describe.each(MAIN_FLAVORS)("snapshots on %s", (flavor) => {
  const servers = useServers(flavor);

  test.each(["mirror", "cache"] as const)(
    "N1: writes between a page's read and its write, into the %s",
    async (kind) => {
      const scene = await Scene.open(servers, `${T}; INSERT INTO t SELECT n, n FROM ${numbers(100)}`);
      const proxy = await proxyTo(servers.source.url);
      let pages = 0;
      let writes: Promise<unknown> | undefined;
      // The log's end is asked for right after a page is read.
      proxy.delay = (request) => {
        if (CHUNK.test(`${request}`)) pages++;
        if (pages !== 3 || writes || !LOG_END.test(`${request}`)) return undefined;
        writes = scene.source(`UPDATE t SET v = -25 WHERE id = 25; DELETE FROM t WHERE id IN (5, 26);
                             INSERT INTO t VALUES (0, 0); UPDATE t SET id = -1 WHERE id = 90`);
        return writes.then(() => {});
      };
      const rules = scene.both()[kind] as object[];
      await scene.start({ [kind]: { source: { chunk_rows: 10 }, rules }, urls: { source: proxy.url } });
      expect(writes).toBeDefined();
      await (kind === "mirror" ? scene.expectMirrored() : scene.expectCached());
    },
  );

  test("a commit that is logged but not yet visible is not overwritten by an older copy", async () => {
    // With no replica to answer it, a semi-synchronous commit stays invisible until the timeout.
    const semisync = flavor === "mysql-9" ? "source" : "master";
    const args = [
      ...(flavor === "mysql-5.7" ? [`--plugin-dir=${CACHE}/mysql-5.7/lib/plugin`] : []),
      ...(flavor === "mariadb" ? [] : [`--plugin-load-add=semisync_${semisync}.so`]),
      `--rpl-semi-sync-${semisync}-wait-point=AFTER_SYNC`,
      `--rpl-semi-sync-${semisync}-timeout=600000`,
    ];
    const source = await forThisTest(startMysql({ flavor, args }));
    const scene = await Scene.open({ ...servers, source }, `${T}; INSERT INTO t VALUES (1, 1), (2, 2)`);
    const proxy = await proxyTo(source.url);
    const writer = await scene.connect();
    let pages = 0;
    let update: Promise<unknown> | undefined;
    proxy.delay = (request) => {
      if (CHUNK.test(`${request}`)) pages++;
      if (pages !== 1 || update || !LOG_END.test(`${request}`)) return undefined;
      update = writer(`SET GLOBAL rpl_semi_sync_${semisync}_enabled = ON; UPDATE t SET v = 20 WHERE id = 2`);
      return scene.eventually(async () =>
        expect(await scene.target("SELECT v FROM t WHERE id = 2")).toEqual([{ v: 20 }]),
      );
    };
    const mirror = { source: { chunk_rows: 1 }, rules: [{ from: `${scene.db}.t` }] };
    const rowbridge = await scene.prepare({ mirror, urls: { source: proxy.url } }).start();
    await scene.eventually(async () =>
      expect(await scene.target("SELECT v FROM t")).toEqual([{ v: 1 }, { v: 20 }]),
    );
    // A lane that did not wait would have read the second page well within this time.
    await sleep(1000);
    expect(pages).toBe(1);
    expect(await scene.source("SELECT v FROM t WHERE id = 2")).toEqual([{ v: 2 }]);
    await scene.source(`SET GLOBAL rpl_semi_sync_${semisync}_enabled = OFF`);
    await update;
    await rowbridge.waitForCaughtUp();
    await scene.expectMirrored();
  });

  test("N2: keys that only the database can order, a row at a time", async () => {
    const tables = {
      texts: [
        "k VARCHAR(5) COLLATE utf8mb4_general_ci PRIMARY KEY",
        "('a'), ('B'), ('c'), ('Z'), ('it''s'), ('\\\\')",
      ],
      labels: ["k ENUM('z','m','a') PRIMARY KEY", "('z'), ('m'), ('a')"],
      sets: ["k SET('z','m','a') PRIMARY KEY", "(''), ('z'), ('m,a'), ('a')"],
      pairs: ["a INT, b INT, PRIMARY KEY (a, b)", "(1, 1), (1, 2), (2, 1)"],
      wide: ["k BIGINT PRIMARY KEY", "(1), (9007199254740992), (9007199254740993)"],
      floats: ["k FLOAT PRIMARY KEY", "(0.1), (0.7), (1234567.875)"],
      bytes: ["k VARBINARY(4) PRIMARY KEY", "(''), (x'00'), (x'27ff'), (x'ff')"],
      times: [
        "k TIMESTAMP(3) NOT NULL DEFAULT '2001-01-01' PRIMARY KEY",
        "('2024-01-01 00:00:00.001'), ('2024-01-01')",
      ],
      bits: ["k BIT(64) PRIMARY KEY", "(1), (256), (x'FFFFFFFFFFFFFFFE'), (x'FFFFFFFFFFFFFFFF')"],
      prices: [
        "k DECIMAL(30,10) NOT NULL, UNIQUE (k)",
        "(-1), (12345678901234567890.0000000001), (12345678901234567890)",
      ],
    };
    const scene = await Scene.open(servers);
    for (const [name, [columns, rows]] of Object.entries(tables)) {
      await scene.source(`CREATE TABLE ${name} (${columns}); INSERT INTO ${name} VALUES ${rows}`);
    }
    const rowbridge = await scene.start({
      mirror: { source: { chunk_rows: 1 }, rules: [{ from: `${scene.db}.*` }] },
    });
    let rowCount = 0;
    for (const name of Object.keys(tables)) {
      await scene.expectMirrored(name);
      rowCount += (await scene.source(`SELECT 1 FROM ${name}`)).length;
    }
    expect((await rowbridge.waitForState(scene.mirror, "streaming")).rows_written).toBe(rowCount);
  });

  test("N3: a copy resumes where it stopped, and a table added later is copied alone", async () => {
    const rowCount = scaled(50_000, 1_000_000);
    const scene = await Scene.open(
      servers,
      `${T}; INSERT INTO t SELECT n, n FROM ${numbers(rowCount)}; ANALYZE TABLE t;
       CREATE TABLE u LIKE t; INSERT INTO u SELECT * FROM t WHERE id <= 3000`,
    );
    const proxy = await proxyTo(servers.source.url);
    const sketch = (...tables: string[]) => ({
      mirror: {
        source: { chunk_rows: 1000 },
        rules: tables.map((table) => ({ from: `${scene.db}.${table}` })),
      },
      urls: { source: proxy.url },
    });
    const stopAt = 0.6 * rowCount;
    proxy.delay = (request) => (request.includes(`> ${stopAt} `) ? new Promise(() => {}) : undefined);
    const rowbridge = await scene.prepare(sketch("t")).start();
    const { copy } = await rowbridge.waitFor(scene.mirror, (report) => report.rows_written === stopAt);
    expect(copy).toMatchObject({
      table: `${scene.db}.t`,
      rows_copied: stopAt,
      seconds_left: expect.any(Number),
    });
    await rowbridge.kill();

    const pages: string[] = [];
    proxy.delay = (request) => void (CHUNK.test(`${request}`) && pages.push(`${request.subarray(5)}`));
    await rowbridge.start();
    expect((await rowbridge.waitFor(scene.mirror, (report) => report.caught_up)).rows_written).toBe(
      rowCount - stopAt,
    );
    // A late page is found through the index, so it costs no more than an early one.
    const [plan] = await scene.source(
      `EXPLAIN ${flavor === "mysql-9" ? "FORMAT = TRADITIONAL" : ""} ${pages.at(-2)}`,
    );
    expect(plan).toMatchObject({ type: "range", key: "PRIMARY" });

    const { promise: flowed, resolve } = deferred();
    proxy.delay = (request) => (request.includes("> 1000 ") ? flowed : undefined);
    await rowbridge.reload(scene.file(sketch("t", "u")));
    await rowbridge.waitFor(scene.mirror, (report) => report.rows_written === 1000);
    await scene.source("UPDATE t SET v = 0 WHERE id = 1; UPDATE u SET v = 0 WHERE id IN (1, 2500)");
    await scene.eventually(async () =>
      expect(await scene.target("SELECT v FROM t WHERE id = 1")).toEqual([{ v: 0 }]),
    );
    resolve();
    expect((await rowbridge.waitFor(scene.mirror, (report) => report.caught_up)).rows_written).toBe(3003);
    await scene.expectMirrored("u");
    expect(await digest(scene.target, "t", ["id", "v"])).toEqual(
      await digest(scene.source, "t", ["id", "v"]),
    );
  }, 600_000);

  test("an ALTER in mid-copy neither stops the copy nor misreads a page", async () => {
    const scene = await Scene.open(servers, `${T}; INSERT INTO t SELECT n, n FROM ${numbers(50)}`);
    const proxy = await proxyTo(servers.source.url);
    const changes = ["CHANGE v w INT", "ADD a INT DEFAULT 7 FIRST", "MODIFY id VARCHAR(9)"];
    let pages = 0;
    proxy.delay = (request) => {
      if (!CHUNK.test(`${request}`) || ++pages % 2 === 1 || changes.length === 0) return undefined;
      return scene.source(`ALTER TABLE t ${changes.shift()}`).then(() => {});
    };
    const mirror = { source: { chunk_rows: 10 }, rules: [{ from: `${scene.db}.t` }] };
    await scene.start({ mirror, urls: { source: proxy.url } });
    expect(changes).toEqual([]);
    await scene.expectMirrored();
  });

  test("K3: a table with no key keeps its twins, through writes during the copy and a fresh snapshot", async () => {
    const scene = await Scene.open(
      servers,
      "CREATE TABLE bag (a INT, b INT); INSERT INTO bag VALUES (1, NULL), (1, NULL), (2, 2), (3, 3), (3, 3)",
    );
    const proxy = await proxyTo(servers.source.url);
    let reads = 0;
    proxy.delay = (request) => {
      if (!/`bag`$/.test(`${request}`) || ++reads > 2) return undefined;
      return scene
        .source("INSERT INTO bag VALUES (3, 3), (4, 4); DELETE FROM bag WHERE a = 4 LIMIT 1")
        .then(() => {});
    };
    const rowbridge = await scene.start({
      mirror: [{ from: `${scene.db}.bag` }],
      urls: { source: proxy.url },
    });
    expect(reads).toBe(3);
    await scene.source("DELETE FROM bag WHERE a = 1 LIMIT 1; UPDATE bag SET b = 9 WHERE a = 3 LIMIT 1");
    await scene.expectMirrored("bag");

    await scene.target("INSERT INTO bag VALUES (1, NULL)");
    await rowbridge.command("snapshot", scene.mirror, "--table", `${scene.db}.bag`);
    await scene.expectMirrored("bag");
  });

  test("a table with no key that is never quiet lets others go first, and is copied once it gets a key", async () => {
    const scene = await Scene.open(
      servers,
      `CREATE TABLE a (id INT NOT NULL); ${T}; INSERT INTO t VALUES (1, 1)`,
    );
    const proxy = await proxyTo(servers.source.url);
    let id = 0;
    proxy.delay = (request) =>
      /`a`$/.test(`${request}`) ? scene.source(`INSERT INTO a VALUES (${++id})`).then(() => {}) : undefined;
    const rowbridge = await scene
      .prepare({ mirror: [{ from: `${scene.db}.*` }], urls: { source: proxy.url } })
      .start();
    await scene.expectMirrored("t");
    expect((await rowbridge.waitForState(scene.mirror, "copying")).caught_up).toBe(false);
    await scene.source("ALTER TABLE a ADD PRIMARY KEY (id)");
    await rowbridge.waitForCaughtUp();
    await scene.expectMirrored("a");
  });

  test("`snapshot: false` starts at the log's end, and copies only when asked", async () => {
    const scene = await Scene.open(servers, `${T}; INSERT INTO t VALUES (1, 1)`);
    const rowbridge = await scene.start({
      mirror: { source: { snapshot: false }, rules: [{ from: `${scene.db}.t` }] },
    });
    await scene.source("INSERT INTO t VALUES (2, 2)");
    await scene.eventually(async () => expect(await scene.target("SELECT id FROM t")).toEqual([{ id: 2 }]));
    await rowbridge.command("snapshot", scene.mirror);
    await scene.expectMirrored();
  });
});

function deferred() {
  let resolve!: () => void;
  const promise = new Promise<void>((settle) => (resolve = settle));
  return { promise, resolve };
}
