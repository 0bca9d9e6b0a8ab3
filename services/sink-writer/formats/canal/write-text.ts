import { RowbridgeError } from "../../../../lib/errors.js";
import { ByteWriter } from "../../rows/byte-writer.js";
import type { Row, ValueSink } from "../../rows/row.js";
import type { ColumnType, TableName } from "../../rows/schema.js";
import { isOnCalendar, writeSqlTemporal, type TemporalFields } from "../../rows/temporal.js";
import { fieldsAt, microsOf } from "../../rules/expressions/calendar.js";
import type { Zone } from "../../rules/expressions/functions/zones.js";
import type { OutputColumn, Route } from "../../rules/route.js";
import { declaredType } from "../write-declared-type.js";
import { javaHash } from "../write-hashes.js";
import { writeJavaDouble, writeJavaFloat } from "../write-numbers.js";
import { inColumn } from "../write-object.js";

/** JDBC's codes. An integer has a second, for unsigned values past the signed range. */
const INTEGER_CODES = { 8: [-6, 5], 16: [5, 4], 24: [4, 4], 32: [4, -5], 64: [-5, 3] } as const;
const TEXT_CODES = { fixed: 1, varying: 12, large: 2005 };
const CODES: Partial<Record<ColumnType["kind"], number>> = {
  ...{ boolean: -6, decimal: 3, float: 7, double: 8, bit: -7, enum: 4, set: -7 },
  ...{ bytes: 2004, geometry: 2004, vector: 2004, date: 91, time: 92, datetime: 93, timestamp: 93 },
};

/** A column as both of Canal's encodings describe it. */
export class CanalColumn {
  readonly mysqlType: string;
  readonly sqlType: number;
  readonly wideSqlType: number;
  /** Values from here on take `wideSqlType`. */
  readonly wideFrom: number;
  /** For ENUM and SET, the place of each label. */
  readonly labels: ReadonlyMap<string, number> | undefined;

  constructor(
    readonly column: OutputColumn,
    readonly zone: Zone | undefined,
  ) {
    const { type } = column;
    const { name, sizes, suffix = "" } = declaredType(type);
    const labels = "labels" in type ? type.labels : undefined;
    const details = labels?.map((label) => `'${label.replace(/['\\]/g, "$&$&")}'`) ?? sizes;
    this.mysqlType = `${name}${details ? `(${details.join()})` : ""}${suffix}`;
    const code = type.kind === "text" ? TEXT_CODES[type.storage] : (CODES[type.kind] ?? 12);
    [this.sqlType, this.wideSqlType] = type.kind === "integer" ? INTEGER_CODES[type.bits] : [code, code];
    this.wideFrom = type.kind === "integer" && type.unsigned ? 2 ** (type.bits - 1) : Infinity;
    this.labels = labels && new Map(labels.map((label, place) => [label, place]));
  }
}

/** Gives one value at a time as Canal's text, in UTF-8. */
class CanalText implements ValueSink {
  out = new ByteWriter();
  isNull = false;
  isWide = false;
  private of!: CanalColumn;

  read(of: CanalColumn, row: Row): void {
    if (this.out.bytes.length > 1 << 20) this.out = new ByteWriter();
    this.of = of;
    this.out.length = 0;
    this.isNull = this.isWide = false;
    try {
      of.column.write(row, this);
    } catch (error) {
      throw inColumn(of.column, error);
    }
  }

  null(): void {
    this.isNull = true;
  }
  boolean(value: boolean): void {
    this.out.byte(value ? 0x31 : 0x30);
  }
  integer(value: number): void {
    this.isWide = value >= this.of.wideFrom;
    if (value === 0 && this.of.column.type.kind === "year") this.out.ascii("0000");
    else this.out.integer(value);
  }
  bigInteger(value: bigint): void {
    this.isWide = value >= this.of.wideFrom;
    this.out.ascii(value.toString());
  }
  decimal(bytes: Buffer, start: number, end: number): void {
    this.out.append(bytes, start, end);
  }
  float(value: number): void {
    writeJavaFloat(this.out, value);
  }
  double(value: number): void {
    writeJavaDouble(this.out, value);
  }
  json(bytes: Buffer, start: number, end: number): void {
    this.out.append(bytes, start, end);
  }

  text(bytes: Buffer, start: number, end: number): void {
    const { labels, column } = this.of;
    if (!labels) return this.out.append(bytes, start, end);
    const text = bytes.toString("utf8", start, end);
    if (column.type.kind === "enum") {
      return this.out.integer(text === "" && !labels.has("") ? 0 : placeOf(labels, text) + 1);
    }
    let mask = 0n;
    if (text !== "") for (const label of text.split(",")) mask |= 1n << BigInt(placeOf(labels, label));
    this.out.ascii(mask.toString());
  }

  /** One character for each byte. */
  bytes(source: Buffer, start: number, end: number): void {
    const { out } = this;
    out.reserve(2 * (end - start));
    for (let at = start; at < end; at++) {
      const byte = source[at]!;
      if (byte >= 0x80) out.bytes[out.length++] = 0xc0 | (byte >> 6);
      out.bytes[out.length++] = byte >= 0x80 ? byte & 0xbf : byte;
    }
  }

  temporal(fields: TemporalFields): void {
    const { zone } = this.of;
    if (!zone || fields.kind !== "timestamp" || !isOnCalendar(fields)) {
      return writeSqlTemporal(this.out, fields);
    }
    const instant = microsOf(fields);
    writeSqlTemporal(this.out, fieldsAt(instant + zone(instant), "datetime", fields.precision));
  }
}

export const canalText = new CanalText();

function placeOf(labels: ReadonlyMap<string, number>, label: string): number {
  const place = labels.get(label);
  if (place !== undefined) return place;
  throw new RowbridgeError("bad-row", "Canal writes labels as numbers, and the type lacks this label");
}

/** Canal's own partitioning, as with `partitionHash` on `$pk$` and `database.hash`. */
export function keyHasher(route: Route, zone: Zone | undefined): (row: Row, out: ByteWriter) => number {
  const columns = route.key.map((place) => new CanalColumn(route.columns[place]!, zone));
  const database = Buffer.from(route.source.database);
  const seed = javaHash(database, 0, database.length);
  return (row, out) => {
    let hash = seed;
    for (const column of columns) {
      canalText.read(column, row);
      const { bytes, length } = canalText.out;
      hash ^= javaHash(bytes, 0, length);
      out.append(bytes, 0, length);
      // Neither byte occurs in UTF-8.
      out.byte(canalText.isNull ? 0xfe : 0xff);
    }
    return Math.abs(hash);
  };
}

export function truncateStatement({ database, name }: TableName): string {
  return `TRUNCATE TABLE ${[database, name].map((part) => `\`${part.replaceAll("`", "``")}\``).join(".")}`;
}
