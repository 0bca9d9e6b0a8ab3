import type { ConnectionKind, Endpoint } from "../../../lib/connection-url.js";
import type { Pipeline } from "../../../lib/gen/rowbridge/config/v1/resources.js";
import type { End } from "../../../lib/pipelines.js";
import type { Source } from "./source.js";
import type { Target } from "./target.js";

/** All that a lane needs to know of its pipeline. */
export interface LaneSpec {
  /** Names the checkpoint in the target: `namespace/pipeline`. */
  readonly lane: string;
  readonly pipeline: Pipeline;
  readonly source: Endpoint;
  readonly target: Endpoint;
}

/** Whether the lane copies a table whenever it needs to, and not only when it is asked. */
export function copiesTables({ source, pipeline }: LaneSpec): boolean {
  return source.kind !== "file" && pipeline.source?.snapshot !== false;
}

/** Each connects, and throws `unavailable` if it can't. The signal closes what was opened. */
export interface Connectors {
  /** Only imports the connector's code, ahead of its use. */
  load(end: End, kind: ConnectionKind): Promise<void>;
  openSource(spec: LaneSpec, signal: AbortSignal): Promise<Source>;
  openTarget(spec: LaneSpec, context: TargetContext): Promise<Target>;
}

export interface TargetContext {
  readonly signal: AbortSignal;
  /** The source's `serverIdentity`, so that a target can tell when it is on the same server. */
  readonly sourceServer: string;
  /** How long the locks of a frozen lane may keep its successor waiting. Default: 10. */
  readonly lockSeconds?: number;
  /** Gives that many new IDs. A target that only checks has none. */
  readonly drawIds?: (sequence: string, count: number) => Promise<bigint[]>;
}
