import type { Rejection } from "../../lane/target.js";
import { displayName, type Column } from "../../rows/schema.js";
import type { WritePlan } from "./write-plan.js";

export type Refusal = Omit<Rejection, "write">;

/** `cause` is what the server said, and `index` is the name of the key, if it gave that. */
export function duplicateRefusal(
  { table, numbered }: WritePlan,
  index: string | undefined,
  cause: string,
): Refusal {
  const parts = table.indexes.find(({ name }) => name === index)?.parts ?? [];
  const names = parts.map(({ name }) => `"${name ?? "an expression"}"`).join(", ") || "unique key";
  const message = `another row of ${displayName(table)} has the same ${names}: ${cause}`;
  const remedy = parts.some(({ name }) => numbered && name === numbered.name)
    ? "Raise the sequence's `start` above the table's highest ID."
    : "Remove that row, or drop the unique key.";
  return { message, remedy };
}

export function valueRefusal({ table }: WritePlan, column: Column | undefined, cause: string): Refusal {
  if (!column) return { message: `${displayName(table)} refuses the row: ${cause}` };
  const message = `column "${column.name}" does not fit ${displayName(table)}.${column.name}: ${cause}`;
  return { message, remedy: "Widen the column." };
}
