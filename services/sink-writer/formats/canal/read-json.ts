import type { ChangeKind } from "../../rows/row.js";
import type { TableName } from "../../rows/schema.js";
import { quoted, unreadable, type Fields } from "../reading/fields.js";
import { Outline, parseObject, Repeated } from "../reading/json-parser.js";
import {
  keyNames,
  repeatedIn,
  type Dialect,
  type Reader,
  type Report,
  type RowReport,
} from "../reading/reader.js";
import { canalDialect } from "./read-values.js";

const KINDS = new Map<string, ChangeKind>([
  ["INSERT", "insert"],
  ["UPDATE", "update"],
  ["DELETE", "delete"],
]);
const DDL = new Set(["CREATE", "ALTER", "ERASE", "TRUNCATE", "RENAME", "CINDEX", "DINDEX"]);
const ROWLESS = new Set(["QUERY", "GTID", "XACOMMIT", "XAROLLBACK", "MHEARTBEAT", "HEARTBEAT"]);
const UNUSED = {};
export const LOG_ROWS = "The database behind Canal must have binlog_format=ROW.";

export function canalJsonReader(zone: string): Reader {
  const untyped = canalDialect(new Map(), zone);
  const outline = new Outline({
    data: new Outline(),
    old: new Outline(),
    mysqlType: new Repeated((types) => canalDialect(new Map(Object.entries(types as object)), zone)),
    sqlType: new Repeated(() => UNUSED),
    pkNames: keyNames("pkNames"),
  });
  return (value) => {
    const message = parseObject(value, outline);
    const type = message.requiredText("type").toUpperCase();
    const kind = KINDS.get(type);
    if (!kind) return withoutRows(message, type);
    const data = message.objects("data");
    const old = message.objects("old");
    const rows = kind === "delete" && !data?.length ? old : data;
    if (!rows?.length) throw unreadable(`its "type" is ${type}, and it has no "data"`, LOG_ROWS);
    if (kind === "update" && old && old.length !== rows.length) {
      throw unreadable(`"data" has ${rows.length} rows, and "old" has ${old.length}`);
    }
    const table = { database: message.requiredText("database"), name: message.requiredText("table") };
    const time = message.number("es");
    const dialect = repeatedIn<Dialect>(message, "mysqlType") ?? untyped;
    const key = repeatedIn<string[]>(message, "pkNames");
    const commit: RowReport["commit"] = () => ({ transaction: message.cell("gtid")?.toString() });
    return rows.map((row, place) => {
      if (!row) throw unreadable("one of its rows is null");
      const before = kind === "delete" ? row : kind === "update" ? old?.[place] : undefined;
      const after = kind === "delete" ? undefined : row;
      return { kind, table, time, commit, dialect, key, before, after, isSparse: before !== undefined };
    });
  };
}

function withoutRows(message: Fields, type: string): Report[] {
  const isDdl = message.get("isDdl") === "true" || DDL.has(type);
  if ((!isDdl && !ROWLESS.has(type)) || message.objects("data")?.length) {
    throw unreadable(`its "type" is ${quoted(type)}, which is not Canal's INSERT, UPDATE or DELETE`);
  }
  if (!isDdl) return [];
  const table = { database: message.text("database") ?? "", name: message.text("table") ?? "" };
  return [ddlReport(type === "TRUNCATE", table, message.text("sql") ?? "")];
}

export function ddlReport(truncates: boolean, table: TableName, sql: string): Report {
  return truncates && table.name
    ? { kind: "truncate", table }
    : { kind: "ddl", database: table.database, sql };
}
