import { LaneState, type LaneStatus as StatusMessage } from "../../../lib/gen/rowbridge/config/v1/status.js";
import type { LaneStatus } from "../lane/status.js";

const STATES: Record<LaneStatus["state"], LaneState> = {
  starting: LaneState.STARTING,
  copying: LaneState.COPYING,
  streaming: LaneState.STREAMING,
  retrying: LaneState.RETRYING,
  stopped: LaneState.STOPPED,
};

export function statusMessage({ state, rowsWritten, copy, lastError, ...rest }: LaneStatus): StatusMessage {
  const count = (rows: number): bigint => BigInt(Math.round(rows));
  return {
    ...rest,
    state: STATES[state],
    lastError,
    lastErrorTime: lastError?.time,
    rowsWritten: count(rowsWritten),
    copy: copy && { ...copy, rowsCopied: count(copy.rowsCopied), rowsEstimated: count(copy.rowsEstimated) },
  };
}
