import pLimit from "p-limit";
import type { Endpoint } from "../../../../../lib/connection-url.js";
import { hasCode, RowbridgeError } from "../../../../../lib/errors.js";
import type {
  Cascade,
  Lookup,
  PreparedQuery,
  Querier,
  Result,
  Search,
  Statement,
} from "../../../joins/querier.js";
import { refusal } from "../../../joins/sql-tree.js";
import { quoteName, quoteText } from "../../../postgres/quoting.js";
import { serverReport } from "../../../postgres/server-error.js";
import { Session, type Field, type RawRow } from "../../../postgres/session.js";
import { describeTypes } from "../../../postgres/types.js";
import type { Row } from "../../../rows/row.js";
import {
  displayName,
  identityColumns,
  tableId,
  type TableName,
  type TableSchema,
} from "../../../rows/schema.js";
import { readPresent } from "../server/present-tables.js";
import { PATIENCE_MS } from "../server/server.js";
import { RowLayout } from "../values/text-row.js";
import { refuseUnloggedCalls } from "./calls.js";
import { isAmong, keyOf, searchSql } from "./key-sql.js";
import { tokenize } from "./lexer.js";

const MOST_BYTES = 16 << 20;
const READING = "SET default_transaction_read_only = on; SET row_security = off; SET jit = off";
/** A column, a table, a schema or an operator is not there, or a name has become ambiguous. */
const ALTERED = /^(42703|42P01|3F000|42883|42702)$/;
/** Too many rows in a subquery, a value that can't be computed, and one that is too large. */
const ROW_FAULTS = /^(21|22|54000)/;

interface Answer {
  readonly rows: RawRow[];
  fields: readonly Field[];
  bytes: number;
}

export async function openPostgresQuerier(
  endpoint: Endpoint,
  timeoutMs: number,
  signal: AbortSignal,
): Promise<Querier> {
  const connect = async (): Promise<Session> => {
    const session = await Session.open(endpoint, signal);
    session.timeoutMs = timeoutMs;
    await session.run(READING);
    return session;
  };
  return new PostgresQuerier(await connect(), connect);
}

class PostgresQuerier implements Querier {
  readonly serverIdentity: string;
  readonly tokenize = tokenize;
  readonly quoteName = quoteName;

  private readonly inTurn = pLimit(1);
  private readonly tables = new Map<string, TableSchema>();
  private reading: Session | undefined;

  /** `planning` serves the calls that may come at any time. */
  constructor(
    private planning: Session,
    private readonly connect: () => Promise<Session>,
  ) {
    this.serverIdentity = planning.identity;
  }

  readTable(name: TableName): Promise<TableSchema | undefined> {
    return this.plan(async (session) => {
      const [row] = await session.select(
        `SELECT c.oid, c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid) AS inherited
         FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
         WHERE n.nspname = ${quoteText(name.database)} AND c.relname = ${quoteText(name.name)}`,
      );
      if (row?.inherited === "t")
        throw refusal(
          `other tables inherit from ${displayName(name)}, and the log has their rows under their own names`,
        );
      const [present] = row ? await readPresent(session, [Number(row.oid)], "") : [];
      if (present) this.tables.set(tableId(name), present.table.schema);
      return present?.table.schema;
    });
  }

  /** The log shows all that a foreign key does. */
  readCascades(): Promise<Cascade[]> {
    return Promise.resolve([]);
  }

  async prepare({ head, tail, root, alias }: Statement): Promise<PreparedQuery> {
    const { fields } = await this.rehearse(`${head}FALSE${tail}`);
    const types = await this.plan((session) => describeTypes(session, fields));
    const columns = fields.map(({ name }, id) => ({ id, name, nullable: true, ...types[id]! }));
    const layout = new RowLayout(columns);
    const key = keyOf(root, alias);
    return {
      columns,
      read: async (keys): Promise<Result | undefined> => {
        const answer = await this.select(
          head + isAmong(key, keys) + tail,
          keys.length > 1 ? MOST_BYTES : Infinity,
        );
        if (keys.length > 1 && answer.bytes > MOST_BYTES) return undefined;
        const shape = JSON.stringify(answer.fields);
        if (answer.fields.length !== columns.length) return { rows: [], bytes: 0, shape };
        return { rows: answer.rows.map((raw) => layout.rowOf(raw)), bytes: answer.bytes, shape };
      },
    };
  }

  async check(root: TableSchema, lookup: Lookup): Promise<void> {
    const columns = identityColumns(root).map((place) => root.columns[place]!.name);
    const count = "pieces" in lookup ? lookup.pieces.length - 1 : lookup.seeded.length;
    const seed = Array<string>(count).fill("null").join();
    await this.rehearse(this.sqlOf({ root, columns, lookup, seeds: [seed, seed], limit: 0 }));
  }

  async find(search: Search): Promise<Row[]> {
    const layout = new RowLayout(
      search.columns.map((name) => search.root.columns.find((one) => one.name === name)!),
    );
    return (await this.select(this.sqlOf(search), Infinity)).rows.map((raw) => layout.rowOf(raw));
  }

  private sqlOf(search: Search): string {
    return searchSql(search, (name) => this.tables.get(tableId(name))!);
  }

  private plan<T>(use: (session: Session) => Promise<T>): Promise<T> {
    return this.inTurn(async () => {
      if (this.planning.messages.isClosed) this.planning = await this.connect();
      return use(this.planning);
    });
  }

  private rehearse(sql: string): Promise<Answer> {
    return this.plan(async (session) => {
      await refuseUnloggedCalls(session, sql);
      return answerOf(session, sql, Infinity).catch((error: unknown) => {
        const report = serverReport(error);
        if (!report || !(hasCode(error, "failed") || report.state === "25006")) throw error;
        throw refusal(`the server refuses it: ${report.text} (error ${report.state})`);
      });
    });
  }

  private async select(sql: string, mostBytes: number): Promise<Answer> {
    if (!this.reading || this.reading.messages.isClosed) this.reading = await this.connect();
    this.reading.timeoutMs = PATIENCE_MS;
    return answerOf(this.reading, sql, mostBytes).catch((error: unknown) => {
      const { state = "", text = "" } = serverReport(error) ?? {};
      // The lane then works the query out again, which tells whether it still fits.
      if (ALTERED.test(state))
        throw new RowbridgeError("unavailable", `a query's table has changed: ${text}`);
      if (!ROW_FAULTS.test(state)) throw error;
      throw new RowbridgeError("bad-row", `the query fails: ${text} (error ${state})`, {
        remedy: "Mend the query or the rows.",
      });
    });
  }
}

/** Stops reading, and so closes the session, once it has more than `mostBytes`. */
async function answerOf(session: Session, sql: string, mostBytes: number): Promise<Answer> {
  const answer: Answer = { rows: [], fields: [], bytes: 0 };
  for await (const group of session.stream(sql, (fields) => (answer.fields = fields))) {
    for (const row of group) answer.rows.push(row);
    answer.bytes += group.reduce((sum, { start, end }) => sum + end - start, 0);
    if (answer.bytes > mostBytes) break;
  }
  return answer;
}
