import type { Finding } from "../../../../../lib/errors.js";
import type { Selection } from "../../../rules/selection.js";
import type { Candidate } from "./candidates.js";
import type { Server } from "./server.js";

/** The first that publishes a partitioned table under its own name. */
const OLDEST_VERSION = 130000;

/** The settings and privileges that the server lacks, each with its fix. */
export async function unmetRequirements(server: Server): Promise<string[]> {
  if (server.version < OLDEST_VERSION) return ["the source must be PostgreSQL 13 or later"];
  const { slot } = server.options;
  const [row] = await server.select(
    `SELECT current_setting('wal_level') AS level, pg_is_in_recovery() AS standby,
       current_setting('synchronous_standby_names') ~ '(^|[\\s,(])"?[*]' AS enlists,
       quote_ident(current_user) AS account, quote_ident(current_database()) AS database,
       has_database_privilege(current_database(), 'CREATE') AS creates,
       EXISTS (SELECT FROM pg_roles WHERE rolname = current_user AND (rolsuper OR rolreplication)
         OR rolname = 'rds_replication' AND pg_has_role(oid, 'MEMBER')) AS replicates,
       (SELECT count(*) FROM pg_replication_slots WHERE slot_name <> '${slot}')
         < current_setting('max_replication_slots')::int AS room`,
  );
  const { level, standby, enlists, account, database, creates, replicates, room } = row!;
  return [
    level !== "logical" &&
      `wal_level is ${level}; run ALTER SYSTEM SET wal_level = logical, and restart the server`,
    standby === "t" && "the server is a standby, where no publication can be made; connect to the primary",
    enlists === "t" &&
      "synchronous_standby_names has *, so the server would take Rowbridge for a standby, and the application's commits could wait for it forever; list the standbys by name",
    replicates !== "t" && `the account may not read the log; run ALTER ROLE ${account} REPLICATION`,
    creates !== "t" &&
      `the account may not make a publication; run GRANT CREATE ON DATABASE ${database} TO ${account}`,
    room !== "t" &&
      "every replication slot is taken; raise max_replication_slots, or drop one that is not in use",
  ].filter((message) => message !== false);
}

/** A table that only a wildcard selects is left out, so that one scratch table does not hold up a whole schema. */
export function obstacleFindings(candidates: readonly Candidate[], { patterns }: Selection): Finding[] {
  return candidates.flatMap((table) => {
    if (!table.obstacle) return [];
    const matching = patterns.filter((pattern) => pattern.matches(table));
    const named = matching.find(({ isWildcard }) => !isWildcard);
    return named
      ? { field: named.field, message: table.obstacle, server: true }
      : { field: matching[0]!.field, message: `a table is left out: ${table.obstacle}`, warning: true };
  });
}
