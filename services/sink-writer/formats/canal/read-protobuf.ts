import { isUtf8 } from "node:buffer";
import type { ChangeKind } from "../../rows/row.js";
import { Fields, NameLists, unreadable } from "../reading/fields.js";
import type { Dialect, Reader, Report, RowReport } from "../reading/reader.js";
import { Repeats } from "../reading/repeats.js";
import { isBase64 } from "../reading/scalars.js";
import { ddlReport, LOG_ROWS } from "./read-json.js";
import { canalDialect } from "./read-values.js";
import { Wire } from "./read-wire.js";

const PACKET = { type: 3, compression: 4, body: 5 };
const MESSAGES = { entry: 2 };
const ENTRY = { header: 1, type: 2, rowChange: 3 };
const HEADER = { executeTime: 6, database: 8, table: 9, gtid: 13 };
const ROW_CHANGE = { eventType: 2, isDdl: 10, sql: 11, row: 12, ddlDatabase: 14 };
const ROW = { before: 1, after: 2 };
const COLUMN = { name: 3, isKey: 4, isNull: 6, value: 8, mysqlType: 10 };
const HOLDS_MESSAGES = 7;
const UNCOMPRESSED = 1;
const ROW_DATA = 2;
const LAST_ENTRY_TYPE = 5;
const KINDS: readonly (ChangeKind | undefined)[] = [undefined, "insert", "update", "delete"];
const EVENT = { update: 2, query: 7, truncate: 8, lastDdl: 11, last: 15 };

/** In a file, each packet is a line of base64. */
export function canalProtobufReader(zone: string, inBase64: boolean): Reader {
  const packets = new PacketReader(zone);
  return (value) => {
    if (!inBase64) return packets.read(value);
    const text = value.toString("latin1");
    if (!isBase64(text)) throw unreadable("it is not base64");
    return packets.read(Buffer.from(text, "base64"));
  };
}

class PacketReader {
  private readonly lists = new NameLists(String);
  private readonly declarations = new Repeats<{ dialect: Dialect; key: string[] }>();

  constructor(private readonly zone: string) {}

  read(bytes: Buffer): Report[] {
    const packet = new Wire(bytes, 0, bytes.length);
    if (packet.number(PACKET.type) !== HOLDS_MESSAGES)
      throw unreadable("it is not a packet of Canal's messages");
    if ((packet.number(PACKET.compression) ?? 0) > UNCOMPRESSED) throw unreadable("its packet is compressed");
    const body = packet.one(PACKET.body);
    if (!body) throw unreadable("its packet has no body");
    return body.all(MESSAGES.entry).flatMap((entry) => this.entry(entry));
  }

  private entry(entry: Wire): Report[] {
    const type = entry.number(ENTRY.type) ?? ROW_DATA;
    if (type < 1 || type > LAST_ENTRY_TYPE) throw unreadable(`it has an entry of the unknown type ${type}`);
    if (type !== ROW_DATA) return [];
    const [header, change] = [entry.one(ENTRY.header), entry.one(ENTRY.rowChange)];
    if (!header || !change) throw unreadable("an entry lacks its header or its change");
    const table = { database: header.text(HEADER.database), name: header.text(HEADER.table) };
    const event = change.number(ROW_CHANGE.eventType) ?? EVENT.update;
    const rows = change.all(ROW_CHANGE.row);
    const kind = KINDS[event];
    if (!kind) {
      if (event < 1 || event > EVENT.last || rows.length > 0)
        throw unreadable(`it has an event of the unknown type ${event}`);
      if (!change.number(ROW_CHANGE.isDdl) && (event === EVENT.query || event > EVENT.lastDdl)) return [];
      const truncates = event === EVENT.truncate;
      const database = (!truncates && change.text(ROW_CHANGE.ddlDatabase)) || table.database;
      return [ddlReport(truncates, { ...table, database }, change.text(ROW_CHANGE.sql))];
    }
    if (rows.length === 0) throw unreadable(`it has an ${kind} event with no rows`, LOG_ROWS);
    if (!table.name) throw unreadable("it has rows of no table");
    const time = header.number(HEADER.executeTime) || undefined;
    const commit: RowReport["commit"] = () => ({ transaction: header.text(HEADER.gtid) });
    const declared = this.declaration(rows[0]!.all(kind === "delete" ? ROW.before : ROW.after));
    return rows.map((row) => {
      const before = kind === "insert" ? undefined : this.image(row, ROW.before);
      const after = kind === "delete" ? undefined : this.image(row, ROW.after);
      if (!(kind === "delete" ? before : after)) throw unreadable("it has a row with no columns");
      return { kind, table, time, commit, ...declared, before, after, isSparse: false };
    });
  }

  private declaration(columns: readonly Wire[]): { dialect: Dialect; key: string[] } {
    const all = columns.map(
      (column) =>
        [column.text(COLUMN.name), column.text(COLUMN.mysqlType), column.number(COLUMN.isKey)] as const,
    );
    return this.declarations.get(JSON.stringify(all), () => ({
      dialect: canalDialect(new Map(all.map(([name, type]) => [name, type])), this.zone),
      key: all.filter(([, , isKey]) => isKey).map(([name]) => name),
    }));
  }

  private image(row: Wire, side: number): Fields | undefined {
    const { bytes } = row;
    const fields = new Fields(bytes, this.lists.start());
    for (const column of row.all(side)) {
      const name = column.one(COLUMN.name);
      if (!name) throw unreadable("it has a column with no name");
      fields.names = this.lists.extend(fields.names, bytes, name.start, name.end);
      const { start, end } = column.one(COLUMN.value) ?? { start: 0, end: 0 };
      if (!isText(bytes, start, end)) throw unreadable("it has a value that is not UTF-8");
      fields.cells.push(column.number(COLUMN.isNull) ? "null" : "text", start, end);
    }
    return fields.cells.length > 0 ? fields : undefined;
  }
}

function isText(bytes: Buffer, start: number, end: number): boolean {
  for (let at = start; at < end; at++) if (bytes[at]! >= 0x80) return isUtf8(bytes.subarray(at, end));
  return true;
}
