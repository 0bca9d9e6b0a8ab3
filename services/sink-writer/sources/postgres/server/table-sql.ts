import { quoteName, quoteTable } from "../../../postgres/quoting.js";
import type { TableName } from "../../../rows/schema.js";

/** The log gives the rows of a table that inherits under its own name, and those of a partition under its table's. */
export function ownRows(table: TableName, isPartitioned: boolean): string {
  return `${isPartitioned ? "" : "ONLY "}${quoteTable(table)}`;
}

export function nameList(names: readonly string[]): string {
  return names.map(quoteName).join();
}
