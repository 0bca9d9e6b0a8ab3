import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import type { ByteWriter } from "../../rows/byte-writer.js";
import type { Origin, Row } from "../../rows/row.js";
import type { Zone } from "../../rules/expressions/functions/zones.js";
import type { Route } from "../../rules/route.js";
import { sameBytes } from "../write-object.js";
import type { BundleWriter, Moment, Published } from "../writer.js";
import { CanalColumn, canalText, keyHasher, truncateStatement } from "./write-text.js";

const EVENT_TYPES = { insert: 1, copy: 1, update: 2, delete: 3, truncate: 8 };
/** The header's numbers, and the tags and lengths around the rows. */
const FRAME_BYTES = 160;
const [BEFORE_COLUMN, AFTER_COLUMN, ROW_DATA] = [0x0a, 0x12, 0x62];
const [UPDATED, IS_NULL, VALUE] = [0x28, 0x30, 0x42];

type Fields = Record<number, number | string | Uint8Array | undefined>;

interface Described {
  readonly column: CanalColumn;
  /** The fields of a `Column` that no value changes, with the plain and the wide `sqlType`. */
  readonly heads: readonly [Buffer, Buffer];
}

/** One `Packet` to a message, with one `Entry` in it. */
export class CanalProtobufWriter implements BundleWriter {
  readonly bundles = true;
  readonly key: BundleWriter["key"];

  private readonly columns: readonly Described[];
  /** For each column of the old row, where its value starts and ends; -1 for NULL. */
  private readonly old: Int32Array;

  constructor(
    private readonly route: Route,
    zone: Zone | undefined,
  ) {
    this.key = keyHasher(route, zone);
    this.old = new Int32Array(2 * route.columns.length);
    this.columns = route.columns.map((output, place) => {
      const column = new CanalColumn(output, zone);
      const isKey = Number(route.key.includes(place));
      const head = (sqlType: number): Buffer =>
        encode({ 1: place, 2: sqlType, 3: output.name, 4: isKey, 10: column.mysqlType });
      return { column, heads: [head(column.sqlType), head(column.wideSqlType)] };
    });
  }

  overhead({ origin }: Published): number {
    const { database, name } = this.route.source;
    const texts = database.length + name.length + (origin?.file?.length ?? 0) + (origin?.gtid?.length ?? 0);
    return FRAME_BYTES + 3 * texts;
  }

  /** A `RowData` without its own tag and length, for which `wrap` needs up to six bytes. */
  piece({ before, after }: Published, out: ByteWriter): number {
    if (before) this.image(before, BEFORE_COLUMN, false, out);
    const middle = out.length;
    if (after) this.image(after, AFTER_COLUMN, before !== undefined, out);
    return middle;
  }

  wrap(
    { kind, origin, moment }: Published,
    pieces: Buffer,
    bounds: readonly number[],
    out: ByteWriter,
  ): void {
    const start = out.length;
    out.append(encode({ 2: EVENT_TYPES[kind], 10: 0 }));
    for (let at = 0; at < bounds.length; at += 3) {
      out.byte(ROW_DATA);
      varint(out, bounds[at + 2]! - bounds[at]!);
      out.append(pieces, bounds[at], bounds[at + 2]);
    }
    const packet = this.packet(kind, out.view(start), origin, moment);
    out.length = start;
    out.append(packet);
  }

  readonly truncate = (moment: Moment, out: ByteWriter): void => {
    const { source } = this.route;
    const change = encode({
      2: EVENT_TYPES.truncate,
      10: 1,
      11: truncateStatement(source),
      14: source.database,
    });
    out.append(this.packet("truncate", change, undefined, moment));
  };

  private packet(
    kind: keyof typeof EVENT_TYPES,
    change: Buffer,
    origin: Origin | undefined,
    at: Moment,
  ): Buffer {
    const { database, name } = this.route.source;
    const header = encode({
      ...{ 1: 1, 2: origin?.file, 3: origin?.offset, 4: origin?.serverId, 5: "UTF-8" },
      ...{ 6: origin?.time ?? at.now, 7: 2, 8: database, 9: name, 11: EVENT_TYPES[kind], 13: origin?.gtid },
    });
    const entry = encode({ 1: header, 2: 2, 3: change });
    return encode({ 2: 1, 3: 7, 5: encode({ 1: at.batch, 2: entry }) });
  }

  private image(row: Row, tag: number, hasOld: boolean, out: ByteWriter): void {
    const { columns, old } = this;
    for (let place = 0; place < columns.length; place++) {
      const { column, heads } = columns[place]!;
      canalText.read(column, row);
      const { isNull, isWide, out: text } = canalText;
      const head = heads[isWide ? 1 : 0];
      out.byte(tag);
      varint(out, head.length + 4 + (isNull ? 0 : 1 + varintSize(text.length) + text.length));
      out.append(head);
      out.byte(IS_NULL);
      out.byte(Number(isNull));
      if (!isNull) {
        out.byte(VALUE);
        varint(out, text.length);
        out.append(text.bytes, 0, text.length);
      }
      const start = isNull ? -1 : out.length - text.length;
      const [oldStart, oldLength] = [old[2 * place]!, old[2 * place + 1]!];
      const isAsLong = hasOld && oldLength === text.length && oldStart < 0 === isNull;
      const isSame = isAsLong && sameBytes(out.bytes, start, oldStart, oldLength);
      old[2 * place] = start;
      old[2 * place + 1] = text.length;
      out.byte(UPDATED);
      out.byte(Number(tag === AFTER_COLUMN && !isSame));
    }
  }
}

function encode(fields: Fields): Buffer {
  const writer = new BinaryWriter();
  for (const [number, value] of Object.entries(fields)) {
    if (typeof value === "number") writer.tag(Number(number), WireType.Varint).int64(value);
    else if (typeof value === "string") writer.tag(Number(number), WireType.LengthDelimited).string(value);
    else if (value) writer.tag(Number(number), WireType.LengthDelimited).bytes(value);
  }
  const bytes = writer.finish();
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

function varint(out: ByteWriter, value: number): void {
  let rest = value;
  for (; rest >= 0x80; rest >>>= 7) out.byte(0x80 | (rest & 0x7f));
  out.byte(rest);
}

function varintSize(value: number): number {
  return Math.ceil((32 - Math.clz32(value | 1)) / 7);
}
