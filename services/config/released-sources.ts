import { formatAddress, parseConnectionUrl } from "../../lib/connection-url.js";
import { messageOf, type Finding } from "../../lib/errors.js";
import type { Pipeline } from "../../lib/gen/rowbridge/config/v1/resources.js";
import { mapConcurrently } from "../../lib/map-concurrently.js";
import { checkpointName, clusterOf, connect } from "../../lib/pipelines.js";
import { removalSql, slotName } from "../../lib/postgres-slots.js";
import type { Peers } from "../../lib/rpc/peers.js";
import { labelOf, type Namespace } from "./namespace.js";

const RELEASE_MS = 20_000;

/** Has a worker drop each slot that no pipeline is left to use. Gives a warning for each that stays. */
export async function releaseSources(
  { before, after }: { before: Namespace; after: Namespace },
  peers: Pick<Peers, "sinkWriter">,
): Promise<Finding[]> {
  const kept = new Set([...after.pipelines.values()].map((pipeline) => slotOf(pipeline, after)));
  const warnings = await mapConcurrently(
    [...before.pipelines.values()],
    async (pipeline): Promise<Finding[]> => {
      const slot = slotOf(pipeline, before);
      if (slot === undefined) return [];
      if (kept.has(slot)) return movedSlot(pipeline, slot, { before, after });
      try {
        const worker = await peers.sinkWriter(before.resource.name, clusterOf(pipeline));
        await worker.releaseSource(connect(pipeline, before.connections), {
          signal: AbortSignal.timeout(RELEASE_MS),
        });
        return [];
      } catch (error) {
        const message = `the replication slot of ${labelOf(pipeline.name)} was not removed (${messageOf(error)}). While it is there, the source keeps all of its WAL. Run there: ${removalSql(slot)}`;
        return [{ field: "pipelines", message, warning: true }];
      }
    },
  );
  return warnings.flat();
}

/** Another address may lead to the same server, whose slot must then stay. */
function movedSlot(
  { name }: Pipeline,
  slot: string,
  versions: { before: Namespace; after: Namespace },
): Finding[] {
  const [old, now] = [versions.before, versions.after].map((namespace) => {
    const pipeline = namespace.pipelines.get(name);
    return pipeline && slotOf(pipeline, namespace) === slot
      ? formatAddress(parseConnectionUrl(sourceUrl(pipeline, namespace)).addresses[0]!)
      : undefined;
  });
  if (now === undefined || now === old) return [];
  const message = `if ${old} is another server than ${now}, it keeps its WAL for the slot of ${labelOf(name)} until you run there: ${removalSql(slot)}`;
  return [{ field: "pipelines", message, warning: true }];
}

function sourceUrl(pipeline: Pipeline, { connections }: Namespace): string {
  return connect(pipeline, connections).source?.connection?.url ?? "";
}

function slotOf(pipeline: Pipeline, namespace: Namespace): string | undefined {
  const url = sourceUrl(pipeline, namespace);
  return /^postgres(ql)?s?:/i.test(url)
    ? slotName(checkpointName(pipeline), parseConnectionUrl(url).path)
    : undefined;
}
