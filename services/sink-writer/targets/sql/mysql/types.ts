import { quoteText } from "../../../mysql/quoting.js";
import type { Column, ColumnType, Encoding, Index } from "../../../rows/schema.js";
import { characterBytes, countsTrailingSpaces } from "../column-fit.js";
import type { Abilities } from "./server.js";
import { has, named } from "../renames.js";
import type { TableShape } from "../table-shape.js";
import { isUnique } from "../write-plan.js";

const MAX_KEY_BYTES = 3072;
const PREFIX_LENGTH = 191;
const INTEGERS = { 8: "TINYINT", 16: "SMALLINT", 24: "MEDIUMINT", 32: "INT", 64: "BIGINT" };
/** The first version of MariaDB that has each, and the text that stands in for it elsewhere. */
const TEXT_FORMS = {
  uuid: { since: 100700, storage: "fixed", length: 36 },
  inet4: { since: 101000, storage: "varying", length: 15 },
  inet6: { since: 100500, storage: "varying", length: 45 },
} as const;

/** The nearest shape that this server can hold. */
export function localShape({ columns, indexes }: TableShape, abilities: Abilities): TableShape {
  const uniqueParts = indexes
    .filter(isUnique)
    .flatMap(({ parts }) => parts.map(({ name = "" }) => ({ name })));
  const local = columns.map((column) => localColumn(column, has(uniqueParts, column.name), abilities));
  return { columns: local, indexes: indexes.flatMap((index) => localIndex(index, local)) };
}

export function typeText(type: ColumnType): string {
  switch (type.kind) {
    case "integer": {
      const width = type.width === undefined ? "" : `(${type.width})`;
      return `${INTEGERS[type.bits]}${width}${type.unsigned ? " UNSIGNED" : ""}${type.zerofill ? " ZEROFILL" : ""}`;
    }
    case "decimal":
      return `DECIMAL(${type.precision},${type.scale})${type.zerofill ? " ZEROFILL" : ""}`;
    case "float":
    case "double":
      return type.kind.toUpperCase() + (type.digits ? `(${type.digits.precision},${type.digits.scale})` : "");
    case "bit":
      return `BIT(${type.bits})`;
    case "text": {
      const sized = `${type.storage === "fixed" ? "CHAR" : "VARCHAR"}(${type.length})`;
      return `${type.storage === "large" ? `${sizeWord(type.length)}TEXT` : sized} ${encodingText(type)}`;
    }
    case "bytes":
      if (type.storage === "large") return `${sizeWord(type.length)}BLOB`;
      return `${type.storage === "fixed" ? "BINARY" : "VARBINARY"}(${type.length})`;
    case "enum":
    case "set":
      return `${type.kind.toUpperCase()}(${type.labels.map(quoteText).join(",")}) ${encodingText(type)}`;
    case "time":
    case "datetime":
    case "timestamp":
      return `${type.kind.toUpperCase()}(${type.precision})`;
    case "geometry":
      return type.shape === "geomcollection" ? "GEOMETRYCOLLECTION" : type.shape.toUpperCase();
    case "vector":
      return `VECTOR(${type.dimensions})`;
    default:
      return type.kind.toUpperCase();
  }
}

export function encodingText({ charset, collation }: Encoding): string {
  return `CHARACTER SET ${charset}${collation ? ` COLLATE ${collation}` : ""}`;
}

/** A literal that a NOT NULL column of the type accepts. */
export function implicitDefault(type: ColumnType): string {
  switch (type.kind) {
    case "text":
    case "bytes":
    case "set":
      return "''";
    case "enum":
      return "1";
    case "json":
      return "'null'";
    case "uuid":
      return "'00000000-0000-0000-0000-000000000000'";
    case "inet4":
      return "'0.0.0.0'";
    case "inet6":
      return "'::'";
    default:
      return "0";
  }
}

/** Only a binary collation is sure to keep apart all that an unknown one does. */
export function localEncoding(encoding: Encoding, abilities: Abilities, padded = false): Encoding {
  const { collations, charsets } = abilities;
  const { collation } = encoding;
  const charset = charsets.has(encoding.charset) ? encoding.charset : "utf8mb4";
  // MariaDB lists its newest collations without their character set.
  const listed =
    collation && (collations.has(collation) || collations.has(collation.slice(charset.length + 1)));
  if (charset === encoding.charset && listed) return { charset, collation };
  const binary = [...(padded ? [] : [`${charset}_nopad_bin`, `${charset}_0900_bin`]), `${charset}_bin`];
  return { charset, collation: binary.find((name) => collations.has(name)) };
}

function localColumn({ native, ...given }: Column, inUniqueKey: boolean, abilities: Abilities): Column {
  const isExact = native && given.type.kind === "text" && countsTrailingSpaces({ ...given, native });
  const column = isExact ? { ...given, type: { ...given.type, collation: "utf8mb4_nopad_bin" } } : given;
  const { default: initial, ...plain } = { ...column, type: localType(column.type, inUniqueKey, abilities) };
  const { type } = plain;
  const isLarge = /json|geometry|vector/.test(type.kind) || ("storage" in type && type.storage === "large");
  const portable =
    initial?.kind === "now"
      ? type.kind === "datetime" || type.kind === "timestamp"
      : initial?.kind === "constant" &&
        (type.kind !== "timestamp" || initial.text.startsWith("0000")) &&
        (!isLarge || (abilities.flavor === "mariadb" && abilities.version >= 100201));
  return portable ? { ...plain, default: initial } : plain;
}

function localType(type: ColumnType, inUniqueKey: boolean, abilities: Abilities): ColumnType {
  const isMariadb = abilities.flavor === "mariadb";
  switch (type.kind) {
    case "boolean":
      return { kind: "integer", bits: 8, unsigned: false, width: 1 };
    case "uuid":
    case "inet4":
    case "inet6": {
      const { since, storage, length } = TEXT_FORMS[type.kind];
      if (isMariadb && abilities.version >= since) return type;
      return { kind: "text", storage, length, charset: "ascii", collation: "ascii_general_ci" };
    }
    case "vector":
      if (abilities.version >= (isMariadb ? 110700 : 90000)) return type;
      return { kind: "bytes", storage: "large", length: 65535 };
    case "text":
    case "enum":
    case "set":
      if (!type.collation && !inUniqueKey && abilities.charsets.has(type.charset)) return type;
      return { ...type, ...localEncoding(type, abilities, type.kind !== "text" || type.storage === "fixed") };
    default:
      return type;
  }
}

/** A key that is too wide becomes a plain index on its start: a unique prefix would refuse distinct rows. */
function localIndex(index: Index, columns: readonly Column[]): Index[] {
  const parts = index.parts.map((part) => ({ part, column: named(columns, part.name ?? "")! }));
  const kinds = parts.map(({ column }) => column.type.kind);
  if (index.kind === "spatial") return kinds[0] === "geometry" && !parts[0]!.column.nullable ? [index] : [];
  if (index.kind === "fulltext") return kinds.every((kind) => kind === "text") ? [index] : [];
  if (kinds.some((kind) => kind === "json" || kind === "geometry" || kind === "vector")) return [];
  const widths = parts.map(({ part, column: { type } }) => {
    if (!("length" in type)) return type.kind === "decimal" ? 32 : 8;
    const length = part.prefix ?? (type.storage === "large" ? Infinity : type.length);
    return length * (type.kind === "text" ? characterBytes(type.charset) : 1);
  });
  if (widths.reduce((sum, width) => sum + width) <= MAX_KEY_BYTES) return [index];
  const prefix = Math.min(PREFIX_LENGTH, Math.floor(MAX_KEY_BYTES / 4 / parts.length));
  return [
    {
      name: index.kind === "primary" ? "rule_key" : index.name,
      kind: "plain",
      parts: parts.map(({ part, column: { type } }) =>
        "length" in type && (type.length > prefix || type.storage === "large") ? { ...part, prefix } : part,
      ),
    },
  ];
}

function sizeWord(bytes: number): string {
  return bytes < 2 ** 8 ? "TINY" : bytes < 2 ** 16 ? "" : bytes < 2 ** 24 ? "MEDIUM" : "LONG";
}
