import { RowbridgeError } from "../../../../../lib/errors.js";
import { ByteWriter } from "../../../rows/byte-writer.js";
import type { ValueSink } from "../../../rows/row.js";
import type { Column } from "../../../rows/schema.js";
import { zeroTemporal, type TemporalFields } from "../../../rows/temporal.js";
import { Decimal } from "../../../rows/value.js";
import { arrayWriter } from "./arrays.js";

const ZERO = 0x30;
const NINE = 0x39;
const MINUS = 0x2d;
const POINT = 0x2e;
/** The last letters of `t`, of `NaN` and of ` BC`. */
const [TRUE, NAN, BC] = Buffer.from("tNC");
const SAFE_DIGITS = 15;

/** Hands over a value that the server wrote as text, under the settings of our sessions. */
export type ValueReader = (bytes: Buffer, start: number, end: number, sink: ValueSink) => void;

export function readerOf({ name, type, native }: Column): ValueReader {
  const unusual: ValueReader = (bytes, start, end, sink) => {
    const text = bytes.toString("latin1", start, end);
    if (sink.unusual) return sink.unusual(text);
    throw new RowbridgeError("bad-row", `column "${name}" is ${text}, which has no form outside PostgreSQL`, {
      remedy: "Change the value, exclude the column, or replace the value in a `query`.",
    });
  };
  const builtIn = native?.builtIn ?? "";
  switch (type.kind) {
    case "boolean":
      return (bytes, start, _, sink) => sink.boolean(bytes[start] === TRUE);
    case "integer":
      return readInteger;
    case "bit":
      return (bytes, start, end, sink) =>
        writeWide(BigInt(`0b${bytes.toString("latin1", start, end)}`), sink);
    case "decimal":
      if (builtIn === "money") return moneyReader(type.scale);
      return (bytes, start, end, sink) =>
        bytes[start] === NAN ? unusual(bytes, start, end, sink) : sink.decimal(bytes, start, end);
    case "float":
    case "double":
      return (bytes, start, end, sink) => {
        const value = Number(bytes.toString("latin1", start, end));
        if (!Number.isFinite(value)) unusual(bytes, start, end, sink);
        else if (type.kind === "float") sink.float(Math.fround(value));
        else sink.double(value);
      };
    case "bytes":
      return (bytes, start, end, sink) => {
        const value = Buffer.from(bytes.toString("latin1", start + 2, end), "hex");
        sink.bytes(value, 0, value.length);
      };
    case "json":
      if (builtIn.endsWith("[]")) return arrayReader(builtIn.slice(0, -2));
      return (bytes, start, end, sink) => sink.json(bytes, start, end);
    case "date":
      return temporalReader(zeroTemporal("date"), unusual);
    case "time":
    case "datetime":
    case "timestamp":
      return temporalReader(zeroTemporal(type.kind, type.precision), unusual);
    default:
      return (bytes, start, end, sink) => sink.text(bytes, start, end);
  }
}

function readInteger(bytes: Buffer, start: number, end: number, sink: ValueSink): void {
  if (end - start > SAFE_DIGITS) return writeWide(BigInt(bytes.toString("latin1", start, end)), sink);
  const isNegative = bytes[start] === MINUS;
  let value = 0;
  for (let at = isNegative ? start + 1 : start; at < end; at++) value = value * 10 + bytes[at]! - ZERO;
  sink.integer(isNegative ? -value : value);
}

function writeWide(value: bigint, sink: ValueSink): void {
  if (Number.isSafeInteger(Number(value))) sink.integer(Number(value));
  else sink.bigInteger(value);
}

/** Every locale writes all of the stored digits, whatever lies around and between them. */
function moneyReader(scale: number): ValueReader {
  return (bytes, start, end, sink) => {
    const text = bytes.toString("utf8", start, end);
    const units = BigInt(text.replace(/\D/g, ""));
    const digits = Buffer.from(new Decimal(/[-(−]/.test(text) ? -units : units, scale).toString());
    sink.decimal(digits, 0, digits.length);
  };
}

function arrayReader(elementType: string): ValueReader {
  const write = arrayWriter(elementType);
  return (bytes, start, end, sink) => {
    const out = new ByteWriter(2 * (end - start) + 8);
    write(bytes.subarray(start, end), out);
    sink.json(out.bytes, 0, out.length);
  };
}

function pair(bytes: Buffer, at: number): number {
  return 10 * (bytes[at]! - ZERO) + bytes[at + 1]! - ZERO;
}

function temporalReader(fields: TemporalFields, unusual: ValueReader): ValueReader {
  const { kind } = fields;
  return (bytes, start, end, sink) => {
    let at = start;
    if (kind !== "time") {
      if (bytes[start + 4] !== MINUS || bytes[end - 1] === BC) return unusual(bytes, start, end, sink);
      fields.year = 100 * pair(bytes, at) + pair(bytes, at + 2);
      fields.month = pair(bytes, at + 5);
      fields.day = pair(bytes, at + 8);
      at += 11;
    }
    if (kind !== "date") {
      fields.hour = pair(bytes, at);
      fields.minute = pair(bytes, at + 3);
      fields.second = pair(bytes, at + 6);
      fields.micros = 0;
      at += 8;
      if (at < end && bytes[at] === POINT) {
        for (let unit = 1e5; ++at < end && bytes[at]! >= ZERO && bytes[at]! <= NINE; unit /= 10)
          fields.micros += unit * (bytes[at]! - ZERO);
      }
    }
    sink.temporal(fields);
  };
}
