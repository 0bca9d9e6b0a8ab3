import { didYouMean, RowbridgeError } from "../../../../lib/errors.js";
import { ByteWriter } from "../../rows/byte-writer.js";
import { appendJsonDocument } from "../../rows/json-document.js";
import { isOnCalendar, zeroTemporal } from "../../rows/temporal.js";
import { findZone, instantOf, type Zone } from "../../rules/expressions/functions/zones.js";
import { dateMapping, KEYWORD, TEXT, type FieldMapping } from "./mapping.js";

/** What `index.fields` makes of a column. */
export interface FieldType {
  readonly mapping: FieldMapping;
  /** Gives JSON for a value's text, or nothing if the text is not of the type. */
  convert(text: string): string | undefined;
}

const ARRAY = /^array(?:\s+of\s+(?<item>\S+))?(?:\s+by\s+(?:'(?<quoted>.+)'|(?<bare>\S+)))?$/s;
const NUMBER = /^(?<sign>[+-]?)(?=\.?\d)(?<whole>\d*)(?:\.(?<fraction>\d*))?(?<exponent>e[+-]?\d{1,3})?$/i;
const DATE =
  /^(\d{4})[-/.](\d\d?)(?:[-/.](\d\d?)(?:[ T](\d\d?):(\d\d)(?::(\d\d)(\.\d{1,9})?)? ?(Z|[+-]\d\d:?\d\d)?)?)?$/;
const LARGEST_NUMBER = 2n ** 53n;
/** The length of the longest 64-bit integer. */
const MOST_DIGITS = 20;

/** Throws `invalid-input`. `zone` is that of times which name none. */
export function parseFieldType(text: string, zone: Zone): FieldType {
  const blankIsNull = (convert: FieldType["convert"]) => (value: string) =>
    value.trim() === "" ? "null" : convert(value.trim());
  const scalars = new Map<string, FieldType>([
    ["int", { mapping: { type: "long" }, convert: blankIsNull(integer) }],
    ["decimal", { mapping: { type: "double" }, convert: blankIsNull((value) => quote(number(value))) }],
    ["number", { mapping: { type: "double" }, convert: blankIsNull(number) }],
    ["date", { mapping: dateMapping(), convert: blankIsNull((value) => date(value, zone)) }],
    ["string", { mapping: TEXT, convert: quote }],
    ["keyword", { mapping: KEYWORD, convert: quote }],
  ]);
  const array = ARRAY.exec(text.trim())?.groups;
  const structures: [string, FieldType][] = [
    ["json", { mapping: { type: "object" }, convert: blankIsNull(json) }],
    ["nested", { mapping: { type: "nested" }, convert: blankIsNull(json) }],
  ];
  const known = array ? scalars : new Map([...scalars, ...structures]);
  const name = array ? (array.item ?? "string") : text.trim();
  const type = known.get(name);
  if (type) return array ? arrayOf(type, array.quoted ?? array.bare ?? ",") : type;
  const names = [...known.keys()];
  const choices = `; use ${names.join(", ")}, or an array such as "array of int by ;"`;
  throw new RowbridgeError("invalid-input", `unknown type "${name}"${didYouMean(name, names) || choices}`);
}

function arrayOf(item: FieldType, separator: string): FieldType {
  return {
    mapping: item.mapping,
    convert(text) {
      const pieces = text.split(separator).map((piece) => piece.trim());
      const items = pieces.filter(Boolean).map((piece) => item.convert(piece));
      return items.includes(undefined) ? undefined : `[${items.join()}]`;
    },
  };
}

function quote(text: string | undefined): string | undefined {
  return text === undefined ? undefined : JSON.stringify(text);
}

/** As JSON spells it, digit for digit. */
function number(text: string): string | undefined {
  const parts = NUMBER.exec(text)?.groups;
  if (!parts) return undefined;
  const { sign, whole = "", fraction, exponent = "" } = parts;
  return `${sign === "-" ? "-" : ""}${whole.replace(/^0+/, "") || "0"}${fraction ? `.${fraction}` : ""}${exponent}`;
}

function integer(text: string): string | undefined {
  const digits = /^(-?\d+)(?:\.0+)?$/.exec(number(text) ?? "")?.[1];
  if (digits === undefined || digits.length > MOST_DIGITS) return undefined;
  const value = BigInt(digits);
  return value > LARGEST_NUMBER || value < -LARGEST_NUMBER ? `"${value}"` : `${value}`;
}

function json(text: string): string | undefined {
  const [bytes, out] = [Buffer.from(text), new ByteWriter()];
  return appendJsonDocument(out, bytes, 0, bytes.length) ? out.view().toString() : undefined;
}

/** The instant in UTC, with every digit of its fraction. MySQL's zero dates are null, as in any document. */
function date(text: string, zone: Zone): string | undefined {
  const parts = DATE.exec(text);
  if (!parts) return undefined;
  const part = (place: number, absent = 0): number => Number(parts[place] ?? absent);
  const [year, month, day, hour, minute, second] = [part(1), part(2), part(3, 1), part(4), part(5), part(6)];
  if (month > 12 || day > 31 || hour > 23 || minute > 59 || second > 59) return undefined;
  if (!isOnCalendar({ ...zeroTemporal("date"), year, month, day })) return "null";
  const offset = parts[8]?.replace("Z", "+0000").replace(/:?(\d\d)$/, ":$1");
  const own = offset ? findZone(offset) : zone;
  if (!own) return undefined;
  const wall = new Date(0).setUTCFullYear(year, month - 1, day) + ((hour * 60 + minute) * 60 + second) * 1000;
  const instant = new Date(Number(instantOf(BigInt(wall) * 1000n, own) / 1000n));
  return `"${instant.toISOString().replace(".000", parts[7] ?? "")}"`;
}
