import { createHash } from "node:crypto";
import { quoteName } from "../../mysql/quoting.js";
import { findColumn, type TableSchema } from "../../rows/schema.js";
import { LEDGER } from "./mysql-own-tables.js";

/** Names one lane's marks for one destination, and the columns whose values they stand for. */
export interface LedgerScope {
  readonly id: string;
  readonly key: readonly string[];
}

export function ledgerId(lane: string, destination: string): string {
  return createHash("sha256")
    .update(JSON.stringify([lane, destination]))
    .digest("hex")
    .slice(0, 32);
}

/** The server hashes the key as it is stored, so that a mark and a sweep can't disagree about its form. */
function keyHash(table: TableSchema, key: readonly string[]): string {
  const parts = key.map((name) => {
    const column = `${quoteName(table.name)}.${quoteName(name)}`;
    const kind = table.columns[findColumn(table.columns, name)]?.type.kind;
    if (kind === "text" || kind === "enum" || kind === "set") return `CONVERT(${column} USING utf8mb4)`;
    return kind === "float" ? `${column}+0e0` : column;
  });
  const digits = parts.map((part) => `IFNULL(HEX(CAST(${part} AS BINARY)),'-')`);
  return `UNHEX(LEFT(SHA2(CONCAT_WS(',',${digits.join(",")}),256),32))`;
}

/**
 * The generation in which the table's present row was marked, or NULL. A scalar subquery stays one
 * look-up, and its lock makes it see a mark that was committed while the statement ran.
 */
export function markedGeneration(table: TableSchema, scope: LedgerScope): string {
  return `(${selectMark(table, scope)} LOCK IN SHARE MODE)`;
}

export function selectMark(table: TableSchema, { id, key }: LedgerScope): string {
  const match = `${LEDGER}.scope=X'${id}' AND ${LEDGER}.key_hash=${keyHash(table, key)}`;
  return `SELECT ${LEDGER}.generation FROM ${LEDGER} WHERE ${match}`;
}

/** The record of which rows a lane wrote to a destination, and in which generation. */
export class Ledger {
  /** Every row of the destination is this lane's unless another lane marked it. */
  readonly owns: boolean;
  /** Marks are kept at all times, since nothing else tells this lane's rows from others. */
  readonly always: boolean;
  /** Deletes the marks of the rows that a condition after it finds. */
  readonly forgetHead: string;
  private readonly selection: string;

  constructor(
    private readonly table: TableSchema,
    readonly scope: LedgerScope,
    use: "owner" | "guest" | "none",
  ) {
    this.owns = use === "owner";
    this.always = use === "guest";
    const hash = keyHash(table, scope.key);
    this.selection = `X'${scope.id}',${hash}`;
    const join = `${LEDGER} ON ${LEDGER}.scope=X'${scope.id}' AND ${LEDGER}.key_hash=${hash}`;
    this.forgetHead = `DELETE ${LEDGER} FROM ${quoteName(table.name)} STRAIGHT_JOIN ${join} WHERE `;
  }

  /** Marks the rows that a condition between the two parts finds. */
  mark(generation: number): { head: string; tail: string } {
    const rows = `SELECT ${this.selection},${generation} FROM ${quoteName(this.table.name)}`;
    return {
      head: `INSERT INTO ${LEDGER} (scope,key_hash,generation) ${rows} WHERE `,
      tail: ` ON DUPLICATE KEY UPDATE ${LEDGER}.generation=${generation}`,
    };
  }
}
