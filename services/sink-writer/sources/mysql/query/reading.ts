import { hasCode } from "../../../../../lib/errors.js";
import type { Session } from "../../../mysql/session.js";

/** With no default database, so that a name which is not a built-in function finds no stored one. */
const READING = `SET SESSION sql_mode = '', group_concat_max_len = ${1 << 30}, sql_notes = 0,
    sql_select_limit = 18446744073709551615, sql_big_selects = 1 /*M!100318 , in_predicate_conversion_threshold = 0 */;
  SET SESSION TRANSACTION READ ONLY`;

/** Makes a session fit for the SQL of `key-sql.ts`, and for users' own. */
export async function startReading(session: Session): Promise<void> {
  await session.run(READING);
  // MySQL 8.4 lets only an administrator raise it from 1,024.
  await session.run("SET SESSION max_error_count = 65535").catch((error: unknown) => {
    if (!hasCode(error, "misconfigured")) throw error;
  });
}
