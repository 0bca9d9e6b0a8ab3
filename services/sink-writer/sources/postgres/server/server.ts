import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import type { Endpoint } from "../../../../../lib/connection-url.js";
import { serverReport } from "../../../postgres/server-error.js";
import { Session, type TextRecord } from "../../../postgres/session.js";
import { describeTypes } from "../../../postgres/types.js";
import type { RelationFacts } from "../log/column-changes.js";
import { parseLsn } from "../log/position.js";
import type { Relation } from "../log/relation.js";
import { readPresent } from "./present-tables.js";

/** The application's own writes queue behind a lock that we wait for. */
const LOCK_MS = 100;
const FLUSH_WAIT_MS = 10;
/** A server sends nothing until it has a lock or has sorted, and to try again would be no faster. */
export const PATIENCE_MS = 600_000;
/** ORDER BY finds an extension's order by the type, and `>` only by the path: citext would be compared as text. */
const KEY_OPERATORS = `SELECT set_config('search_path', concat_ws(',', nullif(current_setting('search_path'), ''),
    string_agg(DISTINCT opcnamespace::regnamespace::text, ',')), false)
  FROM pg_opclass WHERE opcdefault AND opcnamespace <> 'pg_catalog'::regnamespace`;

export interface ServerOptions {
  readonly endpoint: Endpoint;
  /** Of the slot and the publication. The lane's sessions bear it too. */
  readonly slot: string;
  readonly timeoutMs: number;
  readonly signal: AbortSignal;
}

export function isLockTimeout(error: unknown): boolean {
  return serverReport(error)?.state === "55P03";
}

/** One database, through a session that short statements share. */
export class Server {
  private readonly inTurn = pLimit(1);
  /** Transactions that the stream has given, and that a SELECT has not been seen to show. */
  private unseen: number[] = [];

  private constructor(
    readonly options: ServerOptions,
    private readonly session: Session,
  ) {}

  static async open(options: ServerOptions): Promise<Server> {
    return new Server(options, await connect(options, `lock_timeout = ${LOCK_MS}`));
  }

  get identity(): string {
    return this.session.identity;
  }

  get version(): number {
    return this.session.version;
  }

  shared<T>(use: (session: Session) => Promise<T>): Promise<T> {
    return this.inTurn(() => use(this.session));
  }

  select(sql: string): Promise<TextRecord[]> {
    return this.shared((session) => session.select(sql));
  }

  /** For reading rows. A policy that would hide some is an error there. */
  reading(lockMs = 0): Promise<Session> {
    return connect(
      this.options,
      `lock_timeout = ${lockMs}; SET row_security = off; SET default_transaction_read_only = on; ${KEY_OPERATORS}`,
    );
  }

  replication(): Promise<Session> {
    return connect(this.options, "lock_timeout = 0", true);
  }

  /** After every commit that a SELECT has shown, and somewhere that the stream will reach without more writes. */
  async logEnd(): Promise<bigint> {
    const read = async (place: string): Promise<bigint> =>
      parseLsn((await this.select(`SELECT pg_current_wal_${place}_lsn() AS lsn`))[0]!.lsn!);
    const end = await read("insert");
    if ((await read("flush")) >= end) return end;
    await sleep(FLUSH_WAIT_MS);
    // The stream has only what is flushed, and only a commit that wrote something forces that.
    if ((await read("flush")) < end)
      await this.select(
        "SET LOCAL synchronous_commit = local; SELECT pg_logical_emit_message(true, 'rowbridge', '')",
      );
    return end;
  }

  expect(xid: number): void {
    this.unseen.push(xid);
  }

  /** A commit reaches the log first, and with a synchronous standby much earlier. */
  awaitVisible(): Promise<void> {
    return this.awaitShown([...this.unseen]);
  }

  /**
   * The same for commits that an earlier run has applied. Which those are is not stored, so this waits for each
   * that a standby holds up, and for any transaction of which the account may not see whether it is one.
   */
  async awaitHeldCommits(): Promise<void> {
    const rows = await this.select(
      `SELECT backend_xid AS xid FROM pg_stat_activity
       WHERE current_setting('synchronous_standby_names') <> '' AND datname = current_database()
         AND backend_xid IS NOT NULL AND (wait_event = 'SyncRep' OR state IS NULL)`,
    );
    await this.awaitShown(rows.map(({ xid }) => Number(xid)));
  }

  private async awaitShown(xids: readonly number[]): Promise<void> {
    let wanted = xids;
    for (let pause = 1; wanted.length > 0; pause = Math.min(2 * pause, 200)) {
      wanted = wanted.filter(await this.forgetVisible());
      if (wanted.length > 0) await sleep(pause, undefined, { signal: this.options.signal });
    }
  }

  /** Gives a test of whether a transaction is still hidden. */
  async forgetVisible(): Promise<(xid: number) => boolean> {
    const [row] = await this.select("SELECT pg_current_snapshot() AS snapshot");
    const [, next, ...running] = row!
      .snapshot!.match(/\d+/g)!
      .map((xid) => Number(BigInt(xid) & 0xffffffffn));
    const isHidden = (xid: number): boolean => ((xid - next!) | 0) >= 0 || running.includes(xid);
    this.unseen = this.unseen.filter(isHidden);
    return isHidden;
  }

  /** Waits for an ALTER that is under way. */
  async factsOf(relation: Relation): Promise<RelationFacts> {
    await this.awaitVisible();
    for (;;) {
      try {
        return await this.shared(async (session) => {
          const [present] = await readPresent(session, [relation.oid], this.options.slot);
          return { relation, present, types: await describeTypes(session, relation.columns) };
        });
      } catch (error) {
        if (!isLockTimeout(error)) throw error;
      }
    }
  }
}

async function connect(options: ServerOptions, settings: string, replication = false): Promise<Session> {
  const session = await Session.open(options.endpoint, options.signal, { name: options.slot, replication });
  session.timeoutMs = options.timeoutMs;
  await session.run(`SET jit = off; SET idle_in_transaction_session_timeout = 0; SET ${settings}`);
  return session;
}
