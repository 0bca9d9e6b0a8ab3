import { expect, onTestFinished, test, vi } from "vitest";
import { Rule } from "../../../lib/gen/rowbridge/config/v1/resources.js";
import { Progress } from "../lane/progress.js";
import type { Change } from "../rows/row.js";
import type { TableSchema } from "../rows/schema.js";
import { ValuesRow } from "../rows/value.js";
import { mysqlDialect } from "../sources/mysql/query/dialect.js";
import { LiveJoin } from "./live-join.js";
import { planJoin } from "./plan.js";
import { Refresher } from "./refresher.js";
import { RunningJoins } from "./running-joins.js";
import { tupleOf } from "./tuple.js";

const table: TableSchema = {
  database: "d",
  name: "t",
  columns: ["id", "tenant", "v"].map((name, id) => ({
    id,
    name,
    type: { kind: "integer", bits: 32, unsigned: false },
    nullable: false,
  })),
  indexes: [{ name: "PRIMARY", kind: "primary", parts: [{ name: "id" }] }],
  encoding: { charset: "utf8mb4" },
};
const row = (tenant: number, v: number) => new ValuesRow(table.columns, [1, tenant, v].map(BigInt));

/** A database of one root, which the test changes right after a read. */
async function rig(isContested: boolean, stored = "") {
  const source = {
    root: row(1, 1) as ValuesRow | undefined,
    afterRead: undefined as (() => void) | undefined,
  };
  const read = async () => {
    const rows = source.root ? [source.root] : [];
    source.afterRead?.();
    source.afterRead = undefined;
    return { rows, bytes: 1, shape: "" };
  };
  const querier = {
    ...mysqlDialect({ flavor: "mariadb", version: 101100 }),
    readTable: async () => table,
    readCascades: async () => [],
    prepare: async () => ({ columns: table.columns, read }),
    find: async () => [],
  };
  const rule = Rule.fromPartial({
    from: ["d.t"],
    query: "SELECT * FROM t",
    redis: { key: "${tenant}:${id}" },
  });
  const join = new LiveJoin(
    await planJoin({ rule, field: "rules[0]", ordinal: 1, querier }),
    isContested,
    stored,
  );
  join.isBound = true;
  const written: string[] = [];
  const saved: string[] = [];
  const map = (changes: Change[]) => {
    for (const { before, after } of changes)
      written.push(after ? `put ${tupleOf(after, [1, 2])}` : `remove ${tupleOf(before!, [1])}`);
  };
  const refresher = new Refresher(join, {
    routing: { map },
    outbox: { open: { bytes: 0 }, send: () => saved.push(join.backlog.toText()), room() {}, flush() {} },
    state: { copies: new Map() },
    progress: { step() {} },
    inTurn: async (step) => step(),
  });
  const stream = (before?: ValuesRow, after?: ValuesRow) =>
    map(join.note([{ table, kind: "update", before, after }]));
  const drain = async () => {
    while (refresher.hasWork) await refresher.begin()();
    return written;
  };
  return { source, stream, drain, saved, plan: join.plan };
}

test.each([
  ["deleted", undefined, ["remove 1"]],
  ["moved", row(2, 1), ["remove 1", "put 2,1"]],
])(
  "a root that the stream has %s is not brought back by a read that was under way",
  async (_, now, expected) => {
    const { source, stream, drain } = await rig(false);
    stream(undefined, source.root);
    source.afterRead = () => stream(row(1, 1), (source.root = now));
    expect(await drain()).toEqual(expected);
  },
);

test.each([
  ["changed", row(1, 2), ["put 1,1", "put 1,2"]],
  ["moved", row(2, 1), ["put 1,1", "remove 1", "put 2,1"]],
  ["deleted", undefined, ["put 1,1", "remove 1"]],
])(
  "a root that is %s in another lane's partition, behind a read, ends up right",
  async (_, now, expected) => {
    const { source, stream, drain, saved } = await rig(true);
    stream(undefined, source.root);
    source.afterRead = () => (source.root = now);
    expect(await drain()).toEqual(expected);

    const afterCrash = await rig(true, saved[0]);
    afterCrash.source.root = now;
    expect(await afterCrash.drain()).toEqual(expected.slice(1));
  },
);

const rootAt = (id: number) => new ValuesRow(table.columns, [id, 1, 1].map(BigInt));
const changesOf = (count: number, image: "before" | "after") =>
  Array.from({ length: count }, (_, id) => ({ table, [image]: rootAt(id) }));

/** A lane's joins, on a source whose changes become visible when the test says so. */
async function lane(read: (keys: string[]) => object | undefined) {
  const { plan } = await rig(false);
  const halt = new AbortController();
  onTestFinished(() => halt.abort());
  const waits: (() => void)[] = [];
  const batches: Change[][] = [];
  const joins = new RunningJoins([{ ...plan, query: { ...plan.query, read: async (keys) => read(keys) } }], {
    source: { awaitVisible: () => new Promise((visible) => waits.push(visible)) },
    routing: { map: (changes) => batches.push(changes.filter(({ after }) => after)) },
    outbox: { open: { bytes: 0 }, send() {}, room() {} },
    state: { copies: new Map(), stale: new Map() },
    progress: new Progress(halt.signal),
    inTurn: async (step) => step(),
  });
  await joins.follow([], true);
  joins.run().catch(() => {});
  const waited = (count: number) => vi.waitFor(() => expect(waits).toHaveLength(count), { interval: 1 });
  return { joins, waits, waited, batches };
}

test("a purge of roots is not held in memory, between rounds or within a transaction", async () => {
  const { joins, waits, waited, batches } = await lane(() => ({ rows: [], bytes: 0, shape: "" }));
  const { removed } = joins.joins[0];
  joins.note({ changes: changesOf(10, "before") });
  expect(removed.size).toBe(0);

  joins.note({ changes: changesOf(1, "after") });
  await waited(1);
  const purge = { changes: changesOf(50_001, "before") };
  joins.note(purge);
  await joins.room();
  joins.note(purge);
  expect(removed.size).toBe(0);
  // What was forgotten must be visible before any read.
  const before = batches.length;
  waits[0]!();
  await waited(2);
  expect(batches).toHaveLength(before);
});

test("a page of large rows is written in parts", async () => {
  const { joins, waits, waited, batches } = await lane((keys) =>
    keys.length > 16
      ? undefined
      : { rows: keys.map((key) => rootAt(Number(key))), bytes: keys.length << 20, shape: "" },
  );
  joins.note({ changes: changesOf(400, "after") });
  await waited(1);
  waits[0]!();
  await vi.waitFor(() => expect(joins.joins[0].backlog.hasSeeds).toBe(false), { interval: 1 });
  expect(batches.flat().map(({ after }) => Number(tupleOf(after!, [0])))).toEqual([...Array(400).keys()]);
  expect(Math.max(...batches.map(({ length }) => length))).toBeLessThanOrEqual(24);
});
