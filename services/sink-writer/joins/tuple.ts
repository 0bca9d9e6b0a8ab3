import { ByteWriter } from "../rows/byte-writer.js";
import type { Row } from "../rows/row.js";
import { zeroTemporal, type TemporalFields } from "../rows/temporal.js";
import { Decimal, JsonText, readValue, Temporal, type Value } from "../rows/value.js";
import { TextSink } from "../rules/expressions/text-sink.js";

/** Some values of a row, as the inside of a JSON array. It can be compared and stored, and is never SQL. */
export type Tuple = string;

const TIME_PARTS = ["year", "month", "day", "hour", "minute", "second", "micros"] as const;

type Stored =
  | null
  | boolean
  | number
  | string
  | ["integer" | "decimal" | "bytes" | "json", string]
  | ["double", number]
  | [TemporalFields["kind"], precision: number, negative: boolean, parts: number[]];

export function tupleOf(row: Row, places: readonly number[]): Tuple {
  let tuple = "";
  for (const place of places) tuple += (tuple && ",") + JSON.stringify(stored(readValue(row, place)));
  return tuple;
}

export function valuesOf(tuple: Tuple): Value[] {
  return (JSON.parse(`[${tuple}]`) as Stored[]).map(restored);
}

export function leadingPart(tuple: Tuple, count: number): Tuple {
  return JSON.stringify((JSON.parse(`[${tuple}]`) as Stored[]).slice(0, count)).slice(1, -1);
}

const scratch = new ByteWriter();
const text = new TextSink(scratch);

export function differ(one: Row, other: Row, places: readonly number[]): boolean {
  for (const place of places) {
    scratch.length = 0;
    const wasNull = isWrittenNull(one, place);
    const middle = scratch.length;
    if (isWrittenNull(other, place) !== wasNull || scratch.length !== 2 * middle) return true;
    const { bytes } = scratch;
    for (let at = 0; at < middle; at++) if (bytes[at] !== bytes[middle + at]) return true;
  }
  return false;
}

function isWrittenNull(row: Row, place: number): boolean {
  text.sawNull = false;
  row.write(place, text);
  return text.sawNull;
}

function stored(value: Value): Stored {
  if (typeof value === "bigint")
    return Number.isSafeInteger(Number(value)) ? Number(value) : ["integer", `${value}`];
  if (typeof value === "number") return ["double", value];
  if (value instanceof Decimal) return ["decimal", value.toString()];
  if (value instanceof JsonText) return ["json", value.text];
  if (Buffer.isBuffer(value)) return ["bytes", value.toString("base64")];
  if (!(value instanceof Temporal)) return value;
  const { fields } = value;
  return [fields.kind, fields.precision, fields.negative, TIME_PARTS.map((part) => fields[part])];
}

function restored(value: Stored): Value {
  if (typeof value === "number") return BigInt(value);
  if (!Array.isArray(value)) return value;
  switch (value[0]) {
    case "integer":
      return BigInt(value[1]);
    case "double":
      return Number(value[1]);
    case "decimal":
      return Decimal.parse(value[1]);
    case "json":
      return new JsonText(value[1]);
    case "bytes":
      return Buffer.from(value[1], "base64");
    default: {
      const [kind, precision, negative, parts] = value;
      const fields = { ...zeroTemporal(kind, precision), negative };
      for (const [place, part] of TIME_PARTS.entries()) fields[part] = Number(parts[place]);
      return new Temporal(fields);
    }
  }
}
