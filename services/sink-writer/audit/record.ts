import { createHash } from "node:crypto";
import type { Row, ValueSink } from "../rows/row.js";
import type { Column, ColumnType, TableName, TableSchema } from "../rows/schema.js";
import { zeroTemporal, type TemporalFields } from "../rows/temporal.js";
import type { Route } from "../rules/route.js";

/** One change, as a trail keeps it. Stored trails depend on these names, and on how the ids are made. */
export interface AuditRecord {
  readonly id: string;
  readonly operation: string;
  readonly database: string;
  readonly table: string;
  /** The real `database.table`, which tells shards apart. */
  readonly source: string;
  /** JSON text, like `old_key`, `old` and `new`. As text, no target parses it, rounds it or maps its names. */
  readonly key: string | null;
  readonly old_key: string | null;
  /** Epoch microseconds. */
  readonly time: number | null;
  readonly transaction: string | null;
  readonly old: Buffer | null;
  readonly new: Buffer | null;
  readonly row_id: string;
  readonly old_row_id: string | null;
  /** Unique, and sorts a timeline. */
  readonly position: string;
}

const BINARY = { charset: "utf8mb4", collation: "utf8mb4_bin" };
const NAME: ColumnType = { kind: "text", storage: "varying", length: 255, ...BINARY };
const DOCUMENT: ColumnType = { kind: "text", storage: "large", length: 2 ** 32 - 1, ...BINARY };

function code(length: number): ColumnType {
  return { kind: "text", storage: "varying", length, charset: "ascii", collation: "ascii_bin" };
}

const TYPES: Record<keyof AuditRecord, readonly [ColumnType, "required"?]> = {
  id: [code(64), "required"],
  operation: [code(16), "required"],
  database: [NAME, "required"],
  table: [NAME, "required"],
  source: [{ ...NAME, length: 511 }, "required"],
  key: [DOCUMENT],
  old_key: [DOCUMENT],
  time: [{ kind: "timestamp", precision: 6 }],
  transaction: [NAME],
  old: [DOCUMENT],
  new: [DOCUMENT],
  row_id: [code(32), "required"],
  old_row_id: [code(32)],
  position: [code(80), "required"],
};

export const RECORD_FIELDS = Object.keys(TYPES) as (keyof AuditRecord)[];

const COLUMNS = RECORD_FIELDS.map((name, place): Column => {
  const [type, required] = TYPES[name];
  return { id: -1 - place, name, type, nullable: !required };
});

/** The definition of the records of a table, under the name that they give it. */
export function recordSchema({ database, name }: TableName): TableSchema {
  const timeline = (column: string): { name: string }[] => [{ name: column }, { name: "position" }];
  return {
    database,
    name,
    columns: COLUMNS,
    indexes: [
      { name: "PRIMARY", kind: "primary", parts: [{ name: "id" }] },
      { name: "timeline", kind: "plain", parts: timeline("row_id") },
      { name: "old_timeline", kind: "plain", parts: timeline("old_row_id") },
    ],
    encoding: BINARY,
  };
}

/** The table that a target takes the route's rows to be of. Records must not land among the rows themselves. */
export function writtenTable({
  appends,
  source,
  scope,
}: Pick<Route, "appends" | "source" | "scope">): TableSchema {
  return appends ? trailOf(scope.table) : source;
}

export function trailOf(records: TableSchema): TableSchema {
  return { ...records, name: `${records.name}_audit` };
}

/** Names a row's timeline by its key's values alone, so that it outlasts a renamed column. With none, the table's own. */
export function rowIdOf({ database, name }: TableName, key: readonly string[]): string {
  return digestOf([database, name, ...key]).slice(0, 32);
}

export function digestOf(parts: readonly string[]): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex");
}

export class RecordRow implements Row {
  constructor(readonly record: AuditRecord) {}

  write(column: number, sink: ValueSink): void {
    const value = this.record[RECORD_FIELDS[column]!];
    if (value === null) return sink.null();
    if (typeof value === "number") return sink.temporal(instantOf(value));
    const bytes = typeof value === "string" ? Buffer.from(value) : value;
    sink.text(bytes, 0, bytes.length);
  }
}

/** A view whose key is the same for all records of one row, so that a topic keeps them in one partition. */
export function keyedByRow(row: Row): Row {
  const place = RECORD_FIELDS.indexOf("row_id");
  return { write: (_, sink) => row.write(place, sink) };
}

function instantOf(epochMicros: number): TemporalFields {
  const micros = epochMicros % 1e6;
  const date = new Date((epochMicros - micros) / 1000);
  return {
    ...zeroTemporal("timestamp", 6),
    year: date.getUTCFullYear(),
    month: date.getUTCMonth() + 1,
    day: date.getUTCDate(),
    hour: date.getUTCHours(),
    minute: date.getUTCMinutes(),
    second: date.getUTCSeconds(),
    micros,
  };
}
