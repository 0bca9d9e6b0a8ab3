import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { MAIN_FLAVORS } from "../../tools/servers/mysql.js";
import { Scene, useServers } from "../support/scene.js";
import { expectResult, joined, sketchOf } from "./results.js";

const IDS = 12;
const TABLES = `
  CREATE TABLE c (id INT PRIMARY KEY, v INT, up INT, code VARCHAR(5));
  CREATE TABLE a (id INT PRIMARY KEY, v INT, up INT, code VARCHAR(5));
  CREATE TABLE b (id INT PRIMARY KEY, v INT, up INT, code VARCHAR(5));
  CREATE TABLE top (id INT PRIMARY KEY, v INT, up INT, code VARCHAR(5));
  CREATE TABLE owner (id INT PRIMARY KEY, v INT, up INT, code VARCHAR(5),
    FOREIGN KEY (up) REFERENCES top (id) ON DELETE CASCADE ON UPDATE CASCADE);
  CREATE TABLE owned (id INT PRIMARY KEY, v INT, up INT, code VARCHAR(5),
    FOREIGN KEY (up) REFERENCES owner (id) ON DELETE CASCADE ON UPDATE CASCADE,
    FOREIGN KEY (v) REFERENCES top (id) ON DELETE SET NULL ON UPDATE CASCADE);
  CREATE TABLE coded (code VARCHAR(5) PRIMARY KEY, id INT, v INT, up INT)`;

const QUERIES: Record<string, { root: string; query: string; lookups?: object; needsWindows?: true }> = {
  parents: {
    root: "a",
    query: "SELECT a.id, b.v bv, c.v cv FROM a JOIN b ON b.id = a.up LEFT JOIN c ON c.id = b.up",
  },
  commas: {
    root: "a",
    query: "SELECT a.id, c.v FROM c, b, a WHERE (b.id = a.up AND c.id = b.up) AND (a.v > 3 OR c.v > 6);",
  },
  grouped: {
    root: "a",
    query: `SELECT a.id, COUNT(c.id) n, SUM(c.v) total FROM a LEFT JOIN b ON b.up = a.id LEFT JOIN c ON c.up = b.id
            GROUP BY a.id HAVING n <> 2 -- the end`,
  },
  rightward: { root: "a", query: "SELECT a.id, MAX(b.v) m FROM b RIGHT JOIN a USING (up) GROUP BY 1" },
  nested: {
    root: "a",
    query: "SELECT a.id, SUM(c.v) s FROM a LEFT JOIN (b JOIN c ON c.id = b.v) ON b.up = a.id GROUP BY a.id",
  },
  itself: {
    root: "a",
    query: "SELECT x.id, y.v pv, z.v gv FROM a x LEFT JOIN a y ON y.id = x.up LEFT JOIN a z ON z.id = y.up",
  },
  latest: {
    root: "a",
    query: "SELECT id, (SELECT v FROM b WHERE b.up = a.id ORDER BY b.id DESC LIMIT 1) AS last FROM a",
  },
  absent: {
    root: "a",
    query: "SELECT a.* FROM a WHERE NOT EXISTS (SELECT * FROM b WHERE b.up = a.id AND b.v > 5)",
  },
  member: {
    root: "a",
    query:
      "SELECT id FROM a WHERE up IN (SELECT b.v FROM b JOIN c ON c.id = b.up) AND id NOT IN (SELECT id FROM c)",
  },
  derived: {
    root: "a",
    query: `SELECT a.id, d.n, c.v FROM a LEFT JOIN (SELECT up, COUNT(*) n FROM b GROUP BY up) d ON d.up = a.id
            LEFT JOIN c ON c.id = d.up`,
  },
  unions: {
    root: "a",
    query:
      "SELECT a.id, SUM(u.v) s FROM a LEFT JOIN (SELECT up, v FROM b UNION ALL SELECT v, up FROM c) u ON u.up = a.id GROUP BY a.id",
  },
  ranked: {
    root: "a",
    needsWindows: true,
    query: `WITH r AS (SELECT up, v, ROW_NUMBER() OVER (PARTITION BY up ORDER BY id) place FROM b)
            SELECT a.id, r.v FROM a LEFT JOIN r ON r.up = a.id AND r.place = 1`,
  },
  ranges: {
    root: "a",
    query:
      "SELECT id, (SELECT COUNT(*) FROM b WHERE a.v BETWEEN b.v AND b.up) n, (SELECT MAX(v) FROM c) most FROM a",
    lookups: { b: "SELECT id FROM a WHERE v BETWEEN :v AND :up", c: "all" },
  },
  texts: {
    root: "coded",
    query: "SELECT k.code, k.id, SUM(b.v) s FROM coded k JOIN b ON b.code = k.code GROUP BY k.code",
  },
  downwards: {
    root: "a",
    query: "SELECT a.id, SUM(d.v) s, COUNT(d.id) n FROM a LEFT JOIN owned d ON d.up = a.up GROUP BY a.id",
  },
  upwards: {
    root: "owned",
    query: "SELECT d.id, d.v, o.up, o.v ov FROM owned d LEFT JOIN owner o ON o.id = d.up",
  },
  through: {
    root: "top",
    query:
      "SELECT t.id, SUM(d.v) s FROM top t LEFT JOIN owner o ON o.up = t.id LEFT JOIN owned d ON d.up = o.id GROUP BY t.id",
  },
};

const id = fc.integer({ min: 1, max: IDS });
const value = fc.oneof({ arbitrary: id, weight: 9 }, fc.constant("NULL"));
const code = fc.constantFrom("'k'", "'K'", "'m'", "'a''b'", "'c\\\\'", "'é'", "'n'");
const table = fc.constantFrom("a", "b", "c", "top", "owner", "owned");
const insert = fc
  .tuple(table, id, value, value, code)
  .map(([name, ...values]) => `INSERT IGNORE INTO ${name} VALUES (${values.join()})`);
const STATEMENT = fc.oneof(
  { arbitrary: insert, weight: 6 },
  fc.tuple(table, id).map(([name, key]) => `DELETE FROM ${name} WHERE id = ${key}`),
  {
    arbitrary: fc
      .tuple(table, fc.constantFrom("id", "v", "up"), id, id)
      .map(([name, column, to, key]) => `UPDATE IGNORE ${name} SET ${column} = ${to} WHERE id = ${key}`),
    weight: 6,
  },
  fc.tuple(code, id).map(([to, key]) => `UPDATE b SET code = ${to} WHERE id = ${key}`),
  fc.tuple(code, id).map(([key, v]) => `REPLACE INTO coded VALUES (${key}, ${v}, 1, 1)`),
);

describe.each(MAIN_FLAVORS)("on %s", (flavor) => {
  const servers = useServers(flavor);

  test("every form of query stays equal to its own result, under random writes, cascades and crashes", async () => {
    const scene = await Scene.open(servers, TABLES);
    const write = async (seed: number, numRuns: number, statements = STATEMENT) =>
      scene.source(fc.sample(statements, { seed, numRuns }).join(";"));
    await write(0, 150, insert);
    const queries = Object.entries(QUERIES).filter(
      ([, rule]) => !rule.needsWindows || flavor !== "mysql-5.7",
    );
    const rules = queries.map(([name, { root, query, lookups }]) => {
      const both = joined(scene, name, { root, query, lookups });
      if (root === "coded") both.cache.redis.key = `${scene.db}:${name}:\${code}`;
      return both;
    });
    const rowbridge = await scene.start(sketchOf(rules));
    for (let round = 1; round <= 30; round++) {
      // Few writes at a time, so that a missed root is not refreshed by chance before it is compared.
      await write(round, round % 10 === 0 ? 150 : 6);
      if (round % 10 === 0) await rowbridge.restart();
      for (const [name, { query }] of queries) await expectResult(scene, name, query);
    }
    for (const [name] of queries) expect(await scene.target(`SELECT 1 FROM ${name}`), name).not.toEqual([]);
  });
});
