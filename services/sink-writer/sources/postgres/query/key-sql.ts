import type { Place, Search } from "../../../joins/querier.js";
import { valuesOf, type Tuple } from "../../../joins/tuple.js";
import { quoteName, quoteTable, quoteText } from "../../../postgres/quoting.js";
import { identityColumns, type Column, type TableName, type TableSchema } from "../../../rows/schema.js";
import { Decimal, Temporal, type Value } from "../../../rows/value.js";

const TEMPORAL_TYPES = { date: "date", time: "time", datetime: "timestamp", timestamp: "timestamptz" };
const NUMBER_KINDS = ["integer", "decimal", "float", "double"];

export interface Compared {
  readonly sql: string;
  readonly column: Column;
}

export function keyOf(root: TableSchema, alias: string): Compared[] {
  return identityColumns(root).map((place) => comparedAs(alias, root.columns[place]!));
}

function comparedAs(alias: string, column: Column): Compared {
  return { sql: `${quoteName(alias)}.${quoteName(column.name)}`, column };
}

export function isAmong(compared: readonly Compared[], tuples: readonly Tuple[]): string {
  const rows = tuples.map(valuesOf).filter((values) => !values.includes(null));
  // A character(n) equals other text without its padding.
  const isPadded = (value: Value): value is string => typeof value === "string" && value.endsWith(" ");
  for (const values of rows.filter((one) => one.some(isPadded)))
    rows.push(values.map((value) => (isPadded(value) ? value.trimEnd() : value)));
  if (rows.length === 0) return "FALSE";
  const names = compared.map(({ sql }) => sql).join();
  if (compared.length === 1)
    return `${names} IN (${rows.map(([value]) => literal(value!, compared[0]!.column)).join()})`;
  // A list of rows becomes as many nested ORs. VALUES does not, but takes a bare literal for text.
  const typed = (value: Value, place: number): string => {
    const { column } = compared[place]!;
    const { name, builtIn } = column.native!;
    const sql = literal(value, column);
    return sql.endsWith("'") && sql.startsWith("'") ? `${sql}::${builtIn === "text" ? name : builtIn}` : sql;
  };
  return `(${names}) IN (VALUES ${rows.map((values) => `(${values.map(typed).join()})`).join()})`;
}

/** Gives the root's columns under their own names. */
export function searchSql(search: Search, tableOf: (name: TableName) => TableSchema): string {
  const { root, columns, lookup, seeds, after, limit } = search;
  const tables = [root, ...(lookup && "tables" in lookup ? lookup.tables.map(tableOf) : [])];
  const at = ([table, name]: Place): Compared =>
    comparedAs(
      `t${table}`,
      tables[table]!.columns.find((column) => column.name === name)!,
    );
  const key = keyOf(root, "t0");
  const names = key.map(({ sql }) => sql).join();
  // By the operator that the cursor is compared with. A type's own order differs where its extension is off the path.
  const order = key.map(({ sql }) => `${sql} USING <`).join();
  const cursor =
    after === undefined ? [] : valuesOf(after).map((value, part) => literal(value, key[part]!.column));
  const conditions = cursor.length > 0 ? [`(${names}) > (${cursor.join()})`] : [];
  if (lookup && "pieces" in lookup) {
    const selects = seeds.map((seed) => {
      const values = valuesOf(seed).map((value) => `(${literal(value)})`);
      return `(${lookup.pieces.map((piece, place) => piece + (values[place] ?? "")).join("")})`;
    });
    conditions.push(`(${names}) IN (${unionOf(selects)})`);
  } else if (lookup) {
    conditions.push(
      isAmong(lookup.seeded.map(at), seeds),
      ...lookup.equalities.map((pair) => pair.map((place) => at(place).sql).join(" = ")),
    );
  }
  return `SELECT ${tables.length > 1 ? "DISTINCT" : ""} ${columns.map((column) => at([0, column]).sql).join()}
    FROM ${tables.map((table, place) => `${quoteTable(table)} t${place}`).join()}
    WHERE ${conditions.join(" AND ") || "TRUE"} ORDER BY ${order} LIMIT ${limit}`;
}

/** In halves, since the server recurses once for each UNION of a chain. */
function unionOf(selects: readonly string[]): string {
  if (selects.length === 1) return selects[0]!;
  const half = selects.length >> 1;
  return `(${unionOf(selects.slice(0, half))} UNION ALL ${unionOf(selects.slice(half))})`;
}

/** The value may come from a column of another type than the one that it is compared with. */
function literal(value: Value, column?: Column): string {
  if (value === null) return "NULL";
  if (typeof value === "boolean") return `${value}`;
  if (typeof value === "number") return `'${value}'::float8`;
  if (typeof value === "bigint" || value instanceof Decimal) {
    if (column?.type.kind === "bit")
      return `B'${BigInt(value.toString()).toString(2).padStart(column.type.bits, "0")}'`;
    return column?.native?.builtIn === "money" ? `(${value.toString()})::money` : value.toString();
  }
  if (Buffer.isBuffer(value)) return `'\\x${value.toString("hex")}'::bytea`;
  const text = quoteText(value.toString());
  if (value instanceof Temporal) return `${text}::${TEMPORAL_TYPES[value.fields.kind]}`;
  return column && NUMBER_KINDS.includes(column.type.kind) ? `${text}::numeric` : text;
}
