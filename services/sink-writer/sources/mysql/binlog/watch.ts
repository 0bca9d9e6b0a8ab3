import type { ServerFacts } from "../../../mysql/session.js";
import type { MappedTable } from "./definitions.js";

/** Asks the decoder for more than the rules select. What it watches may change only after a statement that it heeds. */
export interface Watch {
  ids(): Iterable<string>;
  has(id: string): boolean;
  /** Whether a batch must end with this statement, and carry it. */
  heeds(sql: string): boolean;
  /** May give the table another decoder, or one where it had none. */
  extend(table: MappedTable, facts: ServerFacts): MappedTable;
}
