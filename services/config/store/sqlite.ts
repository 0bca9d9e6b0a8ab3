import { Kysely, SqliteDialect } from "kysely";
import Database from "libsql";
import { messageOf, RowbridgeError } from "../../../lib/errors.js";
import { migrate } from "./migrations.js";
import type { Tables } from "./tables.js";

/** Long enough for a process that was just killed to let go. */
const LOCK_WAIT_MS = 2000;

/**
 * Opens the embedded store, and holds it against other processes. The lock is the kernel's, so it
 * goes with the process however that ends.
 */
export async function openSqlite(path: string): Promise<Kysely<Tables>> {
  const database = lock(path);
  const db = new Kysely<Tables>({ dialect: new SqliteDialect({ database }) });
  await db.transaction().execute((transaction) => migrate(transaction, "sqlite"));
  return db;
}

function lock(path: string): Database.Database {
  try {
    const database = new Database(path);
    database.exec(`PRAGMA busy_timeout = ${LOCK_WAIT_MS}`);
    database.exec("PRAGMA locking_mode = EXCLUSIVE");
    database.exec("BEGIN EXCLUSIVE; COMMIT");
    // A parked row must be on the disk before the checkpoint passes it.
    database.exec("PRAGMA synchronous = FULL");
    return database;
  } catch (cause) {
    if ((cause as { code?: string }).code === "SQLITE_BUSY") {
      throw new RowbridgeError("conflict", `another process is using the store ${path}`, {
        remedy: "Stop it, or give this one a folder of its own with --data.",
      });
    }
    throw new RowbridgeError("failed", `can't open the store ${path}: ${messageOf(cause)}`, { cause });
  }
}
