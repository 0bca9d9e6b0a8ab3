import type { Route } from "./route.js";

/** What a target takes from a route. */
export interface RouteUse {
  /** The templates and expressions of the rule's write part. */
  readonly templates: readonly (string | undefined)[];
  readonly usesColumns: boolean;
  readonly usesKey: boolean;
}

/** All of a table's definition that decides what an unchanged row is written as. */
export function routeForm(route: Route, { templates, usesColumns, usesKey }: RouteUse): unknown {
  const { where, columns: mapped } = route.rule;
  // A column that is only spelled in some expression counts as read: a needless copy harms nothing.
  const named = [...templates, where, ...mapped.map(({ value }) => value)].join(" ").toLowerCase();
  const read = route.source.columns.filter(({ name }) => named.includes(name.toLowerCase()));
  const key = usesKey ? route.key.map((place) => route.columns[place]!) : [];
  return [read, usesColumns ? route.columns : [], key].map((columns) =>
    columns.map(({ id, name, type, nullable }) => [id, name, type, nullable]),
  );
}
