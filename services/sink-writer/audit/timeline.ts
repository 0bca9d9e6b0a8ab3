import type { Route } from "../rules/route.js";
import type { AuditRecord } from "./record.js";

/** Asks for the first records, by `position`, in the trail that the rule writes for `scope.table`. */
export interface TimelineQuery extends Pick<Route, "rule" | "field" | "scope"> {
  /** A record's `row_id` or `old_row_id` must be one of these. */
  readonly rowIds: readonly string[];
  /** If given, its `source` must be this. */
  readonly source: string | undefined;
  /** Its `position` must be greater. */
  readonly after: string;
  readonly limit: number;
}

/** A record as it is read back. `time` is text, such as 2026-01-31T08:00:00.000000Z. */
export type StoredRecord = {
  readonly [Field in keyof AuditRecord]: null extends AuditRecord[Field] ? string | null | undefined : string;
};
