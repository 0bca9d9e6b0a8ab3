import type { ColumnType } from "../../rows/schema.js";
import { isOnCalendar, zeroTemporal, type TemporalFields } from "../../rows/temporal.js";
import { fieldsAt, microsOf, parseOffset } from "../../rules/expressions/calendar.js";
import type { Cell } from "./fields.js";
import type { Decoder } from "./reader.js";

const DASH = 0x2d;
const POINT = 0x2e;
const ZERO = 0x30;
const COLON = 0x3a;
const LETTER_T = 0x54;
const LETTER_Z = 0x5a;
const MAX_HOURS = 838;
const EXPECTED = {
  date: "a date",
  time: "a time",
  datetime: "a date and time",
  timestamp: "a date and time",
};

/** From microseconds on a zone's clock to those since the epoch. */
export type ToInstant = (wall: bigint) => bigint;

export function temporalOf(type: ColumnType): TemporalFields {
  return zeroTemporal(type.kind as TemporalFields["kind"], "precision" in type ? type.precision : 0);
}

/** Reads the SQL and ISO 8601 forms. A TIMESTAMP with no offset is in UTC, unless `toInstant` is given. */
export function temporalDecoder(type: ColumnType, toInstant?: ToInstant): Decoder {
  const fields = temporalOf(type);
  const { kind, precision } = fields;
  return (cell, sink) => {
    const { bytes, start, end } = cell;
    let at = start;
    if (kind !== "time") at = readDate(cell, fields);
    if (kind === "datetime" || kind === "timestamp") {
      at = bytes[at] === 0x20 || bytes[at] === LETTER_T ? at + 1 : NaN;
    }
    if (kind !== "date") at = readClock(cell, at, fields);
    if (at === end - 1 && bytes[at] === LETTER_Z) {
      return sink.temporal(withinPrecision(cell, fields));
    }
    const hasOffset = at < end && kind === "timestamp";
    const offset = hasOffset ? parseOffset(bytes.toString("latin1", at, end)) : undefined;
    if (at !== end && offset === undefined) throw cell.isNot(EXPECTED[kind]);
    withinPrecision(cell, fields);
    if (kind !== "timestamp" || !(offset || toInstant) || !isOnCalendar(fields)) return sink.temporal(fields);
    const wall = microsOf(fields);
    sink.temporal(fieldsAt(offset === undefined ? toInstant!(wall) : wall - offset, kind, precision));
  };
}

export function withinPrecision(cell: Cell, fields: TemporalFields): TemporalFields {
  if (fields.micros === 0 || fields.micros % 10 ** (6 - fields.precision) === 0) return fields;
  throw cell.isNot(`a time with at most ${fields.precision} digits after its seconds`);
}

/** NaN for anything else. */
function twoDigits(bytes: Buffer, at: number): number {
  const [high, low] = [bytes[at]! - ZERO, bytes[at + 1]! - ZERO];
  return high >= 0 && high <= 9 && low >= 0 && low <= 9 ? high * 10 + low : NaN;
}

/** Gives its end, or NaN. */
function readDate({ bytes, start }: Cell, fields: TemporalFields): number {
  const year = twoDigits(bytes, start) * 100 + twoDigits(bytes, start + 2);
  const month = twoDigits(bytes, start + 5);
  const day = twoDigits(bytes, start + 8);
  if (!(year >= 0 && month <= 12 && day <= 31) || bytes[start + 4] !== DASH || bytes[start + 7] !== DASH) {
    return NaN;
  }
  fields.year = year;
  fields.month = month;
  fields.day = day;
  return start + 10;
}

/** Gives its end, or NaN. */
function readClock({ bytes, end }: Cell, start: number, fields: TemporalFields): number {
  const isDuration = fields.kind === "time";
  fields.negative = isDuration && bytes[start] === DASH;
  let at = fields.negative ? start + 1 : start;
  let hour = twoDigits(bytes, at);
  if (isDuration && bytes[at + 2] !== COLON) hour = Math.floor(hour / 10) * 100 + twoDigits(bytes, ++at);
  const minute = twoDigits(bytes, at + 3);
  const second = twoDigits(bytes, at + 6);
  if (!(hour <= (isDuration ? MAX_HOURS : 23) && minute < 60 && second < 60)) return NaN;
  if (bytes[at + 2] !== COLON || bytes[at + 5] !== COLON) return NaN;
  fields.hour = hour;
  fields.minute = minute;
  fields.second = second;
  fields.micros = 0;
  at += 8;
  if (at >= end || bytes[at] !== POINT) return at;
  for (let unit = 100_000; ++at < end; unit = (unit / 10) | 0) {
    const digit = bytes[at]! - ZERO;
    if (digit < 0 || digit > 9) break;
    if (unit === 0 && digit > 0) return NaN;
    fields.micros += digit * unit;
  }
  return at;
}
