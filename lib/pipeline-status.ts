import { State } from "./gen/rowbridge/config/v1/resources.js";
import { LaneState, LaneStatus } from "./gen/rowbridge/config/v1/status.js";
import type { PipelinePlacement } from "./gen/rowbridge/coordinator/v1/coordinator.js";
import { sumUp } from "./lane-statuses.js";
import { isLive, isPublished, laneVersion, shouldRun, type ConnectedPipeline } from "./pipelines.js";

/** Joins what a pipeline should be doing with what the leader knows of it. */
export function laneStatusOf(
  connected: ConnectedPipeline,
  placed: PipelinePlacement | undefined,
): LaneStatus {
  const { pipeline } = connected;
  const reports = placed?.lanes ?? [];
  if (shouldRun(pipeline)) {
    // A lane from before the last change speaks for the old rules: it has not caught up with the new.
    const current = reports
      .filter(({ version }) => version === laneVersion(connected))
      .map(({ status }) => status!);
    if (current.length > 0)
      return sumUp(
        current.length < placed!.workers.length ? [...current, bare(LaneState.STARTING)] : current,
      );
    return bare(placed?.shortfall && placed.workers.length === 0 ? LaneState.UNPLACED : LaneState.STARTING);
  }
  // It may write until its lane has ended.
  if (reports.length > 0) return sumUp(reports.map(({ status }) => status!));
  if (placed?.workers.length) return bare(LaneState.STARTING);
  if (isLive(pipeline)) return bare(LaneState.PAUSED);
  const states = isPublished(pipeline) ? pipeline.rules.map(({ state }) => state) : [pipeline.state];
  return bare(states.includes(State.DRAFT) ? LaneState.DRAFT : LaneState.DISABLED);
}

function bare(state: LaneState): LaneStatus {
  return LaneStatus.create({ state });
}
