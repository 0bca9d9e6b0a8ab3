import type { Endpoint } from "../../../lib/connection-url.js";
import { atField, invalidField } from "../../../lib/errors.js";
import type { Pipeline } from "../../../lib/gen/rowbridge/config/v1/resources.js";
import { checkpointName, type ConnectedPipeline, type End } from "../../../lib/pipelines.js";
import type { FilePolicy } from "../../../lib/resource-checks.js";
import { idOf } from "../../../lib/resource-names.js";
import type { SecretKey } from "../../../lib/secret-key.js";
import type { LaneSpec } from "../lane/connector.js";

/** What a worker may open. */
export interface Access {
  readonly secretKey: SecretKey;
  readonly allowsFile: FilePolicy;
}

export function laneSpec(pipeline: Pipeline, endpointOf: (end: End) => Endpoint): LaneSpec {
  return {
    lane: checkpointName(pipeline),
    pipeline,
    source: endpointOf("source"),
    target: endpointOf("target"),
  };
}

export function unsealLaneSpec(connected: ConnectedPipeline, { secretKey, allowsFile }: Access): LaneSpec {
  const queried = (connected.queried ?? []).map((sealed) => {
    const id = idOf(sealed.connection?.name ?? "");
    const field = `rules[${connected.pipeline.rules.findIndex(({ connection }) => connection === id)}].connection`;
    return [id, atField(field, () => secretKey.endpointOf(sealed))] as const;
  });
  const spec = laneSpec(connected.pipeline, (end) => {
    const field = `${end}.connection`;
    const sealed = connected[end];
    if (!sealed?.connection) throw invalidField(field, "there is no such connection");
    const { name } = sealed.connection;
    const endpoint = atField(field, () => secretKey.endpointOf(sealed));
    if (endpoint.kind === "file" && !allowsFile(endpoint.path)) {
      throw invalidField(
        field,
        `this worker may not read the file that connection ${idOf(name)} names; see --allow-files`,
      );
    }
    return endpoint;
  });
  return { ...spec, queried: new Map(queried) };
}
