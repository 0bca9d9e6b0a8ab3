import { atField, invalidField } from "../../../lib/errors.js";
import { Event, OnTruncate, type Rule } from "../../../lib/gen/rowbridge/config/v1/resources.js";
import { displayName, findColumn, identityColumns, type TableName } from "../rows/schema.js";
import { nameScope, renderConstant } from "../rules/expressions/template.js";
import type { Route } from "../rules/route.js";
import { Differences, type RecordedColumn } from "./differences.js";
import { recordSchema } from "./record.js";
import { Recorder } from "./recorder.js";

/** Turns the route that would write a rule's rows into one that appends a record of each change to them. */
export function auditRoute(rows: Route): Route {
  const { rule, source } = rows;
  const { ignore, unchanged } = rule.audit!;
  const isIgnored = (name: string | undefined): boolean =>
    ignore.some((ignored) => ignored.toLowerCase() === name?.toLowerCase());
  const ignored = new Set(
    rows.columns.filter(
      ({ name, origin }) => isIgnored(name) || isIgnored(source.columns[origin ?? -1]?.name),
    ),
  );
  const table = recordSchema(sharedName(rows, source));
  const values = new Differences(rows.columns, { ignored, keepsUnchanged: unchanged });
  return {
    ...rows,
    columns: table.columns.map((column, place) => ({
      ...column,
      origin: undefined,
      write: (row, sink) => row.write(place, sink),
    })),
    key: identityColumns(table),
    indexes: table.indexes,
    scope: { table },
    takesAllColumns: false,
    takesAllChanges: false,
    appends: true,
    recorder: new Recorder({ source, shared: table, key: keyOf(rows), values }),
  };
}

/** What the rule's records call a source table. */
export function sharedName({ rule, field }: Pick<Route, "rule" | "field">, source: TableName): TableName {
  const render = (part: "database" | "table", own: string): string => {
    const template = rule.audit![part];
    if (!template) return own;
    return atField(`${field}.audit.${part}`, () => renderConstant(template, nameScope(source)));
  };
  return { database: render("database", source.database), name: render("table", source.name) };
}

/** Whether the rule records rows that go with no row events. */
export function recordsRemovals({ onTruncate, events }: Rule): boolean {
  return onTruncate !== OnTruncate.IGNORE && (events.length === 0 || events.includes(Event.DELETE));
}

/** A record names its row even where `columns` does not list the key. */
function keyOf({ rule, field, source, columns, key }: Route): RecordedColumn[] {
  if (key.length > 0) return key.map((place) => columns[place]!);
  return identityColumns(source).map((place) => {
    const { name } = source.columns[place]!;
    const cause = `"${name}" is in the key of ${displayName(source)}, which every record holds`;
    if (rule.exclude.some((excluded) => findColumn(source.columns, excluded) === place))
      throw invalidField(`${field}.exclude`, `${cause}; name other columns that identify a row in "key"`);
    // The rule may be masking it, and the key would then give away what the values hide.
    const namesake = columns[findColumn(columns, name)];
    if (namesake && !columns.some(({ origin }) => origin === place))
      throw invalidField(
        field,
        `${cause}, and the rule replaces it; name the columns that identify a row in "key"`,
      );
    return { name, write: (row, sink) => row.write(place, sink) };
  });
}
