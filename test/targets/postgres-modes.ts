import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { OnDelete, TableMode } from "../../lib/gen/rowbridge/config/v1/resources.js";
import type { TestRule, TestTable } from "../../plugin/testing/test-lane.js";
import { proxyTo } from "../support/scene.js";
import type { MysqlSetup } from "./mysql-setup.js";
import type { PostgresSetup } from "./postgres-setup.js";

const SOURCE = "id INT PRIMARY KEY, v INT, mail VARCHAR(9) COLLATE utf8mb4_bin UNIQUE";
const COLUMNS = "v INT, mail VARCHAR(9)";
const TABLES = {
  "its own table": "",
  "a column of others": `id INT PRIMARY KEY, ${COLUMNS}, own INT DEFAULT 7`,
  "a second key and a column of others": `id INT PRIMARY KEY, ${COLUMNS} UNIQUE, own INT DEFAULT 7`,
  "no unique key": `id INT, ${COLUMNS}, own INT DEFAULT 7`,
};
const { MIRROR, REPLACE, INSERT, INSERT_IGNORE, PATCH } = TableMode;
const { DELETE, CLEAR, CLEAR_IF_UNCHANGED, IGNORE } = OnDelete;
const WRITES = [
  ...[MIRROR, REPLACE, INSERT, INSERT_IGNORE, PATCH].map((mode) => ({ mode, onDelete: DELETE })),
  ...[CLEAR, CLEAR_IF_UNCHANGED, IGNORE].map((onDelete) => ({ mode: MIRROR, onDelete })),
  { mode: PATCH, onDelete: CLEAR },
];
const CASES = Object.entries(TABLES).flatMap(([name, definition]) =>
  WRITES.filter(
    ({ mode }) => (mode !== PATCH || definition) && (mode !== INSERT || name !== "no unique key"),
  ).map(
    (write) => [`${TableMode[write.mode]}, ${OnDelete[write.onDelete]}, ${name}`, definition, write] as const,
  ),
);

/** Batches that a source with two unique keys could have logged. */
function randomBatches(table: TestTable, seed: number) {
  const id = fc.nat(7);
  const step = fc.record({
    id,
    to: fc.option(id, { freq: 2 }),
    v: fc.option(fc.nat(3)),
    mail: id,
    deletes: fc.nat(3),
  });
  const model = new Map<number, [number, number | null, string | null]>();
  return fc
    .sample(fc.noBias(fc.array(step, { minLength: 12, maxLength: 12 })), { seed, numRuns: 4 })
    .map((steps) =>
      steps.map(({ id, to, v, mail, deletes }) => {
        const before = model.get(id);
        model.delete(id);
        if (before && deletes === 0) return table.delete(before);
        const isFree = ![...model.values()].some((row) => row[2] === `m${mail}`);
        const key = to === null || model.has(to) ? id : to;
        model.set(key, [key, v, isFree ? `m${mail}` : null]);
        return before ? table.update(before, model.get(key)!) : table.insert(model.get(key)!);
      }),
    );
}

export function describeModes(db: PostgresSetup, mysql: MysqlSetup): void {
  describe("modes", () => {
    test.each(CASES)(
      "%s: random changes leave what they leave in MariaDB",
      async (name, definition, write) => {
        const table = await mysql.source(SOURCE);
        const setups = [db, mysql];
        const existing = `CREATE TABLE t (${definition}); INSERT INTO t VALUES (1,9,'m2',1), (4,9,'x',4), (6,9,NULL,6), (99,9,'y',99)`;
        if (definition)
          await Promise.all([db.sql(existing), mysql.sql(existing.replace("(9)", "(9) BINARY"))]);
        const lanes = await Promise.all(setups.map((setup) => setup.start([[table, { table: write }]])));
        const contents = async (side: number) => [
          ...(await setups[side]!.rows()).map((row) => row.map(String).join()).sort(),
          // Whether a patch meets a passing conflict depends on the order in which a statement finds its rows.
          write.mode === PATCH || lanes[side]!.rejected.length,
        ];
        for (const [place, batch] of randomBatches(
          table,
          CASES.findIndex(([other]) => other === name),
        ).entries()) {
          for (const lane of lanes) {
            lane.parks = true;
            if (place === 3) lane.nextGeneration();
            await lane.commit(batch);
          }
          expect(await contents(0)).toEqual(await contents(1));
        }
        for (const lane of lanes) await lane.sweep();
        expect(await contents(0)).toEqual(await contents(1));
      },
    );

    test("K2: a unique value moves between rows in one batch", async () => {
      const t = await mysql.source("id INT PRIMARY KEY, mail VARCHAR(9) UNIQUE");
      const lane = await db.start([[t, {}]]);
      await lane.commit([t.insert([1, "a"]), t.insert([2, "b"])]);
      await lane.commit([
        ...[t.update([1, "a"], [1, "tmp"]), t.update([2, "b"], [2, "a"]), t.update([1, "tmp"], [1, "b"])],
        ...[t.delete([2, "a"]), t.insert([3, "a"])],
      ]);
      expect((await db.rows()).join(" ")).toBe("1,b 3,a");
      await expect(db.sql("INSERT INTO t VALUES (4, 'a')")).rejects.toThrow(/duplicate/);
    });

    test("K3: a table with no key keeps its twins, and loses one at a time", async () => {
      const t = await mysql.source("a INT, b JSON");
      const lane = await db.start([[t, {}]]);
      await lane.commit([
        t.insert([1, null]),
        t.insert([1, null]),
        t.insert([2, "[2]"]),
        t.insert([2, "[2]"]),
      ]);
      await lane.commit([t.delete([1, null]), t.delete([2, "[2]"])]);
      expect((await db.rows()).join(" ")).toBe("1, 2,[2]");
      lane.nextGeneration();
      await lane.sweep();
      expect(await db.rows()).toEqual([]);
    });

    test("a key that ignores case in the source changes its case", async () => {
      const t = await mysql.source("id VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY, v INT");
      const lane = await db.start([[t, {}]]);
      await lane.commit([t.insert(["a", 1])]);
      await lane.commit([t.update(["a", 1], ["A", 2])]);
      expect(await db.rows()).toEqual([["A", "2"]]);
    });

    test("markers, a UUID and a sequence", async () => {
      const t = await mysql.source("n INT PRIMARY KEY, v INT");
      const lane = await db.start([
        [t, { table: { name: "m", marker: [{ name: "shard", value: "o'ne" }] } }],
        [t, { table: { name: "u", uuid: "uid" } }],
        [t, { table: { name: "s", sequence: { name: "ids" } } }],
      ]);
      await db.sql("INSERT INTO m (n, v, shard) VALUES (2, 0, 'two')");
      await lane.commit([t.insert([1, 1]), t.insert([2, 2])]);
      const [[uid]] = (await db.rows("SELECT uid FROM u WHERE n = 1")) as [[string]];
      await lane.commit([t.update([1, 1], [1, 5]), t.delete([2, 2])]);
      expect((await db.rows("m")).join(" ")).toBe("1,5,o'ne 2,0,two");
      expect(await db.rows("u")).toEqual([["1", "5", uid]]);
      expect(await db.rows("s")).toEqual([["1001", "1", "5"]]);
    });

    test("a sweep pages by a key of several columns, and strays and known columns are found", async () => {
      const t = await mysql.source("a VARCHAR(9), b DATETIME(3), v INT, PRIMARY KEY (a, b)");
      await db.sql(`CREATE TABLE t (a text, b timestamp(3), v int, PRIMARY KEY (a, b));
        INSERT INTO t SELECT 'it''s', '2020-01-01'::timestamp + n * interval '1 ms', n FROM generate_series(1, 5100) n`);
      const lane = await db.start([[t, {}]]);
      const { rule, field } = t.route({});
      await lane.commit([
        t.insert(["a", "2021-01-01 00:00:00", 0]),
        t.insert(["z", "2021-01-01 00:00:00", 0]),
      ]);
      lane.nextGeneration();
      expect(await lane.sweep()).toBe(3);
      expect(await db.rows("SELECT count(*), min(v) FROM t")).toEqual([["5100", "1"]]);
      expect(db.plain((await lane.target.findStrays!(t.schema, { rule, field }))!)).toBe("the table db.t");
      await db.sql("DELETE FROM t");
      await lane.commit([t.insert(["a", "2021-01-01 00:00:00", 0])]);
      expect(await lane.target.findStrays!(t.schema, { rule, field })).toBeUndefined();
      expect(await lane.target.knownColumns!(t.schema, [rule])).toMatchObject({ key: ["a", "b"] });
    });
  });

  describe("tables that others made", () => {
    test("identity columns keep the source's ids, and generated columns are left out", async () => {
      const t = await mysql.source("id INT PRIMARY KEY, v INT, twice INT");
      await db.sql(`CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, v int,
        twice int GENERATED ALWAYS AS (2 * v) STORED)`);
      const lane = await db.start([[t, {}]]);
      await lane.commit([t.insert([50, 1, 0]), t.insert([7, 1, 0])]);
      await lane.commit([t.update([50, 1, 0], [50, 4, 0]), t.update([7, 1, 0], [8, 1, 0])]);
      expect((await db.rows()).join(" ")).toBe("8,1,2 50,4,8");
      expect(await db.check([[t, { key: ["v"] }]])).toContainEqual(
        expect.stringMatching(/identity column db.t.id/),
      );
    });

    test("a child may arrive before its parent, and a delete cascades", async () => {
      const [p, c] = [
        await mysql.source("id INT PRIMARY KEY", "p"),
        await mysql.source("id INT PRIMARY KEY, p INT", "c"),
      ];
      await db.sql(`CREATE TABLE p (id int PRIMARY KEY);
        CREATE TABLE c (id int PRIMARY KEY, p int REFERENCES p ON DELETE CASCADE ON UPDATE CASCADE)`);
      const lane = await db.start([p, c].map((table): TestRule => [table, {}]));
      await lane.commit([c.copy([1, 1]), c.copy([2, 2])]);
      await lane.commit([p.copy([1]), p.copy([2]), p.delete([1]), p.update([2], [3])]);
      expect(await db.rows("c")).toEqual([["2", "3"]]);
    });

    test("triggers see every change, and a deferred key names its row", async () => {
      const t = await mysql.source("id INT PRIMARY KEY, v INT");
      await db.sql(`CREATE TABLE t (id int PRIMARY KEY, v int UNIQUE DEFERRABLE INITIALLY DEFERRED);
        CREATE TABLE seen (n serial, what text);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT
          AS $$ BEGIN INSERT INTO seen (what) VALUES (TG_OP); RETURN NULL; END $$;
        CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION note()`);
      const lane = await db.start([[t, {}]]);
      lane.parks = true;
      await lane.commit([
        t.insert([1, 1]),
        t.update([1, 1], [2, 1]),
        t.insert([3, 1]),
        t.insert([4, 4]),
        t.delete([4, 4]),
      ]);
      expect((await db.rows("SELECT what FROM seen ORDER BY n")).join()).toBe("INSERT,UPDATE,INSERT,DELETE");
      expect(lane.rejected.map(({ message }) => message)).toEqual([
        expect.stringMatching(/has the same "v"/),
      ]);
    });

    test.each(["name", '"char"', "date[]", "real[]"])(
      "a column of %s, which cuts in silence, is refused",
      async (type) => {
        const t = await mysql.source("id INT PRIMARY KEY, v TEXT");
        await db.sql(`CREATE TABLE t (id int PRIMARY KEY, v ${type})`);
        expect(await db.check([[t, {}]])).toContainEqual(expect.stringMatching(/may round a value/));
      },
    );

    test("a change by hand is noticed before it can round a value", async () => {
      const t = await mysql.source("id INT PRIMARY KEY, v DECIMAL(5,2)");
      const lane = await db.start([[t, {}]]);
      await db.sql("ALTER TABLE t ALTER v TYPE numeric(5,1)");
      // A rejected row makes the batch look at once.
      lane.parks = true;
      await expect(lane.commit([t.insert([1, "1.25"]), t.insert([null, "1"])])).rejects.toMatchObject({
        code: "unavailable",
      });
      expect(await db.rows()).toEqual([]);
    });

    test("F5: a table of the same name in another schema gives no types", async () => {
      const t = await mysql.source("id INT PRIMARY KEY, v VARCHAR(9)", "namesake");
      await db.sql("CREATE TABLE public.namesake (id date PRIMARY KEY, v int)");
      await (await db.start([[t, {}]])).commit([t.insert([1, "one"])]);
      expect(await db.rows("namesake")).toEqual([["1", "one"]]);
    });

    test("check gives the GRANT that an account lacks, and refuses a view and long names", async () => {
      const t = await mysql.source(`id INT PRIMARY KEY, ${"é".repeat(32)} INT`);
      await db.sql(`CREATE ROLE ${db.schema} LOGIN PASSWORD 'p'; CREATE VIEW v AS SELECT 1 AS id`);
      const url = db.server.url().replace(/postgres:\w+@/, `${db.schema}:p@`);
      expect(await db.check([[t, {}]], { url })).toContain(
        'the account lacks CREATE on SCHEMA "db"; run GRANT CREATE ON SCHEMA "db" TO "db"',
      );
      expect(await db.check([[t, { table: { name: "v" } }]])).toEqual(["db.v is a view; name a table"]);
      expect(await db.check([[t, {}]])).toEqual([expect.stringMatching(/not a column's name.*63 bytes/)]);
      expect(await db.check([[t, { table: { name: "t".repeat(64) } }]])).toEqual([
        expect.stringMatching(/not a table's name.*63 bytes/),
      ]);
    });
  });

  describe("faults", () => {
    test("F2: a batch with a rejected row leaves neither rows nor a checkpoint", async () => {
      const t = await mysql.source("id INT PRIMARY KEY, v INT");
      await db.sql("CREATE TABLE t (id int PRIMARY KEY, v int CHECK (v > 0))");
      const lane = await db.start([[t, {}]]);
      await expect(lane.commit([t.insert([1, 1]), t.insert([2, 0])])).rejects.toThrow(/t_v_check/);
      expect(await db.rows()).toEqual([]);
      expect(await db.rows("SELECT batch FROM _rowbridge_checkpoints")).toEqual([["0"]]);
    });

    test("the locks of an owner that freezes halfway through its rows time out", async () => {
      const t = await mysql.source("id INT PRIMARY KEY, v TEXT");
      const proxy = await proxyTo(db.server.url());
      const frozen = await db.start([[t, {}]], { url: proxy.url, lockSeconds: 1 });
      const isFrozen = new Promise<void>((resolve) => {
        proxy.delay = (request) =>
          request.includes("halfway") ? (resolve(), new Promise(() => {})) : undefined;
      });
      const rows = Array.from({ length: 400 }, (_, id) =>
        t.insert([id, id === 300 ? "halfway" : "x".repeat(999)]),
      );
      const lost = frozen.commit(rows).catch((error: unknown) => error);
      await isFrozen;
      await expect
        .poll(() => db.rows("SELECT 1 FROM _rowbridge_checkpoints FOR UPDATE SKIP LOCKED"))
        .toEqual([]);
      await (await db.start([[t, {}]])).commit([t.insert([1, "next"])]);
      expect(await lost).toMatchObject({ code: "unavailable" });
      expect(await db.rows()).toEqual([["1", "next"]]);
    });
  });
}
