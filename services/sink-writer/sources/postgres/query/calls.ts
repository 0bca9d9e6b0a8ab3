import { isGroup, isName, refusal, split, treeOf, type Nodes } from "../../../joins/sql-tree.js";
import { quoteText } from "../../../postgres/quoting.js";
import type { Session } from "../../../postgres/session.js";
import { tokenize } from "./lexer.js";

/** Built in and called stable, but they read the clock, the session or other tables. */
const UNLOGGED_READS =
  /^(now|(statement|transaction)_timestamp|(current|pg|txid|has|inet_client|inet_server)_\w+|\w+_to_xml\w*|version)$/;
const HARMLESS = /^pg_(typeof|column_size|size_pretty)$/;

/** A function of the user's or an extension's passes only if it is declared to depend on nothing but its arguments. */
export async function refuseUnloggedCalls(session: Session, sql: string): Promise<void> {
  const calls = callsIn(treeOf(tokenize(sql)));
  if (calls.length === 0) return;
  const functions = await session.select(
    `SELECT proname AS name, provolatile AS volatility, pronamespace = 'pg_catalog'::regnamespace AS own FROM pg_proc
     WHERE proname IN (${calls.map(({ name }) => quoteText(name)).join()}) AND provolatile <> 'i' AND pg_function_is_visible(oid)`,
  );
  const countsFromToday = calls.some(({ name, count }) => name === "age" && count === 1);
  for (const { name, volatility, own } of functions) {
    if (own !== "t")
      throw refusal(
        `${name}() is neither built in nor IMMUTABLE, and the log can't show what it reads; write its body into the query`,
      );
    if (
      volatility === "v" ||
      (UNLOGGED_READS.test(name!) && !HARMLESS.test(name!)) ||
      (name === "age" && countsFromToday)
    )
      throw refusal(`${name}() can change while the rows that it reads do not, so the target would go stale`);
  }
}

function callsIn(nodes: Nodes): { name: string; count: number }[] {
  return nodes.flatMap((node, place) => {
    if (!isGroup(node)) return [];
    const before = nodes[place - 1];
    return [
      ...(isName(before) ? [{ name: before.text, count: split(node.nodes).length }] : []),
      ...callsIn(node.nodes),
    ];
  });
}
