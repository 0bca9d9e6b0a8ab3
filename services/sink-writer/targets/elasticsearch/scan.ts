import type { Cluster, Fault } from "./cluster.js";

const PAGE_HITS = 5000;
const KEPT_FOR = "5m";

export interface Hit<Source> {
  readonly _index: string;
  readonly _id: string;
  readonly _routing?: string;
  readonly _version: string;
  readonly _source?: Source;
}

interface Shards {
  readonly _shards: { readonly failed: number; readonly failures?: readonly { reason: Fault }[] };
}

interface Page<Source> extends Shards {
  readonly _scroll_id?: string;
  readonly hits: { readonly hits: readonly Hit<Source>[] };
}

/** Makes all that was written so far visible to a search. */
export async function refresh(cluster: Cluster, indexes: string): Promise<void> {
  const query = { ignore_unavailable: true };
  const path = [indexes, "_refresh"];
  requireAllShards(cluster, (await cluster.call<Shards>({ method: "POST", path, query, isSlow: true })).body);
}

/** Pages through every document that was written before its first page. Missing indexes have none. */
export async function* scan<Source>(
  cluster: Cluster,
  indexes: string,
  search: { readonly _source: readonly string[] | false; readonly query?: object; readonly size?: number },
): AsyncGenerator<readonly Hit<Source>[], void> {
  await refresh(cluster, indexes);
  let { body: page } = await cluster.call<Page<Source>>({
    method: "POST",
    path: [indexes, "_search"],
    query: { scroll: KEPT_FOR, ignore_unavailable: true, allow_partial_search_results: false },
    body: { size: PAGE_HITS, sort: ["_doc"], version: true, ...search },
    isSlow: true,
  });
  const path = ["_search", "scroll"];
  try {
    for (;;) {
      requireAllShards(cluster, page);
      if (page.hits.hits.length === 0) return;
      yield page.hits.hits;
      const body = { scroll: KEPT_FOR, scroll_id: page._scroll_id };
      const next = await cluster.call<Page<Source>>({
        method: "POST",
        path,
        body,
        allow: [404],
        isSlow: true,
      });
      if (next.status === 404) throw cluster.refusal(503, next.body.error);
      page = next.body;
    }
  } finally {
    // One that can't be released runs out by itself.
    const body = { scroll_id: page._scroll_id };
    if (page._scroll_id) await cluster.call({ method: "DELETE", path, body }).catch(() => {});
  }
}

function requireAllShards(cluster: Cluster, { _shards }: Shards): void {
  if (_shards.failed > 0) throw cluster.refusal(503, _shards.failures?.[0]?.reason);
}
