import type { Column, Index, TableSchema } from "../../../rows/schema.js";
import { formerColumn } from "../bulk/table-rules.js";
import { has, named, newName } from "../renames.js";
import type { SchemaDifference } from "../schema-difference.js";
import { needsValue, type TargetTable } from "../write-plan.js";
import type { SqlServerIndex } from "./catalog.js";
import { quoteName, quoteTable, quoteText } from "./quoting.js";
import { BINARY_COLLATION, blank, typeText, type StoredColumn } from "./types.js";

export function createTable(table: TableSchema): string[] {
  const columns = table.columns.map((column) => `${definition(column)}${defaultClause(column)}`);
  return [
    `CREATE TABLE ${quoteTable(table)} (${columns.join(", ")})`,
    ...table.indexes.map((index) => addIndex(table, index)),
  ];
}

/** A column can't be dropped or altered under an index or a default, so those go first and come back. */
export function alterTable({ changes, result }: SchemaDifference, found: TargetTable): string[] {
  const { renames, droppedIndexes, dropped, modified, added, addedIndexes } = changes;
  const table = quoteTable(result);
  const alter = `ALTER TABLE ${table}`;
  const pairs = modified.map((column) => {
    const old: StoredColumn = formerColumn(found, renames, column);
    return { old, column, keepsDefault: column.default?.kind === "computed" };
  });
  const retyped = pairs.filter(
    ({ old, column }) => typeText(old) !== typeText(column) || old.nullable !== column.nullable,
  );
  const isInTheWay = ({ kind, parts }: Index): boolean =>
    parts.some(
      ({ name = "" }) =>
        has(
          retyped.map(({ column }) => column),
          name,
        ) ||
        (kind === "unique" && renames.some(({ to }) => to === name)),
    );
  const rebuilt = result.indexes.filter(
    (index: SqlServerIndex) => !addedIndexes.includes(index) && !index.isElaborate && isInTheWay(index),
  );
  const losingDefault: StoredColumn[] = [
    ...found.columns.filter(({ name }) => dropped.includes(newName(renames, name))),
    ...pairs.filter(({ keepsDefault }) => !keepsDefault).map(({ old }) => old),
  ];
  return [
    ...[...droppedIndexes, ...rebuilt].map(({ name, storedName = name, isConstraint }: SqlServerIndex) =>
      isConstraint
        ? `${alter} DROP CONSTRAINT ${quoteName(storedName)}`
        : `DROP INDEX ${quoteName(storedName)} ON ${table}`,
    ),
    ...losingDefault.flatMap(({ defaultName }) =>
      defaultName ? `${alter} DROP CONSTRAINT ${quoteName(defaultName)}` : [],
    ),
    ...renames.map(
      ({ from, to }) =>
        `EXEC sp_rename ${quoteText(`${table}.${quoteName(from)}`)}, ${quoteText(to)}, N'COLUMN'`,
    ),
    ...retyped.map(({ old, column }) => `${alter} ALTER COLUMN ${definition(column, old.collation)}`),
    ...pairs.flatMap(({ column }) =>
      defaultClause(column) ? `${alter} ADD${defaultClause(column)} FOR ${quoteName(column.name)}` : [],
    ),
    ...added.flatMap((column) => {
      const add = `${alter} ADD ${definition(column)}`;
      // Old rows get a default only in a column that can't hold NULL.
      const fill =
        column.default && column.nullable ? [`UPDATE ${table} SET ${quoteName(column.name)}=DEFAULT`] : [];
      if (!needsValue(column)) return [`${add}${defaultClause(column)}`, ...fill];
      const constraint = "_rowbridge_blank";
      return [
        `${add} CONSTRAINT ${constraint} DEFAULT ${blank(column)}`,
        `${alter} DROP CONSTRAINT ${constraint}`,
      ];
    }),
    ...dropped.map((name) => `${alter} DROP COLUMN ${quoteName(name)}`),
    ...[...rebuilt, ...addedIndexes].map((index) => addIndex(result, index)),
  ];
}

function definition(column: Column, collation = BINARY_COLLATION): string {
  const type = typeText(column);
  return `${quoteName(column.name)} ${type}${type.includes("char(") ? ` COLLATE ${collation}` : ""} ${column.nullable ? "NULL" : "NOT NULL"}`;
}

function defaultClause({ type, default: initial }: Column): string {
  if (initial?.kind !== "constant") return initial?.kind === "now" ? " DEFAULT SYSUTCDATETIME()" : "";
  return ` DEFAULT (${type.kind === "bytes" ? `0x${initial.text}` : quoteText(initial.text)})`;
}

function addIndex(table: TableSchema, { name, kind, parts }: Index): string {
  const list = parts.map((part) => quoteName(part.name!)).join(", ");
  if (kind === "primary") return `ALTER TABLE ${quoteTable(table)} ADD PRIMARY KEY (${list})`;
  // Here two NULLs are equal, which in a rule's key they are meant to be.
  const nullable =
    kind === "unique" && name !== "rule_key"
      ? parts.filter((part) => named(table.columns, part.name!)!.nullable)
      : [];
  const filter = nullable.map((part) => `${quoteName(part.name!)} IS NOT NULL`).join(" AND ");
  return `CREATE ${kind === "unique" ? "UNIQUE " : ""}INDEX ${quoteName(name)} ON ${quoteTable(table)} (${list})${filter && ` WHERE ${filter}`}`;
}
