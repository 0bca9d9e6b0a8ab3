import { quoteText } from "../../../postgres/quoting.js";
import type { Column, ColumnType } from "../../../rows/schema.js";
import { blankText, LARGE, standardShape, standardType, widthOf } from "../bulk/local-shape.js";
import type { TableShape } from "../table-shape.js";

/** A little below what a B-tree takes in one entry. */
const MAX_KEY_BYTES = 2600;
const INTEGERS: Record<number, string> = { 16: "smallint", 32: "integer", 64: "bigint" };

/** A column of PostgreSQL keeps its type, or the built-in one that is nearest to it. */
export function localShape(shape: TableShape): TableShape {
  return standardShape(shape, {
    localColumn(column, { native, type }, isKey) {
      // Enums and the like are text of any length.
      if (native && (native.builtIn !== "text" || ("length" in type && type.length === LARGE))) {
        const own = { ...column, type, native: { name: native.builtIn, builtIn: native.builtIn } };
        return { ...own, nullable: own.nullable || (!isKey && blankOf(own) === undefined) };
      }
      return column.type.kind === "bytes"
        ? { ...column, type: { kind: "bytes", storage: "large", length: LARGE } }
        : column;
    },
    fitsIndex: ({ kind, parts }, columns) => {
      const sources = parts.map(({ name }) => shape.columns.find((column) => column.name === name));
      // The source's own unique B-tree has held every value.
      if (kind === "unique" && sources.every((source) => source?.native)) return true;
      const sized = columns.map((column, at) => (sources[at]?.type.kind === "bytes" ? sources[at] : column));
      return widthOf(sized, 4) <= MAX_KEY_BYTES;
    },
  });
}

export function typeText({ type, native }: Column): string {
  return native?.name ?? standardText(standardType(type));
}

/** The type with no length or scale, since a cast to one would cut a value where an assignment refuses it. */
export function castName(column: Column): string {
  const { native } = column;
  if (native && /^text(\[\])?$/.test(native.builtIn)) return native.name;
  const name = (native?.builtIn ?? typeText(column)).replace(/\(.*?\)/, "");
  return name.replace(/^character(?! varying)/, "bpchar").replace(/^bit(?! varying)/, "varbit");
}

export function blank(column: Column): string {
  const text = blankOf(column);
  return text === undefined ? "NULL" : quoteText(text);
}

function blankOf({ type, native }: Column): string | undefined {
  const name = native?.builtIn ?? "";
  if (name.endsWith("[]")) return "{}";
  if (type.kind === "bit") return "0".repeat(type.bits);
  if (!native || type.kind !== "text" || /^(text|character|bpchar|name|tsvector|xml)/.test(name))
    return blankText(type);
  return /^(numeric|interval)/.test(name) ? "0" : undefined;
}

function standardText(type: ColumnType): string {
  switch (type.kind) {
    case "integer":
      return INTEGERS[type.bits]!;
    case "decimal":
      return `numeric(${type.precision},${type.scale})`;
    case "float":
      return "real";
    case "double":
      return "double precision";
    case "bit":
      return `bit(${type.bits})`;
    case "text":
      return type.storage === "large" ? "text" : `character varying(${type.length})`;
    case "bytes":
      return "bytea";
    case "time":
      return `time(${type.precision})`;
    case "datetime":
      return `timestamp(${type.precision})`;
    case "timestamp":
      return `timestamp(${type.precision}) with time zone`;
    default:
      return type.kind;
  }
}
