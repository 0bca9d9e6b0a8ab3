import { ByteWriter } from "../../rows/byte-writer.js";
import { appendJsonDocument } from "../../rows/json-document.js";
import type { ValueSink } from "../../rows/row.js";
import type { ColumnType } from "../../rows/schema.js";
import { isOnCalendar, temporalText, type TemporalFields } from "../../rows/temporal.js";
import { declaredType } from "../write-declared-type.js";
import { quoted, unreadable } from "./fields.js";

const MINUS = 0x2d;
const ZERO = 0x30;
/** The log stores a YEAR as its distance from this one, and 0000 as 0, so some producers write 0000 so. */
const BASE_YEAR = 1900;
const LAST_YEAR = 2155;
const scratch = new ByteWriter(64 << 10);
const SCRATCH_BYTES = scratch.bytes.length;

/** How far a type is to be trusted: `either-sign` may have lost its `unsigned`, and `none` is only the nearest of ours. */
export type Bounds = "exact" | "either-sign" | "none";

export function isJsonDocument(bytes: Buffer, start: number, end: number): boolean {
  scratch.length = 0;
  const out = end - start > SCRATCH_BYTES ? new ByteWriter(end - start) : scratch;
  return appendJsonDocument(out, bytes, start, end);
}

/** Passes on the values that a column of the type can hold, and throws `bad-row` for the others. */
export function heldTo(type: ColumnType, bounds: Bounds, sink: ValueSink): ValueSink {
  const isHeld = bounds !== "none" && /^(integer|bit|year|decimal|json|timestamp)$/.test(type.kind);
  return isHeld ? new RangeCheck(type, bounds, sink) : sink;
}

function limitsOf(type: ColumnType, bounds: Bounds): [least: bigint, most: bigint] {
  if (type.kind === "year") return [BigInt(BASE_YEAR), BigInt(LAST_YEAR)];
  const count = 2n ** BigInt("bits" in type ? type.bits : 64);
  if (type.kind !== "integer" || type.unsigned) return [0n, count - 1n];
  return [-count / 2n, (bounds === "either-sign" ? count : count / 2n) - 1n];
}

class RangeCheck implements ValueSink {
  private readonly limits: [bigint, bigint];
  private readonly least: number;
  private readonly most: number;
  private readonly isYear: boolean;
  private readonly wholeDigits: number;
  /** With the point. */
  private readonly fractionLength: number;

  constructor(
    private readonly type: ColumnType,
    bounds: Bounds,
    private readonly sink: ValueSink,
  ) {
    this.limits = limitsOf(type, bounds);
    this.least = Number(this.limits[0]);
    this.most = Number(this.limits[1]);
    this.isYear = type.kind === "year";
    this.wholeDigits = type.kind === "decimal" ? type.precision - type.scale : 0;
    this.fractionLength = type.kind === "decimal" && type.scale > 0 ? type.scale + 1 : 0;
  }

  integer(value: number): void {
    if (this.isYear && (value === 0 || value === BASE_YEAR)) return this.sink.integer(0);
    if (value < this.least || value > this.most) throw this.outside(String(value));
    this.sink.integer(value);
  }

  bigInteger(value: bigint): void {
    if (value < this.limits[0] || value > this.limits[1]) throw this.outside(String(value));
    this.sink.bigInteger(value);
  }

  decimal(bytes: Buffer, start: number, end: number): void {
    let from = bytes[start] === MINUS ? start + 1 : start;
    if (bytes[from] === ZERO) from++;
    if (end - this.fractionLength - from > this.wholeDigits) {
      throw this.outside(bytes.toString("latin1", start, end));
    }
    this.sink.decimal(bytes, start, end);
  }

  json(bytes: Buffer, start: number, end: number): void {
    if (!isJsonDocument(bytes, start, end)) {
      throw unreadable(
        `${quoted(bytes.toString("utf8", start, end))} is not a JSON document`,
        'If the column may hold any text, as in MariaDB, give it the type longtext in the rule\'s "types".',
      );
    }
    this.sink.json(bytes, start, end);
  }

  /** No `sql_mode` lets a TIMESTAMP off the calendar, except as all zeros. */
  temporal(fields: TemporalFields): void {
    const { year, month, day, hour, minute, second, micros } = fields;
    if (!isOnCalendar(fields) && year + month + day + hour + minute + second + micros > 0) {
      throw unreadable(`${quoted(temporalText(fields))} is not on the calendar`);
    }
    this.sink.temporal(fields);
  }

  null(): void {
    this.sink.null();
  }
  boolean(value: boolean): void {
    this.sink.boolean(value);
  }
  float(value: number): void {
    this.sink.float(value);
  }
  double(value: number): void {
    this.sink.double(value);
  }
  text(bytes: Buffer, start: number, end: number): void {
    this.sink.text(bytes, start, end);
  }
  bytes(bytes: Buffer, start: number, end: number): void {
    this.sink.bytes(bytes, start, end);
  }

  private outside(value: string): Error {
    const { name, sizes, suffix = "" } = declaredType(this.type);
    return unreadable(
      `${quoted(value)} is out of range for ${name}${sizes ? `(${sizes.join()})` : ""}${suffix}`,
      "Check what wrote the message. If the type comes from the rule's \"types\" or the target's table, make it the source column's own.",
    );
  }
}
