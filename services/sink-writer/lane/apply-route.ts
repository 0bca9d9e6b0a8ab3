import { hasCode } from "../../../lib/errors.js";
import type { Change, Row } from "../rows/row.js";
import type { Route } from "../rules/route.js";
import type { Outlet, RoutingHost } from "./routing.js";
import { addRecord } from "./trail.js";

/** Adds the change to the open batch, if it passes the outlet's rule. */
export function applyRoute(change: Change, outlet: Outlet, host: RoutingHost): void {
  const { binding, group } = outlet;
  const { open } = host.outbox;
  if (change.kind === "copy" && !binding.holdsRows) return;
  const { route } = binding;
  try {
    if (!route.acts(change)) return;
    const after = change.after && route.holds(change.after) ? change.after : undefined;
    const before = route.source.query
      ? lostResult(change, after)
      : change.before && heldBefore(route, change.before);
    if (!before && !after) return;
    if (route.recorder) return addRecord(change, outlet, host);
    open.writes.push({ binding, destination: group.current, change, before, after });
    open.bytes += binding.addedBytes ?? 0;
  } catch (error) {
    if (!hasCode(error, "bad-row")) throw error;
    open.rejections.push({ write: { binding, change }, message: error.message, remedy: error.remedy });
  }
}

/** What a query gave before is unknown, so it counts as held. What a copy does not write is swept. */
function lostResult(change: Change, held: Row | undefined): Row | undefined {
  return held || change.kind === "copy" ? undefined : (change.before ?? change.after);
}

/** An old row that `where` fails on was parked, and must not hold up the change that mends it. */
function heldBefore(route: Route, row: Row): Row | undefined {
  try {
    return route.holds(row) ? row : undefined;
  } catch (error) {
    if (hasCode(error, "bad-row")) return row;
    throw error;
  }
}
