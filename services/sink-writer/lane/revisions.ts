import { createHash } from "node:crypto";
import { Rule, State } from "../../../lib/gen/rowbridge/config/v1/resources.js";
import { findColumn, type TableSchema } from "../rows/schema.js";
import { compileRoute, refuseRenamedExclusion } from "../rules/compile-route.js";
import type { Route } from "../rules/route.js";
import type { TableRecord } from "./state.js";
import type { RouteRevision } from "./target.js";

/** Pairs each new route of the table with the one that the target was last made ready for, if they differ. */
export function revisionsOf(
  routes: readonly Route[],
  schema: TableSchema,
  record: TableRecord | undefined,
): RouteRevision[] {
  let before = record?.bound;
  const isAnother = ["found", "arrived", "created", "replaced"].includes(record?.pending ?? "");
  if (before && isAnother) before = withIdsByName(before, schema);
  const isAltered = before && JSON.stringify(before) !== JSON.stringify(schema);
  return routes.map((route) => {
    const isSameRule = isAltered && record!.rules!.includes(digest(route.rule));
    if (isSameRule) refuseRenamedExclusion(route, before!);
    return {
      route,
      previous: isSameRule ? compileRoute(route.rule, route.field, before!) : undefined,
      known: before !== undefined,
    };
  });
}

/** Which other tables a rule selects makes no difference to this one. */
export function digest(rule: Rule): string {
  return createHash("sha256")
    .update(Rule.encode({ ...rule, from: [], state: State.UNSPECIFIED }).finish())
    .digest("base64url");
}

/** Another table has ids of its own, so the columns of the one that it replaced are matched by name. */
function withIdsByName(old: TableSchema, table: TableSchema): TableSchema {
  let unused = Math.max(...table.columns.map(({ id }) => id));
  const columns = old.columns.map((column) => ({
    ...column,
    id: table.columns[findColumn(table.columns, column.name)]?.id ?? ++unused,
  }));
  return { ...old, columns };
}
