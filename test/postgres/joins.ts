import { describe, expect, test } from "vitest";
import { tupleOf } from "../../services/sink-writer/joins/tuple.js";
import type { TableSchema } from "../../services/sink-writer/rows/schema.js";
import { ValuesRow } from "../../services/sink-writer/rows/value.js";
import { searchSql } from "../../services/sink-writer/sources/postgres/query/key-sql.js";
import { Stage, type Servers } from "./stage.js";

const SHOP = `CREATE TYPE tier AS ENUM ('low', 'high');
  CREATE TABLE customers (id int PRIMARY KEY, name text, tier tier, tags text[]);
  CREATE TABLE discounts (tier tier, region varchar(5), cut numeric(4,2), PRIMARY KEY (tier, region));
  CREATE TABLE t (id int PRIMARY KEY, "customerId" int, region varchar(5), placed date);
  CREATE TABLE items (id int PRIMARY KEY, order_id int REFERENCES t ON DELETE CASCADE, count int);
  CREATE TABLE rates (during daterange PRIMARY KEY, rate int);
  CREATE INDEX ON t ("customerId"); CREATE INDEX ON t (region); CREATE INDEX ON customers (tier);
  INSERT INTO customers VALUES (1, 'Ann', 'low', '{a,b}'), (2, 'Bo', 'high', '{c}');
  INSERT INTO discounts VALUES ('low', 'north', 0.5), ('high', 'south', 1.5);
  INSERT INTO t VALUES (1, 1, 'north', '2024-01-05'), (2, 2, 'south', '2024-02-05'), (3, NULL, NULL, NULL);
  INSERT INTO items VALUES (1, 1, 5), (2, 1, 6), (3, 2, 7); INSERT INTO rates VALUES ('[2024-01-01,2024-02-01)', 2)`;

const QUERY = `SELECT O.id, /* a /* nested */ comment */ c.tags[1] AS tag, to_jsonb(c) AS customer, d.cut::text AS cut,
    c.name IS DISTINCT FROM $$Ann$$ AS other, r.rate,
    (SELECT COALESCE(json_agg(json_build_object('count', i.count) ORDER BY i.id), '[]') FROM items i WHERE i.order_id = o.id) AS items
  FROM T o LEFT JOIN customers c ON c.id = o."customerId"
  LEFT JOIN discounts d ON d.tier = c.tier AND d.region = o.region LEFT JOIN rates r ON r.during @> o.placed`;
const lookups = { rates: "SELECT id FROM t WHERE :during::daterange @> placed" };

export function joinTests(servers: Servers): void {
  describe.concurrent("joins", () => {
    test.for(["DEFAULT", "FULL"])(
      "each table's changes refresh the roots, under the identity %s",
      async (identity, context) => {
        const identities = ["items", "customers"].map(
          (table) => `ALTER TABLE ${table} REPLICA IDENTITY ${identity}`,
        );
        const stage = await Stage.open(servers, context, [SHOP, ...identities].join(";"));
        const sketch = stage.toRedis({ query: QUERY, lookups });
        expect(await stage.check(sketch)).toEqual(
          identity === "FULL"
            ? []
            : [expect.stringMatching(/^warning .*"order_id" of public.items.*REPLICA IDENTITY FULL/)],
        );
        await stage.follow(sketch);
        for (const sql of [
          "SELECT",
          "UPDATE customers SET tier = 'high' WHERE id = 1",
          "INSERT INTO discounts VALUES ('high', 'north', 9)",
          "UPDATE items SET order_id = 3 WHERE id = 1",
          "UPDATE rates SET during = '[2024-02-01,2024-03-01)'",
          "INSERT INTO t VALUES (5, 2); UPDATE t SET id = 4 WHERE id = 5; DELETE FROM t WHERE id = 1",
          "ALTER TABLE customers ADD age int DEFAULT 3",
          "TRUNCATE items",
        ]) {
          await stage.source(sql);
          const [row] = await stage.source(
            `SELECT json_object_agg(id, result) AS documents FROM (${QUERY}) result`,
          );
          await stage.until(async () => expect(await stage.cached()).toEqual(JSON.parse(row!.documents!)));
        }
      },
    );

    test("pages of roots miss none whose key has an extension's order", async (context) => {
      const stage = await Stage.open(
        servers,
        context,
        `CREATE SCHEMA aside; CREATE EXTENSION citext SCHEMA aside;
         CREATE TABLE t (id aside.citext COLLATE "C" PRIMARY KEY); INSERT INTO t VALUES ('a'), ('B'), ('c')`,
      );
      const type = { kind: "text", storage: "large", length: 255, charset: "utf8mb4" } as const;
      const root: TableSchema = {
        database: "public",
        name: "t",
        encoding: type,
        columns: [{ id: 1, name: "id", type, nullable: false }],
        indexes: [{ name: "PRIMARY", kind: "primary", parts: [{ name: "id" }] }],
      };
      const found: string[] = [];
      for (let page = 0; page < 4; page++) {
        const after = page > 0 ? tupleOf(new ValuesRow(root.columns, [found.at(-1)!]), [0]) : undefined;
        const sql = searchSql({ root, columns: ["id"], seeds: [], after, limit: 1 }, () => root);
        for (const { id } of await stage.source(sql)) found.push(id!);
      }
      expect(found.sort()).toEqual(["B", "a", "c"]);
    });

    test("a query that could go stale is refused", async (context) => {
      const stage = await Stage.open(
        servers,
        context,
        `${SHOP}; CREATE VIEW seen AS SELECT * FROM items;
         CREATE FUNCTION total() RETURNS bigint STABLE LANGUAGE sql AS 'SELECT count(*) FROM items'`,
      );
      const refusals = {
        "SELECT id, total() AS n FROM t": "neither built in nor IMMUTABLE",
        "SELECT id, random() AS n FROM t": "would go stale",
        "SELECT id, age(placed) AS n FROM t": "would go stale",
        "SELECT id, 'today'::date - placed AS n FROM t": "would go stale",
        "SELECT DISTINCT ON (region) id FROM t": "DISTINCT ON",
        "SELECT id FROM t OFFSET (1)": "LIMIT",
        "SELECT id FROM t WHERE id = $1": "adds the keys itself",
        "SELECT t.id FROM t JOIN seen s ON s.order_id = t.id": "no table public.seen",
        "SELECT id, nothing FROM t": 'column "nothing" does not exist',
        "SELECT id, 'a FROM t": "never closed",
      };
      for (const [query, message] of Object.entries(refusals))
        expect(await stage.check(stage.toRedis({ query })), query).toEqual([
          expect.stringContaining(message),
        ]);
      expect(await stage.check(stage.toRedis({ query: "SELECT id, region FROM t" }, "${region}"))).toEqual([
        expect.stringContaining("REPLICA IDENTITY FULL"),
      ]);
    });
  });
}
