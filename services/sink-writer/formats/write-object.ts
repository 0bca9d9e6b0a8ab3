import { hasCode, RowbridgeError } from "../../../lib/errors.js";
import type { ByteWriter } from "../rows/byte-writer.js";
import { AbsentValue, type Row } from "../rows/row.js";
import { Phrase } from "../rows/words.js";
import type { OutputColumn } from "../rules/route.js";

/** Appends one column's value in a format's form. */
export interface Cells<Form> {
  formOf(column: OutputColumn): Form;
  write(column: OutputColumn, form: Form, row: Row, out: ByteWriter): void;
}

export function sameBytes(bytes: Buffer, start: number, other: number, length: number): boolean {
  for (let at = 0; at < length; at++) if (bytes[start + at] !== bytes[other + at]) return false;
  return true;
}

export function inColumn(column: OutputColumn, error: unknown): unknown {
  if (
    !hasCode(error, "bad-row") ||
    error instanceof AbsentValue ||
    error.message.includes(`"${column.name}"`)
  )
    return error;
  return new RowbridgeError("bad-row", `column "${column.name}": ${error.message}`, { remedy: error.remedy });
}

/** Writes rows as JSON objects. */
export class ObjectWriter<Form> {
  private readonly names: readonly Phrase[];
  private readonly forms: readonly Form[];
  /** Where each member of the last object starts, and then where the last ends. */
  private readonly starts: Int32Array;

  constructor(
    private readonly columns: readonly OutputColumn[],
    private readonly cells: Cells<Form>,
  ) {
    this.names = columns.map(({ name }) => new Phrase(`,${JSON.stringify(name)}:`));
    this.forms = columns.map((column) => cells.formOf(column));
    this.starts = new Int32Array(columns.length + 1);
  }

  write(row: Row, out: ByteWriter): void {
    const { columns, names, forms, starts, cells } = this;
    let place = 0;
    try {
      for (; place < columns.length; place++) {
        starts[place] = out.length;
        out.phrase(names[place]!);
        cells.write(columns[place]!, forms[place]!, row, out);
      }
    } catch (error) {
      throw inColumn(columns[place]!, error);
    }
    starts[place] = out.length;
    close(out, starts[0]!);
  }

  /** An old row, without the values that the log left out. */
  writeOld(row: Row, out: ByteWriter): void {
    const first = out.length;
    for (let place = 0; place < this.columns.length; place++) this.addOld(place, row, out);
    close(out, first);
  }

  /** Only the columns that differ from the row that `write` last appended to `out`. */
  writeChanged(row: Row, out: ByteWriter): void {
    const { columns, starts } = this;
    const first = out.length;
    for (let place = 0; place < columns.length; place++) {
      const start = out.length;
      this.addOld(place, row, out);
      const length = out.length - start;
      const isAsLong = length === starts[place + 1]! - starts[place]!;
      if (isAsLong && sameBytes(out.bytes, start + 1, starts[place]! + 1, length - 1)) out.length = start;
    }
    close(out, first);
  }

  private addOld(place: number, row: Row, out: ByteWriter): void {
    const column = this.columns[place]!;
    const start = out.length;
    try {
      out.phrase(this.names[place]!);
      this.cells.write(column, this.forms[place]!, row, out);
    } catch (error) {
      if (!(error instanceof AbsentValue)) throw inColumn(column, error);
      out.length = start;
    }
  }
}

/** The comma before the first member becomes the opening brace. */
function close(out: ByteWriter, start: number): void {
  if (out.length === start) out.byte(0);
  out.bytes[start] = 0x7b;
  out.byte(0x7d);
}
