import { LaneState, WorkerState } from "../../lib/gen/rowbridge/config/v1/status.js";
import { observe, tally } from "../../lib/gauges.js";
import { sumUp } from "../../lib/lane-statuses.js";
import { idOf } from "../../lib/resource-names.js";
import type { Coordinator } from "./coordinator.js";

/** Only the leader gives more than `rowbridge_leader`. */
export function observeCoordinator(coordinator: Coordinator, name: string): void {
  const own = { rowbridge_namespace: idOf(name) };
  observe("rowbridge.leader", "1 on the leading coordinator, and 0 on a standby", () => [
    [Number(coordinator.isLeading), own],
  ]);
  observe("rowbridge.workers", "Workers, by cluster and state", () =>
    tally(
      coordinator.placement()?.clusters.flatMap(({ cluster, workers }) =>
        workers.map(({ state }) => ({
          ...own,
          rowbridge_cluster: cluster,
          state: WorkerState[state].toLowerCase(),
        })),
      ),
    ),
  );
  observe("rowbridge.pipelines", "Pipelines that should run, by state", () =>
    tally(
      coordinator.placement()?.pipelines.map(({ lanes, workers, shortfall }) => {
        const waiting = shortfall && workers.length === 0 ? LaneState.UNPLACED : LaneState.STARTING;
        const state = lanes.length > 0 ? sumUp(lanes.map(({ status }) => status!)).state : waiting;
        return { ...own, state: LaneState[state].toLowerCase() };
      }),
    ),
  );
  observe("rowbridge.pipelines_short", "Pipelines that have fewer instances than they want", () => {
    const pipelines = coordinator.placement()?.pipelines;
    return pipelines ? [[pipelines.filter(({ shortfall }) => shortfall).length, own]] : [];
  });
}
