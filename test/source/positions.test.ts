import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { MAIN_FLAVORS, startMysql, type Flavor } from "../../tools/servers/mysql.js";
import { eventually, forThisTest, proxyTo, Scene, useServers } from "../support/scene.js";
import { queryOn, type Query } from "../support/tables.js";

const T = "CREATE TABLE t (id INT PRIMARY KEY, v INT)";

const withGtids = (flavor: Flavor) => [
  "--log-slave-updates",
  ...(flavor === "mariadb" ? [] : ["--gtid-mode=ON", "--enforce-gtid-consistency"]),
];

/** The server keeps a file until it knows that a recovery won't need it, and that no replica reads it. */
async function purge(source: Query): Promise<void> {
  await source("FLUSH BINARY LOGS");
  await eventually(async () => {
    const files = await source("SHOW BINARY LOGS");
    await source(`PURGE BINARY LOGS TO '${files.at(-1)!.Log_name}'`);
    expect(files).toHaveLength(1);
  });
}

function replicate(flavor: Flavor, port: number): string {
  if (flavor === "mariadb" || flavor === "mysql-5.7") {
    const mode = flavor === "mariadb" ? "MASTER_USE_GTID = slave_pos" : "MASTER_AUTO_POSITION = 1";
    return `CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = ${port}, MASTER_USER = 'root', ${mode}; START SLAVE`;
  }
  return `CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = ${port}, SOURCE_USER = 'root',
          SOURCE_AUTO_POSITION = 1; START REPLICA`;
}

describe.each(MAIN_FLAVORS)("positions on %s", (flavor) => {
  const servers = useServers(flavor);
  const ownSource = async (args: string[] = []) => ({
    ...servers,
    source: await forThisTest(startMysql({ flavor, args })),
  });

  test.each([
    ["GTIDs", withGtids(flavor)],
    ["its default settings", []],
  ])("P1, N4: a purged position stops the pipeline until a fresh snapshot, with %s", async (_, args) => {
    const scene = await Scene.open(await ownSource(args), `${T}; INSERT INTO t VALUES (1, 1), (2, 2)`);
    await purge(scene.source);
    await scene.redis.set(`${scene.db}:t:foreign`, "{}");
    const rowbridge = await scene.start(scene.both());
    await rowbridge.terminate();
    await scene.source("INSERT INTO t VALUES (3, 3); DELETE FROM t WHERE id = 2");
    await purge(scene.source);

    await rowbridge.start();
    for (const pipeline of [scene.mirror, scene.cache]) {
      const { error } = await rowbridge.waitForState(pipeline, "stopped");
      expect(error?.message).toMatch(/purged|too old/);
      expect(error?.remedy).toContain(`rowbridge snapshot ${pipeline}`);
    }
    expect(await scene.target("SELECT id FROM t")).toEqual([{ id: 1 }, { id: 2 }]);

    for (const pipeline of [scene.mirror, scene.cache]) await rowbridge.command("snapshot", pipeline);
    await scene.expectMirrored();
    await scene.eventually(async () =>
      expect(Object.keys(await scene.cached())).toEqual(["1", "3", "foreign"]),
    );
  });

  test("a log that was reset is not mistaken for the old one", async () => {
    const scene = await Scene.open(await ownSource(), `${T}; INSERT INTO t VALUES (1, 1)`);
    scene.prepare({ mirror: scene.both().mirror });
    await scene.catchUp();
    // A file is known by the second that it was made in.
    await sleep(1000);
    const isRenamed = flavor === "mysql-8.4" || flavor === "mysql-9";
    await scene.source(isRenamed ? "RESET BINARY LOGS AND GTIDS" : "RESET MASTER");
    for (let id = 2; id < 30; id++) await scene.source(`INSERT INTO t VALUES (${id}, 0)`);
    const { code, stderr } = await scene.rowbridge.runUntilCaughtUp();
    expect(code).toBe(1);
    expect(stderr).toContain("reset or replaced");
  });

  test("P2: a promoted replica takes over by GTID, with no gap and no repeat", async () => {
    const own = await ownSource(withGtids(flavor));
    const replica = await forThisTest(
      startMysql({ flavor, args: [...withGtids(flavor), "--log-bin=other"] }),
    );
    const promoted = queryOn(await replica.connect());
    await promoted(`FLUSH BINARY LOGS; ${replicate(flavor, own.source.port)}`);
    const scene = await Scene.open(own, T);
    const proxy = await proxyTo(own.source.url);
    const counter = { from: `${scene.db}.t`, redis: { type: "counter", key: `${scene.db}:changes` } };
    const rowbridge = await scene.start({
      mirror: scene.both().mirror,
      cache: [counter],
      urls: { source: proxy.url },
    });
    const insert = async (first: number) => {
      for (let id = first; id < first + 20; id++) await scene.source(`INSERT INTO t VALUES (${id}, ${id})`);
    };
    await insert(0);
    if (flavor === "mysql-8.4" || flavor === "mysql-9") {
      await scene.source("SET gtid_next = 'AUTOMATIC:tagged'");
      await scene.source("UPDATE t SET v = -1 WHERE id = 0; SET gtid_next = AUTOMATIC");
    } else {
      await scene.source("UPDATE t SET v = -1 WHERE id = 0");
    }
    await scene.expectMirrored();
    proxy.refusing = true;
    proxy.cut();
    await insert(20);
    await eventually(async () => expect(await promoted(`SELECT id FROM ${scene.db}.t`)).toHaveLength(40));
    await own.source.stop();

    scene.source = await scene.connect(replica);
    Object.assign(proxy, { upstream: replica.url, refusing: false });
    await insert(40);
    await scene.expectMirrored();
    await rowbridge.terminate();
    await insert(60);
    await scene.catchUp();
    await scene.expectMirrored();
    expect(await scene.redis.get(`${scene.db}:changes`)).toBe("81");
  });

  test("P2: an unrelated server behind the same address stops the pipeline", async () => {
    const scene = await Scene.open(servers, `${T}; INSERT INTO t VALUES (1, 1)`);
    const proxy = await proxyTo(servers.source.url);
    const rowbridge = await scene.start({ mirror: scene.both().mirror, urls: { source: proxy.url } });
    const stranger = await forThisTest(startMysql({ flavor }));
    const other = await scene.connect(stranger);
    await other(T);
    for (let id = 10; id < 60; id++) await other(`INSERT INTO t VALUES (${id}, 0)`);
    proxy.upstream = stranger.url;
    proxy.cut();
    const { error } = await rowbridge.waitForState(scene.mirror, "stopped");
    expect(error?.message).toMatch(/is not the one whose log|looking for the checkpoint by its GTIDs/);
    expect(await scene.target("SELECT id FROM t")).toEqual([{ id: 1 }]);
  });

  test("P6: a connection that goes quiet is noticed, shown and made again", async () => {
    const scene = await Scene.open(servers, T);
    const proxy = await proxyTo(servers.source.url);
    const mirror = { source: { timeout: "6s" }, rules: [{ from: `${scene.db}.t` }] };
    const rowbridge = await scene.start({ mirror, urls: { source: proxy.url } });
    proxy.silence();
    await scene.source("INSERT INTO t VALUES (1, 1)");
    const { error, lag_seconds } = await rowbridge.waitForState(scene.mirror, "retrying");
    expect(error?.message).toContain("silent");
    expect(lag_seconds).toBeGreaterThan(0);
    expect((await fetch(`http://${rowbridge.httpAddress}/healthz`)).status).toBe(503);
    await scene.expectMirrored();
    await rowbridge.waitForState(scene.mirror, "streaming");
  });

  test("the stream carries on through rotations, a changed checksum setting and a crash of the source", async () => {
    const own = await ownSource(["--sync-binlog=1", "--innodb-flush-log-at-trx-commit=1"]);
    const scene = await Scene.open(own, T);
    await scene.start(scene.both());
    await scene.source(`INSERT INTO t VALUES (1, 1); FLUSH BINARY LOGS; INSERT INTO t VALUES (2, 2);
                        SET GLOBAL binlog_checksum = NONE; INSERT INTO t VALUES (3, 3)`);
    await scene.expectBoth();
    await own.source.stop();
    await own.source.start();
    scene.source = await scene.connect();
    await scene.source("INSERT INTO t VALUES (4, 4)");
    await scene.expectBoth();
  });
});
