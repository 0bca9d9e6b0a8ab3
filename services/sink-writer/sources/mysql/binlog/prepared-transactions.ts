import type { ByteReader } from "../../../mysql/byte-reader.js";
import type { Origin } from "../../../rows/row.js";
import type { MappedTable } from "./definitions.js";
import type { HeldRows } from "./table-maps.js";
import type { Transaction } from "./transaction.js";

const XA_PART = "xa/";

interface StoredTransaction {
  /** Bytes are base64. */
  readonly events: readonly (Pick<HeldRows, "kind" | "partialJson" | "skipsForeignKeys"> & {
    map: string;
    rows: string;
  })[];
  readonly doubtful: readonly string[];
}

/** XA transactions between their PREPARE and their outcome. They live in the checkpoint, so the position can move on. */
export class PreparedTransactions {
  private readonly stored: Map<string, string>;

  constructor(
    stored: ReadonlyMap<string, string>,
    private readonly parts: Map<string, string | undefined>,
  ) {
    this.stored = new Map([...stored].filter(([part]) => part.startsWith(XA_PART)));
  }

  keep(xid: string, transaction: Transaction): void {
    const record: StoredTransaction = {
      events: transaction.held.map(({ table, kind, partialJson, skipsForeignKeys, bytes, start, end }) => ({
        kind,
        partialJson,
        skipsForeignKeys,
        map: table.map.toString("base64"),
        rows: bytes.toString("base64", start, end),
      })),
      doubtful: [...(transaction.doubtful ?? [])],
    };
    const text = JSON.stringify(record);
    this.stored.set(XA_PART + xid, text);
    this.parts.set(XA_PART + xid, text);
    transaction.rollBack();
    transaction.doubtful = undefined;
  }

  /** Moves the kept rows into the committing transaction. Gives false if the PREPARE came before our start. */
  restore(
    xid: string,
    into: Transaction,
    { resolve, origin }: { resolve: (map: Buffer) => MappedTable; origin: Origin },
  ): boolean {
    const text = this.stored.get(XA_PART + xid);
    if (text === undefined) return false;
    const { events, doubtful } = JSON.parse(text) as StoredTransaction;
    const tables = new Map<string, MappedTable>();
    for (const { map, rows, ...layout } of events) {
      const table = tables.get(map) ?? resolve(Buffer.from(map, "base64"));
      tables.set(map, table);
      const bytes = Buffer.from(rows, "base64");
      if (table.decoder) into.hold({ ...layout, table, bytes, start: 0, end: bytes.length, origin });
    }
    for (const id of doubtful) into.doubt(id);
    this.discard(xid);
    return true;
  }

  discard(xid: string): void {
    if (this.stored.delete(XA_PART + xid)) this.parts.set(XA_PART + xid, undefined);
  }
}

/** The id in an XA_PREPARE event, spelled as the statement that ends the transaction spells it. */
export function readXid(body: ByteReader): string {
  const format = body.uint(4);
  const sizes = [body.uint(4), body.uint(4)];
  return [...sizes.map((size) => `x'${body.slice(size).toString("hex")}'`), format].join(",");
}
