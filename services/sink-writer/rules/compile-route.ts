import { atField, invalidField } from "../../../lib/errors.js";
import { Event, OnTruncate, type Rule } from "../../../lib/gen/rowbridge/config/v1/resources.js";
import { auditRoute } from "../audit/audit-route.js";
import type { Change, ChangeKind } from "../rows/row.js";
import { displayName, findColumn, identityColumns, type Index, type TableSchema } from "../rows/schema.js";
import { compileCondition } from "./expressions/compile.js";
import type { OutputColumn, Route } from "./route.js";
import { shapeOf, unknownColumn } from "./shape.js";
import { refuseUnknownOldValues } from "./old-values.js";

const EVENT_OF: Record<ChangeKind, Event> = {
  insert: Event.INSERT,
  copy: Event.INSERT,
  update: Event.UPDATE,
  delete: Event.DELETE,
};

/** Checks the rule against the table's columns. Throws `invalid-input` with the field at fault. */
export function compileRoute(rule: Rule, field: string, source: TableSchema): Route {
  if (source.versioned) {
    const cause = "is system-versioned, so its log mixes history with present rows";
    throw invalidField(`${field}.from`, `${displayName(source)} ${cause}; select other tables`);
  }
  const { columns, scope, takesAllColumns, keeps } = shapeOf(rule, field, source);
  const where = rule.where ? atField(`${field}.where`, () => compileCondition(rule.where, scope)) : undefined;
  const when = rule.when
    ? atField(`${field}.when`, () => compileCondition(rule.when, { ...scope, seesChange: true }))
    : undefined;
  const events = new Set(rule.events.length > 0 ? rule.events : Object.values(EVENT_OF));
  const takesAllRowChanges = !when && Object.values(EVENT_OF).every((event) => events.has(event));
  const acts = (change: Change): boolean =>
    events.has(EVENT_OF[change.kind]) && (!when || when((change.after ?? change.before)!, change));
  const route: Route = {
    rule,
    field,
    source,
    columns,
    key: keyOf(rule, field, source, columns),
    indexes: source.indexes.flatMap((index) => carriedIndex(index, source, columns)),
    scope,
    takesAllColumns,
    takesAllChanges: takesAllRowChanges && rule.onTruncate !== OnTruncate.IGNORE,
    acts: takesAllRowChanges ? () => true : acts,
    holds: where && keeps ? (row) => where(row) && keeps(row) : (where ?? keeps ?? (() => true)),
  };
  refuseUnknownOldValues(route);
  return rule.audit ? auditRoute(route) : route;
}

/** A column that was kept back must not get out under another name. */
export function refuseRenamedExclusion({ rule, field, source }: Route, before: TableSchema): void {
  const onlyIn = (one: TableSchema, other: TableSchema) => (name: string) =>
    findColumn(one.columns, name) >= 0 && findColumn(other.columns, name) < 0;
  const gone = rule.exclude.find(onlyIn(before, source));
  const isExcluded = (name: string): boolean => rule.exclude.some((one) => findColumn([{ name }], one) >= 0);
  const come = source.columns
    .map(({ name }) => name)
    .find((name) => onlyIn(source, before)(name) && !isExcluded(name));
  if (gone === undefined || come === undefined) return;
  const cause = `${displayName(source)} lost the excluded column "${gone}" and gained "${come}"`;
  throw invalidField(
    `${field}.exclude`,
    `${cause}; replace the name, or remove it to let the new column through`,
  );
}

function keyOf(rule: Rule, field: string, source: TableSchema, columns: readonly OutputColumn[]): number[] {
  if (rule.key.length > 0) {
    return rule.key.map((name, place) => {
      const at = `${field}.key[${place}]`;
      const column = findColumn(columns, name);
      if (column < 0) throw invalidField(at, unknownColumn("the rule", columns, name));
      if (rule.key.slice(0, place).some((earlier) => findColumn(columns, earlier) === column)) {
        throw invalidField(at, `"${name}" is listed twice`);
      }
      return column;
    });
  }
  if (rule.table?.uuid) return [findColumn(columns, rule.table.uuid)];
  const key = identityColumns(source).map((origin) =>
    columns.findIndex((column) => column.origin === origin),
  );
  return key.includes(-1) ? [] : key;
}

function carriedIndex(index: Index, source: TableSchema, columns: readonly OutputColumn[]): Index[] {
  const parts = index.parts.map((part) => {
    const origin = findColumn(source.columns, part.name ?? "");
    return { ...part, name: columns.find((column) => column.origin === origin)?.name };
  });
  return parts.every((part) => part.name !== undefined) ? [{ ...index, parts }] : [];
}
