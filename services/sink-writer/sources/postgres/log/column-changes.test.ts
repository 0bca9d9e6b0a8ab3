import fc from "fast-check";
import { expect, test } from "vitest";
import { ENCODING } from "../../../postgres/types.js";
import { followRelation } from "./column-changes.js";
import { Definitions } from "./definitions.js";
import type { KnownTable } from "./known-table.js";
import { Selection, TablePattern } from "../../../rules/selection.js";

const USE = { typeOid: 23, typmod: -1 };
const TYPE = {
  type: { kind: "integer", bits: 32, unsigned: false },
  native: { name: "integer", builtIn: "integer" },
} as const;

/** Each name by its attnum less one. A dropped column has none. */
type Names = (string | undefined)[];

function tableOf(names: Names): KnownTable {
  const columns = names.flatMap((name, place) =>
    name ? { id: place + 1, name, nullable: true, ...TYPE } : [],
  );
  const schema = { database: "s", name: "t", columns, indexes: [], encoding: ENCODING };
  const facts = { oid: 1, membership: 1, isPartitioned: false, files: {}, columnStamp: "", labels: {} };
  return { ...facts, schema, types: columns.map(() => USE), lastAttnum: names.length };
}

function altered(names: Names, [kind, pick, name]: [number, number, string]): Names {
  const live = names.flatMap((one, place) => (one ? place : []));
  const place = live[pick % live.length]!;
  if (kind === 0) return live.length > 1 ? names.with(place, undefined) : names;
  if (names.includes(name)) return names;
  return kind === 1 ? [...names, name] : names.with(place, name);
}

test("after any ALTERs, each logged value is in its own column, or the table is copied afresh", () => {
  const alter = fc.tuple(fc.nat(2), fc.nat(9), fc.constantFrom(..."abcde"));
  fc.assert(
    fc.property(fc.array(fc.array(alter, { maxLength: 3 }), { maxLength: 4 }), (rounds) => {
      const history: Names[] = [["a", "b", "c"]];
      for (const alters of rounds) history.push(alters.reduce(altered, history.at(-1)!));
      const present = { table: tableOf(history.at(-1)!), filledWith: {}, partitions: {} };
      const survivors = present.table.schema.columns.map(({ id }) => id);
      const placesOf = ({ schema }: KnownTable) =>
        survivors.map((id) => schema.columns.findIndex((one) => one.id === id));
      let known = tableOf(history[0]!);
      let isRight = true;
      for (const real of history.map(tableOf)) {
        const columns = real.schema.columns.map(({ name }) => ({ name, isKey: false, ...USE }));
        const relation = { ...real.schema, oid: 1, isFull: true, columns };
        known = followRelation(known, { relation, types: columns.map(() => TYPE), present });
        expect(known.schema.columns.map(({ name }) => name)).toEqual(columns.map(({ name }) => name));
        isRight &&= placesOf(known).join() === placesOf(real).join();
      }
      const definitions = new Definitions(new Map(), new Selection([new TablePattern("s.t", "")]));
      definitions.set(known);
      const kinds = [...definitions.follow([present])].flat().map(({ kind }) => kind);
      if (!isRight) expect(kinds).toContain("replaced");
    }),
    { seed: 8, numRuns: 1500 },
  );
});
