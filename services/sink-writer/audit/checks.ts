import type { Finding } from "../../../lib/errors.js";
import type { Rule } from "../../../lib/gen/rowbridge/config/v1/resources.js";
import { findColumn, type TableSchema } from "../rows/schema.js";
import type { Route } from "../rules/route.js";
import { shapeOf, unknownColumn } from "../rules/shape.js";

/** What keeps a rule from being an audit, with no table at hand. `writeParts` are those that its target takes. */
export function auditFaults(
  { rule, field }: Pick<Route, "rule" | "field">,
  writeParts: readonly string[],
): Finding[] {
  if (!rule.audit) return [];
  if (writeParts.includes("redis") && !rule.topic) {
    const message = `Redis keys hold a row's present state, and can't keep a trail; give the rule a "topic" to append to a stream`;
    return [{ field: `${field}.audit`, message }];
  }
  return Object.entries(reshapingOptions(rule)).flatMap(([option, isSet]) =>
    isSet
      ? { field: `${field}.${option}`, message: "an audit only appends its own records; remove this" }
      : [],
  );
}

/** A rule over many tables may ignore a column that only some of them have. The rule must fit each of them. */
export function unknownIgnored(
  { rule, field }: Pick<Route, "rule" | "field">,
  selected: readonly TableSchema[],
): Finding[] {
  if (selected.length === 0 || !rule.audit?.ignore.length) return [];
  const known = selected.flatMap((table) => [...table.columns, ...shapeOf(rule, field, table).columns]);
  return rule.audit.ignore.flatMap((name, place) =>
    findColumn(known, name) >= 0
      ? []
      : {
          field: `${field}.audit.ignore[${place}]`,
          message: unknownColumn(rule.from.join(", "), known, name),
        },
  );
}

function reshapingOptions({ table, index }: Rule): Record<string, unknown> {
  return {
    "table.mode": table?.mode,
    "table.on_delete": table?.onDelete,
    "table.uuid": table?.uuid,
    "table.marker": table?.marker.length,
    "table.sequence": table?.sequence,
    "index.id": index?.id,
    "index.mode": index?.mode,
    "index.on_delete": index?.onDelete,
    "index.fields": index?.fields.length,
    "index.skip": index?.skip.length,
    "index.relation": index?.relation,
  };
}
