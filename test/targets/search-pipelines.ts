import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { mysqlServer, type MysqlServer } from "../../tools/servers/mysql.js";
import { RandomWrites } from "../support/random-writes.js";
import { Rowbridge } from "../support/rowbridge.js";
import { eventually, Scene } from "../support/scene.js";
import { queryOn, type Query } from "../support/tables.js";
import type { SearchSetup } from "./search-setup.js";

const KINDS = `id BIGINT UNSIGNED PRIMARY KEY, price DECIMAL(30,10), f FLOAT, bits BIT(64), y YEAR, d DATE, dt DATETIME,
  dt6 DATETIME(6), ts TIMESTAMP(3) NULL, span TIME(2), e ENUM('a','b'), s SET('a','b'), raw BLOB, doc JSON, ip INET6, note TEXT`;

/** One `rowbridge run` process, with a pipeline for each test. */
export function describePipelines(search: SearchSetup): void {
  describe("pipelines", () => {
    const db = Scene.newName();
    const writes = new RandomWrites(2000);
    let server: MysqlServer;
    let source: Query;
    let rowbridge: Rowbridge;

    beforeAll(async () => {
      server = await mysqlServer();
      source = queryOn(await server.connect());
      await source(`CREATE DATABASE ${db} CHARACTER SET utf8mb4; USE ${db}; SET time_zone = '+00:00', sql_mode = '';
        ${writes.schema};
        CREATE TABLE kinds (${KINDS});
        CREATE TABLE items (id INT PRIMARY KEY, v INT); INSERT INTO items VALUES (1, 1), (2, 2);
        CREATE TABLE carts (id INT PRIMARY KEY); INSERT INTO carts VALUES (1), (2), (3);
        CREATE TABLE picks (cart INT, n INT, PRIMARY KEY (cart, n),
          FOREIGN KEY (cart) REFERENCES carts (id) ON DELETE CASCADE ON UPDATE CASCADE);
        INSERT INTO picks VALUES (1, 1), (1, 2), (2, 1), (3, 1)`);
      const pipeline = (rules: object[], settings = {}) => ({
        source: { connection: "db", ...settings },
        target: { connection: "search" },
        rules,
      });
      rowbridge = new Rowbridge({
        connections: { db: { url: server.url }, search: { url: search.server.url } },
        pipelines: {
          t: pipeline([{ from: `${db}.t`, index: { name: "random", id: "${id}", alias: true } }], {
            chunk_rows: 200,
          }),
          kinds: pipeline([
            { from: `${db}.kinds` },
            {
              from: `${db}.kinds`,
              columns: { id: "id", note: "note" },
              audit: true,
              index: { name: "trail-${year(time)}" },
            },
          ]),
          picks: pipeline([{ from: `${db}.picks`, index: { id: "${cart}-${n}" } }]),
          items: pipeline([
            { from: `${db}.items`, index: { mode: "patch", on_delete: "delete", fields: { id: "keyword" } } },
          ]),
        },
      });
      await (await rowbridge.start()).waitForCaughtUp();
    });
    afterAll(async () => {
      await rowbridge?.kill();
      await source(`DROP DATABASE ${db}`);
      await server.close();
    });

    const expectEqual = (table: string, index = table) =>
      eventually(async () => {
        const rows = await source(`SELECT * FROM ${table}`);
        const hits = await search.server.hits(index);
        const documents = hits.map(({ _id, _source }) => [
          _id,
          { ..._source, id: Number(_source.id), _rowbridge: undefined },
        ]);
        expect(Object.fromEntries(documents)).toEqual(Object.fromEntries(rows.map((row) => [row.id, row])));
      });

    test("K4: a cascade deletes documents, and moves those whose id it changes", async () => {
      await source("DELETE FROM carts WHERE id = 1; UPDATE carts SET id = 7 WHERE id = 2");
      await eventually(async () =>
        expect(await search.server.documents("picks")).toEqual({
          "3-1": { cart: 3, n: 1 },
          "7-1": { cart: 7, n: 1 },
        }),
      );
    });

    test("every column type is indexed, as the row's JSON and nothing more, and a trail can be read back", async () => {
      await source(`INSERT INTO kinds VALUES (18446744073709551615, -12345678901234567890.0123456789, 3.14, ~0, 2024, '0001-01-01',
          '9999-12-31 23:59:59', '2024-12-30 10:00:00.000001', '2024-12-30 10:00:00.120', '-838:00:00.50', 'b', 'a,b', 'abc', '[{"a": 1}, 2]', '::1', 'é😀');
        INSERT INTO kinds (id, d, dt, raw) VALUES (1, '0000-00-00', '0000-01-01 00:00:00', '');
        UPDATE kinds SET note = 'new' WHERE id = 1`);
      await eventually(async () => {
        const documents = await search.server.documents("kinds");
        expect(documents[1]).toMatchObject({ d: null, dt: "0000-01-01 00:00:00", note: "new" });
        expect(documents["18446744073709551615"]).toEqual({
          ...{
            id: "18446744073709551615",
            price: "-12345678901234567890.0123456789",
            f: 3.14,
            bits: "18446744073709551615",
          },
          ...{
            y: 2024,
            d: "0001-01-01",
            dt: "9999-12-31 23:59:59",
            dt6: "2024-12-30 10:00:00.000001",
            ts: "2024-12-30T10:00:00.120Z",
          },
          ...{
            span: "-838:00:00.50",
            e: "b",
            s: "a,b",
            raw: "YWJj",
            doc: [{ a: 1 }, 2],
            ip: "::1",
            note: "é😀",
          },
        });
      });
      const query = { range: { dt6: { gte: "2024-12-30", lt: "2025-01-01 00:00:00" } } };
      expect(await search.server.call("POST", "kinds/_count", { query })).toMatchObject({ count: 1 });
      const { stdout, stderr } = await rowbridge.command("history", "kinds", `${db}.kinds`, "1");
      expect(stdout, stderr).toMatch(/insert[^]*update[^]*new/);
    });

    test("a rebuild under writes and a SIGKILL shows readers no gap, and a deleted index is refilled", async () => {
      await source("INSERT INTO t VALUES (9000, 0, 'untouched')");
      await expectEqual("t", "random");
      const connection = await server.connect();
      await connection.query(`USE ${db}`);
      writes.start(queryOn(connection), 20);
      const indexes = async () => Object.keys(await search.server.call<object>("GET", "random"));
      const found = new Set<unknown>();
      const count = () => search.server.call<{ count: number }>("GET", "random/_count?q=mail:untouched");
      expect((await rowbridge.command("snapshot", "t", "--renew")).code).toBe(0);
      await rowbridge.process.stop();
      const restarting = rowbridge.start();
      // It reads without a pause, and for as long as it takes.
      while ((await indexes())[0] === "random-0") found.add(await count().then(({ count }) => count, String));
      found.add((await count()).count);
      await restarting;
      await writes.stop();
      connection.destroy();
      expect([...found]).toEqual([1]);
      await expectEqual("t", "random");
      await search.server.call("DELETE", (await indexes())[0]!);
      await expectEqual("t", "random");
    });

    test("a retyped column that the mapping refuses is mended by a rebuild, and TRUNCATE empties the index", async () => {
      await source("ALTER TABLE items ADD w INT DEFAULT 5");
      await expectEqual("items");
      await source("ALTER TABLE items MODIFY v VARCHAR(9); UPDATE items SET v = 'text' WHERE id = 1");
      const { error } = await rowbridge.waitForState("items", "stopped");
      expect(error).toMatchObject({
        message: expect.stringMatching(/id=1.*\[v\]/),
        remedy: expect.stringContaining("--renew"),
      });
      await rowbridge.command("snapshot", "items", "--renew");
      await expectEqual("items");
      await source(
        "INSERT INTO items VALUES (3, 'c', 3); TRUNCATE items; INSERT INTO items VALUES (4, 'd', 4)",
      );
      await expectEqual("items");
    });
  });
}
