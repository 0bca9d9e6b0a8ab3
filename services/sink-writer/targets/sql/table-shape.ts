import { findColumn, type Column, type ColumnType, type Index } from "../../rows/schema.js";
import type { Route } from "../../rules/route.js";
import { holds } from "./column-fit.js";
import {
  identityOf,
  isUnique,
  liesWithin,
  markerColumns,
  numberedName,
  sameIdentity,
  tracksSource,
} from "./write-plan.js";

const BIGINT: ColumnType = { kind: "integer", bits: 64, unsigned: false };
/** Below that of any computed column. */
const NUMBERED_ID = -(2 ** 31);

export interface TableShape {
  readonly columns: readonly Column[];
  readonly indexes: readonly Index[];
}

/** The table that holds all that the routes write. With `shared`, it has rows from elsewhere too. */
export function shapeFor(routes: readonly Route[], shared: boolean): TableShape {
  const variants = new Map<string, Column[]>();
  for (const column of routes.flatMap(storedColumns)) {
    const name = column.name.toLowerCase();
    variants.set(name, variants.get(name) ?? []);
    variants.get(name)!.push(column);
  }
  const numbered = routes
    .map(numberedName)
    .find((name) => name !== undefined && !variants.has(name.toLowerCase()));
  // Another rule may put rows here with no ID.
  const isKey = routes.every((route) => numberedName(route) === numbered);
  const own: Column[] = numbered ? [{ id: NUMBERED_ID, name: numbered, type: BIGINT, nullable: !isKey }] : [];
  const columns = [...own, ...[...variants.values()].map(mergeColumns)];
  const indexes = new Map<string, Index>();
  const add = (index: Index): void => {
    const taken = indexes.has(index.name.toLowerCase());
    if (!taken && ![...indexes.values()].some((other) => sameIndex(other, index))) {
      indexes.set(index.name.toLowerCase(), index);
    }
  };

  const first = routes[0]!;
  const oneKey = routes.every((route) => sameIdentity(route, first));
  const keys = routes.filter((route) => route.key.length > 0).map((route) => keyIndex(route, columns));
  if (numbered)
    add({
      name: isKey ? "PRIMARY" : "sequence_key",
      kind: isKey ? "primary" : "unique",
      parts: [{ name: numbered }],
    });
  for (const [place, key] of keys.entries())
    add(
      oneKey
        ? numbered
          ? { ...key, name: "rule_key", kind: "unique" }
          : key
        : { ...key, name: `rule_key_${place}`, kind: "plain" },
    );
  // A marker makes room for the rows of others, whose values may repeat ours.
  const unique = !shared && routes.length === 1 && tracksSource(first) && markerColumns(first).length === 0;
  for (const route of routes) {
    for (const index of route.indexes) {
      if (isUnique(index) && keys.some((key) => sameParts(key, index))) continue;
      const name = index.kind === "primary" ? "source_key" : index.name;
      add({ ...index, name, kind: isUnique(index) ? (unique ? "unique" : "plain") : index.kind });
    }
  }
  return { columns, indexes: [...indexes.values()] };
}

/** A trail must outlast TIMESTAMP, which ends in 2038. */
function storedColumns({ appends, columns }: Route): readonly Column[] {
  return columns.map((column) =>
    appends && column.type.kind === "timestamp"
      ? { ...column, type: { ...column.type, kind: "datetime" } }
      : column,
  );
}

/** One column for what several write. It is plain: the target computes nothing. */
export function mergeColumns(variants: readonly Column[]): Column {
  const first = variants[0]!;
  const types = variants.map(({ type }) => type);
  const type = types.find((wide) => types.every((other) => holds(wide, other))) ?? commonType(types);
  const agreed = variants.find((column) => column.type === type) ?? first;
  const initial = agreed.default?.kind === "computed" || agreed.type !== type ? undefined : agreed.default;
  const nullable = variants.some((column) => column.nullable);
  const native = variants.every((column) => column.native?.builtIn === first.native?.builtIn) && first.native;
  return {
    id: first.id,
    name: first.name,
    type,
    nullable,
    ...(initial && { default: initial }),
    ...(native && { native }),
  };
}

export function sameIndex(one: Index, other: Index): boolean {
  return one.kind === other.kind && sameParts(one, other);
}

function sameParts(one: Index, other: Index): boolean {
  const text = ({ parts }: Index): string =>
    JSON.stringify(parts.map(({ name, prefix }) => [name?.toLowerCase(), prefix]));
  return text(one) === text(other);
}

/** For types of which none holds all the others, as while shards are altered one by one. */
function commonType(types: readonly ColumnType[]): ColumnType {
  const first = types[0]!;
  if (types.every(({ kind }) => kind === "integer" || kind === "decimal")) {
    const scale = Math.max(...types.map((type) => (type.kind === "decimal" ? type.scale : 0)));
    const whole = Math.max(
      ...types.map((type) => (type.kind === "decimal" ? type.precision - type.scale : 20)),
    );
    return { kind: "decimal", precision: Math.min(65, whole + scale), scale };
  }
  if ((first.kind === "enum" || first.kind === "set") && types.every(({ kind }) => kind === first.kind)) {
    return { ...first, labels: [...new Set(types.flatMap((type) => ("labels" in type ? type.labels : [])))] };
  }
  const binary = types.some(({ kind }) => kind === "bytes" || kind === "geometry" || kind === "vector");
  const lengths = types.map((type) =>
    "length" in type ? type.length : /json|set|geometry|vector/.test(type.kind) ? Infinity : 255,
  );
  const longest = Math.max(...lengths);
  const size =
    longest > 1000
      ? { storage: "large" as const, length: 2 ** 32 - 1 }
      : { storage: "varying" as const, length: longest };
  return binary ? { kind: "bytes", ...size } : { kind: "text", ...size, charset: "utf8mb4" };
}

function keyIndex(route: Route, columns: readonly Column[]): Index {
  const identity = identityOf(route);
  const carried = route.indexes.find(
    (index) => isUnique(index) && index.parts.length === identity.length && liesWithin(index, identity),
  );
  const parts = carried?.parts ?? identity.map(({ name }) => ({ name }));
  const nullable = identity.some(({ name }) => columns[findColumn(columns, name)]!.nullable);
  return nullable ? { name: "rule_key", kind: "unique", parts } : { name: "PRIMARY", kind: "primary", parts };
}
