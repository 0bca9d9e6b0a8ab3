import { displayName, identityColumns, tableId } from "../rows/schema.js";
import type { Plan } from "./plan.js";
import { fullIdentityAdvice } from "../rules/old-values.js";

/** What makes a single change cost a read of a whole table. */
export function costWarnings({
  triggers,
  tables,
  root,
}: Pick<Plan, "triggers" | "tables" | "root">): string[] {
  const warnings = triggers.flatMap(({ table, action, cascade, onDelete }) => {
    if (typeof action === "string") {
      // Keys seldom change.
      if (!cascade || !onDelete || action === "keys") return [];
      return `the log leaves out what the foreign key ${cascade} does, so a delete from ${displayName(table)} refreshes every row`;
    }
    if ("pieces" in action) return [];
    // A lookup goes from the seed towards the root, so it enters each table by the columns that others point at.
    const entries = [...action.seeded, ...action.equalities.map(([, parent]) => parent)];
    return [root, ...action.tables].flatMap((name, place) => {
      const columns = entries.flatMap(([at, column]) => (at === place ? column : []));
      const converted = action.seeded.find(([at], part) => at === place && action.encodings?.[part]);
      if (converted)
        return `"${converted[1]}" of ${displayName(name)} is joined to a column of another collation, so a change to ${displayName(table)} may scan it`;
      const { indexes } = tables.get(tableId(name))!;
      if (indexes.some(({ parts }) => columns.includes(parts[0]?.name ?? ""))) return [];
      return `no index of ${displayName(name)} starts with "${columns[0]}", so a change to ${displayName(table)} scans it`;
    });
  });
  for (const trigger of triggers) {
    const table = tables.get(tableId(trigger.table))!;
    const key = identityColumns(table).map((place) => table.columns[place]!.name);
    const unknown = table.keyOnly && trigger.seed.find((name) => !key.includes(name));
    if (!unknown) continue;
    warnings.push(
      `the log lacks the old "${unknown}" of ${displayName(table)}, so an update or a delete there refreshes every row; ${fullIdentityAdvice(table)}`,
    );
  }
  return [...new Set(warnings)];
}
