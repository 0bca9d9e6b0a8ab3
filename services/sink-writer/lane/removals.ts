import { RowbridgeError } from "../../../lib/errors.js";
import { Event, OnDelete, OnTruncate, type Rule } from "../../../lib/gen/rowbridge/config/v1/resources.js";
import { displayName, type TableSchema } from "../rows/schema.js";
import type { Route } from "../rules/route.js";

/** How a table can lose rows with no row events. */
export type Removal = keyof typeof CAUSES;

export function keepsRemovedRows({ onTruncate, events, table, index, audit }: Rule): boolean {
  if (audit) return true;
  const skipsDeletes = events.length > 0 && !events.includes(Event.DELETE);
  return onTruncate === OnTruncate.IGNORE || skipsDeletes || (table ?? index)?.onDelete === OnDelete.IGNORE;
}

const CAUSES = {
  emptied: "was truncated",
  created: "was dropped and created again",
  rewritten: "lost or gained rows with no row events, as when a partition is dropped",
  "copy-start": "is being sent afresh",
};

export function unfollowable(table: TableSchema, route: Route, cause: Removal): RowbridgeError {
  return new RowbridgeError(
    "unreadable-log",
    `${displayName(table)} ${CAUSES[cause]}, and ${route.field} can't tell which of the target's rows to remove (\`on_truncate: ignore\` keeps them all)`,
  );
}
