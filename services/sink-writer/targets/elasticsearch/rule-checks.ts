import { hasCode, type Finding } from "../../../../lib/errors.js";
import { findColumn, tableId } from "../../rows/schema.js";
import { fixedPieces } from "../../rules/expressions/template.js";
import type { Route } from "../../rules/route.js";
import { unknownColumn } from "../../rules/shape.js";
import type { Layout } from "./layout.js";

export interface LaidOut {
  readonly route: Route;
  readonly layout: Layout;
}

/** Finds what is wrong with the routes, each alone and all together. */
export function checkRoutes(routes: readonly Route[], layoutOf: (route: Route) => Layout): Finding[] {
  const findings: Finding[] = [];
  const laidOut = routes.flatMap((route): LaidOut[] => {
    try {
      return [{ route, layout: layoutOf(route) }];
    } catch (error) {
      if (!hasCode(error, "invalid-input")) throw error;
      findings.push(...error.findings);
      return [];
    }
  });
  return [...findings, ...unknownNames(routes), ...clashes(laidOut)];
}

/** Rules whose documents would overwrite each other. */
export function clashes(laidOut: readonly LaidOut[]): Finding[] {
  const earlier = new Map<string, Map<string, LaidOut>>();
  return laidOut.flatMap((one) => {
    const { route, layout } = one;
    if (route.appends) return [];
    const { pattern } = layout.addressing;
    const id = layout.options.id ? fixedPieces(layout.options.id, route.source).join("*") : "*";
    const key = `${pattern} ${id}`;
    const rules = earlier.get(key) ?? new Map<string, LaidOut>();
    const findings = [...rules.values()].flatMap((other) => clash(one, other) ?? []);
    earlier.set(key, rules.set(route.field, one));
    return findings.slice(0, 1);
  });
}

function clash({ route, layout }: LaidOut, other: LaidOut): Finding | undefined {
  if (route.field === other.route.field) return undefined;
  const sharing = `${other.route.field} writes the same ids to ${layout.addressing.pattern}`;
  const field = `${route.field}.index`;
  if (layout.patches !== other.layout.patches) {
    const way = 'give both "mode: patch", and the one whose row is the document "on_delete: delete"';
    return { field, message: `${sharing}, and a whole document wipes the fields of a patch; ${way}` };
  }
  if (layout.patches) return undefined;
  const way = 'start each "id" with text of its own';
  if (layout.options.relation?.name !== other.layout.options.relation?.name)
    return { field, message: `${sharing}, so a parent and a child could overwrite each other; ${way}` };
  if (tableId(route.source) === tableId(other.route.source)) return undefined;
  return { field, message: `${sharing}; unless the tables' keys never meet, ${way}`, warning: true };
}

/** A misspelt name in `skip` would let out the very column that was meant to stay behind. */
function unknownNames(routes: readonly Route[]): Finding[] {
  const rules = new Map(routes.map(({ field, rule }) => [field, rule]));
  return [...rules].flatMap(([field, { index }]) => {
    const columns = routes.filter((route) => route.field === field).flatMap((route) => route.columns);
    const named = { skip: index?.skip ?? [], fields: index?.fields.map(({ name }) => name) ?? [] };
    return Object.entries(named).flatMap(([option, names]) =>
      names.flatMap((name, at) =>
        findColumn(columns, name) < 0
          ? [{ field: `${field}.index.${option}[${at}]`, message: unknownColumn("the rule", columns, name) }]
          : [],
      ),
    );
  });
}
