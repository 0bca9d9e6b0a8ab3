import type { Row } from "../rows/row.js";
import type { Column, ColumnType, Encoding, JsonContent, TableName, TableSchema } from "../rows/schema.js";
import type { DocumentKind } from "./documents.js";
import type { Token } from "./sql-tree.js";
import type { Tuple } from "./tuple.js";

export interface Dialect {
  /** Throws `invalid-input`. Comments are left out. */
  readonly tokenize: (sql: string) => Token[];
  readonly quoteName: (name: string) => string;
}

/**
 * Reads a database's present rows by key, and never writes. Calls of `find` and of any query's `read` must
 * take turns. A table that has changed under them is `unavailable`.
 */
export interface Querier extends Dialect {
  /** Equal to a source's own only if both are the same server. */
  readonly serverIdentity: string;
  /** Gives nothing for a view. */
  readTable(name: TableName): Promise<TableSchema | undefined>;
  readCascades(table: TableName): Promise<Cascade[]>;
  /** Throws `invalid-input` if the server refuses it. */
  prepare(statement: Statement): Promise<PreparedQuery>;
  /** Throws `invalid-input` if the server refuses it. */
  check(root: TableSchema, lookup: Lookup): Promise<void>;
  /** Roots in key order, each once. */
  find(search: Search): Promise<Row[]>;
}

/** A foreign key that changes its table's rows by itself, which the log does not show. */
export interface Cascade {
  readonly name: string;
  readonly columns: readonly string[];
  readonly parent: TableName;
  readonly parentColumns: readonly string[];
  readonly onDelete: "cascade" | "set-null" | undefined;
  readonly onUpdate: "cascade" | "set-null" | undefined;
}

/** A SELECT that is whole once a condition on the root's key stands between `head` and `tail`. */
export interface Statement {
  readonly head: string;
  readonly tail: string;
  readonly root: TableSchema;
  readonly alias: string;
  /** By name, in lower case. */
  readonly outputs: ReadonlyMap<string, KnownOutput>;
}

/** What the query's text says of a result column. The server's own description gives the rest. */
export interface KnownOutput {
  readonly type: ColumnType | undefined;
  readonly document: DocumentKind | undefined;
  readonly content: JsonContent | undefined;
}

export interface PreparedQuery {
  readonly columns: readonly Pick<Column, "name" | "type" | "native">[];
  /** Gives nothing if several keys' rows are too large to hold. Throws `bad-row` if some root's values make the query fail. */
  read(keys: readonly Tuple[]): Promise<Result | undefined>;
}

export interface Result {
  readonly rows: readonly Row[];
  readonly bytes: number;
  /** Differs from an earlier read's if the columns' types may do. */
  readonly shape: string;
}

/** A column of one of a lookup's tables. Table 0 is the root. */
export type Place = readonly [table: number, column: string];

/** How some values of a changed row, its seed, lead to roots. */
export type Lookup =
  | {
      /** The root is not among them, so the first is table 1. */
      readonly tables: readonly TableName[];
      readonly equalities: readonly (readonly [Place, Place])[];
      /** What each value of the seed must equal. */
      readonly seeded: readonly Place[];
      /** For each value of the seed, the encoding that it is compared in, if not that of its place. */
      readonly encodings?: readonly (Encoding | undefined)[];
    }
  /** The rule's own SELECT of root keys, in the pieces that lie around each value. */
  | { readonly pieces: readonly string[] };

export interface Search {
  readonly root: TableSchema;
  /** What each row holds. The key's columns come first. */
  readonly columns: readonly string[];
  /** With none, every root is found. */
  readonly lookup?: Lookup | undefined;
  readonly seeds: readonly Tuple[];
  readonly after?: Tuple | undefined;
  readonly limit: number;
}
