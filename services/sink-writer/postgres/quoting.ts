import type { TableName } from "../rows/schema.js";

export function quoteName(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

/** A table's `database` is its PostgreSQL schema. */
export function quoteTable(table: TableName): string {
  return `${quoteName(table.database)}.${quoteName(table.name)}`;
}

/** Relies on `standard_conforming_strings`, which every session sets. The text must hold no NUL. */
export function quoteText(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}
