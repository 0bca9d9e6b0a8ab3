import type { SourceBatch, TableEvent } from "../../../lane/source.js";
import type { Change, Commit } from "../../../rows/row.js";
import type { Applied, LogCursor, LogMark } from "./position.js";

/** A batch is cut once it covers this much of the log, or when nothing more has arrived. */
const BATCH_BYTES = 256 << 10;

export interface MarkedBatch extends SourceBatch {
  readonly mark: LogMark;
  /** The statement that ends it, if the decoder's `watch` heeds it. */
  readonly statement: string | undefined;
  /** Ids of watched tables whose changes were lost, or undone after they were handed on. */
  readonly doubted: readonly string[];
}

/** Gathers what the decoder has finished with, and cuts it into batches at the cursor's position. */
export class Batcher {
  readonly ready: MarkedBatch[] = [];
  readonly parts = new Map<string, string | undefined>();
  changes: Change[] = [];
  statement: string | undefined;
  doubted: readonly string[] = [];
  bytes = 0;
  loggedAt: number | undefined;
  /** The first position is always worth saving. */
  echo = false;

  constructor(private readonly cursor: LogCursor) {}

  get isFull(): boolean {
    return this.bytes >= BATCH_BYTES;
  }

  cut(applied: Applied | undefined, tableEvents: readonly TableEvent[] = [], commit?: Commit): void {
    this.ready.push({
      changes: this.changes,
      tableEvents,
      commit,
      position: this.cursor.position(applied),
      mark: this.cursor.mark,
      statement: this.statement,
      doubted: this.doubted,
      parts: new Map(this.parts),
      bytes: this.changes.length > 0 ? this.bytes : 0,
      loggedAt: this.loggedAt,
      echo: this.echo,
    });
    this.parts.clear();
    this.changes = [];
    this.statement = undefined;
    this.doubted = [];
    this.bytes = 0;
    this.echo = true;
  }
}
