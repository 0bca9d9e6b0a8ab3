import type { RawRow } from "../../../postgres/session.js";
import { AbsentValue, type Row, type ValueSink } from "../../../rows/row.js";
import type { Column } from "../../../rows/schema.js";
import { readerOf, type ValueReader } from "./readers.js";

/** In place of a value's offset. */
export const NULL_VALUE = -1;
export const LEFT_OUT = -2;

const SLAB_OFFSETS = 8192;

let slab = new Int32Array(0);
let slabUsed = 0;

export class RowLayout {
  readonly readers: readonly ValueReader[];

  constructor(readonly columns: readonly Column[]) {
    this.readers = columns.map(readerOf);
  }

  /** `places` says which columns the result has, if not all. It starts after `skipped` other values. */
  rowOf({ bytes, start }: RawRow, places?: readonly number[], skipped = 0): TextRow {
    const row = new TextRow(this, bytes);
    if (places) row.offsets.fill(LEFT_OUT, row.base, row.base + this.columns.length);
    let at = start + 2;
    for (let field = -skipped; field < (places ?? this.columns).length; field++) {
      const length = bytes.readInt32BE(at);
      at += 4;
      if (field >= 0)
        row.offsets[row.base + (places ? places[field]! : field)] = length < 0 ? NULL_VALUE : at;
      if (length > 0) at += length;
    }
    return row;
  }
}

/** A view on values that each follow their length, as both the log and a result have them. */
export class TextRow implements Row {
  /** From `base` on, where each column's value starts. Whoever makes the row fills them in. */
  readonly offsets: Int32Array;
  readonly base: number;
  /** Has the values that are left out here. */
  rest: TextRow | undefined = undefined;

  constructor(
    readonly layout: RowLayout,
    readonly bytes: Buffer,
  ) {
    const count = layout.columns.length;
    if (slabUsed + count > slab.length) [slab, slabUsed] = [new Int32Array(SLAB_OFFSETS), 0];
    this.offsets = slab;
    this.base = slabUsed;
    slabUsed += count;
  }

  write(column: number, sink: ValueSink): void {
    const start = this.offsets[this.base + column]!;
    if (start === NULL_VALUE) return sink.null();
    if (start === LEFT_OUT) {
      if (this.rest) return this.rest.write(column, sink);
      throw absent(this.layout.columns[column]!);
    }
    const { bytes } = this;
    const end = start + lengthBefore(bytes, start);
    if (!sink.verbatim?.(bytes, start, end)) this.layout.readers[column]!(bytes, start, end, sink);
  }

  has(column: number): boolean {
    return this.offsets[this.base + column] !== LEFT_OUT || (this.rest?.has(column) ?? false);
  }

  /** The server's own text of a value that is there, and not NULL. */
  text(column: number): string {
    const start = this.offsets[this.base + column]!;
    if (start === LEFT_OUT) return this.rest!.text(column);
    return this.bytes.toString("utf8", start, start + lengthBefore(this.bytes, start));
  }

  detach(): TextRow {
    const offsets = this.offsets.subarray(this.base, this.base + this.layout.columns.length);
    const starts = offsets.filter((start) => start >= 0);
    const [first = 4, last] = [starts[0], starts.at(-1)];
    const end = last === undefined ? 0 : last + lengthBefore(this.bytes, last);
    const row = new TextRow(this.layout, Buffer.from(this.bytes.subarray(first - 4, end)));
    row.offsets.set(
      offsets.map((start) => (start < 0 ? start : start - first + 4)),
      row.base,
    );
    row.rest = this.rest?.detach();
    return row;
  }
}

/** An old row of which the log has only the key. */
export class KeyRow implements Row {
  constructor(
    private readonly row: TextRow,
    private readonly isKey: readonly boolean[],
  ) {}

  write(column: number, sink: ValueSink): void {
    if (!this.isKey[column]) throw absent(this.row.layout.columns[column]!);
    this.row.write(column, sink);
  }
}

export function lengthBefore(bytes: Buffer, at: number): number {
  return (bytes[at - 4]! << 24) | (bytes[at - 3]! << 16) | (bytes[at - 2]! << 8) | bytes[at - 1]!;
}

const absences = new WeakMap<Column, AbsentValue>();

/** Filters and audits meet one for each update, and a new error would cost a stack trace. */
function absent(column: Column): AbsentValue {
  let error = absences.get(column);
  if (!error) {
    error = new AbsentValue("bad-row", `PostgreSQL's log leaves out the value of column "${column.name}"`, {
      remedy: column.generated
        ? "Exclude the column, or compute it in the rule."
        : "Give the table REPLICA IDENTITY FULL, and take a fresh snapshot.",
    });
    absences.set(column, error);
  }
  return error;
}
