import { expect, test } from "vitest";
import { Rule } from "../../../lib/gen/rowbridge/config/v1/resources.js";
import type { Change } from "../rows/row.js";
import type { TableSchema } from "../rows/schema.js";
import { ValuesRow } from "../rows/value.js";
import { mysqlDialect } from "../sources/mysql/query/dialect.js";
import { LiveJoin } from "./live-join.js";
import { planJoin } from "./plan.js";
import { Refresher } from "./refresher.js";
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
  return { source, stream, drain, saved };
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
