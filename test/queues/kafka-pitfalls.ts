import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { mysqlServer } from "../../tools/servers/mysql.js";
import { redisServer } from "../../tools/servers/redis.js";
import { canal, canalDdl, debezium } from "../support/memory-feed.js";
import { Rowbridge } from "../support/rowbridge.js";
import { forThisTest, Scene } from "../support/scene.js";
import { newTopic, type Broker } from "./kafka-setup.js";

const INTS = { id: "int", v: "int" };

export function describePitfalls(broker: Broker): void {
  /** A process that reads a new topic into the table t. */
  async function reading(format: string, { partitions = 1, rule = {}, setup = "DO 0" } = {}) {
    const [mysql, redis] = await Promise.all([forThisTest(mysqlServer()), forThisTest(redisServer())]);
    const scene = await Scene.open({ source: mysql, target: mysql, redis });
    const topic = await newTopic(broker, partitions);
    await scene.target(setup);
    const file = {
      connections: { bus: { url: broker.server.url }, copy: { url: `${mysql.url}/${scene.copyDb}` } },
      pipelines: {
        [scene.mirror]: {
          source: { connection: "bus", topic, format, group: topic },
          target: { connection: "copy" },
          rules: [{ from: "d.t", ...rule }],
        },
      },
    };
    scene.rowbridge = await new Rowbridge(file).start();
    const send = (messages: (object | null)[], partition = 0) =>
      broker.server.produce(
        topic,
        messages.map((one) => ({ partition, value: one && JSON.stringify(one) })),
      );
    const expectRows = (columns: string, rows: object[]) =>
      scene.eventually(async () =>
        expect(await scene.target(`SELECT ${columns} FROM t ORDER BY id`)).toEqual(rows),
      );
    return { scene, topic, file, send, expectRows };
  }

  describe("other programs' messages on Kafka", () => {
    test("F1, F2, F4: Canal's sparse old, its bytes and numbers as text, DDL, and a delete in old", async () => {
      const { send, expectRows } = await reading("canal-json", { rule: { where: "n > 9" } });
      const types = { ...INTS, b: "varbinary(4)", s: "varchar(4)", n: "int" };
      const row = (id: string, v: string | null, n = "10") => ({ id, v, b: "\u0000\u00ff\u0080", s: "", n });
      await send([
        canal("INSERT", types, [row("1", null), row("2", "6"), row("4", "4"), row("5", "5", "9")]),
        canal("UPDATE", types, [row("1", "5"), row("3", "6")], { old: [{ v: null }, { id: "2" }] }),
        canalDdl("ALTER", "ALTER TABLE t ADD w INT DEFAULT 7"),
        canal("DELETE", types, null, { old: [{ id: "4" }] }),
      ]);
      const rest = { b: "00FF80", s: "", w: 7 };
      await expectRows("id, v, HEX(b) AS b, s, w", [
        { id: 1, v: 5, ...rest },
        { id: 3, v: 6, ...rest },
      ]);
    });

    test("F3, F4: Debezium's logical types, reads, updates with no old row, tombstones and heartbeats", async () => {
      const setup = "CREATE TABLE t (id INT PRIMARY KEY, cost DECIMAL(6,2), day DATE, at DATETIME(6))";
      const { scene, send, expectRows } = await reading("debezium-json", { setup });
      const row = (id: number) => ({ id, cost: "z8c=", day: 19782, at: 1709208000123456 });
      await send([
        ...[debezium("r", null, row(1)), debezium("u", null, row(2)), debezium("r", null, row(3))],
        ...[debezium("d", row(3), null), null, { ts_ms: 1 }, debezium("u", null, { ...row(2), cost: null })],
      ]);
      const times = { day: "2024-02-29", at: "2024-02-29 12:00:00.123456" };
      await expectRows("id, cost, CAST(day AS CHAR) AS day, CAST(at AS CHAR) AS at", [
        { id: 1, cost: "-123.45", ...times },
        { id: 2, cost: null, ...times },
      ]);
      await send([debezium("c", null, { ...row(4), untyped: 1 })]);
      const { error } = await scene.rowbridge!.waitForState(scene.mirror, "stopped");
      expect(error!.message).toMatch(/partition 0, offset 7: .*"untyped" with no type/);
    });

    test("F5: a row in one partition brings its column before the DDL in another", async () => {
      const setup = "CREATE TABLE t (id INT PRIMARY KEY)";
      const { send, expectRows } = await reading("canal-json", { partitions: 2, setup });
      const withW = (id: string) => canal("INSERT", { id: "int", w: "int" }, [{ id, w: id }]);
      await send([withW("1")], 1);
      await expectRows("*", [{ id: 1, w: 1 }]);
      await send([canalDdl("ALTER", "ALTER TABLE t ADD w INT"), withW("2")]);
      await expectRows("*", [
        { id: 1, w: 1 },
        { id: 2, w: 2 },
      ]);
    });

    test("F7: while the target is blocked for longer than a session, and a second reader joins, no offset moves", async () => {
      const { scene, topic, file, send, expectRows } = await reading("canal-json");
      const set = (v: string) => canal("INSERT", INTS, [{ id: "1", v }]);
      const committed = async () =>
        (await broker.server.admin.fetchOffsets({ groupId: topic, topics: [topic] }))[0]!.partitions[0]!
          .offset;
      await send([set("0")]);
      await scene.eventually(async () => expect(await committed()).toBe("1"));

      await scene.target("BEGIN; SELECT * FROM t FOR UPDATE");
      await send([set("1")]);
      await send([set("2")]);
      const second = await new Rowbridge(file).start();
      onTestFinished(() => second.kill());
      await sleep(7000);
      expect(await committed()).toBe("1");
      await scene.target("ROLLBACK");
      await expectRows("*", [{ id: 1, v: 2 }]);
      await scene.eventually(async () => expect(await committed()).toBe("3"));
    });
  });
}
