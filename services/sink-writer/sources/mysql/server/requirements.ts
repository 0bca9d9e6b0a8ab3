import { hasCode, type Finding } from "../../../../../lib/errors.js";
import { quoteName, quoteTable, quoteText } from "../../../mysql/quoting.js";
import type { TableName } from "../../../rows/schema.js";
import { OWN_TABLE_PREFIX, type Selection } from "../../../rules/selection.js";
import { serverReport } from "../../../mysql/server-error.js";
import { DumpFeed } from "./dump.js";
import type { Sessions } from "./sessions.js";
import { FIRST_EVENT } from "../binlog/position.js";
import { readLogStatus, type LogStatus, type Settings } from "./settings.js";

const PROBE_TIMEOUT_MS = 10_000;
const NO_SUCH_TABLE = [1049, 1146];

/** Names each setting and privilege that the source lacks, with the statement that fixes it. */
export async function unmetRequirements(
  sessions: Sessions,
  settings: Settings,
  selection: Selection,
): Promise<Finding[]> {
  const [row] = await sessions.select("SELECT CURRENT_USER() AS account");
  const at = row!.account!.lastIndexOf("@");
  const account = `${quoteText(row!.account!.slice(0, at))}@${quoteText(row!.account!.slice(at + 1))}`;
  const problems = await settingProblems(sessions, settings);
  const lacks = (privilege: string, on: string): void =>
    void problems.push(
      `${account} lacks ${privilege} on ${on}. Run: GRANT ${privilege} ON ${on} TO ${account};`,
    );

  if (settings.log_bin === "ON") {
    const status = await unlessDenied(readLogStatus(sessions));
    if (!status) lacks("REPLICATION CLIENT", "*.*");
    else problems.push(...filterProblems(status, selection));
    if (!(await unlessDenied(askForLog(sessions, status)))) lacks("REPLICATION SLAVE", "*.*");
  }
  for (const { database, table } of selection.patterns.filter((pattern) => !pattern.database.includes("*"))) {
    // Only an account that may read every table of a database is told that one is missing.
    const name = table.includes("*") ? `${OWN_TABLE_PREFIX}probe` : table;
    if (await maySelect(sessions, { database, name })) continue;
    lacks("SELECT", name === table ? quoteTable({ database, name }) : `${quoteName(database)}.*`);
  }
  return [...new Set(problems)].map((problem) => ({
    field: "source.connection",
    message: `MySQL at ${sessions.server}: ${problem}`,
    server: true,
  }));
}

async function settingProblems(sessions: Sessions, settings: Settings): Promise<string[]> {
  const { flavor, version } = sessions.facts;
  const problems: string[] = [];
  if (settings.log_bin !== "ON") {
    problems.push(
      "the binary log is off (log_bin). Add the lines log_bin=binlog, binlog_format=ROW and server_id=1 under [mysqld] in its my.cnf, and restart it.",
    );
  }
  for (const [name, needed] of [
    ["binlog_format", "ROW"],
    ["binlog_row_image", "FULL"],
  ] as const) {
    if ((settings[name] ?? needed) === needed) continue;
    const fix =
      flavor === "mysql" && version >= 80000
        ? `SET PERSIST ${name} = '${needed}';`
        : `SET GLOBAL ${name} = '${needed}'; and set it in my.cnf too.`;
    problems.push(
      `${name} is ${settings[name]}, and must be ${needed}. Run: ${fix} Open sessions must reconnect.`,
    );
  }
  const logsReplicated = settings.log_replica_updates ?? settings.log_slave_updates;
  const replicaStatus = flavor === "mysql" && version >= 80022 ? "SHOW REPLICA STATUS" : "SHOW SLAVE STATUS";
  if (logsReplicated === "OFF" && (await unlessDenied(sessions.select(replicaStatus)))?.length) {
    problems.push(
      "it is a replica that does not log what it replicates. Add log_slave_updates=ON under [mysqld] in its my.cnf, and restart it.",
    );
  }
  return problems;
}

function filterProblems({ onlyDatabases, ignoredDatabases }: LogStatus, selection: Selection): string[] {
  const named = selection.patterns.map(({ database }) => database).filter((name) => !name.includes("*"));
  const left =
    onlyDatabases.length > 0
      ? named.filter((name) => !onlyDatabases.includes(name))
      : ignoredDatabases.filter((name) => selection.hasDatabase(name));
  const option = onlyDatabases.length > 0 ? "binlog_do_db" : "binlog_ignore_db";
  return left.map((name) => `${option} keeps ${name} out of the log. Remove it from my.cnf, and restart.`);
}

/** The privilege is checked before the position, so any answer but a refusal shows that it is there. */
function askForLog(sessions: Sessions, status: LogStatus | undefined): Promise<boolean> {
  return sessions.briefly(async (session) => {
    const feed = await DumpFeed.open(
      session,
      // From the end, or the server would send as much of the file as the network holds.
      status && status.offset < 2 ** 32 ? status : { file: status?.file ?? "", offset: FIRST_EVENT },
      PROBE_TIMEOUT_MS,
    );
    while (!feed.next()) await feed.arrival();
    return true;
  });
}

async function maySelect(sessions: Sessions, table: TableName): Promise<boolean> {
  try {
    const probe = `SELECT * FROM ${quoteTable(table)} LIMIT 0`;
    return (await unlessDenied(sessions.select(probe))) !== undefined;
  } catch (error) {
    if (NO_SUCH_TABLE.includes(serverReport(error)?.errno ?? 0)) return true;
    throw error;
  }
}

function unlessDenied<T>(attempt: Promise<T>): Promise<T | undefined> {
  return attempt.catch((error: Error) =>
    hasCode(error, "misconfigured") ? undefined : Promise.reject(error),
  );
}
