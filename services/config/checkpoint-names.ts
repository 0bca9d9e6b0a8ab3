import type { Finding } from "../../lib/errors.js";
import type { Pipeline } from "../../lib/gen/rowbridge/config/v1/resources.js";
import { checkpointName, connect, isLive } from "../../lib/pipelines.js";
import { idOf } from "../../lib/resource-names.js";
import type { Edit } from "./edit.js";
import { labelOf, type Namespace } from "./namespace.js";
import type { ResourceStore } from "./store/resource-store.js";

// Two pipelines on one checkpoint would fence each other out, and each skip the other's stretch of the log.

/** Within the edit's namespace. */
export function sharedCheckpoints({ draft, fields }: Edit): Finding[] {
  const holders = new Map<string, string>();
  return [...draft.pipelines].flatMap(([name, pipeline]) => {
    const checkpoint = checkpointName(pipeline);
    const holder = holders.get(checkpoint);
    holders.set(checkpoint, name);
    if (holder === undefined) return [];
    const [given, other] = fields.has(name) ? [name, holder] : [holder, name];
    return {
      field: `${fields.get(given)}.checkpoint`,
      message: `${labelOf(other)} has the checkpoint ${checkpoint} too`,
    };
  });
}

/** Between the edit's published pipelines and those of other namespaces that write to the same place. */
export async function borrowedCheckpoints({ draft, fields }: Edit, store: ResourceStore): Promise<Finding[]> {
  const given = [...draft.pipelines.values()].filter(
    (pipeline) => fields.has(pipeline.name) && isLive(pipeline),
  );
  if (given.length === 0) return [];
  const places = new Map(given.map((pipeline) => [placeOf(pipeline, draft), pipeline]));
  const findings: Finding[] = [];
  for (const name of (await store.namespaces()).keys()) {
    if (name === draft.resource.name) continue;
    const other = await store.read(name);
    for (const pipeline of other.pipelines.values()) {
      const own = isLive(pipeline) && places.get(placeOf(pipeline, other));
      if (!own) continue;
      const message = `namespace ${idOf(name)} writes to this target under the checkpoint ${checkpointName(own)}; disable that pipeline first`;
      findings.push({ field: `${fields.get(own.name)}.checkpoint`, message });
    }
  }
  return findings;
}

/** Whichever account writes there. */
function placeOf(pipeline: Pipeline, { connections }: Namespace): string {
  const url = connect(pipeline, connections).target?.connection?.url ?? "";
  return `${checkpointName(pipeline)} ${url.replace(/^.*(\/\/|@)/, "")}`;
}
