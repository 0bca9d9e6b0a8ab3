import { describe, expect, test } from "vitest";
import { MAIN_FLAVORS } from "../../tools/servers/mysql.js";
import { proxyTo, Scene, useServers } from "../support/scene.js";

const T = "CREATE TABLE t (id INT PRIMARY KEY, v INT)";

describe.each(MAIN_FLAVORS)("schema changes on %s", (flavor) => {
  const servers = useServers(flavor);

  test("S1: each event is read with the columns of its time", async () => {
    const scene = await Scene.open(servers, "CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT)");
    // With no copy to mend anything, the result shows how the events themselves were read.
    const { mirror, cache } = scene.both() as Record<string, object[]>;
    const source = { snapshot: false };
    scene.prepare({ mirror: { source, rules: mirror! }, cache: { source, rules: cache! } });
    await scene.catchUp();
    await scene.source(`INSERT INTO t VALUES (1, 10, 20); ALTER TABLE t DROP a, ADD c INT FIRST;
                        INSERT INTO t (c, id, b) VALUES (30, 2, 40)`);
    await scene.catchUp();
    await scene.expectMirrored();
    expect(await scene.cached()).toEqual({ 1: { id: 1, a: 10, b: 20 }, 2: { c: 30, id: 2, b: 40 } });
  });

  test("added, renamed, retyped and dropped columns reach rows that never change again", async () => {
    const scene = await Scene.open(
      servers,
      `${T}; INSERT INTO t VALUES (1, 10), (2, NULL); SET sql_mode = ''`,
    );
    await scene.start(scene.both());
    for (const change of [
      "ADD zone VARCHAR(9) NOT NULL DEFAULT 'none' AFTER id",
      "CHANGE v w INT",
      "MODIFY w INT NOT NULL",
      "MODIFY w VARCHAR(20)",
      "ADD twice INT AS (id * 2) STORED",
      "DROP zone, ADD zone INT DEFAULT 3",
      "DROP w",
    ]) {
      await scene.source(`ALTER TABLE t ${change}`);
      await scene.expectBoth();
    }
  });

  test("S2: DDL that is logged but changes nothing", async () => {
    const scene = await Scene.open(servers, T);
    await scene.start(scene.both());
    await scene.source("CREATE TABLE IF NOT EXISTS t (id INT)");
    if (flavor === "mariadb") {
      await scene.source("ALTER TABLE t ADD COLUMN IF NOT EXISTS v BIGINT, DROP COLUMN IF EXISTS ghost");
    }
    await scene.source("INSERT INTO t VALUES (1, 2)");
    await scene.expectBoth();
  });

  test("CREATE TABLE IF NOT EXISTS in a backlog loses none of the new table's changes", async () => {
    const scene = await Scene.open(servers);
    scene.prepare({ mirror: { source: { snapshot: false }, rules: [{ from: `${scene.db}.*` }] } });
    await scene.catchUp();
    await scene.source("CREATE TABLE IF NOT EXISTS t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2)");
    await scene.catchUp();
    await scene.expectMirrored();
  });

  test("a rule may name a column that was added while the pipeline was down", async () => {
    const scene = await Scene.open(servers, `${T}; INSERT INTO t VALUES (1, 1), (2, 2)`);
    const rowbridge = scene.prepare({ cache: [{ from: `${scene.db}.t` }] });
    await scene.catchUp();
    await scene.source(
      "INSERT INTO t VALUES (3, 3); ALTER TABLE t ADD w INT DEFAULT 1; UPDATE t SET w = 0 WHERE id = 2",
    );
    rowbridge.rewrite(scene.file({ cache: [{ from: `${scene.db}.t`, where: "w > 0" }] }));
    await scene.catchUp();
    expect(await scene.cached()).toEqual({ 1: { id: 1, v: 1, w: 1 }, 3: { id: 3, v: 3, w: 1 } });
  });

  test("S3: an online migration swaps another table in", async () => {
    const scene = await Scene.open(servers, `${T}; INSERT INTO t VALUES (1, 1), (2, 2)`);
    const rowbridge = await scene.start(scene.both());
    for (const [column, row] of [
      ["w", "9, 9, 9"],
      ["x", "10, 10, 10, 10"],
    ]) {
      await scene.source(`CREATE TABLE _t_new LIKE t; ALTER TABLE _t_new ADD ${column} INT;
        INSERT INTO _t_new SELECT t.*, NULL FROM t; RENAME TABLE t TO _t_old, _t_new TO t;
        DROP TABLE _t_old; INSERT INTO t VALUES (${row})`);
      await scene.expectBoth();
      await rowbridge.restart();
    }
    expect(await scene.target("SHOW TABLES LIKE '\\_t\\_%'")).toEqual([]);
  });

  test("a table that is renamed in from another database is discovered and copied", async () => {
    const scene = await Scene.open(servers, `${T}; INSERT INTO t VALUES (1, 1)`);
    await scene.start(scene.both());
    await scene.source(`CREATE DATABASE ${scene.db}_x; CREATE TABLE ${scene.db}_x.n (id INT PRIMARY KEY, w INT);
      INSERT INTO ${scene.db}_x.n VALUES (2, 2); RENAME TABLE t TO ${scene.db}_x.o, ${scene.db}_x.n TO t;
      INSERT INTO t VALUES (3, 3); DROP DATABASE ${scene.db}_x`);
    await scene.expectBoth();
  });

  test("S4: unusual DDL text", async () => {
    const scene = await Scene.open(servers, `${T}; CREATE TABLE other (id INT)`);
    await scene.start(scene.both());
    await scene.source("/* ticket 12 */ ALTER TABLE t ADD a INT");
    await scene.source("/*!50100 ALTER TABLE t ADD b INT */");
    await scene.source(`SET sql_mode = 'ANSI_QUOTES'`);
    await scene.source(`ALTER TABLE "t" ADD "c d" INT`);
    await scene.source(`CREATE USER ${scene.db}; GRANT SELECT ON t TO ${scene.db}; DROP USER ${scene.db}`);
    await scene.source("CREATE PROCEDURE p() BEGIN DROP TABLE t; END");
    await scene.source("ALTER TABLE other STATS_SAMPLE_PAGES = 7");
    await scene.source("INSERT INTO t VALUES (1, 2, 3, 4, 5)");
    await scene.expectBoth();
  });

  test("S5: TRUNCATE applies at its place in the stream", async () => {
    const scene = await Scene.open(servers, `${T}; INSERT INTO t VALUES (1, 1)`);
    scene.prepare(scene.both());
    await scene.catchUp();
    await scene.source("INSERT INTO t VALUES (2, 2); TRUNCATE t; INSERT INTO t VALUES (3, 3)");
    await scene.catchUp();
    expect(await scene.target("SELECT * FROM t")).toEqual([{ id: 3, v: 3 }]);
    expect(await scene.cached()).toEqual({ 3: { id: 3, v: 3 } });
  });

  test("S5: the rows of a dropped partition leave the targets", async () => {
    const partitions = "PARTITION lo VALUES LESS THAN (10), PARTITION hi VALUES LESS THAN MAXVALUE";
    const scene = await Scene.open(
      servers,
      `${T} PARTITION BY RANGE (id) (${partitions}); INSERT INTO t VALUES (1, 1), (11, 11)`,
    );
    await scene.start(scene.both());
    await scene.source("ALTER TABLE t DROP PARTITION lo");
    await scene.expectBoth();
  });

  test("S5: a rule keeps truncated rows only if it says so", async () => {
    const scene = await Scene.open(servers, `${T}; INSERT INTO t VALUES (1, 1)`);
    const from = `${scene.db}.t`;
    const redis = { key: `${scene.db}:t:\${id}` };
    const rowbridge = await scene.start({
      mirror: [{ from, on_truncate: "ignore" }],
      cache: [{ from, when: "v > 0", redis }],
    });
    await scene.source("TRUNCATE t; INSERT INTO t VALUES (2, 2)");
    await scene.eventually(async () =>
      expect(await scene.target("SELECT id FROM t")).toEqual([{ id: 1 }, { id: 2 }]),
    );
    const { error } = await rowbridge.waitForState(scene.cache, "stopped");
    expect(error?.message).toMatch(new RegExp(`${from} was truncated.*on_truncate: ignore`));

    await rowbridge.reload(scene.file({ cache: [{ from, when: "v > 0", on_truncate: "ignore", redis }] }));
    await scene.eventually(async () => expect(Object.keys(await scene.cached())).toEqual(["1", "2"]));
  });

  test.runIf(flavor === "mariadb")("S6: a hidden hash column stays hidden", async () => {
    const scene = await Scene.open(servers, "CREATE TABLE t (id INT PRIMARY KEY, url TEXT, UNIQUE (url))");
    await scene.start(scene.both());
    await scene.source("INSERT INTO t VALUES (1, 'x')");
    await scene.expectBoth();
  });

  test.runIf(flavor === "mariadb")("sequences and two-phase ALTERs don't disturb a wildcard", async () => {
    const scene = await Scene.open(servers, `${T}; CREATE SEQUENCE early NOCACHE`);
    await scene.start({ mirror: [{ from: `${scene.db}.*` }] });
    await scene.source(`CREATE SEQUENCE late NOCACHE; SET binlog_alter_two_phase = ON; ALTER TABLE t ADD w INT;
                        INSERT INTO t VALUES (NEXTVAL(early), NEXTVAL(late), 1), (2, 2, 1)`);
    await expect(scene.source("ALTER TABLE t DROP v, ADD UNIQUE (w)")).rejects.toThrow("Duplicate");
    await scene.source("INSERT INTO t VALUES (3, 3, 3)");
    await scene.expectMirrored();
  });

  test("S7: a crash between the target's ALTER and the checkpoint", async () => {
    const scene = await Scene.open(servers, `${T}; INSERT INTO t VALUES (1, 1)`);
    const proxy = await proxyTo(servers.target.url);
    const rowbridge = await scene.start({ mirror: scene.both().mirror, urls: { target: proxy.url } });
    proxy.loseReplyTo = (request) => (proxy.refusing ||= request.includes("ALTER TABLE"));
    await scene.source(
      `USE mysql; ALTER TABLE ${scene.db}.t ADD \`${scene.db}\` VARCHAR(30) DEFAULT '${scene.db}.cfg', CHANGE v w INT;
       USE ${scene.db}`,
    );
    await rowbridge.waitForState(scene.mirror, "retrying");
    await rowbridge.kill();
    expect(await scene.target("SELECT * FROM t")).toEqual([{ id: 1, w: 1, [scene.db]: `${scene.db}.cfg` }]);

    Object.assign(proxy, { loseReplyTo: undefined, refusing: false });
    await scene.source("INSERT INTO t VALUES (2, 2, 'x')");
    await scene.catchUp();
    await scene.expectMirrored();
  });

  test("a wildcard picks up new tables, and DROP TABLE leaves the target's", async () => {
    const scene = await Scene.open(servers, `${T}; INSERT INTO t VALUES (1, 1)`);
    await scene.start({ mirror: [{ from: `${scene.db}.*` }] });
    await scene.source(
      "CREATE TABLE u (PRIMARY KEY (id)) SELECT id, v + 1 AS w FROM t; INSERT INTO u VALUES (2, 5)",
    );
    await scene.expectMirrored("u");
    await scene.source("DROP TABLE u; INSERT INTO t VALUES (2, 2)");
    await scene.expectMirrored("t");
    expect(await scene.target("SELECT id FROM u")).toHaveLength(2);

    await scene.source("CREATE TABLE u (id INT PRIMARY KEY, x TEXT); INSERT INTO u VALUES (7, 'again')");
    await scene.expectMirrored("u");
  });

  test("a rule whose column is dropped stops, and carries on once the rule is mended", async () => {
    const scene = await Scene.open(servers, `${T}; INSERT INTO t VALUES (1, 1)`);
    const rule = (where: string) => ({ mirror: [{ from: `${scene.db}.t`, where }] });
    const rowbridge = await scene.start(rule("v > 0"));
    await scene.source("ALTER TABLE t CHANGE v w INT; INSERT INTO t VALUES (2, 2)");
    const { error } = await rowbridge.waitForState(scene.mirror, "stopped");
    expect(error?.message).toMatch(/rules\[0\]\.where.*"v"/);
    expect(await rowbridge.reload(scene.file(rule("w > 0")))).toBe(true);
    await scene.eventually(async () =>
      expect(await scene.target("SELECT id, w FROM t")).toEqual(await scene.source("SELECT * FROM t")),
    );
  });
});
