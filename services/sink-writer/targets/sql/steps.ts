import { OnDelete, TableMode } from "../../../../lib/gen/rowbridge/config/v1/resources.js";
import type { Binding, Destination, Write } from "../../lane/target.js";
import type { Row } from "../../rows/row.js";
import type { Syntax } from "./syntax.js";
import type { WritePlan } from "./write-plan.js";

export interface PlannedBinding extends Binding {
  readonly plan: WritePlan;
  /** Equal for two rows only if their keys are the same bytes. */
  readonly keyOf: (row: Row) => number | string;
}

export type Action =
  /** Apply `on_delete`. */
  | "remove"
  /** Insert, or update the row that is there. */
  | "put"
  | "insert"
  /** Insert, or keep the row that is there. */
  | "insert-absent"
  | "update"
  /** Give the first row's target the key and values of the second. */
  | "move";

/** One action on rows in turn. */
export interface Step<B extends PlannedBinding> {
  readonly binding: B;
  readonly destination: Destination;
  readonly action: Action;
  readonly rows: Row[];
  /** No two of the rows have the same key. */
  readonly distinct?: true;
}

/** Turns changes into few steps that leave the tables as the changes would, one by one. */
export function planSteps<B extends PlannedBinding>(writes: readonly Write<B>[]): Step<B>[] {
  const groups = new Map<object | undefined, Write<B>[]>();
  for (const write of writes) {
    const { table, ordered } = write.binding.plan;
    // A trigger may read or write any other table.
    if (table.hasTriggers) return inOrder(writes);
    const group = groups.get(ordered ? undefined : table);
    if (group) group.push(write);
    else groups.set(ordered ? undefined : table, [write]);
  }
  return [...groups.values()].flatMap((group) => compacted(group) ?? inOrder(group));
}

/**
 * Keeps the last change of each key in one table, unless two routes touch the same key.
 * Removals come first, so a key that only the collation finds equal to a removed one survives.
 */
function compacted<B extends PlannedBinding>(writes: readonly Write<B>[]): Step<B>[] | undefined {
  const seenByDestination = new Map<string, Map<number | string, B>>();
  const survivors = new Map<B, { removed: Step<B>; put: Step<B> }>();
  for (let place = writes.length - 1; place >= 0;) {
    const { binding, destination } = writes[place]!;
    if (!binding.plan.compacts) return undefined;
    const seen = seenByDestination.get(binding.destination) ?? new Map<number | string, B>();
    seenByDestination.set(binding.destination, seen);
    const steps = survivors.get(binding) ?? {
      removed: { binding, destination, action: "remove", rows: [] },
      put: { binding, destination, action: "put", rows: [], distinct: true },
    };
    survivors.set(binding, steps);
    if (!marksAlike(steps.put.destination, destination)) return undefined;
    const keep = (row: Row, step: Step<B>): boolean => {
      const key = binding.keyOf(row);
      const later = seen.get(key);
      if (later) return later === binding;
      seen.set(key, binding);
      step.rows.push(row);
      return true;
    };
    const removes = binding.plan.onDelete === OnDelete.DELETE;
    for (; place >= 0; place--) {
      const write = writes[place]!;
      if (write.binding !== binding || !marksAlike(write.destination, destination)) break;
      if (write.after && !keep(write.after, steps.put)) return undefined;
      if (write.before && removes && !keep(write.before, steps.removed)) return undefined;
    }
  }
  const all = [...survivors.values()].reverse();
  const steps = [...all.map(({ removed }) => removed), ...all.map(({ put }) => put)];
  for (const step of steps) step.rows.reverse();
  return steps.filter((step) => step.rows.length > 0);
}

function inOrder<B extends PlannedBinding>(writes: readonly Write<B>[]): Step<B>[] {
  const steps: Step<B>[] = [];
  for (const { binding, destination, change, before, after } of writes) {
    const add = (action: Action, row: Row): void => {
      const last = steps.at(-1);
      if (last?.binding === binding && last.action === action && marksAlike(last.destination, destination)) {
        last.rows.push(row);
      } else {
        steps.push({ binding, destination, action, rows: [row] });
      }
    };
    const { mode, onDelete, ordered, key } = binding.plan;
    const stays = key.length > 0 && !!before && !!after && binding.keyOf(before) === binding.keyOf(after);
    if (before && !stays && onDelete !== OnDelete.IGNORE) {
      if (after && ordered && key.length > 0 && onDelete === OnDelete.DELETE && mode !== TableMode.PATCH) {
        steps.push({ binding, destination, action: "move", rows: [before, after] });
        continue;
      }
      add("remove", before);
    }
    if (!after) continue;
    if (key.length === 0) add("insert", after);
    else if (mode === TableMode.PATCH) add("update", after);
    else if (mode === TableMode.INSERT_IGNORE) add(stays ? "update" : "insert-absent", after);
    else if (mode === TableMode.INSERT && change.kind !== "copy") add(stays ? "update" : "insert", after);
    else add("put", after);
  }
  return steps;
}

/** The start of the statement that applies `on_delete`, up to its condition. Nothing if there is nothing to do. */
export function removalHead(syntax: Syntax, { table, onDelete, clearable }: WritePlan): string | undefined {
  if (onDelete === OnDelete.DELETE) return `DELETE FROM ${syntax.table(table.name)} WHERE `;
  if (clearable.length === 0) return undefined;
  const cleared = clearable.map(({ to }) => `${syntax.name(to.name)}=NULL`);
  return `UPDATE ${syntax.table(table.name)} SET ${cleared.join(",")} WHERE `;
}

export function lastOfEachKey(rows: readonly Row[], keyOf: PlannedBinding["keyOf"]): Row[] {
  return [...new Map(rows.map((row) => [keyOf(row), row])).values()];
}

function marksAlike(one: Destination, other: Destination): boolean {
  return one.generation === other.generation && one.marking === other.marking;
}
