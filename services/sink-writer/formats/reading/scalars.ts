import type { ValueSink } from "../../rows/row.js";
import type { ColumnType } from "../../rows/schema.js";
import { Decimal } from "../../rows/value.js";
import { unreadable, type Cell } from "./fields.js";
import type { Decoder } from "./reader.js";
import { temporalDecoder } from "./times.js";

const MINUS = 0x2d;
const POINT = 0x2e;
const ZERO = 0x30;
const NUMBER = /^([+-]?)(\d{1,1000})(?:\.(\d{0,1000}))?(?:e([+-]?\d{1,3}))?$/i;
const BASE64 = /^[A-Za-z0-9+/]*={0,2}$/;
const MAX_INTEGER_DIGITS = 20;
const JSON_NULL = Buffer.from("null");

/** Reads values that are written as SQL shows them, with or without quotes. Bytes are base64. */
export function plainDecoder(type: ColumnType): Decoder {
  switch (type.kind) {
    case "boolean":
      return readBoolean;
    case "integer":
    case "year":
    case "bit":
      return readInteger;
    case "decimal":
      return decimalDecoder(type.scale);
    case "float":
      return (cell, sink) => sink.float(finite(cell, Math.fround(floating(cell))));
    case "double":
      return (cell, sink) => sink.double(finite(cell, floating(cell)));
    case "json":
      return readJson;
    case "enum":
    case "set":
      return type.doubtfulLabels?.length ? readText : labelDecoder(type.kind, type.labels);
    case "date":
    case "time":
    case "datetime":
    case "timestamp":
      return temporalDecoder(type);
    case "bytes":
    case "geometry":
    case "vector":
      return bytesDecoder(type, base64Of);
    default:
      return readText;
  }
}

export const readText: Decoder = (cell, sink) => sink.text(cell.bytes, cell.start, cell.end);

/** MySQL reads a document of no length as null. */
export const readJson: Decoder = ({ bytes, start, end }, sink) =>
  start === end ? sink.json(JSON_NULL, 0, JSON_NULL.length) : sink.json(bytes, start, end);

function labelDecoder(kind: "enum" | "set", labels: readonly string[]): Decoder {
  const isKnown = labelCheck(kind, labels);
  const expected = kind === "enum" ? "one of its ENUM's labels" : "a list of its SET's labels";
  return (cell, sink) => {
    if (cell.kind !== "text" || !isKnown(cell.toString())) throw cell.isNot(expected);
    readText(cell, sink);
  };
}

/** A server matches labels in any case, and stores "" for a bad one. Debezium may escape a label's commas. */
export function labelCheck(kind: "enum" | "set", labels: readonly string[]): (text: string) => boolean {
  const folded = (label: string): string => label.toLowerCase().replaceAll("\\,", ",");
  const known = new Set(["", ...labels, ...labels.map(folded)]);
  const has = (label: string): boolean => known.has(label) || known.has(folded(label));
  return (text) => has(text) || (kind === "set" && text.split(",").every(has));
}

const readBoolean: Decoder = (cell, sink) => {
  if (cell.kind !== "true" && cell.kind !== "false") throw cell.isNot("true or false");
  sink.boolean(cell.kind === "true");
};

export const readInteger: Decoder = (cell, sink) => {
  const { bytes, start, end, kind } = cell;
  if (kind === "true" || kind === "false") return sink.integer(kind === "true" ? 1 : 0);
  const from = bytes[start] === MINUS ? start + 1 : start;
  let value = 0;
  for (let at = from; at < end; at++) {
    const digit = bytes[at]! - ZERO;
    if (digit < 0 || digit > 9) return writeInteger(integerOf(cell), sink);
    value = value * 10 + digit;
  }
  if (from >= end || value > Number.MAX_SAFE_INTEGER) return writeInteger(integerOf(cell), sink);
  sink.integer(from > start ? 0 - value : value);
};

export function integerOf(cell: Cell): bigint {
  const number = rescaled(decimalOf(cell, "a whole number"), 0);
  if (!number) throw cell.isNot("a whole number");
  return number.units;
}

export function writeInteger(value: bigint, sink: ValueSink): void {
  if (Number.isSafeInteger(Number(value))) return sink.integer(Number(value));
  if (value < -(2n ** 63n) || value >= 2n ** 64n) {
    throw unreadable(`${String(value).slice(0, 2 * MAX_INTEGER_DIGITS)} does not fit 64 bits`);
  }
  sink.bigInteger(value);
}

export function decimalDecoder(scale: number): Decoder {
  return (cell, sink) => {
    if (isPlainDecimal(cell, scale)) return sink.decimal(cell.bytes, cell.start, cell.end);
    const number = rescaled(decimalOf(cell, "a decimal"), scale);
    if (!number) throw cell.isNot(`a decimal with at most ${scale} digits after its point`);
    writeDecimal(number, sink);
  };
}

export function writeDecimal(number: Decimal, sink: ValueSink): void {
  const text = Buffer.from(number.toString());
  sink.decimal(text, 0, text.length);
}

/** Whether it is already as a sink takes it. */
function isPlainDecimal({ bytes, start, end }: Cell, scale: number): boolean {
  const from = bytes[start] === MINUS ? start + 1 : start;
  const point = scale > 0 ? end - scale - 1 : end;
  if (point <= from || (bytes[from] === ZERO && (from > start || point > from + 1))) return false;
  for (let at = from; at < end; at++) {
    const byte = bytes[at]!;
    if (at === point ? byte !== POINT : byte < ZERO || byte > ZERO + 9) return false;
  }
  return true;
}

function decimalOf(cell: Cell, expected: string): Decimal {
  const parts = NUMBER.exec(cell.toString());
  if (!parts) throw cell.isNot(expected);
  const [, sign, whole, fraction = "", exponent = 0] = parts;
  return new Decimal(BigInt(`${sign}${whole}${fraction}`), fraction.length - Number(exponent));
}

/** Nothing if a digit would be lost. */
export function rescaled({ units, scale: from }: Decimal, scale: number): Decimal | undefined {
  const factor = 10n ** BigInt(Math.abs(scale - from));
  if (scale >= from) return new Decimal(units * factor, scale);
  return units % factor === 0n ? new Decimal(units / factor, scale) : undefined;
}

function floating(cell: Cell): number {
  const { bytes, start, end } = cell;
  // One division of two exact numbers gives the nearest double.
  const from = bytes[start] === MINUS ? start + 1 : start;
  let [units, divisor, at] = [0, 0, from];
  for (; at < end && at - from < 15; at++) {
    const digit = bytes[at]! - ZERO;
    if (digit >= 0 && digit <= 9) {
      units = units * 10 + digit;
      divisor *= 10;
    } else if (bytes[at] === POINT && divisor === 0 && at > from) divisor = 1;
    else break;
  }
  if (at === end && end > from) return (from > start ? -units : units) / (divisor || 1);
  const text = cell.toString();
  return NUMBER.test(text) ? Number(text) : NaN;
}

function finite(cell: Cell, value: number): number {
  if (!Number.isFinite(value)) throw cell.isNot("a finite number of its column's size");
  return value;
}

export function base64Of(cell: Cell): Buffer {
  const text = cell.toString();
  if (cell.kind !== "text" || !isBase64(text)) throw cell.isNot("base64");
  return Buffer.from(text, "base64");
}

export function isBase64(text: string): boolean {
  return text.length % 4 === 0 && BASE64.test(text);
}

/** Gives a BINARY(n) value back the zero bytes that the log leaves off its end. */
export function bytesDecoder(type: ColumnType, bytesOf: (cell: Cell) => Buffer): Decoder {
  const least = type.kind === "bytes" && type.storage === "fixed" ? type.length : 0;
  return (cell, sink) => {
    const given = bytesOf(cell);
    const bytes = given.length < least ? Buffer.concat([given], least) : given;
    sink.bytes(bytes, 0, bytes.length);
  };
}

export function writeText(text: string, sink: ValueSink): void {
  const bytes = Buffer.from(text);
  sink.text(bytes, 0, bytes.length);
}

export function writeJson(text: string, sink: ValueSink): void {
  const bytes = Buffer.from(text);
  sink.json(bytes, 0, bytes.length);
}
