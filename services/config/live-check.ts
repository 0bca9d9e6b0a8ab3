import { hasCode, type Finding } from "../../lib/errors.js";
import { within } from "../../lib/findings.js";
import { mapConcurrently } from "../../lib/map-concurrently.js";
import { clusterOf, connect, connectionNames, isLive } from "../../lib/pipelines.js";
import type { Peers } from "../../lib/rpc/peers.js";
import { storeNames, storesOf } from "../../lib/sequences.js";
import type { Edit } from "./edit.js";
import { labelOf } from "./namespace.js";

export interface LiveCheck {
  readonly peers: Pick<Peers, "sinkWriter" | "sequenceAdmin">;
  readonly signal: AbortSignal;
  readonly checkUnchanged?: boolean;
}

/** A resource that can be tested against its servers. */
interface Subject {
  readonly name: string;
  readonly connections: readonly string[];
  ask(): Promise<{ findings: Finding[] }>;
}

/** Tests the published pipelines and the sequences that an edit changes, or whose connections it changes. */
export async function checkLive(edit: Edit, request: LiveCheck): Promise<Finding[]> {
  const changed = new Set(edit.changes.map(({ name }) => name));
  const results = await mapConcurrently(subjectsOf(edit, request), async (subject): Promise<Finding[]> => {
    const cause = [subject.name, ...subject.connections].find((name) => changed.has(name));
    const field = edit.fields.get(subject.name);
    if (cause === undefined) {
      if (!request.checkUnchanged || field === undefined) return [];
      // A lane may be behind, where the tables were as the rules expect; and it must not hold up the others.
      return within(field, await check(subject)).map((finding) => ({ ...finding, warning: true }));
    }
    const findings = await check(subject);
    if (field !== undefined) return within(field, findings);
    return findings.map((finding) => ({
      ...finding,
      field: edit.fields.get(cause) ?? "",
      message: `${[labelOf(subject.name), finding.field].join(" ").trim()}: ${finding.message}`,
    }));
  });
  return results.flat();
}

function subjectsOf({ draft }: Edit, { peers, signal }: LiveCheck): Subject[] {
  const { resource, pipelines, sequences, connections } = draft;
  return [
    ...[...pipelines.values()].filter(isLive).map((pipeline) => ({
      name: pipeline.name,
      connections: connectionNames(pipeline),
      // Only the pipeline's own cluster is sure to reach its servers.
      ask: async () =>
        (await peers.sinkWriter(resource.name, clusterOf(pipeline))).checkPipeline(
          connect(pipeline, connections),
          { signal },
        ),
    })),
    ...[...sequences.values()].map((sequence) => ({
      name: sequence.name,
      connections: storeNames(sequence),
      ask: async () =>
        (await peers.sequenceAdmin(resource.name)).checkSequence(
          { sequence, stores: storesOf(sequence, connections) },
          { signal },
        ),
    })),
  ];
}

async function check(subject: Subject): Promise<Finding[]> {
  try {
    return (await subject.ask()).findings;
  } catch (error) {
    // An outage refuses nothing: it is waited out.
    if (!hasCode(error, "unavailable")) throw error;
    return [{ field: "", message: `not checked: ${error.message}`, warning: true }];
  }
}
