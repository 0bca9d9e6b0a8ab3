import { isDeepStrictEqual } from "node:util";
import type { Binding } from "../../lane/target.js";
import { tableId } from "../../rows/schema.js";
import { routeForm } from "../../rules/route-form.js";
import type { Route } from "../../rules/route.js";
import { bytesOf, type Bytes } from "../../redis/keys.js";
import { Kind } from "./entry.js";
import type { Layout } from "./layout.js";

export interface RedisBinding extends Binding {
  readonly layout: Layout;
  /** The table whose ledger lists the route's entries. Absent if they are never swept. */
  readonly table: Bytes | undefined;
}

export function bindingOf(
  route: Route,
  layout: Layout,
  previous: Route | undefined,
): Omit<RedisBinding, "empty"> {
  const holdsRows = layout.kind !== Kind.counter && !layout.invalidates;
  const sweepable = holdsRows && route.takesAllChanges;
  // A query shares its root's ledger, since it may take over the keys of a plain rule.
  const table = tableId({ ...route.source, query: undefined });
  return {
    route,
    layout,
    table: sweepable ? bytesOf(table) : undefined,
    destination: sweepable ? table : `${table} ${route.field}`,
    holdsRows,
    sweepable,
    outlivesTable: sweepable,
    stale:
      holdsRows &&
      previous !== undefined &&
      !isDeepStrictEqual(formOf(previous, layout), formOf(route, layout)),
  };
}

function formOf(route: Route, layout: Layout): unknown {
  const { redis } = route.rule;
  const templates = [redis?.key, redis?.field, redis?.member, redis?.value, redis?.score];
  return routeForm(route, { templates, usesColumns: layout.writesColumns, usesKey: !redis?.key });
}
