import { messageOf } from "../../../../../lib/errors.js";
import { differ, tupleOf, type Tuple } from "../../../joins/tuple.js";
import type { Change, Commit, Row, ValueSink } from "../../../rows/row.js";
import { findColumn, type TableSchema } from "../../../rows/schema.js";
import { readValue, writeValue, type Value } from "../../../rows/value.js";
import {
  actionOf,
  obstacleOf,
  reachOf,
  removesRows,
  type Cause,
  type KeyedTable,
  type Link,
} from "./key-graph.js";
import { markOf, TOO_LARGE } from "./lagging-view.js";
import { ROW_BYTES, type PastRows } from "./past-rows.js";
import type { Views } from "./views.js";

/** InnoDB fails a statement that cascades deeper than 15. */
const DEEPEST = 16;

export interface ExpansionHost {
  readonly views: Views;
  /** The table's definition at the stream's position. */
  schemaOf(table: KeyedTable): TableSchema | undefined;
  onRead(table: KeyedTable): void;
  /** Takes a change that a key made. */
  emit(table: KeyedTable, change: Change): void;
  doubt(table: KeyedTable, cause: string, commit: Commit | undefined): void;
}

/** A key, between one definition of its parent and the present one of its child. */
interface Fit {
  readonly child: TableSchema | undefined;
  readonly parentPlaces: readonly number[];
  readonly childPlaces: readonly number[];
  readonly obstacles: Record<Cause, string | undefined>;
  readonly reach: Record<Cause, ReadonlySet<KeyedTable>>;
}

/** What all the changes that follow from one logged change share. */
interface Root {
  readonly commit: Commit | undefined;
  count: number;
}

/** Does to the children what the storage engine did, and in its order: depth first. */
export class Expansion {
  private readonly fits = new WeakMap<TableSchema, Map<Link, Fit>>();

  constructor(private readonly host: ExpansionHost) {}

  /** Whether the change may set one of the table's keys off. */
  triggers({ links }: KeyedTable, change: Change): boolean {
    return change.kind !== "insert" && links.some((link) => this.isTriggered(link, change));
  }

  /** Reads in bulk, a level at a time, what `expand` will ask for. Only speed depends on it. */
  async preload(table: KeyedTable, changes: readonly Change[]): Promise<void> {
    for (const link of table.links) {
      const causes = changes.filter(
        (change) => this.isTriggered(link, change) && !this.hindrance(link, change),
      );
      if (causes.length === 0) continue;
      const { child } = this.fitOf(link, causes[0]!);
      let rows: Row[];
      try {
        const keys = causes.flatMap((change) => this.keyOf(link, change) ?? []);
        rows = await this.rowsOf(link, child!).load(link, keys);
      } catch {
        // `expand` meets the same fault, and knows what it costs.
        continue;
      }
      if (link.onDelete !== "cascade" || causes.every(({ kind }) => kind !== "delete")) continue;
      const deletes = rows.map((before): Change => ({
        table: child!,
        kind: "delete",
        before,
        after: undefined,
      }));
      await this.preload(link.child, deletes);
    }
  }

  expand(table: KeyedTable, change: Change): Promise<void> {
    const { stamp } = change;
    // The changes of a commit are counted by table, so these need a commit of their own to have names.
    const identity = `${stamp?.commit.identity} ${JSON.stringify(table.name)} ${stamp?.ordinal}`;
    return this.descend(table, change, {
      root: { commit: stamp && { ...stamp.commit, identity }, count: 0 },
      depth: 0,
    });
  }

  private async descend(
    table: KeyedTable,
    change: Change,
    { root, depth }: { root: Root; depth: number },
  ): Promise<void> {
    for (const link of table.links) {
      if (!this.isTriggered(link, change)) continue;
      const fit = this.fitOf(link, change);
      let fault = depth > DEEPEST ? "it leads in a circle" : this.hindrance(link, change);
      try {
        const key = fault ? undefined : this.keyOf(link, change);
        if (key !== undefined) {
          const rows = this.rowsOf(link, fit.child!);
          for await (const before of rows.referring(link, key)) {
            // A row was charged when it was read, but one batch may change it any number of times.
            if (before instanceof CascadedRow) this.host.views.current!.charge(ROW_BYTES);
            const effect = this.effectOf(link, change, { before, root });
            this.host.emit(link.child, effect);
            // This applies the effect, which a row that refers to itself must not meet again.
            this.rowsOf(link, fit.child!);
            if (link.child.links.length > 0)
              await this.descend(link.child, effect, { root, depth: depth + 1 });
          }
        }
      } catch (error) {
        fault = this.host.views.current?.lapse ?? messageOf(error);
      }
      if (!fault) continue;
      const cause = `the foreign key ${link.name} may have changed rows that the log does not show, and ${fault}`;
      for (const reached of fit.reach[causeOf(change)]) {
        this.host.views.spoil(reached, markOf(change));
        this.host.doubt(reached, cause, root.commit);
      }
    }
  }

  private isTriggered(link: Link, change: Change): boolean {
    if (!actionOf(link, causeOf(change))) return false;
    if (change.kind === "delete") return true;
    const { parentPlaces } = this.fitOf(link, change);
    try {
      return parentPlaces.includes(-1) || differ(change.before!, change.after!, parentPlaces);
    } catch {
      // The log left a column out.
      return true;
    }
  }

  private hindrance(link: Link, change: Change): string | undefined {
    const { views } = this.host;
    const obstacle = this.fitOf(link, change).obstacles[causeOf(change)];
    if (obstacle || !views.current) return obstacle ?? views.lack;
    if (views.current.isFull) return TOO_LARGE;
    return views.isSpoiled(link.child) ? "others had just gone unseen" : undefined;
  }

  /** Nothing refers to a key with a NULL in it. */
  private keyOf(link: Link, change: Change): Tuple | undefined {
    const { parentPlaces } = this.fitOf(link, change);
    const hasNull = parentPlaces.some((place) => readValue(change.before!, place) === null);
    return hasNull ? undefined : tupleOf(change.before!, parentPlaces);
  }

  private rowsOf({ child }: Link, schema: TableSchema): PastRows {
    this.host.onRead(child);
    return this.host.views.current!.rowsOf(child, schema);
  }

  private effectOf(link: Link, change: Change, { before, root }: { before: Row; root: Root }): Change {
    const { child, parentPlaces, childPlaces } = this.fitOf(link, change);
    const stamp = root.commit && { commit: root.commit, ordinal: root.count++ };
    const shared = { table: child!, before, origin: change.origin, stamp };
    if (removesRows(link, causeOf(change))) return { ...shared, kind: "delete", after: undefined };
    const values = new Map(before instanceof CascadedRow ? before.values : []);
    for (const [part, place] of parentPlaces.entries()) {
      if (actionOf(link, causeOf(change)) === "set-null") values.set(childPlaces[part]!, null);
      else if (differ(change.before!, change.after!, [place]))
        values.set(childPlaces[part]!, readValue(change.after!, place));
    }
    const base = before instanceof CascadedRow ? before.base : before;
    return { ...shared, kind: "update", after: new CascadedRow(child!, base, values) };
  }

  private fitOf(link: Link, { table: parent }: Change): Fit {
    const fits = this.fits.get(parent) ?? new Map<Link, Fit>();
    let fit = fits.get(link);
    if (fit) return fit;
    const child = this.host.schemaOf(link.child);
    fit = {
      child,
      parentPlaces: link.parentColumns.map((name) => findColumn(parent.columns, name)),
      childPlaces: link.columns.map((name) => findColumn(child?.columns ?? [], name)),
      obstacles: {
        delete: obstacleOf(link, "delete", { parent, child }),
        update: obstacleOf(link, "update", { parent, child }),
      },
      reach: { delete: reachOf(link, "delete"), update: reachOf(link, "update") },
    };
    this.fits.set(parent, fits.set(link, fit));
    return fit;
  }
}

function causeOf({ kind }: Change): Cause {
  return kind === "delete" ? "delete" : "update";
}

/** A row with other values in some columns. */
class CascadedRow implements Row {
  constructor(
    private readonly table: TableSchema,
    readonly base: Row,
    readonly values: ReadonlyMap<number, Value>,
  ) {}

  write(column: number, sink: ValueSink): void {
    const value = this.values.get(column);
    if (value === undefined) this.base.write(column, sink);
    else writeValue(value, this.table.columns[column]!.type, sink);
  }
}
