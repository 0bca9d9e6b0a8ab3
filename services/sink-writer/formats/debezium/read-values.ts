import type { ColumnType } from "../../rows/schema.js";
import { temporalText, type TemporalFields } from "../../rows/temporal.js";
import { Decimal } from "../../rows/value.js";
import { DAY, fieldsAt } from "../../rules/expressions/calendar.js";
import { unreadable, type Cell } from "../reading/fields.js";
import type { Decoder } from "../reading/reader.js";
import {
  base64Of,
  decimalDecoder,
  integerOf,
  isBase64,
  rescaled,
  writeDecimal,
  writeInteger,
  writeText,
} from "../reading/scalars.js";
import { temporalDecoder, temporalOf, withinPrecision } from "../reading/times.js";

export const MILLIS = 1000n;
export const MICROS = 1n;
export const DAYS = DAY;

/** Room for the 1,000 digits that PostgreSQL lets a column declare. */
const MAX_DECIMAL_BYTES = 512;
export const MAX_SCALE = 1000;
const MAX_TIME_MICROS = 839n * 3600_000_000n;
const HAS_SRID = 0x20000000;

/** Big-endian two's complement. */
export function unscaled(bytes: Buffer): bigint {
  if (bytes.length === 0 || bytes.length > MAX_DECIMAL_BYTES)
    throw unreadable(`a decimal has ${bytes.length} bytes`);
  return BigInt.asIntN(8 * bytes.length, BigInt(`0x${bytes.toString("hex")}`));
}

/** For a decimal that is known not to be text: base64 of its units, or a number. */
export function unitsDecoder(scale: number): Decoder {
  const fromNumber = decimalDecoder(scale);
  return (cell, sink) =>
    cell.kind === "number"
      ? fromNumber(cell, sink)
      : writeDecimal(new Decimal(unscaled(base64Of(cell)), scale), sink);
}

/** The struct of a decimal whose column declares no scale. */
export function variableDecimalDecoder(scale: number): Decoder {
  return (cell, sink) => {
    const { scale: own, value } = structOf(cell);
    if (
      typeof value !== "string" ||
      !isBase64(value) ||
      !Number.isInteger(own) ||
      Math.abs(own as number) > MAX_SCALE
    ) {
      throw cell.isNot("a decimal with its scale");
    }
    const number = rescaled(new Decimal(unscaled(Buffer.from(value, "base64")), own as number), scale);
    if (!number) throw cell.isNot(`a decimal with at most ${scale} digits after its point`);
    writeDecimal(number, sink);
  };
}

/** BIT(1) is a boolean, and a longer one is little-endian bytes. */
export const readBits: Decoder = (cell, sink) => {
  if (cell.kind === "true" || cell.kind === "false") return sink.integer(cell.kind === "true" ? 1 : 0);
  if (cell.kind === "number") return writeInteger(integerOf(cell), sink);
  const bytes = base64Of(cell);
  if (bytes.length > 8) throw cell.isNot("64 bits or fewer");
  writeInteger(Buffer.concat([bytes], 8).readBigUInt64LE(), sink);
};

/** Takes a count of `unit` microseconds, or text. */
export function countedTimeDecoder(type: ColumnType, unit: bigint): Decoder {
  const fromText = temporalDecoder(type);
  const { kind, precision } = temporalOf(type);
  return (cell, sink) => {
    if (cell.kind !== "number") return fromText(cell, sink);
    const fields = fieldsOf(integerOf(cell) * unit, kind, cell);
    fields.precision = precision;
    sink.temporal(withinPrecision(cell, fields));
  };
}

/** As text, since no column of ours holds more than six digits of a second. */
export function nanosDecoder(kind: "time" | "datetime"): Decoder {
  return (cell, sink) => {
    const nanos = integerOf(cell);
    const rest = ((nanos % 1000n) + 1000n) % 1000n;
    if (kind === "time" && nanos < 0n && rest > 0n) throw cell.isNot("a time of day");
    const text = temporalText(fieldsOf((nanos - rest) / 1000n, kind, cell));
    writeText(text + String(rest).padStart(3, "0"), sink);
  };
}

function fieldsOf(micros: bigint, kind: TemporalFields["kind"], cell: Cell): TemporalFields {
  if (kind !== "time") return fieldsAt(micros, kind, 6);
  const length = micros < 0n ? -micros : micros;
  if (length >= MAX_TIME_MICROS) throw cell.isNot("a time of less than 839 hours");
  const clock = fieldsAt(length % DAY, "datetime", 6);
  return {
    ...clock,
    kind,
    negative: micros < 0n,
    hour: Number(length / 3600_000_000n),
    year: 0,
    month: 0,
    day: 0,
  };
}

/** Gives MySQL's form: the SRID, and then WKB. */
export const readGeometry: Decoder = (cell, sink) => {
  const { wkb, srid, x, y } = structOf(cell);
  if (typeof wkb === "string" && !isBase64(wkb)) throw cell.isNot("a geometry");
  const shape = typeof wkb === "string" ? withoutSrid(Buffer.from(wkb, "base64")) : pointAt(x, y);
  if (!shape || !Number.isInteger(srid ?? 0)) throw cell.isNot("a geometry");
  const bytes = Buffer.concat([Buffer.alloc(4), shape]);
  bytes.writeUInt32LE(Number(srid ?? 0) >>> 0);
  sink.bytes(bytes, 0, bytes.length);
};

/** PostGIS puts the SRID inside its WKB. */
function withoutSrid(wkb: Buffer): Buffer | undefined {
  if (wkb.length < 9) return undefined;
  const highByte = wkb[0] === 1 ? 4 : 1;
  if ((wkb[highByte]! & (HAS_SRID >>> 24)) === 0) return wkb;
  wkb[highByte]! ^= HAS_SRID >>> 24;
  return Buffer.concat([wkb.subarray(0, 5), wkb.subarray(9)]);
}

function pointAt(x: unknown, y: unknown): Buffer | undefined {
  if (typeof x !== "number" || typeof y !== "number") return undefined;
  const wkb = Buffer.concat([Buffer.from([1, 1, 0, 0, 0])], 21);
  wkb.writeDoubleLE(x, 5);
  wkb.writeDoubleLE(y, 13);
  return wkb;
}

export const readVector: Decoder = (cell, sink) => {
  const numbers = cell.kind === "nested" ? (JSON.parse(cell.toString()) as unknown) : undefined;
  if (!Array.isArray(numbers) || !numbers.every(isFloat)) {
    throw cell.isNot("a list of numbers");
  }
  const bytes = Buffer.alloc(4 * numbers.length);
  for (const [place, number] of numbers.entries()) bytes.writeFloatLE(number, 4 * place);
  sink.bytes(bytes, 0, bytes.length);
};

function isFloat(value: unknown): value is number {
  return typeof value === "number" && Number.isFinite(Math.fround(value));
}

function structOf(cell: Cell): Record<string, unknown> {
  if (cell.kind !== "nested") throw cell.isNot("an object");
  return JSON.parse(cell.toString()) as Record<string, unknown>;
}
