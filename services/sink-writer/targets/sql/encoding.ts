import { LiteralWriter } from "../../mysql/quoting.js";
import { ByteWriter } from "../../rows/byte-writer.js";
import type { Row, ValueSink } from "../../rows/row.js";
import type { ColumnType } from "../../rows/schema.js";
import { readValue, writeValue, type Value } from "../../rows/value.js";
import type { OutputColumn } from "../../rules/route.js";
import { fit, holds, lossError, nullError } from "./column-fit.js";
import type { MappedColumn } from "./write-plan.js";

export type Encode = (row: Row, sink: ValueSink) => void;

/** A constant needs no row. */
export const NO_ROW: Row = { write: () => {} };
export const LONGEST_LABEL = 255;

class PartWriter extends LiteralWriter {
  unusual(text: string): void {
    this.out.utf8(text);
  }
}

/** Notes an integer in place of writing it, since a number is the cheapest key for a map. */
class KeyWriter extends PartWriter {
  number: number | undefined;

  override integer(value: number): void {
    this.number = value;
  }
}

const scratch = new PartWriter(new ByteWriter());
const singleKey = new KeyWriter(scratch.out);

/** Gives for two rows the same only if their keys are the same bytes in the target. */
export function keyReader(key: readonly MappedColumn[]): (row: Row) => number | string {
  const encoders = key.map((column) => encoder(column));
  const { out } = scratch;
  return (row) => {
    out.length = 0;
    if (encoders.length === 1) {
      singleKey.number = undefined;
      encoders[0]!(row, singleKey);
      return singleKey.number ?? out.bytes.toString("latin1", 0, out.length);
    }
    for (const encode of encoders) {
      encode(row, scratch);
      out.byte(0x2c);
    }
    return out.bytes.toString("latin1", 0, out.length);
  };
}

/** Labels and documents are handed over as UTF-8 already. */
function passesAsText(to: ColumnType, { kind }: ColumnType): boolean {
  if (to.kind !== "text" || to.charset !== "utf8mb4" || to.storage === "fixed") return false;
  if (kind === "enum")
    return to.storage === "varying" ? to.length >= LONGEST_LABEL : to.length >= 4 * LONGEST_LABEL;
  return (kind === "set" || kind === "json") && to.length >= 2 ** 32 - 1;
}

/**
 * Passes bytes straight on where the target's type holds the rule's, and otherwise converts each value.
 * With `table`, the value is to be stored there, and any loss is an error.
 */
export function encoder({ from, to }: MappedColumn, table?: string): Encode {
  // The server would put a value of its own in the place of a NULL.
  const replacesNull = from.nullable && !to.nullable && (to.autoIncrement || to.type.kind === "timestamp");
  if ((holds(to.type, from.type) || passesAsText(to.type, from.type)) && !replacesNull)
    return from.write.bind(from);
  return (row, sink) => {
    const source = valueOf(from, row);
    if (source === null && replacesNull && table) throw nullError(table, to);
    if (source === null) return sink.null();
    const { value, loss } = fit(source, to.type);
    if (loss && table) throw lossError(loss, table, to);
    writeValue(value, to.type, sink);
  };
}

/** Such a key would overwrite the row of the key without its spaces. */
export function refusingTrailingSpaces({ from, to }: MappedColumn, table: string, encode: Encode): Encode {
  return (row, sink) => {
    const value = valueOf(from, row);
    if (typeof value !== "string" || !value.endsWith(" ")) return encode(row, sink);
    throw lossError({ has: "a key that ends in a space", holds: "keys without regard to those" }, table, to);
  };
}

export function valueOf(column: OutputColumn, row: Row): Value {
  return readValue({ write: (_, reader) => column.write(row, reader) }, 0);
}
