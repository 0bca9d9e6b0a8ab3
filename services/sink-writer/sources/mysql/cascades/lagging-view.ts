import type { Session } from "../../../mysql/session.js";
import type { Change } from "../../../rows/row.js";
import type { TableSchema } from "../../../rows/schema.js";
import { isAtOrAfter, type LogMark } from "../binlog/position.js";
import type { KeyedTable } from "./key-graph.js";
import { PastRows } from "./past-rows.js";

const MOST_MIB = 32;
export const TOO_LARGE = `more than ${MOST_MIB} MiB of rows changed at once`;
/** The application's queries would queue behind DDL that waits, so a stalled stream loses its view instead. */
const LONGEST_LOCK_MS = 5000;

/** Where the change was logged. */
export function markOf({ origin }: Change): LogMark {
  return origin as LogMark;
}

/**
 * A consistent snapshot that the stream has passed, or will, with what the stream has shown since.
 * It holds every transaction before `from` and none after `until`. Those between need not be told
 * apart, since the stream's last word on a row is at least as new as the snapshot's.
 */
export class LaggingView {
  readonly openedAt = Date.now();
  /** Both are set once the snapshot is open. */
  session: Session | undefined;
  until: LogMark | undefined;
  /** Why it closed its own session, if it did. */
  lapse: string | undefined;

  private lockLimit: NodeJS.Timeout | undefined;
  private bytes = 0;
  /** Most views are never asked, so changes are only kept until one is. */
  private readonly unapplied = new Map<KeyedTable, Change[]>();
  private readonly tables = new Map<KeyedTable, PastRows>();
  private hasNoted = false;

  constructor(
    public from: LogMark,
    private readonly onCharge: (bytes: number) => void,
  ) {}

  /** Whether it has read a table, and so holds a lock that DDL would wait for. */
  get holdsLocks(): boolean {
    return this.lockLimit !== undefined;
  }

  get isFull(): boolean {
    return this.bytes > MOST_MIB << 20;
  }

  note(table: KeyedTable, change: Change): void {
    if (!isAtOrAfter(markOf(change), this.from)) return;
    const changes = this.unapplied.get(table);
    if (changes) changes.push(change);
    else this.unapplied.set(table, [change]);
    this.hasNoted = true;
  }

  /** A change that was noted keeps its whole batch in memory. */
  endBatch(bytes: number): void {
    if (this.hasNoted) this.bytes += bytes;
    this.hasNoted = false;
  }

  rowsOf(table: KeyedTable, schema: TableSchema): PastRows {
    this.lockLimit ??= setTimeout(() => {
      this.lapse = `the pipeline was more than ${LONGEST_LOCK_MS / 1000} s behind`;
      this.session!.close();
    }, LONGEST_LOCK_MS).unref();
    let rows = this.tables.get(table);
    if (!rows) {
      rows = new PastRows(schema, { session: this.session!, charge: (bytes) => this.charge(bytes) });
      this.tables.set(table, rows);
    }
    for (const change of this.unapplied.get(table) ?? []) {
      if (change.table !== schema) throw new Error("its rows in the log do not fit its definition");
      if (isAtOrAfter(markOf(change), this.from)) rows.apply(change);
    }
    this.unapplied.delete(table);
    return rows;
  }

  noteUnlocked(): void {
    clearTimeout(this.lockLimit);
    this.lockLimit = undefined;
  }

  /** Counts rows that are not in the log. Throws once there are too many. */
  charge(bytes: number): void {
    this.bytes += bytes;
    this.onCharge(bytes);
    if (this.isFull) throw new Error(TOO_LARGE);
  }
}
