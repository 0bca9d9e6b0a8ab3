import type { ColumnType } from "../../rows/schema.js";
import { instantOf, zoneNamed } from "../../rules/expressions/functions/zones.js";
import { unreadable, type Cell } from "../reading/fields.js";
import { LACKS_SIZE, parseMysqlType } from "../reading/mysql-type.js";
import type { Decoder, Dialect } from "../reading/reader.js";
import { bytesDecoder, plainDecoder, readJson, writeText } from "../reading/scalars.js";
import { temporalDecoder } from "../reading/times.js";

/** With `binlog_row_value_options=PARTIAL_JSON`, Canal writes the change as SQL. No JSON starts so. */
const JSON_DIFF = 0x4a;

/** `types` is a message's `mysqlType`. */
export function canalDialect(types: ReadonlyMap<string, unknown>, zone: string): Dialect {
  return {
    columns: [...types.keys()],
    declared(column) {
      const text = types.get(column);
      // Some producers that imitate Canal leave out the sizes, without which a value may not fit.
      if (typeof text !== "string" || LACKS_SIZE.test(text)) return undefined;
      const type = parseMysqlType(text);
      // An unsigned column's type may come without the word, and MariaDB's JSON is a name for LONGTEXT.
      return { type, bounds: "either-sign", isLoose: type.kind === "json" };
    },
    decoder: (type) => canalDecoder(type, zone),
  };
}

function canalDecoder(type: ColumnType, zone: string): Decoder {
  switch (type.kind) {
    case "bytes":
    case "geometry":
    case "vector":
      return bytesDecoder(type, bytesOf);
    case "enum":
      return enumDecoder(type.labels);
    case "set":
      return setDecoder(type.labels);
    case "json":
      return readWholeJson;
    case "timestamp": {
      if (/^(|UTC|[+-]00:00)$/i.test(zone)) return temporalDecoder(type);
      const offsets = zoneNamed(zone);
      return temporalDecoder(type, (wall) => instantOf(wall, offsets));
    }
    default:
      return plainDecoder(type);
  }
}

function bytesOf(cell: Cell): Buffer {
  const text = cell.toString();
  if (/[\u0100-\uffff]/.test(text)) throw cell.isNot("bytes, written one to a character");
  return Buffer.from(text, "latin1");
}

const readWholeJson: Decoder = (cell, sink) => {
  if (cell.start < cell.end && cell.bytes[cell.start] === JSON_DIFF) {
    throw unreadable(
      "it holds a change to a document, and not the document",
      "Set binlog_row_value_options=''.",
    );
  }
  readJson(cell, sink);
};

/** Canal itself writes the index, so digits that can be one are one. */
function enumDecoder(labels: readonly string[]): Decoder {
  const texts = ["", ...labels].map((label) => Buffer.from(label));
  const meanings = new Map([
    ...texts.map((text) => [text.toString(), text] as const),
    ...texts.map((text, index) => [String(index), text] as const),
  ]);
  return (cell, sink) => {
    const digit = cell.end === cell.start + 1 ? cell.bytes[cell.start]! - 0x30 : -1;
    const text = (digit >= 0 && digit <= 9 && texts[digit]) || meanings.get(cell.toString());
    if (!text) throw cell.isNot("one of its ENUM's labels, or the index of one");
    sink.text(text, 0, text.length);
  };
}

function setDecoder(labels: readonly string[]): Decoder {
  const known = new Set(labels);
  return (cell, sink) => {
    const text = cell.toString();
    const mask = /^-?\d{1,20}$/.test(text) ? BigInt.asUintN(64, BigInt(text)) : undefined;
    if (mask !== undefined && mask >> BigInt(labels.length) === 0n) {
      return writeText(labels.filter((_, place) => (mask >> BigInt(place)) & 1n).join(), sink);
    }
    if (text !== "" && !text.split(",").every((label) => known.has(label))) {
      throw cell.isNot("a list of its SET's labels, or a mask of them");
    }
    writeText(text, sink);
  };
}
