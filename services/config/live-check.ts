import { hasCode, type Finding } from "../../lib/errors.js";
import { within } from "../../lib/findings.js";
import type { Pipeline } from "../../lib/gen/rowbridge/config/v1/resources.js";
import { mapConcurrently } from "../../lib/map-concurrently.js";
import { clusterOf, connect, connectionName, ENDS, isLive } from "../../lib/pipelines.js";
import { idOf } from "../../lib/resource-names.js";
import type { Peers } from "../../lib/rpc/peers.js";
import type { Edit } from "./edit.js";

export interface LiveCheck {
  readonly peers: Pick<Peers, "sinkWriter">;
  readonly signal: AbortSignal;
  readonly checkUnchanged?: boolean;
}

/** Has a worker test the published pipelines that an edit changes, or whose connections it changes. */
export async function checkLive(
  edit: Edit,
  { peers, signal, checkUnchanged }: LiveCheck,
): Promise<Finding[]> {
  const changed = new Set(edit.changes.map(({ name }) => name));
  const causeOf = (pipeline: Pipeline): string | undefined =>
    [pipeline.name, ...ENDS.map((end) => connectionName(pipeline, end))].find((name) => changed.has(name));

  const check = async (pipeline: Pipeline): Promise<Finding[]> => {
    try {
      const request = connect(pipeline, edit.draft.connections);
      // Only the pipeline's own cluster is sure to reach its servers.
      const worker = await peers.sinkWriter(edit.draft.resource.name, clusterOf(pipeline));
      return (await worker.checkPipeline(request, { signal })).findings;
    } catch (error) {
      // An outage refuses nothing: the lane waits it out.
      if (!hasCode(error, "unavailable")) throw error;
      return [{ field: "", message: `not checked: ${error.message}`, warning: true }];
    }
  };

  const published = [...edit.draft.pipelines.values()].filter(isLive);
  const results = await mapConcurrently(published, async (pipeline): Promise<Finding[]> => {
    const cause = causeOf(pipeline);
    const field = edit.fields.get(pipeline.name);
    if (cause === undefined) {
      if (!checkUnchanged || field === undefined) return [];
      // Its lane may be behind, where the tables were as the rules expect; and it must not hold up the others.
      return within(field, await check(pipeline)).map((finding) => ({ ...finding, warning: true }));
    }
    const findings = await check(pipeline);
    if (field !== undefined) return within(field, findings);
    return findings.map((finding) => ({
      ...finding,
      field: edit.fields.get(cause) ?? "",
      message: `pipeline ${[idOf(pipeline.name), finding.field].join(" ").trim()}: ${finding.message}`,
    }));
  });
  return results.flat();
}
