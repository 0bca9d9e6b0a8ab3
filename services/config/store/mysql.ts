import { createHash } from "node:crypto";
import { sql, type Kysely } from "kysely";
import type { Endpoint } from "../../../lib/connection-url.js";
import { RowbridgeError } from "../../../lib/errors.js";
import { mysqlDatabase } from "../../../lib/mysql-database.js";
import { migrate } from "./migrations.js";
import type { Tables } from "./tables.js";

const STATEMENT_MS = 5000;
const LOCK_SECONDS = 3;

/** Opens the store that a cluster's config services share. One of them migrates it at a time. */
export async function openMysqlStore(endpoint: Endpoint): Promise<Kysely<Tables>> {
  const db = mysqlDatabase<Tables>(endpoint, { role: "the store", timeoutMs: STATEMENT_MS });
  const lock = `rowbridge ${createHash("sha256").update(endpoint.path).digest("base64url")}`;
  try {
    await db.connection().execute(async (connection) => {
      const { rows } = await sql<{
        taken: number;
      }>`SELECT GET_LOCK(${lock}, ${LOCK_SECONDS}) AS taken`.execute(connection);
      if (rows[0]?.taken !== 1)
        throw new RowbridgeError("unavailable", "another config service is migrating the store");
      await migrate(connection, "mysql");
      await sql`DO RELEASE_LOCK(${lock})`.execute(connection);
    });
    return db;
  } catch (error) {
    await db.destroy();
    throw error;
  }
}
