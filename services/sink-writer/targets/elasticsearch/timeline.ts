import type { StoredRecord, TimelineQuery } from "../../audit/timeline.js";
import { indexPattern } from "./addressing.js";
import type { Cluster } from "./cluster.js";
import { refresh } from "./scan.js";

export async function readTimeline(cluster: Cluster, query: TimelineQuery): Promise<StoredRecord[]> {
  const { rowIds, source, after, limit } = query;
  const pattern = indexPattern(query);
  const filter = [
    { bool: { should: [{ terms: { row_id: rowIds } }, { terms: { old_row_id: rowIds } }] } },
    { range: { position: { gt: after } } },
    ...(source === undefined ? [] : [{ term: { source } }]),
  ];
  await refresh(cluster, pattern);
  const { body } = await cluster.call<{ hits: { hits: { _source: StoredRecord }[] } }>({
    method: "POST",
    path: [pattern, "_search"],
    query: { ignore_unavailable: true, allow_partial_search_results: false },
    body: { size: limit, query: { bool: { filter } }, sort: [{ position: { unmapped_type: "keyword" } }] },
  });
  return body.hits.hits.map(({ _source }) => _source);
}
