import { atField, invalidField } from "../../../lib/errors.js";
import { displayName, findColumn, identityColumns } from "../rows/schema.js";
import { compileTemplate } from "../rules/expressions/template.js";
import type { Route } from "../rules/route.js";
import { identityTemplates } from "../rules/old-values.js";

/** Stands among the places that an expression reads, for a column that a transform gives. */
const TRANSFORMED = -1;

/**
 * The places of the result's columns by which the target knows a row, the root's key first. A row is
 * removed by their old values, and only the root's own log has those.
 */
export function identityOf(route: Route, rootColumns: ReadonlyMap<string, string>): number[] {
  const { rule, field, source } = route;
  const aliases = (route.scope.aliases ?? []).map((alias) =>
    alias.isTransformed ? { ...alias, expression: { ...alias.expression, reads: [TRANSFORMED] } } : alias,
  );
  const scope = { ...route.scope, aliases };
  const reads = Object.entries(identityTemplates(rule)).map(([name, text]): [string, readonly number[]] => [
    name,
    text ? atField(`${field}.${name}`, () => compileTemplate(text, scope).reads) : [],
  ]);
  for (const { name, origin } of route.key.map((place) => route.columns[place]!)) {
    const inputs = aliases[findColumn(aliases, name)]?.expression.reads ?? [];
    reads.push(["key", origin === undefined ? inputs : [origin]]);
  }
  const keyless = route.key.length === 0 && !rule.redis?.key && !rule.index?.id;
  if (keyless)
    throw invalidField(`${field}.columns`, 'keep the root\'s key among them, or name another in "key"');
  for (const [name, places] of reads) {
    if (places.includes(TRANSFORMED))
      throw invalidField(
        `${field}.${name}`,
        "a transform needs a whole row, and the log lacks the old one by which a row would be removed; use the root's own columns here",
      );
    const foreign = places
      .map((place) => source.columns[place]!.name)
      .find((one) => !rootColumns.has(one.toLowerCase()));
    if (foreign === undefined) continue;
    throw invalidField(
      `${field}.${name}`,
      `"${foreign}" is not a plain column of ${displayName(source)}, so the log lacks the old value by which a row would be removed; use the root's own columns here`,
    );
  }
  return [...new Set([...identityColumns(source), ...reads.flatMap(([, places]) => places)])];
}
