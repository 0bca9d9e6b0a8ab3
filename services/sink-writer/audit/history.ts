import { invalidField, RowbridgeError } from "../../../lib/errors.js";
import type { HistoryRecord } from "../../../lib/gen/rowbridge/config/v1/config.js";
import type { Pipeline } from "../../../lib/gen/rowbridge/config/v1/resources.js";
import { publishedRules } from "../../../lib/pipelines.js";
import { idOf } from "../../../lib/resource-names.js";
import type { Connectors, LaneSpec } from "../lane/connector.js";
import type { Target } from "../lane/target.js";
import { displayName, tableId, type TableName } from "../rows/schema.js";
import type { Route } from "../rules/route.js";
import { matches, Selection, TablePattern } from "../rules/selection.js";
import { sharedName } from "./audit-route.js";
import { recordSchema, rowIdOf } from "./record.js";
import type { StoredRecord, TimelineQuery } from "./timeline.js";

/** Few enough that a read of large records fits in memory. */
const RECORDS_PER_READ = 25;
const PAGE_BYTES = 2 << 20;
/** Well within what one reply may hold. */
const MAX_VALUES_BYTES = 48 << 20;

export interface HistoryRequest {
  readonly table: string;
  readonly key: readonly string[];
  /** A position, or empty for the start. */
  readonly after: string;
  readonly limit: number;
}

export interface HistoryPage {
  readonly records: HistoryRecord[];
  /** The `after` of the next page. Empty if there is none. */
  readonly next: string;
}

type Trail = Omit<TimelineQuery, "after" | "limit">;

/** Reads a page of one row's timeline from the pipeline's target. Needs no claim, and writes nothing. */
export async function readHistory(
  spec: LaneSpec,
  request: HistoryRequest,
  { connectors, signal }: { connectors: Connectors; signal: AbortSignal },
): Promise<HistoryPage> {
  const trails = trailsOf(spec.pipeline, request);
  const target = await connectors.openTarget(spec, { signal, sourceServer: "" });
  try {
    const records: HistoryRecord[] = [];
    let bytes = 0;
    let next = "";
    for await (const stored of timeline(target, trails, request.after)) {
      const size = Buffer.byteLength(stored.old ?? "") + Buffer.byteLength(stored.new ?? "");
      bytes += size;
      if (records.length > 0 && (records.length >= request.limit || bytes > PAGE_BYTES))
        return { records, next };
      records.push(replyOf(stored, size > MAX_VALUES_BYTES));
      next = stored.position;
    }
    return { records, next: "" };
  } finally {
    target.close();
  }
}

/** Two rules may record one change in two trails, and it is then given once. */
async function* timeline(
  target: Target,
  trails: readonly Trail[],
  start: string,
): AsyncGenerator<StoredRecord> {
  if (!target.readTimeline) {
    throw invalidField(
      "parent",
      "its target can't be searched by row; keep the trail in a table or an index too",
    );
  }
  for (let after = start; ;) {
    const found = new Map<string, StoredRecord>();
    for (const trail of trails) {
      for (const record of await target.readTimeline({ ...trail, after, limit: RECORDS_PER_READ })) {
        if (!found.has(record.position)) found.set(record.position, record);
      }
    }
    const positions = [...found.keys()].sort().slice(0, RECORDS_PER_READ);
    for (const position of positions) yield found.get(position)!;
    if (positions.length < RECORDS_PER_READ) return;
    after = positions.at(-1)!;
  }
}

function trailsOf(pipeline: Pipeline, { table, key }: HistoryRequest): Trail[] {
  const pattern = new TablePattern(table, "table");
  if (pattern.isWildcard) throw invalidField("table", "expected one database.table, such as shop.orders");
  const asked = { database: pattern.database, name: pattern.table };
  const trails = publishedRules(pipeline.rules).flatMap((place) =>
    (place.rule.audit ? recordedAs(place, asked) : []).map((shared): Trail => ({
      ...place,
      scope: { table: recordSchema(shared) },
      rowIds: [...new Set([rowIdOf(shared, key), rowIdOf(shared, [])])],
      source: tableId(shared) === tableId(asked) ? undefined : displayName(asked),
    })),
  );
  if (trails.length > 0) return trails;
  throw new RowbridgeError("not-found", `pipeline ${idOf(pipeline.name)} keeps no audit trail of ${table}`, {
    remedy: "Name a table that one of its `audit` rules selects, or the name that its shards share.",
  });
}

/** The names in the rule's records that `asked` may stand for: as one of the rule's tables, and as such a name itself. */
function recordedAs(place: Pick<Route, "rule" | "field">, asked: TableName): TableName[] {
  const { rule, field } = place;
  const { database, table } = rule.audit!;
  const selection = Selection.ofRule(rule, field);
  const shared = sharedName(place, asked);
  // A template can't be run backwards, so one that reads the source's names may have given any name.
  const mayGive = (template: string, part: keyof TableName): boolean =>
    template.includes("${") || shared[part] === asked[part];
  const isShared = selection.patterns.some(
    (pattern) =>
      (database ? mayGive(database, "database") : pattern.matchesDatabase(asked.database)) &&
      (table ? mayGive(table, "name") : matches(pattern.table, asked.name)),
  );
  const names = [...(selection.has(asked) ? [shared] : []), ...(isShared ? [asked] : [])];
  return [...new Map(names.map((name) => [tableId(name), name])).values()];
}

function replyOf(stored: StoredRecord, valuesOmitted: boolean): HistoryRecord {
  return {
    id: stored.id,
    operation: stored.operation,
    table: stored.source,
    key: stored.key ?? "",
    oldKey: stored.old_key ?? "",
    time: stored.time ?? "",
    transaction: stored.transaction ?? "",
    oldValues: valuesOmitted ? "" : (stored.old ?? ""),
    newValues: valuesOmitted ? "" : (stored.new ?? ""),
    valuesOmitted,
  };
}
