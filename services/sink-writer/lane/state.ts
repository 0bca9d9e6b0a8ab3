import type { TrailClock } from "../audit/clock.js";
import type { TableSchema } from "../rows/schema.js";
import type { TableEvent } from "./source.js";
import type { Destination } from "./target.js";

const SOURCE_PREFIX = "source/";
export const DESTINATION_PREFIX = "destination/";

export interface TableRecord {
  /** The definition that the target was last made ready for. Absent until then. */
  readonly bound?: TableSchema;
  /** A digest of each rule that had a route at that time. */
  readonly rules?: readonly string[];
  /** What happened to the table's rows at the checkpoint's position, and has not been followed yet. */
  readonly pending?: Exclude<TableEvent["kind"], "altered" | "dropped">;
}

export interface DestinationRecord extends Destination {
  /** The id of its source table, if it `outlivesTable`. */
  readonly table?: string;
  /** That table is gone. */
  readonly orphaned?: true;
  /** The log itself brings the fresh copy, and has not shown its end yet. */
  readonly awaitsCopy?: true;
}

export interface CopyJob {
  readonly cursor?: string;
  readonly rowsCopied: number;
}

type Stage = (part: string, text: string | undefined) => void;

/** Records that are kept in the checkpoint, one to a part. */
export class Records<T> {
  private readonly records = new Map<string, T>();

  constructor(
    private readonly prefix: string,
    parts: ReadonlyMap<string, string>,
    private readonly stage: Stage,
  ) {
    for (const [part, text] of parts) {
      if (part.startsWith(prefix)) this.records.set(part.slice(prefix.length), JSON.parse(text) as T);
    }
  }

  get all(): ReadonlyMap<string, T> {
    return this.records;
  }

  get(name: string): T | undefined {
    return this.records.get(name);
  }

  set(name: string, record: T): void {
    this.records.set(name, record);
    this.stage(this.prefix + name, JSON.stringify(record));
  }

  /** Moves the record behind the others in `all`. The order is not stored. */
  postpone(name: string): void {
    const record = this.records.get(name);
    if (this.records.delete(name)) this.records.set(name, record!);
  }

  delete(name: string): void {
    if (this.records.delete(name)) this.stage(this.prefix + name, undefined);
  }
}

/**
 * What a lane remembers beside its position. A change is staged in the open batch, so it is
 * committed with the writes that were added in the same synchronous step, or not at all.
 */
export class LaneState {
  /** By table id. A dropped table keeps its record, since its rows stay in the target. */
  readonly tables: Records<TableRecord>;
  /** By table id. */
  readonly copies: Records<CopyJob>;
  /** By table id: why it needs a fresh copy that has yet to start. */
  readonly owed: Records<string>;
  readonly destinations: Records<DestinationRecord>;
  /** The id of the snapshot request that was last served, by the table that it named. */
  readonly served: Records<string>;
  /** By the id of the table that audit records name. */
  readonly clocks: Records<TrailClock>;
  /** What each join has yet to refresh, as one text in several pieces. */
  readonly stale: Records<string>;
  /** The source's own parts, as the checkpoint held them. */
  readonly sourceParts = new Map<string, string>();

  constructor(
    parts: ReadonlyMap<string, string>,
    private readonly stage: Stage,
  ) {
    this.tables = new Records("table/", parts, stage);
    this.copies = new Records("copy/", parts, stage);
    this.owed = new Records("owed/", parts, stage);
    this.destinations = new Records(DESTINATION_PREFIX, parts, stage);
    this.clocks = new Records("clock/", parts, stage);
    this.stale = new Records("stale/", parts, stage);
    this.served = new Records("served/", parts, stage);
    for (const [part, text] of parts) {
      if (part.startsWith(SOURCE_PREFIX)) this.sourceParts.set(part.slice(SOURCE_PREFIX.length), text);
    }
  }

  stageSourceParts(parts: ReadonlyMap<string, string | undefined>): void {
    for (const [part, text] of parts) this.stage(SOURCE_PREFIX + part, text);
  }

  forgetSource(): void {
    for (const part of this.sourceParts.keys()) this.stage(SOURCE_PREFIX + part, undefined);
    this.sourceParts.clear();
  }
}
