import { hasCode, type Finding } from "../../../../../lib/errors.js";
import { quoteName, quoteTable, quoteText } from "../../../mysql/quoting.js";
import { serverReport } from "../../../mysql/server-error.js";
import { CHECKPOINTS, OWN_TABLES } from "../own-tables.js";
import type { TargetServer } from "./server.js";

const FIELD = "target.connection";

/** Preparing a statement checks its privileges and runs nothing, whatever role or pattern grants them. */
const PROBES = {
  SELECT: (table: string) => `SELECT 1 FROM ${table}`,
  INSERT: (table: string) => `INSERT INTO ${table} () VALUES ()`,
  UPDATE: (table: string) => `UPDATE ${table} SET _rowbridge_probe = 0`,
  DELETE: (table: string) => `DELETE FROM ${table}`,
  CREATE: (table: string) => `CREATE TABLE ${table} (id INT)`,
};
type Privilege = keyof typeof PROBES;
const ROW_PRIVILEGES: Privilege[] = ["SELECT", "INSERT", "UPDATE", "DELETE"];

/** What the account or the server lacks for writing the tables, of which some are to follow their source. */
export async function privilegeFindings(
  server: TargetServer,
  { tables, alters }: { tables: readonly string[]; alters: boolean },
): Promise<Finding[]> {
  const { database, session } = server;
  const denied = (statement: string): Promise<boolean> =>
    session.run(statement).then(
      () => false,
      (error: unknown) => {
        if (!serverReport(error) || hasCode(error, "unavailable")) throw error;
        return hasCode(error, "misconfigured");
      },
    );
  const lacks = (privilege: Privilege, name: string): Promise<boolean> =>
    denied(`PREPARE probe FROM ${quoteText(PROBES[privilege](quoteTable({ database, name })))}`);
  const grant = (privileges: readonly string[]): string =>
    `GRANT ${privileges.join(", ")} ON ${quoteName(database)}.* TO ${server.account}`;

  const names = [...OWN_TABLES, ...tables];
  const present = await server.tableNames(names);
  // No table has this name, so what is allowed on it is allowed on all of the database.
  const anyTable = `${CHECKPOINTS}_probe`;
  const missing: string[] = [];
  for (const privilege of [...ROW_PRIVILEGES, "CREATE" as const]) {
    if (!(await lacks(privilege, anyTable))) continue;
    for (const name of privilege === "CREATE" ? names.filter((table) => !present.has(table)) : names) {
      if (!(await lacks(privilege, name))) continue;
      missing.push(privilege);
      break;
    }
  }
  const cannotAlter =
    alters && (await denied(`ALTER TABLE ${quoteTable({ database, name: anyTable })} COMMENT ''`));
  const findings: Finding[] = [];
  if (missing.length > 0) {
    const fix = grant(cannotAlter ? [...missing, "ALTER"] : missing);
    findings.push({
      field: FIELD,
      message: `the account lacks ${missing.join(", ")} in ${database}; run ${fix}`,
      server: true,
    });
  } else if (cannotAlter) {
    const message = `the account lacks ALTER in ${database}, so a schema change would stop the pipeline; run ${grant(["ALTER"])}`;
    findings.push({ field: FIELD, message, server: true, warning: true });
  }
  if (server.readOnly) {
    const message = "the server is read-only; write to the primary, or run SET GLOBAL read_only = OFF";
    findings.push({ field: FIELD, message, server: true, warning: true });
  }
  return findings;
}
