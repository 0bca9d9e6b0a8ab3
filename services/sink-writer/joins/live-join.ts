import { AbsentValue, type Change, type Row } from "../rows/row.js";
import { findColumn, tableId, type TableSchema } from "../rows/schema.js";
import { IdentityRow, type Value } from "../rows/value.js";
import { Backlog, ROOT_KEYS } from "./backlog.js";
import type { Plan } from "./plan.js";
import type { Trigger } from "./triggers.js";
import { differ, tupleOf, valuesOf, type Tuple } from "./tuple.js";

/** Above this many remembered removals, the stream waits for the round to end. */
const MOST_REMOVED = 50_000;

/** A trigger, on one definition of its table. Places are absent if that definition lacks one of the columns. */
interface Watch {
  readonly place: number;
  readonly trigger: Trigger;
  readonly compared: readonly number[] | undefined;
  readonly seed: readonly number[] | undefined;
  readonly identity: readonly number[] | undefined;
}

/** Turns the stream's changes into one plan's backlog. */
export class LiveJoin {
  readonly id: string;
  readonly backlog: Backlog;
  /** The identities that the stream has removed since the round began. A read may be older than that. */
  readonly removed = new Set<Tuple>();
  /** Whether the target has been made ready for it. Until then, a copy is still to come. */
  isBound = false;
  /** Another plan has taken over its backlog. */
  isRetired = false;

  private readonly watches = new WeakMap<TableSchema, Watch[]>();

  constructor(
    readonly plan: Plan,
    /** Whether other lanes may write the same roots. */
    readonly isContested: boolean,
    storedBacklog: string,
  ) {
    this.id = tableId(plan.schema);
    this.backlog = new Backlog(plan.signature, storedBacklog);
  }

  get holdsManyRemovals(): boolean {
    return this.removed.size > MOST_REMOVED;
  }

  /** Gives the removals that need no read: of roots that were deleted, or that the target now knows by other values. */
  note(changes: readonly Change[]): Change[] {
    const removals: Change[] = [];
    for (const change of changes) {
      for (const watch of this.watchesOf(change.table)) {
        try {
          if (fires(watch, change)) this.follow(watch, change, removals);
        } catch (error) {
          if (!(error instanceof AbsentValue)) throw error;
          this.loseTrack(watch.place);
        }
      }
    }
    return removals;
  }

  /** A trigger's table changed in rows that can't be told. */
  loseTrack(place: number): void {
    if (place === ROOT_KEYS || this.plan.triggers[place]!.action === "recopy") this.backlog.owes = "copy";
    else this.backlog.rescan();
  }

  /** Its row has only the identity, and NULL elsewhere. */
  removalOf(identity: Tuple): Change {
    const {
      schema: table,
      identity: { places },
    } = this.plan;
    const values: Value[] = [];
    for (const [part, value] of valuesOf(identity).entries()) values[places[part]!] = value;
    return { table, kind: "delete", before: new IdentityRow(table.columns, values), after: undefined };
  }

  private follow(watch: Watch, { before, after }: Change, removals: Change[]): void {
    const { place, trigger, seed, identity } = watch;
    const { action } = trigger;
    if (action === "rescan" || action === "recopy" || !seed || !identity) return this.loseTrack(place);
    if (place === ROOT_KEYS && before && (!after || differ(before, after, identity))) {
      const old = tupleOf(before, identity);
      this.removed.add(old);
      removals.push(this.removalOf(old));
    }
    const into = action === "keys" ? ROOT_KEYS : place;
    if (after) this.backlog.add(into, tupleOf(after, seed));
    const needsOld = place !== ROOT_KEYS || this.isContested;
    if (before && needsOld) this.backlog.add(into, tupleOf(before, seed));
  }

  private watchesOf(table: TableSchema): Watch[] {
    let watches = this.watches.get(table);
    if (watches) return watches;
    const placesOf = (names: readonly string[]): number[] | undefined => {
      const places = names.map((name) => findColumn(table.columns, name));
      return places.includes(-1) ? undefined : places;
    };
    watches = this.plan.triggers.flatMap((trigger, place) => {
      if (tableId(trigger.table) !== tableId(table)) return [];
      const identity = placesOf(place === ROOT_KEYS ? this.plan.identity.columns : []);
      return { place, trigger, compared: placesOf(trigger.onUpdate), seed: placesOf(trigger.seed), identity };
    });
    this.watches.set(table, watches);
    return watches;
  }
}

function fires({ trigger, compared }: Watch, { before, after }: Change): boolean {
  if (!before) return trigger.onInsert;
  return after ? !compared || mayDiffer(before, after, compared) : trigger.onDelete;
}

function mayDiffer(before: Row, after: Row, places: readonly number[]): boolean {
  try {
    return differ(before, after, places);
  } catch (error) {
    if (error instanceof AbsentValue) return true;
    throw error;
  }
}
