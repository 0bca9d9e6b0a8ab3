import type { Place, Search } from "../../../joins/querier.js";
import { valuesOf, type Tuple } from "../../../joins/tuple.js";
import { quoteEscapedText, quoteName, quoteTable } from "../../../mysql/quoting.js";
import { ByteWriter } from "../../../rows/byte-writer.js";
import { identityColumns, type Encoding, type TableSchema } from "../../../rows/schema.js";
import { writeSqlTemporal } from "../../../rows/temporal.js";
import { Decimal, Temporal, type Value } from "../../../rows/value.js";
import { afterKey, cursorText } from "../server/chunks.js";

const SMALL_INTEGER = /^-?\d+$/;

export function keyNames(root: TableSchema, alias: string): string[] {
  return identityColumns(root).map((place) => `${quoteName(alias)}.${quoteName(root.columns[place]!.name)}`);
}

export function isAmong(
  names: readonly string[],
  tuples: readonly Tuple[],
  encodings: readonly (Encoding | undefined)[] = [],
): string {
  // NULL equals nothing, and in a list it can keep a server from using an index.
  const rows = tuples.flatMap((tuple) => {
    if (SMALL_INTEGER.test(tuple)) return tuple;
    const values = valuesOf(tuple);
    if (values.includes(null)) return [];
    const list = values.map((value, place) => encoded(literal(value), encodings[place])).join();
    return names.length > 1 ? `(${list})` : list;
  });
  return rows.length > 0 ? `(${names.join()}) IN (${rows.join()})` : "FALSE";
}

/** Gives the root's columns under their own names. */
export function searchSql({ root, columns, lookup, seeds, after, limit }: Search): string {
  const nameOf = ([table, column]: Place): string => `t${table}.${quoteName(column)}`;
  const key = keyNames(root, "t0");
  const tables = [root, ...(lookup && "tables" in lookup ? lookup.tables : [])];
  const conditions = after === undefined ? [] : [`(${afterKey(key, cursorLiterals(root, after))})`];
  if (lookup && "pieces" in lookup) {
    const selects = seeds.map((seed) => {
      const values = valuesOf(seed).map((value) => `(${literal(value)})`);
      return `(${lookup.pieces.map((piece, place) => piece + (values[place] ?? "")).join("")})`;
    });
    const union = selects.length > 1 ? `(${selects.join(" UNION ALL ")})` : selects[0]!;
    conditions.push(`(${key.join()}) IN (SELECT * FROM ${union} given)`);
  } else if (lookup) {
    conditions.push(
      isAmong(lookup.seeded.map(nameOf), seeds, lookup.encodings),
      ...lookup.equalities.map((pair) => pair.map(nameOf).join(" = ")),
    );
  }
  return `SELECT ${tables.length > 1 ? "DISTINCT" : ""} ${columns.map((column) => nameOf([0, column])).join()}
    FROM ${tables.map((table, place) => `${quoteTable(table)} t${place}`).join()}
    WHERE ${conditions.join(" AND ") || "TRUE"} ORDER BY ${key.join()} LIMIT ${limit}`;
}

function cursorLiterals(root: TableSchema, cursor: Tuple): string[] {
  const key = identityColumns(root).map((place) => root.columns[place]!);
  return valuesOf(cursor).map((value, part) =>
    "labels" in key[part]!.type ? cursorText(value, key[part]!) : literal(value),
  );
}

export function encoded(sql: string, encoding: Encoding | undefined): string {
  if (!encoding) return sql;
  const { charset, collation = charset === "binary" ? charset : undefined } = encoding;
  // Under a collation of its own, MySQL would read the other side's bytes as text, and fail on some.
  if (collation === "binary" && charset !== "binary")
    return `CAST(CONVERT(${sql} USING ${quoteName(charset)}) AS BINARY)`;
  return `CONVERT(${sql} USING ${quoteName(charset)})${collation ? ` COLLATE ${quoteName(collation)}` : ""}`;
}

export function literal(value: Value): string {
  if (value === null) return "NULL";
  if (typeof value === "number") return value.toExponential();
  if (typeof value === "boolean" || typeof value === "bigint" || value instanceof Decimal)
    return value.toString();
  if (Buffer.isBuffer(value)) return `X'${value.toString("hex")}'`;
  if (!(value instanceof Temporal)) return quoteEscapedText(value.toString());
  const out = new ByteWriter(32);
  writeSqlTemporal(out, value.fields);
  return quoteEscapedText(out.view().toString());
}
