import type { Destination } from "../../lane/target.js";
import { quoteName, quoteText } from "../../mysql/quoting.js";
import { identityColumns, type Column, type TableSchema } from "../../rows/schema.js";
import { guard, type Claim } from "./mysql-claim.js";
import { markedGeneration, type LedgerScope } from "./mysql-ledger.js";
import { LEDGER, WRITERS } from "./mysql-own-tables.js";
import type { MysqlBinding } from "./mysql-statements.js";
import { readWriters, type Writer } from "./mysql-writers.js";
import { has, newName } from "./renames.js";
import type { WritePlan } from "./write-plan.js";

const PAGE_ROWS = 5000;
const KEY_HASH: Column = {
  id: 0,
  name: "key_hash",
  type: { kind: "bytes", storage: "fixed", length: 16 },
  nullable: false,
};

/** A sweep walks the table, and then the ledger to drop the marks of what it removed. */
export interface Cursor {
  readonly walking: "rows" | "marks";
  /** The definition of the columns that it walks by. If they change, it starts again. */
  readonly by?: string;
  /** The last key of the previous page, in hexadecimal. */
  readonly after?: readonly (string | null)[];
}

interface Walk {
  readonly table: string;
  readonly columns: readonly Column[];
  readonly within: string;
}

export async function sweepPage(
  claim: Claim,
  { bindings, destination }: { bindings: readonly MysqlBinding[]; destination: Destination },
  saved: string | undefined,
): Promise<string | undefined> {
  const { plan, statements } = bindings[0]!;
  const { ledger, row } = statements;
  const heads = new Set(bindings.flatMap((binding) => binding.statements.removalHead() ?? []));
  if (plan.key.length === 0) {
    const [result] = await claim.transact([
      `${statements.removalHead()}TRUE${row.marked} LIMIT ${PAGE_ROWS}`,
    ]);
    return result!.affectedRows < PAGE_ROWS ? undefined : JSON.stringify({ walking: "rows" });
  }
  const cursor: Cursor = saved === undefined ? { walking: "rows" } : (JSON.parse(saved) as Cursor);
  if (cursor.walking === "marks") {
    const walk = { table: LEDGER, columns: [KEY_HASH], within: `scope=X'${ledger.scope.id}'` };
    const { range, next } = await nextPage(claim, walk, cursor);
    // This generation's marks stay, since a crash may repeat the sweep.
    await claim.transact([`DELETE FROM ${LEDGER} WHERE ${range} AND generation<>${destination.generation}`]);
    return next && JSON.stringify(next);
  }
  const walk = { table: quoteName(plan.table.name), columns: walkingColumns(plan), within: "TRUE" };
  const { range, next } = await nextPage(claim, walk, cursor);
  const generation = markedGeneration(plan.table, ledger.scope);
  const { unclaimed, guards } = ledger.owns ? await otherLanes(claim, plan) : { unclaimed: "", guards: [] };
  const old = `${ledger.owns ? `IFNULL(${generation},-1)` : generation}<>${destination.generation}`;
  await claim.transact([
    ...[...heads].map((head) => `${head}${range}${row.marked} AND ${old}${unclaimed}`),
    ...guards,
  ]);
  return JSON.stringify(next ?? { walking: "marks" });
}

/** The condition that spares the rows of other lanes, and a guard that fails if a lane joins meanwhile. */
async function otherLanes(
  claim: Claim,
  { table }: WritePlan,
): Promise<{ unclaimed: string; guards: string[] }> {
  const digest = `SELECT IFNULL(SUM(CRC32(record)),0) FROM ${WRITERS} WHERE table_name=${quoteText(table.name)}`;
  const [seen] = await claim.server.session.select(`SELECT (${digest}) AS digest`);
  const writers = await readWriters(claim.server, [table.name]);
  const conditions = presentScopes(table, writers, claim.lane).map(
    (scope) => ` AND ${markedGeneration(table, scope)} IS NULL`,
  );
  return {
    unclaimed: conditions.join(""),
    guards: [guard(`(${digest} LOCK IN SHARE MODE)=${seen!.digest}`)],
  };
}

/** The writers' scopes, with the names that their keys' columns have now. */
export function presentScopes(
  table: TableSchema,
  writers: readonly Writer[],
  exceptLane?: string,
): LedgerScope[] {
  const renames = writers.flatMap(({ record }) => record.renames);
  const scopes = writers.flatMap(({ lane, record }) => (lane === exceptLane ? [] : record.scopes));
  return scopes.map(({ id, key }) => ({
    id,
    key: key.map((name) => (has(table.columns, name) ? name : newName(renames, name))),
  }));
}

function walkingColumns({ table, key }: WritePlan): Column[] {
  const ordered = orderedColumns(table);
  return ordered.length > 0 ? ordered : key.map(({ to }) => to);
}

/** Columns that an index keeps in order, so that each page costs the same. */
export function orderedColumns(table: TableSchema): Column[] {
  const whole = table.indexes.filter(({ parts }) => parts.every(({ prefix }) => prefix === undefined));
  return identityColumns({ columns: table.columns, indexes: whole }).map((place) => table.columns[place]!);
}

export async function nextPage(
  claim: Claim,
  walk: Walk,
  cursor: Cursor,
): Promise<{ range: string; next?: Cursor }> {
  const { table, columns, within } = walk;
  const by = JSON.stringify(columns.map(({ name, type }) => [name, type]));
  const after = cursor.by === by ? cursor.after : undefined;
  const start = after ? `${within} AND ${compare(columns, after, ">")}` : within;
  const order = columns.map(({ name }) => `${table}.${quoteName(name)}`).join(",");
  const [last] = await claim.server.session.select(
    `SELECT ${columns.map((column, place) => `HEX(${portable(column)}) AS part${place}`).join(",")}
     FROM ${table} WHERE ${start} ORDER BY ${order} LIMIT 1 OFFSET ${PAGE_ROWS - 1}`,
  );
  if (!last) return { range: start };
  const end = columns.map((_, place) => last[`part${place}`] ?? null);
  return {
    range: `${start} AND ${compare(columns, end, "<=")}`,
    next: { walking: cursor.walking, by, after: end },
  };
}

/** Types that sort by a number which their text does not show in full. */
function sortsByNumber({ type }: Column): boolean {
  return /^(integer|decimal|year|bit|enum|set|float|double)$/.test(type.kind);
}

function portable(column: Column): string {
  const name = quoteName(column.name);
  const { kind } = column.type;
  if (kind === "bytes") return name;
  return `CAST(${sortsByNumber(column) ? `${name}+${kind === "float" || kind === "double" ? "0e0" : "0"}` : name} AS CHAR)`;
}

function literal(column: Column, hex: string): string {
  const bytes = Buffer.from(hex, "hex");
  if (column.type.kind === "bytes") return `X'${bytes.toString("hex")}'`;
  const text = bytes.toString();
  return sortsByNumber(column) && /^[-+.\de]+$/i.test(text) ? text : quoteText(text);
}

/** Compares with a key in the order of ORDER BY, where NULL comes first, in a form that an index serves. */
function compare(columns: readonly Column[], key: readonly (string | null)[], operator: ">" | "<="): string {
  const equal: string[] = [];
  const cases: string[] = [];
  for (const [place, column] of columns.entries()) {
    const name = quoteName(column.name);
    const hex = key[place] ?? null;
    const value = hex === null ? "NULL" : literal(column, hex);
    const above = hex === null ? `${name} IS NOT NULL` : `${name}>${value}`;
    const below =
      column.nullable && hex !== null ? `(${name}<${value} OR ${name} IS NULL)` : `${name}<${value}`;
    cases.push([...equal, operator === ">" ? above : below].join(" AND "));
    equal.push(`${name}<=>${value}`);
  }
  if (operator === "<=") cases.push(equal.join(" AND "));
  return `(${cases.join(" OR ")})`;
}
