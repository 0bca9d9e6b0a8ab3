import { ByteWriter } from "../../../rows/byte-writer.js";
import type { ValueSink } from "../../../rows/row.js";
import type { ColumnType } from "../../../rows/schema.js";
import { isOnCalendar, temporalText, writeSqlTemporal, type TemporalFields } from "../../../rows/temporal.js";
import { lossError, zoneOf } from "../column-fit.js";
import type { MappedColumn } from "../write-plan.js";

export interface FieldPlace extends MappedColumn {
  readonly isKey: boolean;
  /** For messages. */
  readonly table: string;
}

/** Writes the values of one column as the text that its type reads, and refuses those that it can't hold. */
export abstract class FieldWriter implements ValueSink {
  out = new ByteWriter(0);
  private readonly range: readonly [bigint, bigint] | undefined;
  private readonly lowest: number;
  private readonly highest: number;
  private readonly wholeDigits: number;
  private readonly isZoneless: boolean;

  constructor(protected readonly place: FieldPlace) {
    const { type } = place.to;
    this.range = rangeOf(type);
    this.lowest = Number(this.range?.[0] ?? -Infinity);
    this.highest = Number(this.range?.[1] ?? Infinity);
    this.wholeDigits = type.kind === "decimal" ? type.precision - type.scale : Infinity;
    this.isZoneless = type.kind === "datetime" || type.kind === "time";
  }

  abstract null(): void;
  abstract text(bytes: Buffer, start: number, end: number): void;
  abstract bytes(bytes: Buffer, start: number, end: number): void;
  /** These stand around a value that needs no escapes. */
  protected abstract open(): void;
  protected abstract close(): void;

  boolean(value: boolean): void {
    this.integer(value ? 1 : 0);
  }
  integer(value: number): void {
    if (value < this.lowest || value > this.highest) throw this.outOfRange(value);
    this.open();
    this.out.integer(value);
    this.close();
  }
  bigInteger(value: bigint): void {
    const { range } = this;
    if (range && (value < range[0] || value > range[1])) throw this.outOfRange(value);
    this.ascii(value.toString());
  }
  decimal(bytes: Buffer, start: number, end: number): void {
    if (end - start > this.wholeDigits) {
      let first = bytes[start] === 0x2d ? start + 1 : start;
      if (bytes[first] === 0x30) first++;
      let point = first;
      while (point < end && bytes[point] !== 0x2e) point++;
      if (point - first > this.wholeDigits) {
        throw this.unfit(`a number with ${point - first} digits before the point`, `${this.wholeDigits}`);
      }
    }
    this.open();
    this.out.append(bytes, start, end);
    this.close();
  }
  float(value: number): void {
    this.double(value);
  }
  double(value: number): void {
    this.ascii(Object.is(value, -0) ? "-0" : String(value));
  }
  json(bytes: Buffer, start: number, end: number): void {
    this.text(bytes, start, end);
  }
  temporal(fields: TemporalFields): void {
    const { to, isKey } = this.place;
    if (fields.kind === "time") {
      if (fields.negative || fields.hour > 23) throw this.unfit(temporalText(fields), "only a time of day");
    } else if (fields.year === 0 || !isOnCalendar(fields)) {
      // In a key, NULL would make one row of several.
      if (to.nullable && !isKey) return this.null();
      throw this.unfit(temporalText(fields), "only dates of the calendar");
    }
    this.open();
    writeSqlTemporal(this.out, fields);
    this.close();
  }

  /** The server would read the clock and drop the offset, which makes it another moment. */
  protected refuseOffset(bytes: Buffer, start: number, end: number): void {
    if (this.isZoneless && /[1-9]/.test(zoneOf(bytes.toString("latin1", start, end)))) {
      throw this.unfit("a time with an offset from UTC", "no offset");
    }
  }

  protected ascii(text: string): void {
    this.open();
    this.out.ascii(text);
    this.close();
  }

  protected unfit(has: string, holds: string): Error {
    return lossError({ has, holds }, this.place.table, this.place.to);
  }

  private outOfRange(value: number | bigint): Error {
    return this.unfit(`${value}`, this.range!.join(" to "));
  }
}

function rangeOf(type: ColumnType): [bigint, bigint] | undefined {
  if (type.kind === "boolean") return [0n, 1n];
  if (type.kind === "decimal") {
    const highest = 10n ** BigInt(type.precision - type.scale) - 1n;
    return [-highest, highest];
  }
  if (type.kind !== "integer" && type.kind !== "bit") return undefined;
  const count = 2n ** BigInt(type.bits);
  return type.kind === "bit" || type.unsigned ? [0n, count - 1n] : [-count / 2n, count / 2n - 1n];
}
