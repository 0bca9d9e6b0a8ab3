import { AbsentValue, type Row, type ValueSink } from "../../rows/row.js";
import type { TableSchema } from "../../rows/schema.js";
import { zeroTemporal, type TemporalFields } from "../../rows/temporal.js";

const enum Tag {
  absent,
  null,
  boolean,
  integer,
  bigInteger,
  decimal,
  float,
  double,
  text,
  bytes,
  json,
  temporal,
}

/** A value's tag, and two numbers. For a range they are its start, or -1 if it is set aside, and its end. */
const WIDTH = 3;
const SLAB_LENGTH = 6144;
const temporal = zeroTemporal("date");

let slab = new Float64Array(0);
let slabUsed = 0;

/**
 * A row whose values were checked as its message was read, so that a bad one stops the lane at that
 * message. Text stays where it lies. Rows share a slab, no part of which is used twice.
 */
export class MessageRow implements Row {
  readonly cells: Float64Array;
  readonly base: number;
  /** By column, the values that do not lie in the message. */
  aside: (Buffer | bigint | undefined)[] | undefined;

  constructor(
    private readonly table: TableSchema,
    readonly bytes: Buffer,
  ) {
    const length = WIDTH * table.columns.length;
    if (slabUsed + length > slab.length) {
      slab = new Float64Array(Math.max(SLAB_LENGTH, length));
      slabUsed = 0;
    }
    this.cells = slab;
    this.base = slabUsed;
    slabUsed += length;
  }

  has(column: number): boolean {
    return (this.cells[this.base + WIDTH * column] as Tag) !== Tag.absent;
  }

  isNull(column: number): boolean {
    return (this.cells[this.base + WIDTH * column] as Tag) === Tag.null;
  }

  /** From another row of the same message, unless this one has the column. */
  borrow(column: number, other: MessageRow): void {
    if (this.has(column)) return;
    for (let at = WIDTH * column; at < WIDTH * (column + 1); at++) {
      this.cells[this.base + at] = other.cells[other.base + at]!;
    }
    if (other.aside?.[column] !== undefined) (this.aside ??= [])[column] = other.aside[column];
  }

  write(column: number, sink: ValueSink): void {
    const at = this.base + WIDTH * column;
    const tag = this.cells[at] as Tag;
    const first = this.cells[at + 1]!;
    const second = this.cells[at + 2]!;
    switch (tag) {
      case Tag.absent:
        throw absent(this.table.columns[column]!.name);
      case Tag.null:
        return sink.null();
      case Tag.boolean:
        return sink.boolean(first === 1);
      case Tag.integer:
        return sink.integer(first);
      case Tag.bigInteger:
        return sink.bigInteger(this.aside![column] as bigint);
      case Tag.float:
        return sink.float(first);
      case Tag.double:
        return sink.double(first);
      case Tag.temporal:
        return sink.temporal(this.temporal(column, first | 0, second));
      default: {
        const bytes = first < 0 ? (this.aside![column] as Buffer) : this.bytes;
        const start = first < 0 ? 0 : first | 0;
        if (tag === Tag.text) return sink.text(bytes, start, second | 0);
        if (tag === Tag.decimal) return sink.decimal(bytes, start, second | 0);
        return tag === Tag.json ? sink.json(bytes, start, second | 0) : sink.bytes(bytes, start, second | 0);
      }
    }
  }

  private temporal(column: number, date: number, clock: number): TemporalFields {
    const { type } = this.table.columns[column]!;
    const seconds = Math.floor(clock / 2 ** 20) | 0;
    temporal.kind = type.kind as TemporalFields["kind"];
    temporal.precision = "precision" in type ? type.precision : 0;
    temporal.negative = (date & 1) === 1;
    temporal.day = (date >> 1) & 31;
    temporal.month = (date >> 6) & 15;
    temporal.year = date >> 10;
    temporal.micros = (clock - seconds * 2 ** 20) | 0;
    temporal.second = seconds & 63;
    temporal.minute = (seconds >> 6) & 63;
    temporal.hour = seconds >> 12;
    return temporal;
  }
}

function absent(column: string): AbsentValue {
  return new AbsentValue("bad-row", `its message leaves out the value of column "${column}"`, {
    remedy:
      "Have the source log whole rows: binlog_row_image=FULL on MySQL, or REPLICA IDENTITY FULL on PostgreSQL. Or leave the column out of the rule.",
  });
}

/** Stores what it is given in one column of a row. It keeps a buffer that is not the message's, so none may be reused. */
export class RowFiller implements ValueSink {
  row!: MessageRow;
  column = 0;

  null(): void {
    this.put(Tag.null, 0, 0);
  }
  boolean(value: boolean): void {
    this.put(Tag.boolean, value ? 1 : 0, 0);
  }
  integer(value: number): void {
    this.put(Tag.integer, value, 0);
  }
  bigInteger(value: bigint): void {
    (this.row.aside ??= [])[this.column] = value;
    this.put(Tag.bigInteger, 0, 0);
  }
  decimal(bytes: Buffer, start: number, end: number): void {
    this.range(Tag.decimal, bytes, start, end);
  }
  float(value: number): void {
    this.put(Tag.float, value, 0);
  }
  double(value: number): void {
    this.put(Tag.double, value, 0);
  }
  text(bytes: Buffer, start: number, end: number): void {
    this.range(Tag.text, bytes, start, end);
  }
  bytes(bytes: Buffer, start: number, end: number): void {
    this.range(Tag.bytes, bytes, start, end);
  }
  json(bytes: Buffer, start: number, end: number): void {
    this.range(Tag.json, bytes, start, end);
  }
  temporal({ negative, year, month, day, hour, minute, second, micros }: TemporalFields): void {
    const date = (year << 10) | (month << 6) | (day << 1) | (negative ? 1 : 0);
    this.put(Tag.temporal, date, ((hour << 12) | (minute << 6) | second) * 2 ** 20 + micros);
  }

  private range(tag: Tag, bytes: Buffer, start: number, end: number): void {
    if (bytes === this.row.bytes) return this.put(tag, start, end);
    (this.row.aside ??= [])[this.column] = start === 0 ? bytes : bytes.subarray(start, end);
    this.put(tag, -1, end - start);
  }

  private put(tag: Tag, first: number, second: number): void {
    const { cells, base } = this.row;
    const at = base + WIDTH * this.column;
    cells[at] = tag;
    cells[at + 1] = first;
    cells[at + 2] = second;
  }
}
