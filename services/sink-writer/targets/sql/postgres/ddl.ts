import { randomBytes } from "node:crypto";
import { quoteName, quoteTable, quoteText } from "../../../postgres/quoting.js";
import type { Column, Index, TableSchema } from "../../../rows/schema.js";
import { formerColumn, type StoredIndex } from "../bulk/table-rules.js";
import { holds } from "../column-fit.js";
import type { SchemaDifference } from "../schema-difference.js";
import { needsValue, type TargetTable } from "../write-plan.js";
import { blank, castName, typeText } from "./types.js";

export const MAX_NAME_BYTES = 63;
/** An index's name must differ from all in its schema, so its comment keeps the name that the source gave it. */
export const INDEX_COMMENT = "Rowbridge: ";

export function createTable(table: TableSchema): string[] {
  return [
    `CREATE TABLE ${quoteTable(table)} (${table.columns.map(columnText).join(", ")})`,
    ...table.indexes.flatMap((index) => addIndex(table, index)),
  ];
}

export function alterTable({ changes, result }: SchemaDifference, found: TargetTable): string[] {
  const { renames, droppedIndexes, dropped, modified, added, addedIndexes } = changes;
  const alter = (clauses: readonly string[]): string[] =>
    clauses.length > 0 ? [`ALTER TABLE ${quoteTable(result)} ${clauses.join(", ")}`] : [];
  const unfilled = added.filter(needsValue);
  return [
    ...droppedIndexes.flatMap(({ name, storedName = name, isConstraint }: StoredIndex) =>
      isConstraint
        ? alter([`DROP CONSTRAINT ${quoteName(storedName)}`])
        : `DROP INDEX ${quoteTable({ ...result, name: storedName })}`,
    ),
    ...alter(dropped.map((name) => `DROP COLUMN ${quoteName(name)}`)),
    ...renames.flatMap(({ from, to }) => alter([`RENAME COLUMN ${quoteName(from)} TO ${quoteName(to)}`])),
    ...alter([
      ...modified.flatMap((column) => redefine(formerColumn(found, renames, column), column)),
      ...added.map(
        (column) =>
          `ADD COLUMN ${columnText(column)}${needsValue(column) ? ` DEFAULT ${blank(column)}` : ""}`,
      ),
    ]),
    ...alter(unfilled.map(({ name }) => `ALTER COLUMN ${quoteName(name)} DROP DEFAULT`)),
    ...addedIndexes.flatMap((index) => addIndex(result, index)),
  ];
}

function redefine(old: Column, column: Column): string[] {
  const name = quoteName(column.name);
  const isWidened =
    old.type.kind === column.type.kind && holds(column.type, old.type) && castName(old) === castName(column);
  const isNumber = ({ type }: Column): boolean => /^(integer|decimal|float|double)$/.test(type.kind);
  const through = old.type.kind === "boolean" && isNumber(column) ? "integer" : "text";
  const using =
    isWidened || (isNumber(old) && isNumber(column)) ? "" : ` USING ${name}::${through}::${castName(column)}`;
  const keepsDefault = column.autoIncrement || column.default?.kind === "computed";
  const initial = defaultText(column);
  return [
    ...(keepsDefault ? [] : ["DROP DEFAULT"]),
    ...(typeText(old) === typeText(column) ? [] : [`TYPE ${typeText(column)}${using}`]),
    ...(keepsDefault || !initial ? [] : [`SET DEFAULT ${initial}`]),
    ...(old.nullable === column.nullable ? [] : [`${column.nullable ? "DROP" : "SET"} NOT NULL`]),
  ].map((clause) => `ALTER COLUMN ${name} ${clause}`);
}

function columnText(column: Column): string {
  const initial = defaultText(column);
  return `${quoteName(column.name)} ${typeText(column)}${column.nullable ? "" : " NOT NULL"}${initial ? ` DEFAULT ${initial}` : ""}`;
}

function defaultText({ type, default: initial }: Column): string | undefined {
  if (initial?.kind !== "constant") return initial?.kind === "now" ? "CURRENT_TIMESTAMP" : undefined;
  return quoteText(type.kind === "bytes" ? `\\x${initial.text}` : initial.text);
}

function addIndex(table: TableSchema, { name, kind, parts }: Index): string[] {
  const list = parts.map((part) => quoteName(part.name!)).join(", ");
  if (kind === "primary") return [`ALTER TABLE ${quoteTable(table)} ADD PRIMARY KEY (${list})`];
  const suffix = `_${randomBytes(4).toString("hex")}`;
  const stem = Buffer.alloc(MAX_NAME_BYTES - suffix.length);
  const stored = `${stem.toString("utf8", 0, stem.write(`${table.name}_${name}`))}${suffix}`;
  return [
    `CREATE ${kind === "unique" ? "UNIQUE " : ""}INDEX ${quoteName(stored)} ON ${quoteTable(table)} (${list})`,
    `COMMENT ON INDEX ${quoteTable({ ...table, name: stored })} IS ${quoteText(INDEX_COMMENT + name)}`,
  ];
}
