import type { Timing } from "../../../lib/alerts/alert-settings.js";
import { LaneState, type LaneStatus } from "../../../lib/gen/rowbridge/config/v1/status.js";

/** The coordinator grants a fenced lane again by itself, well within this. */
const RETAKE_MS = 5000;

export type TroubleKind = "stopped" | "lagging" | "parked" | "silent" | "idle";

/** What the leader knows of one pipeline. */
export interface Sight {
  readonly lane: LaneStatus;
  readonly shortfall: string;
  /** Absent until a config service has said. */
  readonly parked: number | undefined;
  /** Since when it has written nothing, and whether a write was seen then. */
  readonly quiet: { readonly ms: number; readonly hasWritten: boolean };
}

/** It counts once it has held for `waitMs`. */
export type Verdict = { readonly waitMs: number } & (
  | { readonly isBad: false }
  /** `text` follows the pipeline's name. */
  | { readonly isBad: true; readonly text: string; readonly count?: number }
);

/** Each gives nothing where it can't tell, so that one trouble neither raises another nor ends it. */
export const JUDGES: Readonly<Record<TroubleKind, (sight: Sight, timing: Timing) => Verdict | undefined>> = {
  stopped({ lane }, { after }) {
    if (lane.state !== LaneState.STOPPED) return isRunning(lane) ? well(after) : undefined;
    return bad(`stopped: ${causeOf(lane)}`, lane.error?.code === "fenced" ? RETAKE_MS : 0);
  },

  silent({ lane, shortfall }, { after }) {
    if (isRunning(lane)) return well(after);
    if (lane.state === LaneState.STOPPED) return undefined;
    if (lane.state === LaneState.RETRYING) return bad(`is silent, and retrying: ${causeOf(lane)}`, after);
    return bad(`is silent: no worker reports that it runs${shortfall && `; ${shortfall}`}.`, after);
  },

  lagging({ lane }, { lag, after }) {
    if (!isRunning(lane)) return undefined;
    if (lane.lagSeconds * 1000 <= lag) return well(after);
    return bad(`lags: it is ${timeText(lane.lagSeconds * 1000)} behind, and may be ${timeText(lag)}.`, after);
  },

  idle({ lane, quiet }, { idle }) {
    if (!isRunning(lane)) return undefined;
    if (quiet.ms < idle) return quiet.hasWritten ? well(0) : undefined;
    const text = `is silent: it has written nothing for ${timeText(quiet.ms)}.`;
    return { ...bad(text, 0), count: Number(lane.rowsWritten) };
  },

  parked({ parked }) {
    if (parked === undefined) return undefined;
    if (parked === 0) return well(0);
    const text = `has ${parked} parked ${parked === 1 ? "row" : "rows"}. \`rowbridge parked\` shows why.`;
    return { ...bad(text, 0), count: parked };
  },
};

export const RECOVERIES: Readonly<Record<TroubleKind, string>> = {
  stopped: "runs again.",
  silent: "is no longer silent.",
  lagging: "no longer lags.",
  idle: "writes again.",
  parked: "has no parked rows left.",
};

export function isRunning({ state }: LaneStatus): boolean {
  return state === LaneState.STREAMING || state === LaneState.COPYING;
}

function well(waitMs: number): Verdict {
  return { isBad: false, waitMs };
}

function bad(text: string, waitMs: number): Verdict & { isBad: true } {
  return { isBad: true, text, waitMs };
}

function causeOf({ error }: LaneStatus): string {
  return error ? `${error.message.replace(/\.$/, "")}. ${error.remedy}`.trimEnd() : "no cause is known.";
}

function timeText(ms: number): string {
  const seconds = Math.round(ms / 1000);
  if (seconds < 120) return `${seconds}s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)}m` : `${Math.round(seconds / 3600)}h`;
}
