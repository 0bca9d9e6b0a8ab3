import type { Column, ColumnType } from "../../rows/schema.js";
import type { Dialect } from "./dialect.js";

type Form =
  | { readonly kind: "boolean" | "string" | "uuid" }
  | { readonly kind: "integer"; readonly bits: number; readonly unsigned: boolean }
  | { readonly kind: "float"; readonly bits: number }
  | { readonly kind: "decimal"; readonly precision: number; readonly scale: number }
  /** `isWide` tells Date32 and DateTime64 from Date and DateTime. */
  | { readonly kind: "date"; readonly isWide: boolean }
  | { readonly kind: "datetime"; readonly isWide: boolean; readonly precision: number }
  | { readonly kind: "array"; readonly of: StoredType };

/** A ClickHouse type that values can be written to. */
export type StoredType = Form & { readonly nullable: boolean };

const STRING: Form = { kind: "string" };
const MOST_DIGITS = { old: 38, current: 76 };
const INTEGER_BITS = [8, 16, 32, 64];
const ZONE = "'[\\w/+-]+'";
const ELEMENTS: Readonly<Record<string, ColumnType>> = {
  boolean: { kind: "boolean" },
  smallint: { kind: "integer", bits: 16, unsigned: false },
  integer: { kind: "integer", bits: 32, unsigned: false },
  bigint: { kind: "integer", bits: 64, unsigned: false },
  real: { kind: "float" },
  "double precision": { kind: "double" },
  uuid: { kind: "uuid" },
};

/** The type that holds every value of the column. What no other type holds exactly is text. */
export function storedTypeOf({ type, native, nullable }: Column, dialect: Dialect): StoredType {
  // An Array can't be NULL, so a column that can be keeps its JSON.
  const element =
    !nullable && native?.builtIn.endsWith("[]") && elementOf(native.builtIn.slice(0, -2), dialect);
  return element
    ? { kind: "array", of: { ...element, nullable: true }, nullable }
    : { ...formOf(type, dialect), nullable };
}

function elementOf(name: string, dialect: Dialect): Form | undefined {
  const [, precision, scale] = /^numeric\((\d+),(\d+)\)$/.exec(name)?.map(Number) ?? [];
  if (precision !== undefined) return decimalOf(Math.max(precision, scale!), scale!, dialect);
  if (/^(text|character|numeric)/.test(name)) return STRING;
  return Object.hasOwn(ELEMENTS, name) ? formOf(ELEMENTS[name]!, dialect) : undefined;
}

function formOf(type: ColumnType, dialect: Dialect): Form {
  const isWide = dialect.years !== undefined;
  switch (type.kind) {
    case "boolean":
      return isWide ? { kind: "boolean" } : integerOf(8, true);
    case "integer":
      return integerOf(type.bits, type.unsigned);
    case "bit":
      return integerOf(type.bits, true);
    case "year":
      return integerOf(16, true);
    case "decimal":
      return decimalOf(type.precision, type.scale, dialect);
    case "float":
    case "double":
      return { kind: "float", bits: type.kind === "float" ? 32 : 64 };
    case "uuid":
      return { kind: "uuid" };
    case "date":
      return { kind: "date", isWide };
    case "datetime":
    case "timestamp":
      return isWide || type.precision === 0
        ? { kind: "datetime", isWide, precision: type.precision }
        : STRING;
    default:
      return STRING;
  }
}

function integerOf(bits: number, unsigned: boolean): Form {
  return { kind: "integer", bits: INTEGER_BITS.find((size) => size >= bits)!, unsigned };
}

function decimalOf(precision: number, scale: number, { years }: Dialect): Form {
  return precision > MOST_DIGITS[years ? "current" : "old"] ? STRING : { kind: "decimal", precision, scale };
}

export function typeText(type: StoredType): string {
  return type.nullable ? `Nullable(${formText(type)})` : formText(type);
}

export function formText(type: Form): string {
  switch (type.kind) {
    case "boolean":
      return "Bool";
    case "string":
      return "String";
    case "uuid":
      return "UUID";
    case "integer":
      return `${type.unsigned ? "UInt" : "Int"}${type.bits}`;
    case "float":
      return `Float${type.bits}`;
    case "decimal":
      return `Decimal(${type.precision}, ${type.scale})`;
    case "date":
      return type.isWide ? "Date32" : "Date";
    case "datetime":
      return type.isWide ? `DateTime64(${type.precision}, 'UTC')` : "DateTime('UTC')";
    case "array":
      return `Array(${typeText(type.of)})`;
  }
}

/** Gives nothing for a type that can't be written. What it accepts is safe in a statement. */
export function parseType(text: string): StoredType | undefined {
  const [, name, inner] = /^(\w+)\s*(?:\((.*)\))?$/.exec(text.trim()) ?? [];
  if (name === "Nullable" || name === "LowCardinality" || name === "Array") {
    const of = parseType(inner ?? "");
    if (!of || name === "LowCardinality") return of;
    if (name === "Nullable") return of.kind === "array" ? undefined : { ...of, nullable: true };
    return of.kind === "array" ? undefined : { kind: "array", of, nullable: false };
  }
  const form = name && parseForm(inner === undefined ? name : `${name}(${inner.replaceAll(" ", "")})`);
  return form ? { ...form, nullable: false } : undefined;
}

function parseForm(text: string): Form | undefined {
  if (text === "String") return STRING;
  if (text === "Bool") return { kind: "boolean" };
  if (text === "UUID") return { kind: "uuid" };
  if (/^Date(32)?$/.test(text)) return { kind: "date", isWide: text === "Date32" };
  if (/^Float(32|64)$/.test(text)) return { kind: "float", bits: Number(text.slice(-2)) };
  const integer = /^(U?)Int(8|16|32|64)$/.exec(text);
  if (integer) return integerOf(Number(integer[2]), integer[1] === "U");
  const [, precision = 0, scale = 0] = /^Decimal\((\d+),(\d+)\)$/.exec(text)?.map(Number) ?? [];
  if (precision > 0 && precision <= MOST_DIGITS.current && scale <= precision)
    return { kind: "decimal", precision, scale };
  const time = new RegExp(`^DateTime(?:\\(${ZONE}\\)|64\\(([0-6])(?:,${ZONE})?\\))?$`).exec(text);
  return time ? { kind: "datetime", isWide: !!time[1], precision: Number(time[1] ?? 0) } : undefined;
}

export function isSameType(one: StoredType, other: StoredType): boolean {
  return typeText(one) === typeText(other);
}

/** The narrowest type that holds the values of both. */
export function widest(one: StoredType, other: StoredType, dialect: Dialect): StoredType {
  return { ...widestForm(one, other, dialect), nullable: one.nullable || other.nullable };
}

function widestForm(one: Form, other: Form, dialect: Dialect): Form {
  if (formText(one) === formText(other)) return one;
  if (one.kind === "float" && other.kind === "float") return { kind: "float", bits: 64 };
  if (one.kind === "date" && other.kind === "date") return { kind: "date", isWide: true };
  if (one.kind === "datetime" && other.kind === "datetime")
    return { kind: "datetime", isWide: true, precision: Math.max(one.precision, other.precision) };
  if (one.kind === "array" && other.kind === "array")
    return { kind: "array", of: widest(one.of, other.of, dialect) };
  const [a, b] = [one, other].map((form) => (form.kind === "boolean" ? integerOf(8, true) : form));
  if (a?.kind === "integer" && b?.kind === "integer") {
    const unsigned = a.unsigned && b.unsigned;
    const bits = Math.max(...[a, b].map((form) => form.bits + (form.unsigned && !unsigned ? 1 : 0)));
    if (bits <= 64) return integerOf(bits, unsigned);
  }
  const [first, second] = [digitsOf(a!), digitsOf(b!)];
  if (!first || !second) return STRING;
  const scale = Math.max(first.scale, second.scale);
  return decimalOf(Math.max(first.whole, second.whole) + scale, scale, dialect);
}

function digitsOf(form: Form): { whole: number; scale: number } | undefined {
  if (form.kind === "decimal") return { whole: form.precision - form.scale, scale: form.scale };
  if (form.kind !== "integer") return undefined;
  return { whole: String(2n ** BigInt(form.bits - (form.unsigned ? 0 : 1))).length, scale: 0 };
}

/** Whether the server's own CAST gives each value just as it would be written afresh. */
export function castsExactly(from: StoredType, to: StoredType, dialect: Dialect): boolean {
  if (!isSameType(widest(from, to, dialect), to)) return false;
  if (from.kind === "array" && to.kind === "array") return castsExactly(from.of, to.of, dialect);
  return to.kind !== "string" || ["string", "integer", "uuid", "date"].includes(from.kind);
}
