import { displayName, findColumn, type TableSchema } from "../rows/schema.js";
import { unknownColumn } from "../rules/shape.js";
import { distinct, qualifiers, type Catalog } from "./analysis.js";
import { guarded } from "./guards.js";
import { Scopes } from "./scopes.js";
import { isName, refusal, spliced, treeOf } from "./sql-tree.js";
import type { Reach } from "./triggers.js";

/** Reads an entry of a rule's `lookups`: `all`, or a SELECT of root keys in which `:name` is a changed row's column. */
export async function ownLookup(
  sql: string,
  { table, root }: { table: TableSchema; root: TableSchema },
  { dialect, tableOf }: Catalog,
): Promise<Reach> {
  if (sql.trim().toLowerCase() === "all") return { seed: [], action: "rescan" };
  const tokens = guarded(dialect.tokenize(sql));
  const scopes = new Scopes(root.database, tableOf);
  await scopes.bind(treeOf(tokens));
  const insertions = distinct(qualifiers(scopes.blocks, dialect));
  const seed: string[] = [];
  const pieces: string[] = [];
  let at = tokens[0]!.at;
  for (const [place, token] of tokens.entries()) {
    if (token.key !== ":") continue;
    const name = tokens[place + 1];
    if (!isName(name)) throw refusal('expected the name of a column after ":"');
    const column = table.columns[findColumn(table.columns, name.text)];
    if (!column) throw refusal(unknownColumn(displayName(table), table.columns, name.text));
    seed.push(column.name);
    pieces.push(spliced(sql, { at, end: token.at }, insertions));
    at = name.end;
  }
  pieces.push(spliced(sql, { at, end: tokens.at(-1)!.end }, insertions));
  return { seed, action: { pieces } };
}
