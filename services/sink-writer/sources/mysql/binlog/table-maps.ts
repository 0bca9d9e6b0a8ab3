import type { ByteReader } from "../../../mysql/byte-reader.js";
import type { Origin } from "../../../rows/row.js";
import type { RowsEvent } from "../values/row-decoder.js";
import { inflateRest } from "./compression.js";
import type { MappedTable } from "./definitions.js";
import type { RowsLayout } from "./event-type.js";
import type { LogEvent } from "./event.js";

/** A server numbers a table anew each time it opens it, so old numbers pile up. */
const MAX_CACHED = 20_000;
const NO_FOREIGN_KEY_CHECKS = 0x02;

/** A row event that waits, undecoded, for its transaction's outcome. */
export interface HeldRows extends RowsEvent {
  readonly table: MappedTable;
  /** Its session had `foreign_key_checks = 0`, under which nothing cascades. */
  readonly skipsForeignKeys?: boolean | undefined;
}

/** The tables that row events refer to by number. Each transaction repeats its maps, so they are cached by their bytes. */
export class TableMaps {
  private readonly byNumber = new Map<number, MappedTable>();

  constructor(private readonly resolve: (map: Buffer) => MappedTable) {}

  /** Reads a table map event. */
  define(event: LogEvent): MappedTable {
    const body = event.body();
    const number = readTableNumber(event, body);
    const cached = this.byNumber.get(number);
    if (cached && restEquals(body, cached.map)) return cached;
    const table = this.resolve(Buffer.from(body.slice(body.left)));
    this.byNumber.set(number, table);
    return table;
  }

  /** Reads a row event. Gives nothing for a table whose rows are passed over. */
  rows(
    event: LogEvent,
    { kind, version, compressed, partialJson }: RowsLayout,
    origin: Origin,
  ): HeldRows | undefined {
    const body = event.body();
    const table = this.byNumber.get(readTableNumber(event, body));
    const skipsForeignKeys = (body.bytes[body.at - 2]! & NO_FOREIGN_KEY_CHECKS) !== 0;
    if (version === 2) body.skip(body.uint(2) - 2);
    const start = body.at;
    const columns = body.packed();
    // A server may end a statement with an event that has no table and no columns.
    if (columns === 0) return undefined;
    if (!table) throw new Error("no table map came before its rows");
    if (!table.decoder) return undefined;
    const rows = {
      table,
      kind,
      partialJson,
      skipsForeignKeys,
      bytes: body.bytes,
      start,
      end: body.end,
      origin,
    };
    if (!compressed) return rows;
    body.skip(Math.ceil(columns / 8) * (kind === "update" ? 2 : 1));
    const bytes = Buffer.concat([body.bytes.subarray(start, body.at), inflateRest(body)]);
    return { ...rows, bytes, start: 0, end: bytes.length };
  }

  clear(): void {
    this.byNumber.clear();
  }

  /** Legal only between transactions. */
  trim(): void {
    if (this.byNumber.size > MAX_CACHED) this.clear();
  }
}

function readTableNumber(event: LogEvent, body: ByteReader): number {
  const number = body.uint(event.postHeaderSize === 6 ? 4 : 6);
  body.skip(2);
  return number;
}

function restEquals({ bytes, at, left }: ByteReader, other: Buffer): boolean {
  if (left !== other.length) return false;
  for (let place = 0; place < left; place++) if (bytes[at + place] !== other[place]) return false;
  return true;
}
