import { ByteWriter } from "../rows/byte-writer.js";
import { JsonWriter } from "../rows/json-writer.js";
import { AbsentValue, type Row } from "../rows/row.js";
import { writeDocumentTemporal, type TemporalFields } from "../rows/temporal.js";
import { Phrase } from "../rows/words.js";
import type { OutputColumn } from "../rules/route.js";

const KEPT_BYTES = 1 << 20;

export type RecordedColumn = Pick<OutputColumn, "name" | "write">;

/** What a record holds of each side of a change, as JSON objects. */
export interface Difference {
  readonly old: Buffer | null;
  readonly new: Buffer | null;
  /** False for an update that changed only ignored columns, or none. */
  readonly matters: boolean;
}

/** One side's object, which grows a member at a time. */
class Side extends JsonWriter {
  private memberStart = 0;
  private valueStart = 0;
  /** A JSON column's own `null` is spelled the same. */
  private isNull = false;

  open(): void {
    if (this.out.bytes.length > KEPT_BYTES) this.out = new ByteWriter();
    this.out.length = 0;
  }

  /** Gives false, and adds nothing, if there is no row or its message left the value out. */
  add(name: Phrase, column: RecordedColumn, row: Row | undefined): boolean {
    const { out } = this;
    this.memberStart = out.length;
    if (!row) return false;
    out.phrase(name);
    this.valueStart = out.length;
    this.isNull = false;
    try {
      column.write(row, this);
      return true;
    } catch (error) {
      if (!(error instanceof AbsentValue)) throw error;
      this.takeBack();
      return false;
    }
  }

  takeBack(): void {
    this.out.length = this.memberStart;
  }

  hasValueOf({ out, valueStart, isNull }: Side): boolean {
    const order = this.out.bytes.compare(out.bytes, valueStart, out.length, this.valueStart, this.out.length);
    return order === 0 && isNull === this.isNull;
  }

  /** The brace takes the place of the first member's comma. */
  close(): Buffer {
    const { out } = this;
    out.length ||= 1;
    out.bytes[0] = 0x7b;
    out.byte(0x7d);
    return Buffer.from(out.view());
  }

  override null(): void {
    this.isNull = true;
    super.null();
  }

  /** Documents hold null for a date such as 0000-00-00, and a trail must tell the two apart. */
  override temporal(fields: TemporalFields): void {
    this.out.byte(0x22);
    writeDocumentTemporal(this.out, fields);
    this.out.byte(0x22);
  }
}

const [older, newer] = [new Side(new ByteWriter()), new Side(new ByteWriter())];

/** Compares the two images of a change, value by value, in their JSON forms. */
export class Differences {
  private readonly names: readonly Phrase[];

  constructor(
    private readonly columns: readonly RecordedColumn[],
    private readonly options: { ignored?: ReadonlySet<RecordedColumn>; keepsUnchanged?: boolean } = {},
  ) {
    this.names = columns.map(({ name }) => new Phrase(`,${JSON.stringify(name)}:`));
  }

  /** An old value that is unknown may have changed. A new one that is left out has not. */
  between(before: Row | undefined, after: Row | undefined): Difference {
    const { columns, names, options } = this;
    let matters = !before || !after;
    older.open();
    newer.open();
    for (let place = 0; place < columns.length; place++) {
      const column = columns[place]!;
      const hasOld = older.add(names[place]!, column, before);
      const hasNew = newer.add(names[place]!, column, after);
      if (!before || !after) continue;
      if (hasNew && !(hasOld && older.hasValueOf(newer))) {
        matters ||= !options.ignored?.has(column);
      } else if (!options.keepsUnchanged) {
        older.takeBack();
        newer.takeBack();
      }
    }
    return { old: before ? older.close() : null, new: after ? newer.close() : null, matters };
  }
}
