import { isDeepStrictEqual } from "node:util";
import { OnDelete, TableMode, type Rule } from "../../../../lib/gen/rowbridge/config/v1/resources.js";
import { quoteName, quoteText } from "../../mysql/quoting.js";
import { displayName, type TableName, type TableSchema } from "../../rows/schema.js";
import { nameScope, renderConstant } from "../../rules/expressions/template.js";
import type { Route } from "../../rules/route.js";
import type { Binder } from "./mysql-binder.js";
import { patchDestination } from "./mysql-bindings.js";
import type { Claim } from "./mysql-claim.js";
import { readRuleTable } from "./mysql-known-columns.js";
import { ledgerId, selectMark, type LedgerScope } from "./mysql-ledger.js";
import { nextPage, orderedColumns, presentScopes, type Cursor } from "./mysql-sweep.js";
import { readWriters } from "./mysql-writers.js";
import { has } from "./renames.js";

/** Names the rule's table if it has a row that may be the source table's, and that no lane's sweep would take. */
export async function findStrays(
  { claim, binder }: { claim: Claim; binder: Binder },
  source: TableName,
  { rule, field }: Pick<Route, "rule" | "field">,
): Promise<string | undefined> {
  const table = await readRuleTable(claim.server, source, { rule, field });
  if (!table) return undefined;
  const markers = (rule.table?.marker ?? [])
    .filter(({ name }) => has(table.columns, name))
    .map(({ name, value }) => `${quoteName(name)}=${quoteText(renderConstant(value, nameScope(source)))}`);
  const isPatch = rule.table?.mode === TableMode.PATCH;
  const patch = patchDestination(table.name, rule);
  const patchKey = binder.bindingsAt(patch)[0]?.statements.ledger.scope.key;
  const narrowing = [...markers, ...(isPatch ? holdsPatch(table, rule, patchKey ?? rule.key) : [])];

  // A lane that joins during the search writes rows that only its own scope accounts for.
  for (let searched: LedgerScope[] | undefined; ;) {
    const writers = await readWriters(claim.server, [table.name]);
    if (writers.some(({ record }) => record.owns)) return undefined;
    const scopes = isPatch
      ? writers.flatMap(({ lane }) => (patchKey ? { id: ledgerId(lane, patch), key: patchKey } : []))
      : presentScopes(table, writers).filter(({ key }) => key.length > 0);
    if (isDeepStrictEqual(scopes, searched)) return `the table ${displayName(table)}`;
    // With no lock, a row and its mark are read as of one moment, though another lane sweeps both.
    const unmarked = scopes.map((scope) => `(${selectMark(table, scope)}) IS NULL`);
    if (!(await hasRow(claim, table, [...narrowing, ...unmarked]))) return undefined;
    searched = scopes;
  }
}

/** A row whose patched columns are all NULL has nothing to clear. */
function holdsPatch(table: TableSchema, rule: Rule, key: readonly string[]): string[] {
  const keyColumns = key.map((name) => ({ name }));
  const patched = rule.columns.filter(({ name }) => !has(keyColumns, name));
  const areKnown = patched.length > 0 && patched.every(({ name }) => has(table.columns, name));
  if (!areKnown || rule.table?.onDelete === OnDelete.DELETE) return [];
  return [`(${patched.map(({ name }) => `${quoteName(name)} IS NOT NULL`).join(" OR ")})`];
}

async function hasRow(claim: Claim, table: TableSchema, conditions: readonly string[]): Promise<boolean> {
  const walk = { table: quoteName(table.name), columns: orderedColumns(table), within: "TRUE" };
  for (let cursor: Cursor | undefined = { walking: "rows" }; cursor;) {
    const page: { range: string; next?: Cursor } =
      walk.columns.length > 0 ? await nextPage(claim, walk, cursor) : { range: walk.within };
    const where = [page.range, ...conditions].join(" AND ");
    const found = await claim.server.session.select(`SELECT 1 FROM ${walk.table} WHERE ${where} LIMIT 1`);
    if (found.length > 0) return true;
    cursor = page.next;
  }
  return false;
}
