import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { FLAVORS, mysqlServer } from "../../tools/servers/mysql.js";
import { scratchFolder } from "../../tools/servers/process.js";
import { pluginFolder } from "../plugins/plugin-files.js";
import { pipelineFile, rowbridge as command } from "../support/rowbridge.js";
import { forThisTest, Scene, useServers } from "../support/scene.js";
import { numbers } from "../support/tables.js";
import { gist, history } from "./timelines.js";

const servers = useServers();

/** Waits for that many records, and gives them in order. */
async function recordsIn(scene: Scene, table: string, count: number) {
  const read = () => scene.target(`SELECT *, CAST(time AS CHAR) AS time FROM ${table} ORDER BY position`);
  await scene.eventually(async () => expect((await read()).length).toBe(count));
  return read();
}

test("R2: each change is recorded with its operation, exact values and commit time, through DDL and snapshots", async () => {
  const scene = await Scene.open(
    servers,
    `CREATE TABLE t (id BIGINT UNSIGNED PRIMARY KEY, name TEXT, price DECIMAL(20,2), day DATE, seen INT, pin INT);
     INSERT INTO t (id) VALUES (7); CREATE TABLE bag (v INT)`,
  );
  const { db, mirror, cache } = scene;
  const from = `${db}.t`;
  const rowbridge = await scene.start({
    mirror: [
      { from, exclude: ["pin"], audit: { ignore: ["seen"] } },
      { from, audit: false },
      { from: `${db}.bag`, audit: true },
      {
        from,
        columns: ["name", "price"],
        where: "price > 1",
        when: "name != 'skip'",
        events: ["update"],
        audit: { unchanged: true },
        table: "listed",
      },
    ],
    cache: [{ from, exclude: ["pin"], audit: { ignore: ["seen"] }, topic: { format: "maxwell-json" } }],
  });
  const big = "18446744073709551615";
  const hostile = "\x1b[2J\u009b\u202e\n";
  await scene.source(
    `SET sql_mode = '', timestamp = 1700000000; BEGIN;
     INSERT INTO t VALUES (${big}, NULL, 1.50, '0000-00-00', 0, 987654);
     UPDATE t SET name = '' WHERE id > 7; SET timestamp = 1700000009; COMMIT; SET timestamp = 1600000000;
     UPDATE t SET seen = 1, pin = 987655 WHERE id > 7;
     UPDATE t SET seen = 2, day = NULL WHERE id > 7;
     UPDATE t SET name = 'skip' WHERE id > 7;
     ALTER TABLE t DROP day, ADD note INT;
     UPDATE t SET id = 8, name = '${hostile}' WHERE id > 7;
     DELETE FROM t WHERE id = 8; TRUNCATE t;
     INSERT INTO bag VALUES (1), (1); DROP TABLE bag`,
  );
  const key = { id: big };
  const expected = [
    ["insert", key, null, { id: big, name: null, price: "1.50", day: "0000-00-00", seen: 0 }],
    ["update", key, { name: null }, { name: "" }],
    ["update", key, { day: "0000-00-00", seen: 1 }, { day: null, seen: 2 }],
    ["update", key, { name: "" }, { name: "skip" }],
    ["update", { id: 8 }, { id: big, name: "skip" }, { id: 8, name: hostile }],
    ["delete", { id: 8 }, { id: 8, name: hostile, price: "1.50", seen: 2, note: null }, null],
    ["truncate", null, null, null],
  ];
  const records = await recordsIn(scene, "t_audit", 7);
  expect(records.map(gist)).toEqual(expected);
  expect(records[0]).toMatchObject({ database: db, table: "t", time: "2023-11-14 22:13:29.000000" });
  expect(records[0].transaction).toMatch(/^\d+-\d+-\d+$/);
  expect(new Set(records.map(({ transaction }) => transaction)).size).toBe(6);
  const inserted = ["insert", null, null, { v: 1 }];
  expect((await recordsIn(scene, "bag_audit", 3)).map(gist)).toEqual([
    inserted,
    inserted,
    ["drop", null, null, null],
  ]);
  expect((await recordsIn(scene, "listed", 2)).map(gist)).toEqual([
    ["update", key, { name: null, price: "1.50" }, { name: "", price: "1.50" }],
    ["update", { id: 8 }, { name: "skip", price: "1.50" }, { name: hostile, price: "1.50" }],
  ]);

  for (const pipeline of [mirror, cache])
    expect((await rowbridge.command("snapshot", pipeline)).code).toBe(0);
  await scene.source("INSERT INTO t (id) VALUES (9)");
  const all = await recordsIn(scene, "t_audit", 8);
  await scene.expectMirrored();
  await scene.eventually(async () => {
    const entries = await scene.redis.xrange(`${from}_audit`, "-", "+");
    const messages = entries.map(([, fields]) => JSON.parse(fields[fields.indexOf("value") + 1]!));
    expect(messages.map(({ type, table, data }) => [type, table, data.id, ...gist(data)])).toEqual(
      all.map((record) => ["insert", "t_audit", record.id, ...gist(record)]),
    );
  });

  const [ofOld, ofNew, text, ofStream, unknown] = await Promise.all([
    history(rowbridge, mirror, from, big),
    history(rowbridge, mirror, from, "8"),
    rowbridge.command("history", mirror, from, "8"),
    rowbridge.command("history", cache, from, "8"),
    rowbridge.command("history", mirror, `${db}.other`, "8"),
  ]);
  const shown = (timeline: typeof ofOld) => timeline.map((one) => [one.operation, one.key, one.old, one.new]);
  expect(shown(ofOld)).toEqual(expected.toSpliced(5, 1));
  expect(shown(ofNew)).toEqual(expected.slice(4));
  expect(ofOld[0].time).toBe("2023-11-14T22:13:29.000000Z");
  expect(ofNew[0].old_key).toEqual(key);
  expect(text.stdout).toContain(String.raw`new {"id":8,"name":"\u001b[2J\u009b\u202e\n"}`);
  expect([ofStream.code, unknown.code]).toEqual([2, 2]);
  expect(ofStream.stderr).toContain("can't be searched by row");
  expect(unknown.stderr).toContain("keeps no audit trail");
});

test("R1: shards share a name and keep their own records, in order within a second, and a replay adds nothing", async () => {
  const scene = await Scene.open(
    servers,
    "CREATE TABLE s0 (a VARCHAR(9), b VARCHAR(9), v INT, pad TEXT, PRIMARY KEY (a, b)); CREATE TABLE s1 LIKE s0",
  );
  const { db, mirror } = scene;
  const sketch = (where?: string) => ({
    mirror: [{ from: `${db}.s*`, where, exclude: ["pad"], audit: { database: "crm", table: "all" } }],
  });
  const rowbridge = await scene.start(sketch("v < 2000"));
  await rowbridge.terminate();
  await scene.target("CREATE TABLE saved SELECT * FROM _rowbridge_checkpoints");
  const updates = Array.from({ length: 1100 }, () => "UPDATE s1 SET v = v + 1 WHERE a = 'p';").join("");
  await scene.source(
    `SET timestamp = 1700000000; BEGIN;
     INSERT INTO s1 (a, b, v) VALUES ('x', 'x', 5000), ('pq', 'r', 0), ('p', 'qr', 0); ${updates}
     DELETE FROM s1 WHERE a = 'p'; INSERT INTO s0 (a, b, v) VALUES ('p', 'qr', 1101); COMMIT;
     INSERT INTO s0 SELECT n, 'many', 0, REPEAT('x', 3000) FROM ${numbers(3000)}`,
  );
  // The first reading is cut short within the large transaction, and the replay is not.
  await scene.target(`ALTER TABLE all_audit ADD CONSTRAINT halt CHECK (\`key\` NOT LIKE '%"2999"%')`);
  expect((await rowbridge.runUntilCaughtUp()).code).toBe(1);
  expect(`${(await scene.target("SELECT position FROM _rowbridge_checkpoints"))[0].position}`).toContain(
    "applied",
  );
  await scene.target("ALTER TABLE all_audit DROP CONSTRAINT halt");
  await scene.catchUp();
  const first = await recordsIn(scene, "all_audit", 4104);

  await scene.target(
    "UPDATE _rowbridge_checkpoints JOIN saved USING (lane) SET _rowbridge_checkpoints.position = saved.position",
  );
  rowbridge.rewrite(scene.file(sketch()));
  await rowbridge.start();
  await rowbridge.waitForCaughtUp();
  const second = await recordsIn(scene, "all_audit", 4105);
  expect(second.filter(({ key }) => !key.includes('"x"'))).toEqual(first);

  const reads = async () => {
    const counts = await scene.target("SHOW GLOBAL STATUS LIKE 'Handler_read%next'");
    return counts.reduce((sum: number, { Value }: { Value: string }) => sum + Number(Value), 0);
  };
  const before = await reads();
  expect(await history(rowbridge, mirror, "crm.all", "pq", "r")).toHaveLength(1);
  expect((await reads()) - before).toBeLessThan(1000);
  const ofShard = await history(rowbridge, mirror, `${db}.s0`, "p", "qr");
  expect(ofShard.map(({ table, operation }) => [table, operation])).toEqual([[`${db}.s0`, "insert"]]);
  const timeline = await history(rowbridge, mirror, "crm.all", "p", "qr");
  expect(timeline.map((record) => record.new?.v)).toEqual([...Array(1101).keys(), undefined, 1101]);
});

test.runIf(FLAVORS.includes("mysql-8.4"))(
  "MySQL's records have the microsecond of the commit, with any kind of GTID or none",
  async () => {
    const source = await forThisTest(mysqlServer("mysql-8.4"));
    const scene = await Scene.open({ ...servers, source }, "CREATE TABLE t (id INT PRIMARY KEY)");
    await scene.source("SET GLOBAL gtid_mode = OFF_PERMISSIVE");
    await scene.start({ mirror: [{ from: `${scene.db}.t`, audit: true }] });
    const uuid = "11111111-2222-3333-4444-555555555555";
    const at = (micros: number) => `SET original_commit_timestamp = 230000000000000${micros}`;
    await scene.source(
      `INSERT INTO t VALUES (1);
     SET gtid_next = '${uuid}:9'; ${at(1)}; INSERT INTO t VALUES (2);
     SET gtid_next = '${uuid}:tag:3'; ${at(2)}; INSERT INTO t VALUES (3);
     SET gtid_next = '${uuid}:tag:4'; INSERT INTO t VALUES (4);
     SET gtid_next = AUTOMATIC;
     XA START 'x'; INSERT INTO t VALUES (5); XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x'`,
    );
    const records = await recordsIn(scene, "t_audit", 5);
    expect(records.map(({ key }) => JSON.parse(key).id)).toEqual([1, 2, 3, 4, 5]);
    expect(records.slice(1, 3).map(({ transaction, time }) => [transaction, time])).toEqual([
      [`${uuid}:9`, "2042-11-19 08:53:20.000001"],
      [`${uuid}:tag:3`, "2042-11-19 08:53:20.000002"],
    ]);
    expect(records[0].transaction).toMatch(/\.\d+:\d+$/);
    for (const { time } of [records[0], records[3]]) {
      expect(Math.abs(Date.parse(`${time}Z`) - Date.now())).toBeLessThan(600_000);
    }
  },
);

test("messages are recorded with what they tell, with no old row or no key too, and reading them again adds nothing", async () => {
  const scene = await Scene.open(servers);
  const source = (table: string) => ({
    connector: "mysql",
    db: "crm",
    table,
    ts_us: 1700000000123456,
    gtid: "g:1",
  });
  const messages = [
    { op: "r", source: source("t"), after: { id: 1, v: "copied" } },
    { op: "u", source: source("t"), after: { id: 1, v: "a" } },
    { op: "u", source: source("t"), before: { id: 1, v: "a" }, after: { id: 1, v: null } },
    { op: "t", source: source("t") },
    { op: "u", source: source("bag"), after: { id: 2, v: "b" } },
    { op: "u", source: source("bag"), after: { id: 2, v: "b" } },
  ];
  const path = join(scratchFolder("messages"), "changes.jsonl");
  writeFileSync(path, messages.map((message) => JSON.stringify(message)).join("\n"));
  const rule = { types: { id: "int", v: "text" }, audit: true, table: "trail" };
  const pipeline = {
    source: { format: "debezium-json" },
    rules: [
      { from: "crm.t", key: ["id"], ...rule },
      { from: "crm.bag", ...rule },
    ],
  };
  scene.prepare({ mirror: pipeline, urls: { source: `file://${path}` } });
  await scene.catchUp();
  const records = await scene.target("SELECT *, CAST(time AS CHAR) AS time FROM trail ORDER BY id");
  const keyless = ["update", null, {}, { id: 2, v: "b" }];
  expect(records.map(gist)).toEqual([
    ["update", { id: 1 }, {}, { v: "a" }],
    ["update", { id: 1 }, { v: "a" }, { v: null }],
    ["truncate", null, null, null],
    keyless,
    keyless,
  ]);
  expect(records[0]).toMatchObject({ time: "2023-11-14 22:13:20.123456", transaction: "g:1" });

  await scene.target("DELETE FROM _rowbridge_checkpoints");
  await scene.catchUp();
  expect(await scene.target("SELECT *, CAST(time AS CHAR) AS time FROM trail ORDER BY id")).toEqual(records);
});

test("a stream's changes are recorded in order, and a trail can be published in every format", async () => {
  const scene = await Scene.open(servers, "CREATE TABLE t (id INT PRIMARY KEY, v INT)");
  const { db, mirror } = scene;
  const from = `${db}.t`;
  const formats = ["debezium-json", "canal-json", "canal-protobuf"];
  const topicOf = (format: string) => ({
    name: `${db}-${format}`,
    format,
    partitions: 3,
    schema: format === formats[0],
  });
  const file = scene.file({
    cache: [
      { from, topic: { name: `${db}-rows`, schema: true, partitions: 2 } },
      ...formats.map((format) => ({ from, audit: true, topic: topicOf(format) })),
    ],
    mirror: {
      source: { connection: "redis", topic: `${db}-rows`, format: formats[0] },
      rules: [{ from, audit: true }],
    },
  }) as { pipelines: Record<string, object> };
  for (const format of formats) {
    file.pipelines[`${format}-${db.slice(3)}`] = {
      source: { connection: "redis", topic: `${db}-${format}`, format },
      target: { connection: "copy" },
      rules: [{ from: `${from}_audit`, table: format.replace("-", "_") }],
    };
  }
  const rowbridge = scene.prepare({});
  rowbridge.rewrite(file);
  await rowbridge.start();
  await rowbridge.waitForCaughtUp(scene.cache);
  await scene.source(
    `INSERT INTO t SELECT n, 0 FROM ${numbers(10)}; ${"UPDATE t SET v = v + 1;".repeat(30)}`,
  );
  const records = await recordsIn(scene, "t_audit", 310);
  const timeline = await history(rowbridge, mirror, from, "7");
  expect(timeline.map((record) => record.new.v)).toEqual([...Array(31).keys()]);
  const facts = (all: typeof records) =>
    all.map((record) => JSON.stringify([record.transaction, gist(record)])).sort();
  for (const format of formats) {
    expect(facts(await recordsIn(scene, format.replace("-", "_"), 310))).toEqual(facts(records));
  }

  await scene.source("TRUNCATE t; INSERT INTO t VALUES (7, 99)");
  const all = await recordsIn(scene, "t_audit", 312);
  expect(all.filter(({ operation }) => operation === "truncate")).toHaveLength(1);
});

test("a trail holds what a transform gives, marks rewrites, and parks each change that fails", async () => {
  const scene = await Scene.open(
    servers,
    `CREATE TABLE t (id INT PRIMARY KEY, title TEXT, pin INT) PARTITION BY RANGE (id)
       (PARTITION low VALUES LESS THAN (10), PARTITION high VALUES LESS THAN MAXVALUE);
     CREATE TABLE next LIKE t`,
  );
  const { db, mirror } = scene;
  const audit = { ignore: ["slug"], table: "all_${source_table()}" };
  const rules = [{ from: `${db}.t`, exclude: ["pin"], transform: "slug", audit }];
  const rowbridge = await scene.start(
    { mirror: { rules, on_error: "park" } },
    { args: ["--plugin", pluginFolder().kit] },
  );
  await scene.source(
    `INSERT INTO t VALUES (1, 'a', 987654), (2, 'draft', 0);
     UPDATE t SET title = 'A' WHERE id = 1; UPDATE t SET title = 'draft' WHERE id = 1;
     ${"INSERT INTO t VALUES (3, 'poison', 987654); DELETE FROM t WHERE id = 3;".repeat(2)}
     ALTER TABLE t DROP PARTITION low; RENAME TABLE t TO former, next TO t; INSERT INTO t VALUES (1, 'b', 0)`,
  );
  const key = { id: 1 };
  const expected = [
    ["insert", key, null, { id: 1, title: "A", slug: "a" }],
    ["update", key, { title: "A", slug: "A" }, { title: null, slug: null }],
    ["rewrite", null, null, null],
    ["rewrite", null, null, null],
    ["insert", key, null, { id: 1, title: "B", slug: "b" }],
  ];
  expect((await recordsIn(scene, "all_t_audit", 5)).map(gist)).toEqual(expected);
  const [timeline, { stdout }] = await Promise.all([
    history(rowbridge, mirror, `${db}.all_t`, "1"),
    rowbridge.command("parked", mirror, "--json"),
  ]);
  expect(timeline.map(({ operation }) => operation)).toEqual(expected.map(([operation]) => operation));
  expect(new Set(stdout.match(/poison \(transaction [\d-]+, committed at 2/g)).size).toBe(4);
  expect(stdout).not.toContain("987654");
});

test("a stretch of the log that is given up leaves a gap in the timeline", async () => {
  const scene = await Scene.open(servers, "CREATE TABLE t (id INT PRIMARY KEY, v INT)");
  const { db, mirror } = scene;
  const rowbridge = await scene.start({ mirror: [{ from: `${db}.t`, audit: true }] });
  await scene.source(
    "INSERT INTO t VALUES (1, 0); SET binlog_format = STATEMENT; UPDATE t SET v = 1; SET binlog_format = ROW",
  );
  await rowbridge.waitForState(mirror, "stopped");
  await rowbridge.command("snapshot", mirror);
  await recordsIn(scene, "t_audit", 2);
  await scene.source("DELETE FROM t");
  const records = await recordsIn(scene, "t_audit", 3);
  expect(records.map(({ operation }) => operation)).toEqual(["insert", "gap", "delete"]);
});

test("a rule that can't keep a trail is refused with its cause", async () => {
  const scene = await Scene.open(servers, "CREATE TABLE t (id INT PRIMARY KEY, seen INT)");
  await scene.target("CREATE TABLE taken (id INT PRIMARY KEY)");
  const from = `${scene.db}.t`;
  const refusals = async (sketch: object) => {
    const { code, stderr } = await command(["check", pipelineFile(scene.file(sketch))]);
    expect(code, stderr).toBe(2);
    return stderr;
  };
  const [alone, live] = await Promise.all([
    refusals({ mirror: [{ from, audit: true, table: { mode: "patch" } }], cache: [{ from, audit: true }] }),
    refusals({
      mirror: [
        { from, audit: { ignore: ["sen"] } },
        { from, audit: true, exclude: ["id"] },
        { from, audit: true, table: "taken" },
        { from, audit: true, table: "both" },
        { from, table: "both" },
        { from, audit: true, columns: { id: "id * 7" }, table: "masked" },
      ],
    }),
  ]);
  expect(alone).toContain("table.mode: an audit only appends");
  expect(alone).toContain("Redis keys hold a row's present state");
  expect(live).toContain('did you mean "seen"');
  expect(live).toContain('"id" is in the key');
  expect(live).toMatch(/rules\[5\]: "id" is in the key .* the rule replaces it/);
  expect(live).toContain(`taken can't keep an audit trail, since it has no column "operation"`);
  expect(live).toContain("both can't keep an audit trail, since rules[4] writes rows there");
});
