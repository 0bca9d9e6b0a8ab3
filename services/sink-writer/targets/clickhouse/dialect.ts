/** The first major version that is written as `CURRENT`. */
const FIRST_CURRENT = 24;

export interface Years {
  readonly first: number;
  readonly last: number;
}

/** All that differs between a current server and an old one. Names are given quoted. */
export interface Dialect {
  /** The years of Date32 and DateTime64. Without them, there is no Bool and no Decimal256 either. */
  readonly years: Years | undefined;
  /** The first day or second that the server shows as what it is, counted from 1970. */
  readonly firstInstant: number;
  /** ReplacingMergeTree takes the deleted flag, so that FINAL hides those rows. */
  readonly hidesDeleted: boolean;
  /** A column outside the table's keys can be renamed and widened in place. */
  readonly altersColumns: boolean;
  readonly allowsNullableKeys: boolean;
  /** For every statement. */
  readonly settings: Readonly<Record<string, string>>;
  /** It may return before the rows are gone. */
  delete(table: string, onCluster: string): string;
  /** Leaves the old table under `next`, or under `spare`. */
  swap(names: { table: string; next: string; spare: string }): string;
  replace(kind: "TABLE" | "VIEW", nameOnCluster: string, body: string): string[];
}

const SETTINGS = { insert_distributed_sync: "1", load_balancing: "in_order" };

const CURRENT: Dialect = {
  years: { first: 1900, last: 2299 },
  firstInstant: 0,
  hidesDeleted: true,
  altersColumns: true,
  allowsNullableKeys: true,
  settings: { ...SETTINGS, async_insert: "0", max_partitions_per_insert_block: "0" },
  delete: (table, onCluster) => `DELETE FROM ${table}${onCluster}`,
  swap: ({ table, next }) => `EXCHANGE TABLES ${table} AND ${next}`,
  replace: (kind, name, body) => [`CREATE OR REPLACE ${kind} ${name} ${body}`],
};

const OLD: Dialect = {
  years: undefined,
  firstInstant: 1,
  hidesDeleted: false,
  altersColumns: false,
  allowsNullableKeys: false,
  settings: SETTINGS,
  delete: (table, onCluster) => `ALTER TABLE ${table}${onCluster} DELETE`,
  swap: ({ table, next, spare }) => `RENAME TABLE ${table} TO ${spare}, ${next} TO ${table}`,
  replace: (kind, name, body) => [
    `DROP TABLE IF EXISTS ${name}`,
    `CREATE ${kind} IF NOT EXISTS ${name} ${body}`,
  ],
};

/** `evaluate` gives an expression's value as text. */
export async function dialectOf(evaluate: (expression: string) => Promise<string>): Promise<Dialect> {
  if (Number.parseInt(await evaluate("version()")) < FIRST_CURRENT) return OLD;
  // A server that lacks these years clamps them, or gives NULL.
  const ends = ["0001-01-01", "9999-12-31"].flatMap((day) => [
    `toString(toDate32OrNull('${day}')) = '${day}'`,
    `toString(toDateTime64OrNull('${day} 00:00:00', 0, 'UTC')) = '${day} 00:00:00'`,
  ]);
  const hasAllYears = (await evaluate(`ifNull(${ends.join(" AND ")}, 0)`)) === "1";
  return hasAllYears ? { ...CURRENT, years: { first: 1, last: 9999 } } : CURRENT;
}
