import { OnDelete } from "../../../../lib/gen/rowbridge/config/v1/resources.js";
import { BulkBody, type Item } from "./bulk-body.js";
import { nameLists } from "./indexes.js";
import { liveMarks, MARKS_FIELD, type Marks } from "./patch-script.js";
import { isPattern, type Place } from "./place.js";
import { scan, type Hit } from "./scan.js";
import type { Store } from "./store.js";
import { stampOf } from "./versions.js";

export type MarkedHit = Hit<{ readonly [MARKS_FIELD]?: Marks }>;

export function scanMarks(
  store: Pick<Store, "cluster">,
  indexes: string,
): AsyncGenerator<readonly MarkedHit[], void> {
  return scan(store.cluster, indexes, { _source: [MARKS_FIELD] });
}

/** The versions of the writes that the document holds. A patched document's own version says nothing. */
export function versionsIn({ _version, _source }: MarkedHit): string[] {
  const marks = _source?.[MARKS_FIELD];
  return marks ? liveMarks(marks).map(([, version]) => version) : [_version];
}

/** Takes back what the place's writer wrote before the tick, a page at each step. What is written meanwhile stays. */
export async function* sweep(store: Store, place: Place, since: number): AsyncGenerator<void, void> {
  const isStale = (version: string): boolean => {
    const { tick, writer } = stampOf(version);
    return writer === place.writer && tick < since;
  };
  const deleters = place.layouts.filter(({ options }) => options.onDelete === OnDelete.DELETE);
  const removal = (hit: MarkedHit, body: BulkBody): Item<undefined>[] => {
    const index = isPattern(place) ? hit._index : place.pattern;
    const address = { index, id: hit._id, routing: hit._routing };
    const action = { address, alias: store.indexes.aliasOf(index), writer: place.writer, tag: undefined };
    const marks = hit._source?.[MARKS_FIELD];
    if (!marks) return isStale(hit._version) ? [body.delete(action, hit._version)] : [];
    const stale = new Map(liveMarks(marks).filter(([, version]) => isStale(version)));
    if (stale.size === 0) return [];
    const deletes = deleters.some(({ owned }) => owned.every((name) => stale.has(name)));
    return [body.unpatch(action, { owned: [...stale.keys()], deletes, expected: Object.fromEntries(stale) })];
  };

  for (const indexes of nameLists(await store.openWritten(place))) {
    for await (const hits of scanMarks(store, indexes)) {
      const body = new BulkBody();
      const [refused] = await store.sender.send(
        body,
        hits.flatMap((hit) => removal(hit, body)),
      );
      if (refused)
        throw store.cluster.refusal(400, { reason: `sweeping ${place.pattern}: ${refused.reason}` });
      yield;
    }
  }
}
