import { ByteWriter } from "../../rows/byte-writer.js";
import { AbsentValue, type Row } from "../../rows/row.js";
import type { Zone } from "../../rules/expressions/functions/zones.js";
import type { Route } from "../../rules/route.js";
import { sameBytes } from "../write-object.js";
import type { BundleWriter, Moment, Published } from "../writer.js";
import { fields, varint, varintSize } from "./write-wire.js";
import { CanalColumn, canalText, keyHasher, truncateStatement } from "./write-text.js";

const EVENT_TYPES = { insert: 1, copy: 1, update: 2, delete: 3, truncate: 8 };
/** The header's numbers, and the tags and lengths around the rows. */
const FRAME_BYTES = 160;
const [BEFORE_COLUMN, AFTER_COLUMN, ROW_DATA] = [0x0a, 0x12, 0x62];
const [UPDATED, IS_NULL, VALUE] = [0x28, 0x30, 0x42];

type Heading = Pick<Published, "origin" | "moment"> & { readonly kind: keyof typeof EVENT_TYPES };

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
      const head = (sqlType: number): Buffer => {
        const out = new ByteWriter();
        fields(out, [1, place], [2, sqlType], [3, output.name], [4, isKey], [10, column.mysqlType]);
        return Buffer.from(out.view());
      };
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

  wrap(first: Published, pieces: Buffer, bounds: readonly number[], out: ByteWriter): void {
    this.packet(first, out, () => {
      fields(out, [10, 0]);
      for (let at = 0; at < bounds.length; at += 3) {
        out.byte(ROW_DATA);
        varint(out, bounds[at + 2]! - bounds[at]!);
        out.append(pieces, bounds[at], bounds[at + 2]);
      }
    });
  }

  readonly truncate = (moment: Moment, out: ByteWriter): void => {
    const { source } = this.route;
    this.packet({ kind: "truncate", origin: undefined, moment }, out, () =>
      fields(out, [10, 1], [11, truncateStatement(source)], [14, source.database]),
    );
  };

  /** `change` appends the fields of the `RowChange` that follow its type. */
  private packet({ kind, origin, moment }: Heading, out: ByteWriter, change: () => void): void {
    const { database, name } = this.route.source;
    const header = (): void => {
      fields(out, [1, 1], [2, origin?.file], [3, origin?.offset], [4, origin?.serverId], [5, "UTF-8"]);
      fields(out, [6, origin?.time ?? moment.now], [7, 2], [8, database], [9, name]);
      fields(out, [11, EVENT_TYPES[kind]], [13, origin?.gtid]);
    };
    const rowChange = (): void => {
      fields(out, [2, EVENT_TYPES[kind]]);
      change();
    };
    const entry = (): void => fields(out, [1, header], [2, 2], [3, rowChange]);
    fields(out, [2, 1], [3, 7], [5, () => fields(out, [1, moment.batch], [2, entry])]);
  }

  private image(row: Row, tag: number, hasOld: boolean, out: ByteWriter): void {
    const { columns, old } = this;
    for (let place = 0; place < columns.length; place++) {
      const { column, heads } = columns[place]!;
      try {
        canalText.read(column, row);
      } catch (error) {
        if (tag === AFTER_COLUMN || !(error instanceof AbsentValue)) throw error;
        old[2 * place + 1] = -1;
        continue;
      }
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
