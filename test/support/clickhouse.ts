import { expect } from "vitest";
import { quoteName } from "../../services/sink-writer/targets/clickhouse/quoting.js";
import type { ClickHouseServer } from "../../tools/servers/clickhouse.js";
import { quote, type Query } from "./tables.js";

export type TextRows = Record<string, unknown>[];

/** A fraction's last zeros are left out, since servers differ in whether they show them. */
export function comparable(rows: TextRows): string[] {
  const plain = (value: unknown) =>
    typeof value === "string"
      ? value.replace(/^(-?\d+|[\d-]{10} [\d:]{8})(?:(\.\d*[1-9])0*|\.0+)$/, "$1$2")
      : value;
  return rows
    .map((row) =>
      JSON.stringify(
        Object.entries(row)
          .sort()
          .map(([name, value]) => [name, plain(value)]),
      ),
    )
    .sort();
}

/** Every column of a view as text, and those named in `binary` in hexadecimal. */
export async function viewRows(server: ClickHouseServer, view: string, binary: readonly string[] = []) {
  const names = (await server.query<{ name: string }>(`DESCRIBE TABLE ${view}`)).map(({ name }) => name);
  const list = names.map(
    (name, at) => `${binary.includes(name) ? "hex" : "toString"}(${quoteName(name)}) AS _${at}_`,
  );
  const rows = await server.query(`SELECT ${list.join()} FROM ${view}`);
  return rows.map((row) => Object.fromEntries(names.map((name, at) => [name, row[`_${at}_`]])));
}

/** The view has the MySQL table's columns and rows. */
export async function expectAsInMysql(
  server: ClickHouseServer,
  view: string,
  source: { query: Query; database: string; table: string },
) {
  const { query, database, table } = source;
  const columns = (await query(
    `SELECT COLUMN_NAME AS name, DATA_TYPE AS type FROM information_schema.COLUMNS
     WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? ORDER BY ORDINAL_POSITION`,
    [database, table],
  )) as { name: string; type: string }[];
  const binary = columns.filter(({ type }) => /binary|blob|geometry/.test(type)).map(({ name }) => name);
  const list = columns.map(({ name, type }) => {
    const text = binary.includes(name)
      ? `HEX(${quote(name)})`
      : `CAST(${quote(name)}${type === "bit" ? " + 0" : ""} AS CHAR)`;
    return `${text} AS ${quote(name)}`;
  });
  const rows = await query(
    `SET time_zone = '+00:00'; SELECT ${list.join()} FROM ${database}.${quote(table)}`,
  );
  expect(comparable(await viewRows(server, view, binary)), view).toEqual(comparable(rows));
}
