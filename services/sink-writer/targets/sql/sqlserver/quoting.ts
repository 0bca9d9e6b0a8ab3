import type { TableName } from "../../../rows/schema.js";

export function quoteName(name: string): string {
  return `[${name.replaceAll("]", "]]")}]`;
}

/** A table's `database` is its schema. */
export function quoteTable(table: TableName): string {
  return `${quoteName(table.database)}.${quoteName(table.name)}`;
}

/** Inside one literal, the server would drop a backslash and the line break after it. */
export function quoteText(text: string): string {
  return `N'${text.replaceAll("'", "''").replace(/\\(?=[\r\n])/g, "\\'+N'")}'`;
}

/** The table's number in the catalog, or NULL. */
export function objectId(table: TableName): string {
  return `OBJECT_ID(${quoteText(quoteTable(table))})`;
}
