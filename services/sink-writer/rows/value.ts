import type { Row, ValueSink } from "./row.js";
import type { Column, ColumnType } from "./schema.js";
import { temporalText, type TemporalFields } from "./temporal.js";

/** An exact number: `units` divided by ten to the `scale`. */
export class Decimal {
  constructor(
    readonly units: bigint,
    readonly scale: number,
  ) {}

  /** Takes plain digits, with an optional sign and point. */
  static parse(text: string): Decimal {
    const [whole = "", fraction = ""] = text.split(".");
    return new Decimal(BigInt(whole + fraction), fraction.length);
  }

  toString(): string {
    const digits = (this.units < 0n ? -this.units : this.units).toString().padStart(this.scale + 1, "0");
    const point = digits.length - this.scale;
    const fraction = this.scale > 0 ? `.${digits.slice(point)}` : "";
    return `${this.units < 0n ? "-" : ""}${digits.slice(0, point)}${fraction}`;
  }
}

export class Temporal {
  constructor(readonly fields: Readonly<TemporalFields>) {}

  toString(): string {
    return temporalText(this.fields);
  }
}

/** A JSON document, kept as text so that its numbers keep their digits. */
export class JsonText {
  constructor(readonly text: string) {}

  toString(): string {
    return this.text;
  }
}

/** A decoded value, for the columns that a rule names. Integers are `bigint`, and `number` is floating point. */
export type Value = null | boolean | bigint | number | string | Buffer | Decimal | Temporal | JsonText;

/** The shortest decimal that reads back as the same single-precision value: 3.14, not 3.140000104904175. */
export function shortestFloat(value: number): number {
  for (let digits = 6; digits < 9; digits++) {
    const candidate = Number(value.toPrecision(digits));
    if (Math.fround(candidate) === value) return candidate;
  }
  return Number(value.toPrecision(9));
}

class ValueReader implements ValueSink {
  value: Value = null;

  null(): void {
    this.value = null;
  }
  boolean(value: boolean): void {
    this.value = value;
  }
  integer(value: number): void {
    this.value = BigInt(value);
  }
  bigInteger(value: bigint): void {
    this.value = value;
  }
  decimal(bytes: Buffer, start: number, end: number): void {
    this.value = Decimal.parse(bytes.toString("latin1", start, end));
  }
  float(value: number): void {
    this.value = shortestFloat(value);
  }
  double(value: number): void {
    this.value = value;
  }
  text(bytes: Buffer, start: number, end: number): void {
    this.value = bytes.toString("utf8", start, end);
  }
  bytes(bytes: Buffer, start: number, end: number): void {
    this.value = Buffer.from(bytes.subarray(start, end));
  }
  json(bytes: Buffer, start: number, end: number): void {
    this.value = new JsonText(bytes.toString("utf8", start, end));
  }
  temporal(fields: TemporalFields): void {
    this.value = new Temporal({ ...fields });
  }
}

class LenientReader extends ValueReader {
  unusual(text: string): void {
    this.value = text;
  }
}

const reader = new LenientReader();
const strictReader = new ValueReader();

/** For computing with: a value that its kind has no form for makes the row a bad one. */
export function readOrdinaryValue(row: Row, column: number): Value {
  row.write(column, strictReader);
  return strictReader.value;
}

/** A value that its kind has no form for is its text. */
export function readValue(row: Row, column: number): Value {
  row.write(column, reader);
  return reader.value;
}

export function writeValue(value: Value, type: ColumnType, sink: ValueSink): void {
  if (value === null) return sink.null();
  if (typeof value === "boolean") return sink.boolean(value);
  if (typeof value === "bigint") {
    return Number.isSafeInteger(Number(value)) ? sink.integer(Number(value)) : sink.bigInteger(value);
  }
  if (typeof value === "number") {
    return type.kind === "float" ? sink.float(Math.fround(value)) : sink.double(value);
  }
  if (value instanceof Temporal) return sink.temporal(value.fields);
  if (Buffer.isBuffer(value)) return sink.bytes(value, 0, value.length);
  const bytes = Buffer.from(value.toString());
  if (value instanceof Decimal) return sink.decimal(bytes, 0, bytes.length);
  if (value instanceof JsonText) return sink.json(bytes, 0, bytes.length);
  return sink.text(bytes, 0, bytes.length);
}

/** A value as a template or a message shows it. Bytes are base64. */
export function valueText(value: NonNullable<Value>): string {
  return Buffer.isBuffer(value) ? value.toString("base64") : value.toString();
}

/** A row that owns its values, and so holds on to no log buffer. */
export class ValuesRow implements Row {
  constructor(
    private readonly columns: readonly Column[],
    readonly values: readonly Value[],
  ) {}

  static of(row: Row, columns: readonly Column[]): ValuesRow {
    return new ValuesRow(
      columns,
      columns.map((_, place) => readValue(row, place)),
    );
  }

  write(column: number, sink: ValueSink): void {
    writeValue(this.values[column] ?? null, this.columns[column]!.type, sink);
  }
}

/** Stands for a row whose other values are unknown. It has those that a target knows it by, and NULL elsewhere. */
export class IdentityRow extends ValuesRow {}
