import type { Cascade } from "../../../joins/querier.js";
import { quoteName, quoteTable } from "../../../mysql/quoting.js";
import type { Session } from "../../../mysql/session.js";
import { Tokens } from "../../../mysql/syntax/tokens.js";
import type { TableName } from "../../../rows/schema.js";

export interface DeclaredCascade extends Cascade {
  /** Whether a generated column may be computed from one of its columns. */
  readonly feedsGenerated: boolean;
}

/** MariaDB's catalog hides foreign keys from an account that may only read. */
export async function readCascades(session: Session, table: TableName): Promise<DeclaredCascade[]> {
  const [row] = await session.select(`SHOW CREATE TABLE ${quoteTable(table)}`);
  const definition = row!["Create Table"]!;
  const generated = (definition.match(/ AS \(.*/g) ?? []).join().toLowerCase();
  const tokens = new Tokens(definition, { facts: session.facts, sqlMode: 0n });
  const cascades: DeclaredCascade[] = [];
  while (!tokens.atEnd) {
    if (tokens.take().key !== "CONSTRAINT") continue;
    const name = tokens.name();
    if (!tokens.accept("FOREIGN KEY")) continue;
    const columns = tokens.list(() => tokens.name());
    tokens.expect("REFERENCES");
    const first = tokens.name();
    const parent = tokens.accept(".")
      ? { database: first, name: tokens.name() }
      : { database: table.database, name: first };
    const parentColumns = tokens.list(() => tokens.name());
    const [onDelete, onUpdate] = ["ON DELETE", "ON UPDATE"].map((event) => {
      const action =
        tokens.accept(event) && tokens.expect("CASCADE", "SET NULL", "RESTRICT", "NO ACTION", "SET DEFAULT");
      return action === "CASCADE" ? "cascade" : action === "SET NULL" ? "set-null" : undefined;
    });
    const feedsGenerated = columns.some((column) => generated.includes(quoteName(column.toLowerCase())));
    if (onDelete || onUpdate)
      cascades.push({ name, columns, parent, parentColumns, onDelete, onUpdate, feedsGenerated });
  }
  return cascades;
}
