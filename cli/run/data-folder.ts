import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Kysely } from "kysely";
import { messageOf, RowbridgeError } from "../../lib/errors.js";
import { SecretKey } from "../../lib/secret-key.js";
import { openSqlite } from "../../services/config/store/sqlite.js";
import type { Tables } from "../../services/config/store/tables.js";

export interface DataFolder {
  readonly db: Kysely<Tables>;
  readonly secretKey: SecretKey;
  /** For sequences' high-water marks. */
  readonly marksFolder: string;
  /** For what the alerts have told. */
  readonly alertsFile: string;
}

export async function openDataFolder(folder: string): Promise<DataFolder> {
  const given = process.env.ROWBRIDGE_SECRET_KEY;
  const givenKey = given ? new SecretKey(given) : undefined;
  const store = join(folder, "config.db");
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    // Parked rows are users' data. SQLite gives its journal the store's mode.
    writeFileSync(store, "", { flag: "a", mode: 0o600 });
  } catch (cause) {
    throw new RowbridgeError("failed", `can't use the data folder ${folder}: ${messageOf(cause)}`, {
      remedy: "Give a folder that this user may write with --data.",
    });
  }
  // The store's lock comes first, so that two processes never both make a key.
  const db = await openSqlite(store);
  return {
    db,
    marksFolder: join(folder, "marks"),
    alertsFile: join(folder, "alerts.json"),
    secretKey: givenKey ?? ownKey(join(folder, "secret.key")),
  };
}

function ownKey(path: string): SecretKey {
  if (!existsSync(path)) {
    writeFileSync(`${path}.new`, `${randomBytes(32).toString("base64url")}\n`, { mode: 0o600, flush: true });
    renameSync(`${path}.new`, path);
  }
  return new SecretKey(readFileSync(path, "utf8").trim());
}
