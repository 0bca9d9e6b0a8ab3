import type { Column, ColumnDefault, ColumnType, Index } from "../../../rows/schema.js";
import { isOnCalendar, zeroTemporal } from "../../../rows/temporal.js";
import { LONGEST_LABEL } from "../encoding.js";
import { has, named } from "../renames.js";
import type { TableShape } from "../table-shape.js";

export const LARGE = 2 ** 32 - 1;
/** Tells apart any two texts whose bytes differ, trailing spaces aside. */
export const EXACT = { charset: "utf8mb4", collation: "utf8mb4_bin" };

export interface ShapeRules {
  /** The column with the server's nearest type. It comes with one of the `standardType`s. */
  localColumn(column: Column, source: Column, isKey: boolean): Column;
  /** Whether no value of these columns can be too wide for the index. */
  fitsIndex(index: Index, columns: readonly Column[]): boolean;
}

/** The nearest shape on a server with the standard's types. An index that could refuse a row is left out, unless it is the key. */
export function standardShape({ columns, indexes }: TableShape, rules: ShapeRules): TableShape {
  const isKey = ({ kind, name }: Index): boolean => kind === "primary" || /^(rule|sequence)_key/.test(name);
  const keyParts = indexes.filter(isKey).flatMap(({ parts }) => parts.map(({ name = "" }) => ({ name })));
  const local = columns.map((column) => {
    const inKey = has(keyParts, column.name);
    const { id, name, type } = column;
    // MySQL's dates may be off the calendar, and NULL stands for those.
    const nullable =
      column.nullable || (!inKey && !column.native && /^(date|datetime|timestamp)$/.test(type.kind));
    const initial = portableDefault(column);
    const plain = { id, name, type: standardType(type), nullable, ...(initial && { default: initial }) };
    return rules.localColumn(plain, column, inKey);
  });
  const kept = indexes.filter(
    (index) =>
      isKey(index) ||
      (index.kind !== "fulltext" &&
        index.kind !== "spatial" &&
        rules.fitsIndex(
          index,
          index.parts.map(({ name = "" }) => named(local, name)!),
        )),
  );
  return {
    columns: local,
    indexes: kept.map(({ name, kind, parts }) => ({
      name,
      kind,
      parts: parts.map((part) => ({ name: named(local, part.name!)!.name })),
    })),
  };
}

/** The most that the columns' values can take, with so many bytes to each unit of text. */
export function widthOf(columns: readonly Column[], textBytes: number): number {
  const width = ({ type }: Column): number =>
    type.kind === "json"
      ? Infinity
      : "length" in type
        ? type.length * (type.kind === "text" ? textBytes : 1)
        : 40;
  return columns.reduce((sum, column) => sum + width(column), 0);
}

export function varyingText(length: number): ColumnType {
  return { kind: "text", storage: length < LARGE ? "varying" : "large", length, ...EXACT };
}

/** Has no unsigned integers, labels, padding, or character sets. */
export function standardType(type: ColumnType): ColumnType {
  switch (type.kind) {
    case "integer": {
      const bits = type.bits + (type.unsigned ? 1 : 0);
      if (bits > 64) return { kind: "decimal", precision: 20, scale: 0 };
      return { kind: "integer", bits: bits <= 16 ? 16 : bits <= 32 ? 32 : 64, unsigned: false };
    }
    case "year":
      return { kind: "integer", bits: 16, unsigned: false };
    case "decimal":
      return { kind: "decimal", precision: type.precision, scale: type.scale };
    case "float":
    case "double":
      return { kind: type.kind };
    case "text":
      return varyingText(type.storage === "large" ? LARGE : Math.max(type.length, 1));
    case "enum":
      return varyingText(LONGEST_LABEL);
    case "set":
      return varyingText(LARGE);
    case "inet4":
    case "inet6":
      return varyingText(45);
    case "bytes":
    case "geometry":
    case "vector":
      return type.kind === "bytes" && type.storage !== "large"
        ? { kind: "bytes", storage: "varying", length: Math.max(type.length, 1) }
        : { kind: "bytes", storage: "large", length: LARGE };
    default:
      return type;
  }
}

/** What old rows get in a new NOT NULL column, as the text that the type reads. */
export function blankText({ kind }: ColumnType): string {
  if (kind === "text" || kind === "bytes") return "";
  if (kind === "json") return "null";
  if (kind === "uuid") return "00000000-0000-0000-0000-000000000000";
  if (kind === "time") return "00:00:00";
  return /^(date|datetime|timestamp)$/.test(kind) ? "0001-01-01" : "0";
}

/** Where a default is left out, old rows get another value than in the source, which makes for a fresh copy. */
function portableDefault({ type, nullable, default: initial }: Column): ColumnDefault | undefined {
  if (initial?.kind === "now")
    return type.kind === "datetime" || type.kind === "timestamp" ? initial : undefined;
  if (!initial && !nullable && type.kind === "bytes" && type.storage === "fixed") {
    return { kind: "constant", text: "00".repeat(type.length) };
  }
  if (initial?.kind !== "constant" || initial.text.includes("\0")) return undefined;
  if (type.kind === "time") return /^([01]\d|2[0-3]):/.test(initial.text) ? initial : undefined;
  if (type.kind === "date" || type.kind === "datetime") {
    const [year = 0, month = 0, day = 0] = initial.text.split("-").map((part) => parseInt(part, 10));
    return year > 0 && isOnCalendar({ ...zeroTemporal("date"), year, month, day }) ? initial : undefined;
  }
  return /^(boolean|integer|year|decimal|double|text|enum|set|uuid)$/.test(type.kind) ? initial : undefined;
}
