import type { LogMark } from "../binlog/position.js";
import type { Sessions } from "./sessions.js";

const NAMES = [
  "binlog_format",
  "binlog_order_commits",
  "binlog_row_image",
  "gtid_mode",
  "innodb_native_foreign_keys",
  "log_bin",
  "log_slave_updates",
  "log_replica_updates",
  "lower_case_table_names",
  "server_id",
  "server_uuid",
] as const;

/** A setting that this server's version lacks is absent. */
export type Settings = Partial<Record<(typeof NAMES)[number], string>>;

export interface LogStatus extends LogMark {
  readonly onlyDatabases: readonly string[];
  readonly ignoredDatabases: readonly string[];
}

export async function readSettings(sessions: Sessions): Promise<Settings> {
  const rows = await sessions.select(`SHOW GLOBAL VARIABLES WHERE Variable_name IN ('${NAMES.join("','")}')`);
  return Object.fromEntries(rows.map((row) => [row.Variable_name!, row.Value!]));
}

/** Needs the log to be on. */
export async function readLogStatus(sessions: Sessions): Promise<LogStatus> {
  const { flavor, version } = sessions.facts;
  const isRenamed = flavor === "mysql" && version >= 80200;
  const [row] = await sessions.select(isRenamed ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS");
  return {
    file: row!.File!,
    offset: Number(row!.Position),
    onlyDatabases: row!.Binlog_Do_DB?.match(/[^,]+/g) ?? [],
    ignoredDatabases: row!.Binlog_Ignore_DB?.match(/[^,]+/g) ?? [],
  };
}
