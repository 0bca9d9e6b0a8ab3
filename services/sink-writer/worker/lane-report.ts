import {
  LaneState,
  type LaneStatus as StatusMessage,
  type PartitionStatus,
} from "../../../lib/gen/rowbridge/config/v1/status.js";
import { sumUp } from "../../../lib/lane-statuses.js";
import type { LaneStatus } from "../lane/status.js";
import type { RunningLane } from "./lane-set.js";

const STATES: Record<LaneStatus["state"], LaneState> = {
  starting: LaneState.STARTING,
  copying: LaneState.COPYING,
  streaming: LaneState.STREAMING,
  retrying: LaneState.RETRYING,
  stopped: LaneState.STOPPED,
};

export function laneReport(lane: RunningLane): { status: StatusMessage; partitions: PartitionStatus[] } {
  const partitions = (lane.partitions?.() ?? []).map(([partition, status]) => ({
    partition,
    worker: "",
    lane: statusMessage(status),
  }));
  return { status: sumUp([statusMessage(lane.status()), ...partitions.map((one) => one.lane)]), partitions };
}

function statusMessage({ state, rowsWritten, copy, lastError, ...rest }: LaneStatus): StatusMessage {
  const count = (rows: number): bigint => BigInt(Math.round(rows));
  return {
    ...rest,
    state: STATES[state],
    heldLogBytes: rest.heldLogBytes === undefined ? undefined : count(rest.heldLogBytes),
    notices: [...(rest.notices ?? [])],
    lastError,
    lastErrorTime: lastError?.time,
    rowsWritten: count(rowsWritten),
    copy: copy && { ...copy, rowsCopied: count(copy.rowsCopied), rowsEstimated: count(copy.rowsEstimated) },
  };
}
