import { ByteWriter } from "../../rows/byte-writer.js";
import { parseType } from "./column-types.js";
import { quoteName, quoteNames } from "./quoting.js";
import { RowBinarySink, Slot } from "./row-binary.js";
import type { Server } from "./server.js";

/** Writes one of Rowbridge's own tables. */
export class OwnRows<Name extends string> {
  readonly columnsSql: string;
  private readonly slots: readonly Slot[];

  /** Takes the table's quoted name, and the type of each column. */
  constructor(
    private readonly server: Server,
    private readonly table: string,
    types: Readonly<Record<Name, string>>,
  ) {
    const columns = Object.entries<string>(types);
    this.columnsSql = columns.map(([name, text]) => `${quoteName(name)} ${text}`).join(", ");
    this.slots = columns.map(([name, text]) => new Slot(name, parseType(text)!));
  }

  /** `undefined` is NULL. */
  insert(rows: readonly Readonly<Record<Name, string | number | bigint | undefined>>[]): Promise<void> {
    const sink = new RowBinarySink(new ByteWriter(1024), this.server.dialect);
    for (const row of rows) {
      for (sink.slot of this.slots) {
        const value = row[sink.slot.name as Name];
        if (value === undefined) sink.null();
        else sink.fromText(String(value));
      }
    }
    const names = quoteNames(this.slots.map(({ name }) => name));
    return this.server.insert(`${this.table} (${names})`, sink.out.view());
  }
}
