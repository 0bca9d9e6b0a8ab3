import { ByteWriter } from "../../rows/byte-writer.js";
import { JsonWriter } from "../../rows/json-writer.js";
import type { Zone } from "../../rules/expressions/functions/zones.js";
import type { Route } from "../../rules/route.js";
import { ObjectWriter } from "../write-object.js";
import { appendWhole, type BundleWriter, type Moment, type Published } from "../writer.js";
import { CanalColumn, canalText, keyHasher, truncateStatement } from "./write-text.js";

const TYPES = { insert: "INSERT", copy: "INSERT", update: "UPDATE", delete: "DELETE" };
/** The names of the short fields, their numbers, and room for each `sqlType` to gain a character. */
const FRAME_BYTES = 160;
const json = new JsonWriter(new ByteWriter(0));

/** Canal's flat messages, with their fields in its order. */
export class CanalJsonWriter implements BundleWriter {
  readonly bundles = true;
  readonly key: BundleWriter["key"];

  private readonly rows: ObjectWriter<CanalColumn>;
  private readonly columns: readonly CanalColumn[];
  /** The unsigned columns that have had a value past the signed range. */
  private readonly widened = new Set<CanalColumn>();
  private readonly beforeTimes: Buffer;
  private readonly beforeOld: Buffer;
  private afterOld: Buffer;

  constructor(
    private readonly route: Route,
    zone: Zone | undefined,
  ) {
    this.key = keyHasher(route, zone);
    this.columns = route.columns.map((column) => new CanalColumn(column, zone));
    this.rows = new ObjectWriter(route.columns, {
      formOf: (column) => this.columns[route.columns.indexOf(column)]!,
      write: (_, column, row, out) => {
        canalText.read(column, row);
        json.out = out;
        if (canalText.isNull) json.null();
        else json.text(canalText.out.bytes, 0, canalText.out.length);
        if (canalText.isWide && !this.widened.has(column)) {
          this.widened.add(column);
          this.afterOld = this.describe();
        }
      },
    });
    this.beforeTimes = Buffer.from(`,"database":${JSON.stringify(route.source.database)},"es":`);
    this.beforeOld = Buffer.from(`,"isDdl":false,"mysqlType":${this.byName((one) => one.mysqlType)},"old":`);
    this.afterOld = this.describe();
  }

  overhead({ origin }: Published): number {
    const constant = this.beforeTimes.length + this.beforeOld.length + this.afterOld.length;
    return FRAME_BYTES + constant + this.columns.length + 6 * (origin?.gtid?.length ?? 0);
  }

  piece({ before, after }: Published, out: ByteWriter): number {
    if (after) this.rows.write(after, out);
    else this.rows.writeOld(before!, out);
    const middle = out.length;
    if (before && after) this.rows.writeChanged(before, out);
    return middle;
  }

  wrap(
    { kind, origin, moment }: Published,
    pieces: Buffer,
    bounds: readonly number[],
    out: ByteWriter,
  ): void {
    const list = (part: number): void => {
      for (let at = part; at < bounds.length; at += 3) {
        out.byte(at === part ? 0x5b : 0x2c);
        out.append(pieces, bounds[at], bounds[at + 1]);
      }
      out.byte(0x5d);
    };
    out.ascii('{"data":');
    list(0);
    appendWhole(out, this.beforeTimes);
    out.utf8(
      `${origin?.time ?? moment.now},"gtid":${JSON.stringify(origin?.gtid ?? "")},"id":${moment.batch}`,
    );
    appendWhole(out, this.beforeOld);
    if (kind === "update" && !this.route.source.keyOnly) list(1);
    else out.ascii("null");
    appendWhole(out, this.afterOld);
    out.ascii(`${moment.now},"type":"${TYPES[kind]}"}`);
  }

  readonly truncate = ({ now, batch }: Moment, out: ByteWriter): void => {
    const { source } = this.route;
    const head = { data: null, database: source.database, es: now, gtid: "", id: batch, isDdl: true };
    const rest = { mysqlType: null, old: null, pkNames: null, sql: truncateStatement(source), sqlType: null };
    out.utf8(JSON.stringify({ ...head, ...rest, table: source.name, ts: now, type: "TRUNCATE" }));
  };

  private describe(): Buffer {
    const { columns, key, source } = this.route;
    const names = columns.filter((_, place) => key.includes(place)).map(({ name }) => name);
    const codes = this.byName((column) => (this.widened.has(column) ? column.wideSqlType : column.sqlType));
    return Buffer.from(
      `,"pkNames":${JSON.stringify(names.length > 0 ? names : null)},"sql":"","sqlType":${codes},` +
        `"table":${JSON.stringify(source.name)},"ts":`,
    );
  }

  /** Not through an object, which would put names that are numbers first. */
  private byName(valueOf: (column: CanalColumn) => string | number): string {
    const members = this.columns.map((one) =>
      [one.column.name, valueOf(one)].map((part) => JSON.stringify(part)),
    );
    return `{${members.map((member) => member.join(":")).join()}}`;
  }
}
