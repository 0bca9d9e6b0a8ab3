import fc from "fast-check";
import { describe, expect, test } from "vitest";
import type { ContractRow } from "../../plugin/testing/contract.js";
import {
  INTEGER,
  TestLane,
  TestTable,
  TEXT,
  uniqueName,
  type TestRule,
} from "../../plugin/testing/test-lane.js";
import type { Change } from "../../services/sink-writer/rows/row.js";
import type { Column, ColumnType } from "../../services/sink-writer/rows/schema.js";
import { Decimal, IdentityRow, JsonText, type Value } from "../../services/sink-writer/rows/value.js";
import { ACCOUNT, ENGINES } from "../../tools/servers/clickhouse.js";
import { freePort } from "../../tools/servers/process.js";
import { eventually, proxyTo } from "../support/scene.js";
import { ClickHouseSetup, SERVERS } from "./clickhouse-setup.js";
import { temporal } from "./mysql-setup.js";

const ELSEWHERE = {
  orderBy: ["ifNull(v, 0)"],
  partitionBy: "length(note) % 2",
  types: [{ name: "note", value: "String" }],
};
const row = (id: number, v: number | null = id): ContractRow => [id, v, `note ${id}`];
const newLane = () => `default/${uniqueName("lane")}`;

function changed(table: TestTable, change: (columns: readonly Column[]) => Column[]): TestTable {
  const schema = { ...table.schema, columns: change(table.schema.columns) };
  return Object.assign(new TestTable(undefined, table.name), { schema });
}

function required(table: TestTable): TestTable {
  return changed(table, (columns) => columns.map((column) => ({ ...column, nullable: false })));
}

/** Seeded changes to a few rows, and what they leave. */
function history(table: TestTable, seed: number) {
  const id = fc.nat(5);
  const step = fc.record({
    id,
    to: id,
    v: fc.nat(3),
    note: fc.constantFrom("a", "bb"),
    deletes: fc.boolean(),
  });
  const model = new Map<number, ContractRow>();
  const changes = fc
    .sample(fc.noBias(step), { seed, numRuns: 40 })
    .map(({ id, to, v, note, deletes }): Change => {
      const before = model.get(id);
      model.delete(id);
      if (before && deletes && v > 1) return table.delete(before);
      const after: ContractRow = [model.has(to) ? id : to, v, note];
      model.set(after[0], after);
      return before ? table.update(before, after) : table.insert(after);
    });
  return { changes, rows: [...model.values()].sort(([a], [b]) => a - b) };
}

describe.each(Object.entries(SERVERS))("%s ClickHouse", (age, start) => {
  const db = new ClickHouseSetup(start);
  const isOld = age === "old";

  async function alter(lane: TestLane, table: TestTable, rule: TestRule[1] = {}) {
    const revision = { route: table.route(rule), previous: lane.bindings[0]!.route, known: true };
    lane.bindings = await lane.target.bind([revision]);
    return lane.bindings[0]!;
  }

  describe.each(ENGINES)("%s", (engine) => {
    test("C1, S1, S6: a replay that is cut otherwise leaves each row once, wherever its order puts it", async () => {
      const [table, lane] = [new TestTable(), newLane()];
      const rules: TestRule[] = [[table, { clickhouse: { engine, ...ELSEWHERE } }]];
      const { changes, rows } = history(table, 7);
      const first = await db.start(rules, { lane });
      for (const [from, to] of [
        [0, 9],
        [9, 16],
        [16, 31],
      ])
        await first.commit(changes.slice(from, to));
      const second = await db.start(rules, { lane });
      for (const [from, to] of [
        [9, 12],
        [12, 35],
        [35, 40],
      ])
        await second.commit(changes.slice(from, to));
      expect(await db.read(table.name, engine)).toEqual(rows);

      // A join removes a row by its identity alone.
      const before = new IdentityRow(table.schema.columns, [BigInt(rows[0]![0]), null, null]);
      await second.commit([{ ...table.delete(rows[0]!), before }]);
      await db.server.query(`OPTIMIZE TABLE ${db.name(table)} FINAL`);
      expect(await db.read(table.name, engine)).toEqual(rows.slice(1));
      second.nextGeneration();
      await second.commit([table.copy([rows[1]![0], 9, "moved"])]);
      await second.sweep();
      expect(await db.read(table.name, engine)).toEqual([[rows[1]![0], 9, "moved"]]);
    });

    test("a table with no key keeps its twins, across a crash before and after the checkpoint", async () => {
      const [keyed, lane, proxy] = [new TestTable(), newLane(), await proxyTo(db.server.url)];
      const table = Object.assign(new TestTable(undefined, keyed.name), {
        schema: { ...keyed.schema, indexes: [] },
      });
      const open = () => db.start([[table, { clickhouse: { engine } }]], { lane, url: proxy.url });
      const batch = [table.delete(row(1, null)), table.insert(row(2)), table.insert(row(2))];
      const first = await open();
      await first.commit([row(1, null), row(1, null), row(1, null)].map(table.insert));
      proxy.loseReplyTo = (request) => request.includes("TRUNCATE");
      await expect(first.commit(batch)).rejects.toMatchObject({ code: "unavailable" });
      proxy.loseReplyTo = (request) => request.includes("committed");
      await expect((await open()).commit(batch, "committed")).rejects.toMatchObject({ code: "unavailable" });
      proxy.loseReplyTo = undefined;
      await open();
      expect((await db.rows(table)).map(([id]) => id)).toEqual(["1", "1", "2", "2"]);
    });
  });

  const lateWrites = [
    [ENGINES[0]!, {}, "late"],
    ...ENGINES.map((engine) => [engine, ELSEWHERE, "max(epoch)"] as const),
  ] as const;
  test.runIf(isOld).each(lateWrites)(
    "a frozen owner's late insert into %s is harmless",
    async (engine, options, text) => {
      const [table, lane, proxy] = [new TestTable(), newLane(), await proxyTo(db.server.url)];
      const rules: TestRule[] = [[table, { clickhouse: { engine, ...options } }]];
      const old = await db.start(rules, { lane, url: proxy.url });
      await old.commit([table.insert(row(1))]);
      let deliver: (() => void) | undefined;
      proxy.delay = (request) =>
        request.includes(text) ? new Promise((resolve) => (deliver = resolve)) : undefined;
      const late = table.update(row(1), [1, 2, "late"]);
      const frozen = old.commit([late], "lost");
      await eventually(async () => expect(deliver).toBeDefined());
      await (await db.start(rules, { lane })).commit([late, table.update([1, 2, "late"], row(1, 3))], "kept");
      deliver!();
      await expect(frozen).rejects.toMatchObject({ code: expect.stringMatching(/fenced|unavailable/) });
      expect(await db.read(table.name, engine)).toEqual([row(1, 3)]);
    },
  );

  test("S7: types are exact, and so are the values at their ends", async () => {
    const integer = (bits: 8 | 24 | 64, unsigned: boolean): ColumnType => ({
      kind: "integer",
      bits,
      unsigned,
    });
    const decimal = (precision: number, scale: number): ColumnType => ({ kind: "decimal", precision, scale });
    const [nines, uuid] = ["9".repeat(30), "00112233-4455-6677-8899-aabbccddeeff"];
    const cases: [ColumnType, string, Value, string?][] = [
      [integer(64, true), "UInt64", 2n ** 64n - 1n],
      [integer(64, false), "Int64", -(2n ** 63n)],
      [integer(64, false), "Int64", -(2n ** 40n) - 1n],
      [integer(24, false), "Int32", -8_388_608n],
      [integer(8, true), "UInt8", 255n],
      [{ kind: "bit", bits: 9 }, "UInt16", 511n],
      [decimal(9, 2), "Decimal(9, 2)", Decimal.parse("-9999999.99")],
      [decimal(20, 1), "Decimal(20, 1)", Decimal.parse("-0.5")],
      [decimal(38, 30), "Decimal(38, 30)", Decimal.parse(`-99999999.${nines}`)],
      [decimal(65, 30), isOld ? "String" : "Decimal(65, 30)", Decimal.parse(`-${nines}99999.${nines}`)],
      [{ kind: "float" }, "Float32", 3.14],
      [{ kind: "double" }, "Float64", 0.1 + 0.2],
      [{ kind: "uuid" }, "UUID", uuid],
      [{ kind: "json" }, "String", new JsonText('{"n": 12345678901234567890}')],
      [TEXT, "String", "é😀".repeat(50)],
      [{ kind: "time", precision: 3 }, "String", temporal("time", "-838:59:59.001")],
      [{ kind: "date" }, isOld ? "Date" : "Date32", temporal("date", "2024-02-29")],
      [
        { kind: "datetime", precision: 0 },
        isOld ? "DateTime('UTC')" : "DateTime64(0, 'UTC')",
        temporal("datetime", "2105-12-31 23:59:59"),
      ],
      [
        { kind: "datetime", precision: 6 },
        isOld ? "String" : "DateTime64(6, 'UTC')",
        temporal("datetime", "9999-12-31 23:59:59.999999"),
      ],
      [
        { kind: "datetime", precision: 3 },
        isOld ? "String" : "DateTime64(3, 'UTC')",
        temporal("datetime", "1899-12-31 23:59:59.001"),
      ],
    ];
    const table = new TestTable(
      Object.fromEntries(cases.map(([type], place) => [`c\`'\\ ${place}`, type])),
      uniqueName("it's `a\\ "),
    );
    const lane = await db.start([[table, {}]]);
    await lane.commit([table.insert(cases.map(([, , value]) => value)), table.insert([0])]);
    expect(Object.values(await db.types(table, "_live"))).toEqual(
      cases.map(([, text], place) => (place === 0 ? text : `Nullable(${text})`)),
    );
    expect(await db.rows(table)).toEqual([
      cases.map((_, place) => (place === 0 ? "0" : null)),
      cases.map(([, , value]) => String(value)),
    ]);
  });

  test("C2: a value that its column can't hold is refused by name, and `types` makes room for it", async () => {
    const table = new TestTable({ id: INTEGER, n: INTEGER, day: { kind: "date" }, price: TEXT });
    const types = { n: "Int8", day: "Date", price: "Decimal(4, 2)" };
    const ruleOf = (chosen: object) => ({
      clickhouse: { types: Object.entries(chosen).map(([name, value]) => ({ name, value })) },
    });
    const lane = await db.start([[table, ruleOf(types)]]);
    const [day, early] = [temporal("date", "2024-01-01"), temporal("date", "1899-12-31")];
    lane.parks = true;
    await lane.commit(
      [
        [1, -128, day, "99.99"],
        [2, 128, day, "1"],
        [3, null, day, "1"],
        [4, 0, early, "1"],
        [5, 0, day, "100"],
        [6, 0, day, "0.001"],
      ].map(table.insert),
    );
    expect(lane.rejected.map(({ message }) => message)).toEqual([
      'column "n" is 128, which Int8 does not hold',
      'column "n" is NULL, which Int8 does not hold',
      'column "day" is 1899-12-31, which Date does not hold',
      'column "price" is 100, which Decimal(4, 2) does not hold',
      'column "price" is 0.001, which Decimal(4, 2) does not hold',
    ]);
    await lane.bind([[table, ruleOf({ ...types, day: "String" })]]);
    await lane.commit([table.insert([4, 0, early, "1.25"])]);
    expect(await db.rows(table)).toEqual([
      ["1", "-128", "2024-01-01", "99.99"],
      ["4", "0", "1899-12-31", "1.25"],
    ]);
  });

  test("C2: a narrower type never wraps the rows that are there", async () => {
    const [table, lane] = [new TestTable(), newLane()];
    await (
      await db.start([[table, {}]], { lane })
    ).commit([row(1, null), row(2), row(3, -1), row(4, 256)].map(table.insert));
    const rules: TestRule[] = [[table, { clickhouse: { types: [{ name: "v", value: "Nullable(UInt8)" }] } }]];
    await expect(db.start(rules, { lane, copies: false })).rejects.toThrow('the new type of "v"');
    await db.start(rules, { lane });
    expect(await db.read(table.name, "")).toEqual([row(1, null), row(2)]);
  });

  test("a new lane's `types` can't drop another's rows, or make the key Nullable", async () => {
    const table = new TestTable();
    await (
      await db.start([[table, {}]], { lane: newLane() })
    ).commit([row(1), row(2, 256)].map(table.insert));
    const startWith = (name: string, value: string) =>
      db.start([[table, { clickhouse: { types: [{ name, value }] } }]], { lane: newLane() });
    await expect(startWith("v", "Nullable(UInt8)")).rejects.toThrow('the new type of "v"');
    await expect(startWith("id", "Nullable(Int64)")).rejects.toThrow("can't be Nullable");
    expect(await db.read(table.name, "")).toEqual([row(1), row(2, 256)]);
  });

  test("V4: a date that is not on the calendar is NULL, even where the source's column is NOT NULL", async () => {
    const table = required(
      new TestTable({ id: INTEGER, d: { kind: "date" }, t: { kind: "datetime", precision: 6 } }),
    );
    const lane = await db.start([[table, {}]]);
    await lane.commit([
      table.insert([1, temporal("date", "2024-05-01"), temporal("datetime", "2024-05-01 00:00:00.000001")]),
    ]);
    expect(String(Object.values(await db.types(table)))).not.toContain("Nullable");
    await lane.commit([
      table.insert([2, temporal("date", "0000-00-00"), temporal("datetime", "2024-05-00 00:00:00.000000")]),
    ]);
    expect(await db.rows(table)).toEqual([
      ["1", "2024-05-01", "2024-05-01 00:00:00.000001"],
      ["2", null, null],
    ]);
  });

  test("PostgreSQL's arrays are Arrays where they can't be NULL, and JSON otherwise", async () => {
    const json: ColumnType = { kind: "json" };
    const natives = ["bigint", "bigint[]", "text[]", "text[]"];
    const table = changed(new TestTable({ id: INTEGER, ns: json, words: json, maybe: json }), (columns) =>
      columns.map((column, at) => ({
        ...column,
        nullable: at === 3,
        native: { name: natives[at]!, builtIn: natives[at]! },
      })),
    );
    const lane = await db.start([[table, {}]]);
    const insert = (id: number, ...texts: string[]) =>
      table.insert([id, ...texts.map((text) => new JsonText(text))]);
    await lane.commit([
      insert(1, "[9223372036854775807, null]", '["a,\\"]", "null"]', '[["x"]]'),
      insert(2, "[]", "[]"),
    ]);
    expect(await db.rows(table)).toEqual([
      ["1", "[9223372036854775807,NULL]", `['a,"]','null']`, '[["x"]]'],
      ["2", "[]", "[]", null],
    ]);
    await expect(lane.commit([insert(3, "[[1]]", "[]")])).rejects.toThrow(
      "Array(Nullable(Int64)) does not hold",
    );
  });

  test.each([ENGINES[0]!, ENGINES[1]!])(
    "C4: %s follows its columns with no copy, and a repeated call is harmless",
    async (engine) => {
      const rule = { clickhouse: { engine } };
      const small: ColumnType = { kind: "integer", bits: 32, unsigned: false };
      const first = new TestTable({ id: small, v: small, note: TEXT, gone: TEXT });
      const lane = await db.start([[first, rule]]);
      await lane.commit([first.insert([1, 2, "n", "g"])]);
      const added = (id: number, type: ColumnType, text: string): Column => ({
        id,
        name: `c${id}`,
        type,
        nullable: false,
        default: { kind: "constant", text },
      });
      const second = changed(first, ([id, v, note]) => [
        id!,
        { ...v!, type: INTEGER },
        added(5, TEXT, "it's \\"),
        { ...note!, name: "remark" },
        added(6, { kind: "datetime", precision: 0 }, "2020-01-01 00:00:00"),
        added(7, { kind: "decimal", precision: 5, scale: 2 }, "-1.25"),
      ]);
      const third = changed(second, ([id, ...rest]) => [{ ...id!, type: INTEGER }, ...rest]);
      for (const table of [second, third]) {
        const { bindings } = lane;
        expect((await alter(lane, table, rule)).stale).toBe(false);
        lane.bindings = bindings;
        expect((await alter(lane, table, rule)).stale).toBe(false);
        expect(await db.rows(table)).toEqual([["1", "2", "it's \\", "n", "2020-01-01 00:00:00", "-1.25"]]);
      }
      expect(await db.types(third, "_live")).toMatchObject({
        id: "Int64",
        v: "Nullable(Int64)",
        remark: "Nullable(String)",
      });
      await lane.commit([third.delete([1])]);
      expect(await db.rows(third)).toEqual([]);
      const narrowed = changed(third, (columns) =>
        columns.map((one) => (one.id === 5 ? { ...one, type: small } : one)),
      );
      expect((await alter(lane, narrowed, rule)).stale).toBe(true);
      expect((await db.types(third)).c5).toBe("Int32");
    },
  );

  test("lanes share a table: the later write wins, and a new shape keeps the rows of both", async () => {
    const [table, otherLane] = [new TestTable(), newLane()];
    const ours = await db.start([[table, {}]]);
    const theirs = await db.start([[table, {}]], { lane: otherLane });
    await theirs.commit([table.insert(row(1)), table.insert(row(2)), table.delete(row(2))]);
    await ours.commit([table.insert(row(2, 20))]);
    await alter(
      ours,
      changed(table, ([id, v]) => [id!, { ...v!, type: TEXT }]),
    );
    await expect(theirs.commit([table.insert(row(3))])).rejects.toMatchObject({ code: "unavailable" });
    await (await db.start([[table, {}]], { lane: otherLane })).commit([table.insert(row(3))]);
    expect(await db.read(table.name, "")).toEqual([row(1), row(2, 20), row(3)]);
    expect(await ours.target.findRebuildObstacle!(ours.bindings[0]!.destination)).toMatch("another lane");
    await expect(db.start([[table, { clickhouse: { engine: "MergeTree" } }]])).rejects.toThrow(
      'another rule, with engine "ReplacingMergeTree"',
    );
  });

  test("a changed engine keeps the rows, and a table that was dropped or emptied is to be copied again", async () => {
    const [table, lane] = [new TestTable(), newLane()];
    await (await db.start([[table, {}]], { lane })).commit([table.insert(row(1))]);
    const clickhouse = {
      engine: ENGINES[2],
      signColumn: "sign",
      versionColumn: "ver",
      settings: [{ name: "index_granularity", value: "64" }],
    };
    const open = () => db.start([[table, { clickhouse }]], { lane });
    expect((await open()).bindings[0]!.stale).toBe(false);
    expect(await db.read(table.name, "")).toEqual([row(1)]);
    const [made] = await db.server.query(`SHOW CREATE TABLE ${db.name(table)}`);
    expect(made!.statement).toMatch(/VersionedCollapsingMergeTree\(sign, ver\)[^]*index_granularity = 64/);
    for (const loss of ["TRUNCATE", "DROP"]) {
      await db.server.query(`${loss} TABLE ${db.name(table)}`);
      const again = await open();
      expect(again.bindings[0]).toMatchObject({ stale: true, empty: true });
      await again.commit([table.copy(row(1))]);
    }
  });

  test("S5: a rebuild goes on across a new claim, and readers keep the old table until it is whole", async () => {
    const [table, lane] = [new TestTable(), newLane()];
    const rebuilding = async () => {
      const one = await db.start([[table, {}]], { lane });
      expect(one.bindings[0]!.stale).toBe(false);
      return Object.assign(one, { generation: 2, marking: true, rebuilds: true });
    };
    await (await db.start([[table, {}]], { lane })).commit([row(1), row(2)].map(table.insert));
    await (await rebuilding()).commit([table.copy(row(1, 10)), table.insert(row(3))]);
    const next = await rebuilding();
    await next.commit([table.copy(row(4))]);
    expect(await db.read(table.name, "")).toEqual([row(1), row(2), row(3)]);
    await next.sweep();
    // It died before its checkpoint showed the swap.
    await (await rebuilding()).sweep();
    expect(await db.read(table.name, "")).toEqual([row(1, 10), row(3), row(4)]);
    expect(await db.server.query(`SHOW TABLES FROM ${db.database} LIKE 'rowbridge_ne%'`)).toEqual([]);
  });

  test("check names a bad expression, an unknown column and a table of another's, and writes nothing", async () => {
    const [table, taken] = [new TestTable(), new TestTable()];
    await db.server.query(`CREATE DATABASE IF NOT EXISTS ${db.database}`);
    await db.server.query(`CREATE TABLE ${db.name(taken)} (id Int64) ENGINE = Memory`);
    const clickhouse = {
      partitionBy: "toYYYYMM(nope)",
      orderBy: ["intDiv(5, id), v"],
      types: [{ name: "nite", value: "String" }],
    };
    const findings = await (await db.open()).check([table.route({ clickhouse }), taken.route({}, 1)]);
    expect(findings).toMatchObject([
      { field: "rules[0].clickhouse.partition_by", message: expect.stringContaining("nope") },
      { field: "rules[1]", message: expect.stringContaining("not a table that Rowbridge made") },
      { field: "rules[0].clickhouse.types[0]", message: expect.stringContaining('did you mean "note"') },
    ]);
    expect(await db.server.query(`SHOW TABLES FROM ${db.database} LIKE '${table.name}%'`)).toEqual([]);
  });

  test.runIf(isOld)(
    "a partition by a Nullable column, which would crash the server, is refused",
    async () => {
      const rule = { clickhouse: { partitionBy: "ifNull(v, 0)" } };
      await expect(db.start([[new TestTable(), rule]])).rejects.toThrow('by "v", which is Nullable');
    },
  );

  test("a table tells its columns and key, and whether it holds rows that no lane wrote", async () => {
    const table = new TestTable();
    const { target } = await db.start([[table, {}]]);
    const route = table.route({});
    expect(await target.knownColumns!(table.schema, [route.rule])).toEqual({
      key: ["id"],
      types: new Map([
        ["id", INTEGER],
        ["v", INTEGER],
      ]),
    });
    expect(await target.findStrays!(table.schema, route)).toBeUndefined();
    await db.server.query(`INSERT INTO ${db.name(table)} (id) SELECT 1`);
    expect(await target.findStrays!(table.schema, route)).toBe(`${db.database}.${table.name}`);
  });

  test.runIf(isOld)(
    "S5: it signs in at the first host that answers, and no error shows the password",
    async () => {
      const hosts = `127.0.0.1:${await freePort()},${new URL(db.server.url).host}`;
      const table = new TestTable(
        Object.fromEntries(Array.from({ length: 700 }, (_, at) => [`a_long_name_for_column_${at}`, INTEGER])),
      );
      const lane = await db.start([[table, {}]], {
        url: `clickhouse://${ACCOUNT.user}:${ACCOUNT.password}@${hosts}`,
      });
      await lane.commit([table.insert([1])]);
      expect(await db.server.query(`SELECT count() AS n FROM ${db.name(table)}`)).toEqual([{ n: "1" }]);
      const refusal = await db
        .open({ url: `clickhouse://${ACCOUNT.user}:hunter2@${hosts}` })
        .catch((error) => error);
      expect(refusal).toMatchObject({ code: "misconfigured", remedy: expect.stringContaining("password") });
      expect(`${refusal.stack} ${refusal.cause}`).not.toContain("hunter2");
    },
  );
});
