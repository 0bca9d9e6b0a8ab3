import { hasCode } from "../../../../../lib/errors.js";
import { readDatabases, readTables } from "../../../mysql/catalog.js";
import { quoteText } from "../../../mysql/quoting.js";
import type { Session } from "../../../mysql/session.js";
import { tableId } from "../../../rows/schema.js";
import type { Selection } from "../../../rules/selection.js";
import { readCascades } from "../query/foreign-keys.js";
import { KeyGraph } from "./key-graph.js";

export interface GraphScope {
  /** The tables whose cascades are followed. */
  readonly selection: Selection;
  readonly foldsNames: boolean;
}

/** Reads the keys as they are now, from the selected tables up to their furthest parents in any database. */
export async function readKeyGraph(
  session: Session,
  { selection, foldsNames }: GraphScope,
): Promise<KeyGraph> {
  const found = new KeyGraph(foldsNames);
  for (const { name: database } of await readDatabases(session)) {
    if (!selection.hasDatabase(database)) continue;
    const rows = await session.select(
      `SELECT DISTINCT TABLE_NAME AS name FROM information_schema.KEY_COLUMN_USAGE
       WHERE TABLE_SCHEMA = ${quoteText(database)} AND REFERENCED_TABLE_NAME IS NOT NULL`,
    );
    for (const table of rows.map(({ name }) => ({ database, name: name! })))
      if (selection.has(table)) found.add(table);
  }

  const graph = new KeyGraph(foldsNames);
  // The map grows as it is passed through.
  for (const { name } of found.tables.values()) {
    for (const cascade of await unlessRefused(readCascades(session, name))) {
      const child = graph.add(name);
      child.isChild = true;
      graph.add(found.add(cascade.parent).name).links.push({ ...cascade, child });
    }
  }

  const names = [...graph.tables.values()].map(({ name }) => name);
  for (const database of new Set(names.map((name) => name.database))) {
    const own = names.filter((name) => name.database === database).map(({ name }) => name);
    for (const table of await unlessRefused(readTables(session, database, own)))
      graph.get(tableId(table))!.definition = table;
  }
  return graph;
}

/** A parent may be missing, or closed to this account. */
function unlessRefused<T>(read: Promise<T[]>): Promise<T[]> {
  return read.catch((error: Error) => (hasCode(error, "unavailable") ? Promise.reject(error) : []));
}
