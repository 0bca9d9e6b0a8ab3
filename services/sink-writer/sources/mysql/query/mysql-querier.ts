import type { Endpoint } from "../../../../../lib/connection-url.js";
import { hasCode, RowbridgeError } from "../../../../../lib/errors.js";
import type {
  Cascade,
  Dialect,
  Lookup,
  PreparedQuery,
  Querier,
  Result,
  Search,
  Statement,
} from "../../../joins/querier.js";
import { refusal } from "../../../joins/sql-tree.js";
import { readTables } from "../../../mysql/catalog.js";
import { serverReport } from "../../../mysql/server-error.js";
import type { RawRow, Session, StreamNotes } from "../../../mysql/session.js";
import type { Row, ValueSink } from "../../../rows/row.js";
import { displayName, identityColumns, type TableName, type TableSchema } from "../../../rows/schema.js";
import { Sessions } from "../server/sessions.js";
import { NULL_VALUE, type OffsetRow } from "../values/offset-row.js";
import { TextRowReader } from "../values/text-row.js";
import { mysqlDialect } from "./dialect.js";
import { readCascades } from "./foreign-keys.js";
import { isAmong, keyNames, searchSql } from "./key-sql.js";
import { startReading } from "./reading.js";
import { parseColumn, resultType } from "./result-columns.js";

const MOST_BYTES = 16 << 20;
/** A server sends nothing until it has sorted or grouped, and to try again would be no faster. */
const PATIENCE_MS = 600_000;
const EMPTY_ARRAY = Buffer.from("[]");
const NO_FUNCTION = new Set([1046, 1305]);
const ALTERED = new Set([1049, 1052, 1054, 1146]);
/** Too many rows in a subquery, a value out of range, and broken JSON. */
const ROW_FAULTS = new Set([1242, 1690, 3140, 3141, 3143, 3144, 3146, 3157, 3158]);
/** These come as mere warnings, with a short value or NULL. */
const CUTS = new Set(["1260", "1301"]);

interface Answer extends StreamNotes {
  readonly rows: RawRow[];
  bytes: number;
}

export async function openMysqlQuerier(
  endpoint: Endpoint,
  timeoutMs: number,
  signal: AbortSignal,
): Promise<Querier> {
  return new MysqlQuerier(await Sessions.open(endpoint, timeoutMs, signal));
}

class MysqlQuerier implements Querier {
  readonly serverIdentity: string;
  readonly tokenize: Dialect["tokenize"];
  readonly quoteName: Dialect["quoteName"];

  private reading: Session | undefined;

  constructor(private readonly sessions: Sessions) {
    this.serverIdentity = sessions.identity;
    ({ tokenize: this.tokenize, quoteName: this.quoteName } = mysqlDialect(sessions.facts));
  }

  async readTable({ database, name }: TableName): Promise<TableSchema | undefined> {
    const [table] = await this.sessions.shared((session) => readTables(session, database, [name]));
    if (table?.versioned)
      throw refusal(`${displayName(table)} is system-versioned, so its log mixes history with present rows`);
    return table;
  }

  readCascades(table: TableName): Promise<Cascade[]> {
    return this.sessions.shared((session) => readCascades(session, table)).catch(asAltered);
  }

  async prepare({ head, tail, root, alias, outputs }: Statement): Promise<PreparedQuery> {
    const { definitions } = await this.rehearse(`${head}FALSE${tail}`);
    const columns = definitions.map(parseColumn).map((column, id) => {
      const known = outputs.get(column.name.toLowerCase());
      return { id, name: column.name, type: resultType(column, known), nullable: true, known };
    });
    const reader = new TextRowReader({ ...root, columns });
    const isArray = columns.map(({ known }) => known?.document === "rows");
    const hasArrays = isArray.includes(true);
    // Only these need another expression to show every digit, and a derived table may cost a copy of the result.
    const isRounded = columns.some(
      ({ type }) => type.kind === "float" || (type.kind === "double" && type.digits),
    );
    const key = keyNames(root, alias);
    return {
      columns: columns.map(({ name, type }) => ({ name, type })),
      read: async (keys): Promise<Result | undefined> => {
        const sql = head + isAmong(key, keys) + tail;
        const mostBytes = keys.length > 1 ? MOST_BYTES : 64 * MOST_BYTES;
        const answer = await this.select(
          isRounded ? `SELECT ${reader.selectList} FROM (${sql}) result` : sql,
          mostBytes,
        );
        if (answer.bytes > mostBytes) {
          if (keys.length > 1) return undefined;
          throw new RowbridgeError("bad-row", "the query gives more than 1 GiB for this root");
        }
        const shape = JSON.stringify(answer.definitions.map(parseColumn));
        if (answer.definitions.length !== columns.length) return { rows: [], bytes: 0, shape };
        const rows = answer.rows.map((raw) => reader.row(raw));
        return {
          rows: hasArrays ? rows.map((row) => new ArraysRow(row as OffsetRow, isArray)) : rows,
          bytes: answer.bytes,
          shape,
        };
      },
    };
  }

  async check(root: TableSchema, lookup: Lookup): Promise<void> {
    const columns = identityColumns(root).map((place) => root.columns[place]!.name);
    const count = "pieces" in lookup ? lookup.pieces.length - 1 : lookup.seeded.length;
    const seed = Array<string>(count).fill("null").join();
    await this.rehearse(searchSql({ root, columns, lookup, seeds: [seed, seed], limit: 0 }));
  }

  async find(search: Search): Promise<Row[]> {
    const { root } = search;
    const columns = search.columns.map((name) => root.columns.find((column) => column.name === name)!);
    const reader = new TextRowReader({ ...root, columns });
    return (await this.select(searchSql(search), Infinity)).rows.map((raw) => reader.row(raw));
  }

  /** On a connection of its own, since it may come at any time. */
  private async rehearse(sql: string): Promise<Answer> {
    try {
      return await this.sessions.briefly(async (session) => {
        await startReading(session);
        return answerOf(session, sql, Infinity);
      });
    } catch (error) {
      const report = serverReport(error);
      if (!report || !hasCode(error, "failed")) throw error;
      if (report.errno === 1146) asAltered(error);
      throw refusal(
        NO_FUNCTION.has(report.errno)
          ? "it calls a function that is not built in: a misspelt one, or a stored one, whose reads the log can't show; write its body into the query"
          : `the server refuses it: ${report.text} (error ${report.errno})`,
      );
    }
  }

  private async select(sql: string, mostBytes: number): Promise<Answer> {
    if (!this.reading || this.reading.packets.closed) {
      this.reading = await this.sessions.another();
      await startReading(this.reading);
      this.reading.timeoutMs = PATIENCE_MS;
    }
    const answer = await answerOf(this.reading, sql, mostBytes).catch((error: unknown) => {
      const report = serverReport(error);
      if (!report || !ROW_FAULTS.has(report.errno)) return asAltered(error);
      throw new RowbridgeError("bad-row", `the query fails: ${report.text} (error ${report.errno})`, {
        remedy: "Mend the query or the rows.",
      });
    });
    const warnings = answer.warnings > 0 ? await this.reading.select("SHOW WARNINGS") : [];
    const cut = warnings.find(({ Code }) => CUTS.has(Code!));
    if (!cut) return answer;
    throw new RowbridgeError("bad-row", `the server cut a value short: ${cut.Message}`, {
      remedy: "Raise the server's max_allowed_packet, or gather fewer rows.",
    });
  }
}

/** Stops reading, and so closes the session, once it has more than `mostBytes`. */
async function answerOf(session: Session, sql: string, mostBytes: number): Promise<Answer> {
  const answer: Answer = { rows: [], bytes: 0, definitions: [], warnings: 0 };
  for await (const group of session.stream(Buffer.from(sql), answer)) {
    for (const row of group) {
      answer.rows.push(row);
      answer.bytes += row.end - row.start;
    }
    if (answer.bytes > mostBytes) break;
  }
  return answer;
}

/** The lane then works the query out again, which tells whether it still fits. */
function asAltered(error: unknown): never {
  if (!ALTERED.has(serverReport(error)?.errno ?? 0)) throw error;
  throw new RowbridgeError("unavailable", `a query's table has changed: ${(error as Error).message}`);
}

/** An outer join, or a subquery with no row, gives NULL for an array that it never gathered. */
class ArraysRow implements Row {
  constructor(
    private readonly row: OffsetRow,
    private readonly isArray: readonly boolean[],
  ) {}

  write(column: number, sink: ValueSink): void {
    if (this.isArray[column] && this.row.startOf(column) === NULL_VALUE)
      sink.json(EMPTY_ARRAY, 0, EMPTY_ARRAY.length);
    else this.row.write(column, sink);
  }
}
