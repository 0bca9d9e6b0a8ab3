import { OnDelete, type Rule } from "../../../../lib/gen/rowbridge/config/v1/resources.js";
import { renderConstant } from "../../rules/expressions/template.js";
import type { Route } from "../../rules/route.js";
import type { SqlBinding } from "./dialect.js";
import { ledgerId, type LedgerScope } from "./ledger.js";
import { LEDGER } from "./own-tables.js";
import type { LanePlace, TableSurvey } from "./survey.js";
import type { Syntax } from "./syntax.js";
import type { TableWatch } from "./table-watch.js";
import { identityOf, isPatch, onDeleteOf, planWrites, sameIdentity, type TargetTable } from "./write-plan.js";

/**
 * For each route of a table, the name of the rows that are copied and swept with its own. It
 * depends on the rule and not on the source's columns, so it outlasts schema changes.
 */
function destinationsOf({ use: { table, routes } }: TableSurvey): string[] {
  const markerNames = (route: Route): string =>
    (route.rule.table?.marker ?? []).map(({ name }) => name).join("\0");
  const markersPart = new Set(routes.filter((route) => !isPatch(route)).map(markerNames)).size === 1;
  return routes.map((route) => {
    if (isPatch(route)) return patchDestination(table.name, route.rule);
    const write = route.rule.table;
    const markers = (markersPart ? (write?.marker ?? []) : []).map(({ name, value }) => [
      name,
      renderConstant(value, { table: route.source }),
    ]);
    return markers.length > 0 ? `${table.name} ${JSON.stringify(markers)}` : table.name;
  });
}

export function patchDestination(table: string, { from, key, columns }: Rule): string {
  return `${table} patch ${JSON.stringify([from, key, columns.map(({ name }) => name)])}`;
}

/** For each route of the table, where its marks are. */
export function scopesOf(lane: string, survey: TableSurvey): LedgerScope[] {
  return destinationsOf(survey).map((destination, place) => ({
    id: ledgerId(lane, destination),
    key: identityOf(survey.use.routes[place]!).map(({ name }) => name),
  }));
}

/** Bindings that are neither empty nor stale, for the table as it now is. */
export function bindingsOf(
  { dialect, lane }: LanePlace,
  survey: TableSurvey,
  { table, watch }: { table: TargetTable; watch: TableWatch },
): SqlBinding[] {
  const { routes } = survey.use;
  const destinations = destinationsOf(survey);
  const scopes = scopesOf(lane, survey);
  return routes.map((route, place) => {
    const destination = destinations[place]!;
    const plan = planWrites(route, { ...survey.use, table });
    const undoes = !route.appends && (plan.onDelete === OnDelete.DELETE || plan.onDelete === OnDelete.CLEAR);
    const use =
      isPatch(route) || route.appends ? (undoes ? "guest" : "none") : survey.owns ? "owner" : "guest";
    const ledger = { scope: scopes[place]!, owns: use === "owner", always: use === "guest" };
    const statements = dialect.statementsFor(plan, ledger);
    const agrees = (other: Route, at: number): boolean =>
      destinations[at] !== destination || (sameIdentity(other, route) && onDeleteOf(other) === plan.onDelete);
    return {
      route: survey.revisions[place]!.route,
      destination,
      holdsRows: !route.appends,
      sweepable: undoes && routes.every(agrees),
      empty: false,
      stale: false,
      plan,
      statements,
      ledger,
      watch,
      keyOf: statements.keyOf,
    };
  });
}

/** A FROM clause that gives a row if the binding's destination holds anything from this lane. */
export function heldRows(syntax: Syntax, { plan, statements, ledger }: SqlBinding): string {
  const table = syntax.table(plan.table.name);
  if (ledger.owns) return `${table} WHERE 1=1${statements.marked}`;
  return ledger.always ? `${syntax.table(LEDGER)} WHERE scope=${syntax.bytes(ledger.scope.id)}` : table;
}
