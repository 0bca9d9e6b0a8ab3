import { LaneState, LaneStatus } from "./gen/rowbridge/config/v1/status.js";

const WORST_FIRST = [
  LaneState.STOPPED,
  LaneState.UNKNOWN,
  LaneState.RETRYING,
  LaneState.STARTING,
  LaneState.COPYING,
];

/** One status for several lanes of a pipeline. There is at least one. */
export function sumUp(statuses: readonly LaneStatus[]): LaneStatus {
  if (statuses.length === 1) return statuses[0]!;
  const state =
    WORST_FIRST.find((one) => statuses.some((status) => status.state === one)) ?? LaneState.STREAMING;
  const errors = statuses.flatMap((status) => (status.state === state && status.error) || []);
  const [latest] = statuses.toSorted((a, b) => Number(b.lastErrorTime ?? 0) - Number(a.lastErrorTime ?? 0));
  return LaneStatus.create({
    state,
    caughtUp: statuses.every(({ caughtUp }) => caughtUp),
    lagSeconds: statuses.reduce((most, { lagSeconds }) => Math.max(most, lagSeconds), 0),
    rowsWritten: statuses.reduce((sum, { rowsWritten }) => sum + rowsWritten, 0n),
    // The coordinator mends that one by itself.
    error: errors.find(({ code }) => code === "fenced") ?? errors[0],
    lastError: latest!.lastError,
    lastErrorTime: latest!.lastErrorTime,
  });
}
