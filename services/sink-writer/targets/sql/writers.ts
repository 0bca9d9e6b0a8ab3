import { CHECKPOINT_FORMAT } from "../../lane/checkpoint.js";
import type { LedgerScope } from "./ledger.js";
import { CHECKPOINTS, refuseNewerFormat, WRITERS } from "./own-tables.js";
import type { Dialect } from "./dialect.js";
import type { SchemaMemory } from "./schema-difference.js";
import type { Syntax } from "./syntax.js";

/** What is kept, as JSON, about one lane's use of one table. */
export interface WriterRecord extends SchemaMemory {
  /** The lane created the table, or found it empty, with no other lane on it. */
  readonly owns: boolean;
  /** One for each destination in which it puts rows. An empty key stands for a table with none. */
  readonly scopes: readonly LedgerScope[];
}

export interface Writer {
  readonly table: string;
  readonly lane: string;
  /** Its rows need a fresh copy, and its checkpoint does not say so yet. */
  readonly stale: boolean;
  readonly record: WriterRecord;
}

export async function readWriters(dialect: Dialect, tables: readonly string[]): Promise<Writer[]> {
  const { syntax } = dialect;
  const names = tables.map((table) => syntax.text(table));
  const rows = await dialect.run([
    `SELECT * FROM ${syntax.table(WRITERS)} WHERE table_name IN (${names.join()})`,
  ]);
  return rows.map((row) => {
    refuseNewerFormat(row.format!, `${dialect.database}.${WRITERS}`);
    return {
      table: row.table_name!,
      lane: row.lane!,
      stale: row.stale === "1",
      record: JSON.parse(row.record!) as WriterRecord,
    };
  });
}

export function saveWriter(syntax: Syntax, writer: Writer): string[] {
  const { table, lane, stale, record } = writer;
  const values = [
    syntax.text(table),
    syntax.text(lane),
    CHECKPOINT_FORMAT,
    Number(stale),
    syntax.blob(JSON.stringify(record)),
  ];
  return syntax.replace({ table: WRITERS, match: matchOf(syntax, writer), values: values.join() });
}

/** Fails the other lane's next commit, so that it binds again and learns that its rows are gone. */
export function outdateWriter(syntax: Syntax, writer: Writer): string[] {
  return [
    setStale(syntax, writer, true),
    `UPDATE ${syntax.table(CHECKPOINTS)} SET batch=batch+1 WHERE lane=${syntax.text(writer.lane)}`,
  ];
}

export function setStale(syntax: Syntax, writer: Writer, stale: boolean): string {
  return `UPDATE ${syntax.table(WRITERS)} SET stale=${Number(stale)} WHERE ${matchOf(syntax, writer)}`;
}

function matchOf(syntax: Syntax, { table, lane }: Writer): string {
  return `lane=${syntax.text(lane)} AND table_name=${syntax.text(table)}`;
}
