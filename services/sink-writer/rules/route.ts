import type { Rule } from "../../../lib/gen/rowbridge/config/v1/resources.js";
import type { Recorder } from "../audit/recorder.js";
import type { Change, Row, ValueSink } from "../rows/row.js";
import type { Column, Index, TableSchema } from "../rows/schema.js";
import type { Scope } from "./expressions/expression.js";

/** A column as the target gets it. Its `id` is the source column's, or negative if it is computed. */
export interface OutputColumn extends Column {
  /** The source column that it passes on unchanged, if any. */
  readonly origin: number | undefined;
  /** Hands over the column's value for a source row. */
  write(row: Row, sink: ValueSink): void;
}

/** One rule, compiled against one definition of one table. */
export interface Route {
  readonly rule: Rule;
  /** The rule's place, such as `rules[2]`, for findings. */
  readonly field: string;
  readonly source: TableSchema;
  /** The rule's columns, then its UUID and marker columns. */
  readonly columns: readonly OutputColumn[];
  /** Places in `columns`. Empty if the source has no key, or the rule leaves part of it out and names none. */
  readonly key: readonly number[];
  /** The source's indexes whose columns all pass on unchanged, under the target's column names. */
  readonly indexes: readonly Index[];
  /** For compiling the templates and expressions of the rule's write part. */
  readonly scope: Scope;
  /** Whether the rule takes the table's columns as they come, and so follows its schema. */
  readonly takesAllColumns: boolean;
  /** Whether `events`, `when` and `on_truncate` let every change through. */
  readonly takesAllChanges: boolean;
  /**
   * Set if the route only appends, as an audit rule does. Each write is then an insert: it has only
   * `after`, which is a record and not a source row. `columns`, `key`, `indexes` and `scope` describe
   * records, and no schema change alters them. A key is never given to another record, so one that
   * is there already is a replay. A target binds it with `holdsRows: false`, and never as `stale`.
   */
  readonly appends?: true;
  /** With it, the lane turns each change into such a record. */
  readonly recorder?: Recorder;
  /** Whether `events` and `when` let this change through. */
  acts(change: Change): boolean;
  /** Whether `where` and the transforms let the target hold this row. */
  holds(row: Row): boolean;
}
