import type { Cluster } from "./cluster.js";
import { describeIndex } from "./indexes.js";
import { MARKS_FIELD } from "./patch-script.js";
import { isPattern, type Place } from "./place.js";
import { refresh } from "./scan.js";
import { scanMarks, versionsIn } from "./sweep.js";
import { stampOf } from "./versions.js";
import { writersOf } from "./writers.js";

export async function isEmpty(cluster: Cluster, pattern: string): Promise<boolean> {
  const hasNone = async (): Promise<boolean> => {
    const query = { ignore_unavailable: true, terminate_after: 1 };
    const { body } = await cluster.call<{ count: number; _shards: { failed: number } }>({
      method: "GET",
      path: [pattern, "_count"],
      query,
    });
    return body.count === 0 && body._shards.failed === 0;
  };
  return (await hasNone()) && refresh(cluster, pattern).then(hasNone);
}

/** Names an index that holds a document which no lane wrote. */
export async function findStrayIndex(cluster: Cluster, pattern: string): Promise<string | undefined> {
  const writers = await writersOf(cluster, pattern);
  for await (const hits of scanMarks({ cluster }, pattern)) {
    const stray = hits.find(
      (hit) => !hit._source?.[MARKS_FIELD] && !writers.has(stampOf(hit._version).writer),
    );
    if (stray) return `the index ${stray._index}`;
  }
  return undefined;
}

/** A new index gets only what this place's routes write, and nothing that was set up by hand. */
export async function findRebuildObstacle(cluster: Cluster, place: Place): Promise<string | undefined> {
  const name = place.pattern;
  if (isPattern(place)) return "its name depends on the row";
  const facts = await describeIndex(cluster, name);
  if (facts && !facts.mappings._meta?.rowbridge && !(await hasTemplate(cluster, `${name}-${Date.now()}`)))
    return `its mapping and settings were made by hand, and would be lost; put them in an index template for ${name}-*`;
  const others = await writersOf(cluster, name);
  others.delete(place.writer);
  if (others.size === 0) return undefined;
  for await (const hits of scanMarks({ cluster }, name)) {
    const other = hits.flatMap(versionsIn).find((version) => others.has(stampOf(version).writer));
    if (other)
      return `it holds documents that ${others.get(stampOf(other).writer)} wrote, and a copy would not bring back`;
  }
  return undefined;
}

async function hasTemplate(cluster: Cluster, name: string): Promise<boolean> {
  const path = ["_index_template", "_simulate_index", name];
  const { body } = await cluster.call<{ template?: object }>({ method: "POST", path, allow: [403] });
  return body.template !== undefined;
}
