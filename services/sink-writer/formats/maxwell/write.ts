import { ByteWriter } from "../../rows/byte-writer.js";
import { JsonWriter } from "../../rows/json-writer.js";
import type { Row } from "../../rows/row.js";
import type { ColumnType } from "../../rows/schema.js";
import { writeSqlTemporal, type TemporalFields } from "../../rows/temporal.js";
import { Phrase } from "../../rows/words.js";
import type { OutputColumn, Route } from "../../rules/route.js";
import { murmur2 } from "../write-hashes.js";
import { writeJavaDouble, writeJavaFloat } from "../write-numbers.js";
import { ObjectWriter, type Cells } from "../write-object.js";
import type { Published, SingleWriter } from "../writer.js";
import { geometryText } from "./write-geometry.js";

const TYPES = { insert: "insert", copy: "bootstrap-insert", update: "update", delete: "delete" };

class MaxwellValues extends JsonWriter implements Cells<ColumnType["kind"]> {
  private kind: ColumnType["kind"] = "text";

  formOf({ type }: OutputColumn): ColumnType["kind"] {
    return type.kind;
  }

  write(column: OutputColumn, kind: ColumnType["kind"], row: Row, out: ByteWriter): void {
    this.out = out;
    this.kind = kind;
    column.write(row, this);
  }

  override boolean(value: boolean): void {
    this.out.integer(Number(value));
  }
  override bigInteger(value: bigint): void {
    this.out.ascii(value.toString());
  }
  override decimal(bytes: Buffer, start: number, end: number): void {
    this.out.append(bytes, start, end);
  }
  override float(value: number): void {
    writeJavaFloat(this.out, value);
  }
  override double(value: number): void {
    writeJavaDouble(this.out, value);
  }

  override text(bytes: Buffer, start: number, end: number): void {
    if (this.kind !== "set") return super.text(bytes, start, end);
    this.out.utf8(JSON.stringify(start === end ? [] : bytes.toString("utf8", start, end).split(",")));
  }

  override bytes(bytes: Buffer, start: number, end: number): void {
    if (this.kind !== "geometry") return super.bytes(bytes, start, end);
    this.out.utf8(`"${geometryText(bytes.subarray(start, end))}"`);
  }

  override temporal(fields: TemporalFields): void {
    this.out.byte(0x22);
    writeSqlTemporal(this.out, fields);
    this.out.byte(0x22);
  }
}

const values = new MaxwellValues(new ByteWriter(0));

/** Maxwell's messages, as with its `output_primary_key_columns`. */
export class MaxwellWriter implements SingleWriter {
  readonly bundles = false;
  readonly hasTombstones = false;

  private readonly rows: ObjectWriter<unknown>;
  private readonly keys: ObjectWriter<unknown>;
  private readonly head: Phrase;
  private readonly beforeData: Phrase;

  constructor({ columns, key, source }: Route) {
    const keyColumns = key.map((place) => columns[place]!);
    this.rows = new ObjectWriter(columns, values);
    this.keys = new ObjectWriter(
      keyColumns.map((column) => ({ ...column, name: `pk.${column.name.toLowerCase()}` })),
      values,
    );
    this.head = new Phrase(JSON.stringify({ database: source.database, table: source.name }).slice(0, -1));
    const names = JSON.stringify(keyColumns.map(({ name }) => name));
    this.beforeData = new Phrase(`,"primary_key_columns":${names},"data":`);
  }

  key(row: Row, out: ByteWriter): number {
    const start = out.length;
    out.phrase(this.head);
    const brace = out.length;
    this.keys.write(row, out);
    out.bytes[brace] = 0x2c;
    return murmur2(out.bytes, start, out.length);
  }

  value({ kind, before, after, origin, moment }: Published, out: ByteWriter): void {
    out.phrase(this.head);
    out.ascii(',"type":"');
    out.ascii(TYPES[kind]);
    out.ascii('","ts":');
    out.integer(Math.floor((origin?.time ?? moment.now) / 1000));
    out.phrase(this.beforeData);
    if (after) this.rows.write(after, out);
    else this.rows.writeOld(before!, out);
    if (before && after) {
      out.ascii(',"old":');
      this.rows.writeChanged(before, out);
    }
    out.byte(0x7d);
  }
}
