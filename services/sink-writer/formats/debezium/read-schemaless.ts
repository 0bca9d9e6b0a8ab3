import type { ColumnType } from "../../rows/schema.js";
import { Decimal } from "../../rows/value.js";
import { quoted, unreadable } from "../reading/fields.js";
import type { Decoder } from "../reading/reader.js";
import {
  base64Of,
  decimalDecoder,
  integerOf,
  isBase64,
  plainDecoder,
  readInteger,
} from "../reading/scalars.js";
import { readText, writeDecimal, writeInteger } from "../reading/scalars.js";
import {
  countedTimeDecoder,
  DAYS,
  MICROS,
  MILLIS,
  readBits,
  readGeometry,
  readVector,
} from "./read-values.js";
import { unscaled, variableDecimalDecoder } from "./read-values.js";

const MINUS = 0x2d;
const DIGITS = /^\d+$/;

/** Reads what the connector writes for a column of this type, in its default modes or as text. */
export function schemalessDecoder(type: ColumnType, isMysql: boolean): Decoder {
  switch (type.kind) {
    case "integer":
      return type.bits === 64 && type.unsigned ? readUnsigned : readInteger;
    case "bit":
      return readBits;
    case "decimal":
      return anyDecimalDecoder(type.precision, type.scale);
    case "date":
      return countedTimeDecoder(type, DAYS);
    case "time":
      return countedTimeDecoder(type, isMysql || type.precision > 3 ? MICROS : MILLIS);
    case "datetime":
      return countedTimeDecoder(type, type.precision > 3 ? MICROS : MILLIS);
    case "geometry":
      return readGeometry;
    case "vector":
      return readVector;
    case "text":
      // A number may count days as well as anything else.
      return (cell, sink) => {
        if (cell.kind === "number") throw cell.isNot("text, which its type says that it is");
        readText(cell, sink);
      };
    default:
      return plainDecoder(type);
  }
}

/** By default the connector lets a value from 2^63 wrap round. Base64 that is all digits would be negative. */
const readUnsigned: Decoder = (cell, sink) => {
  if (cell.kind === "text" && !DIGITS.test(cell.toString()))
    return writeInteger(unscaled(base64Of(cell)), sink);
  if (cell.bytes[cell.start] === MINUS) return writeInteger(BigInt.asUintN(64, integerOf(cell)), sink);
  readInteger(cell, sink);
};

/**
 * With no digits after the point, "1234" is both a number and base64, and only the precision may rule one out.
 * Other messages are no evidence: a lane that starts again has not seen them, and the connector's mode can change.
 */
function anyDecimalDecoder(precision: number, scale: number): Decoder {
  const plain = decimalDecoder(scale);
  const variable = variableDecimalDecoder(scale);
  return (cell, sink) => {
    if (cell.kind === "nested") return variable(cell, sink);
    const text = cell.kind === "text" ? cell.toString() : "";
    if (text === "" || !isBase64(text)) return plain(cell, sink);
    const units = unscaled(Buffer.from(text, "base64"));
    const mayBeText = scale === 0 && DIGITS.test(text) && !text.startsWith("0") && text.length <= precision;
    if (!mayBeText) return writeDecimal(new Decimal(units, scale), sink);
    // Base64 that starts with a digit is negative.
    if (String(-units).length > precision) return plain(cell, sink);
    throw unreadable(
      `${quoted(text)} is both a number and base64, of ${units}`,
      'If the connector writes decimals as text, give the column an integer or text type in the rule\'s "types". Otherwise have it send its schema, and set `on_error: park` to get past this message.',
    );
  };
}
