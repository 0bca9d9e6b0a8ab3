import { atField, hasCode, invalidField, type Finding } from "../../../../lib/errors.js";
import { writtenTable } from "../../audit/record.js";
import type { RouteRevision } from "../../lane/target.js";
import { displayName, type TableName } from "../../rows/schema.js";
import { renderConstant } from "../../rules/expressions/template.js";
import type { Route } from "../../rules/route.js";
import { OWN_TABLE_PREFIX, Selection } from "../../rules/selection.js";
import { exist, type Dialect } from "./dialect.js";
import { WRITERS } from "./own-tables.js";
import { readWriters, type Writer } from "./writers.js";
import { newName } from "./renames.js";
import { schemaDifference, type SchemaDifference } from "./schema-difference.js";
import { tableFindings, trailFindings } from "./table-findings.js";
import { fillsWholeTable, isPatch, type TableUse, type TargetTable } from "./write-plan.js";

export interface LanePlace {
  readonly dialect: Dialect;
  readonly lane: string;
  /** Whether the lane will refill a table that is reported as stale. */
  readonly copiesTables: boolean;
  /** The source is this very server. */
  readonly readsItself: boolean;
}

/** One table, as it is and as this lane's routes need it. */
export interface TableSurvey {
  readonly revisions: readonly RouteRevision[];
  readonly exists: boolean;
  /** With no columns, unless it exists. */
  readonly found: TargetTable;
  readonly own: Writer | undefined;
  readonly others: readonly Writer[];
  readonly owns: boolean;
  readonly difference: SchemaDifference;
  readonly use: TableUse;
  readonly findings: readonly Finding[];
}

/** The name of the route's table. Throws `invalid-input` if the route may not write it. */
export function tableNameOf(
  route: Pick<Route, "rule" | "field" | "source" | "scope" | "appends">,
  { dialect, readsItself }: LanePlace,
): string {
  const field = `${route.field}.table.name`;
  const template = route.rule.table?.name;
  const written = template
    ? atField(field, () => renderConstant(template, route.scope))
    : writtenTable(route).name;
  const table: TableName = { database: dialect.database, name: dialect.storedName(written) };
  const broken = dialect.brokenNameRule(written);
  if (broken) throw invalidField(field, `"${written}" is not a table's name, which has ${broken}`);
  if (template?.includes(".") && !template.includes("${")) {
    throw invalidField(
      field,
      `name only the table; its database is ${dialect.database}, from the connection's URL`,
    );
  }
  if (table.name.startsWith(OWN_TABLE_PREFIX)) {
    throw invalidField(
      field,
      `names that start with ${OWN_TABLE_PREFIX} are kept for Rowbridge's own tables`,
    );
  }
  if (readsItself && Selection.ofRule(route.rule, route.field).has(table)) {
    throw invalidField(
      field,
      `the rule reads ${displayName(table)} and would write it too, without end; choose another database or name`,
    );
  }
  return table.name;
}

/** The revisions for each table, and the findings of routes that have none. */
export function groupByTable(
  revisions: readonly RouteRevision[],
  nameOf: (route: Route) => string,
): { groups: Map<string, RouteRevision[]>; findings: Finding[] } {
  const groups = new Map<string, RouteRevision[]>();
  const findings: Finding[] = [];
  for (const revision of revisions) {
    try {
      const name = nameOf(revision.route);
      groups.set(name, groups.get(name) ?? []);
      groups.get(name)!.push(revision);
    } catch (error) {
      if (!hasCode(error, "invalid-input")) throw error;
      findings.push(...error.findings);
    }
  }
  return { groups, findings };
}

/** Reads the tables, and works out what binding them takes. Writes nothing. */
export async function surveyTables(
  { dialect, lane }: LanePlace,
  groups: ReadonlyMap<string, readonly RouteRevision[]>,
): Promise<TableSurvey[]> {
  const names = [...groups.keys()];
  if (names.length === 0) return [];
  const tables = await dialect.tables(names);
  const writers = (await dialect.present([WRITERS])).size > 0 ? await readWriters(dialect, names) : [];
  const candidates = [...tables.values()].filter((table) => !table.unfitEngine);
  const found = await exist(
    dialect,
    candidates.map(({ name }) => dialect.syntax.table(name)),
  );
  const filled = new Set(candidates.filter((_, place) => found[place]).map(({ name }) => name));

  return [...groups].map(([name, revisions]) => {
    const table = tables.get(name) ?? absentTable({ database: dialect.database, name }, revisions[0]!.route);
    const own = writers.find((writer) => writer.table === name && writer.lane === lane);
    const others = writers.filter((writer) => writer.table === name && writer !== own);
    const feeders = others.filter(({ record }) => record.scopes.length > 0);
    // No lane owns a trail, so that no later rule's sweep can take its records.
    const feeds = revisions.some(({ route }) => !isPatch(route) && !route.appends);
    // An owner's sweep takes every row, so a user's table that is merely empty so far must be a plain copy.
    const isOurs =
      !tables.has(name) || (!filled.has(name) && revisions.every(({ route }) => fillsWholeTable(route)));
    const owns = !!own?.record.owns || (feeds && feeders.length === 0 && isOurs);
    const difference = schemaDifference({
      table,
      revisions,
      own: own?.record,
      others: feeders.map(({ record }) => record),
      localize: (shape) => dialect.localShape(shape),
    });
    const { routes, result, memory } = difference;
    const use: TableUse = {
      table: result,
      routes,
      otherLanes: feeders.length > 0,
      writtenElsewhere: feeders.flatMap(({ record }) =>
        record.shape.columns.map((column) => ({ name: newName(memory.renames, column.name) })),
      ),
    };
    const tenancy = {
      exclusive: owns && others.length === 0,
      bagOf: feeders.find(({ record }) => record.scopes.some(({ key }) => key.length === 0))?.lane,
    };
    const findings = routes.flatMap(
      (route) =>
        trailFindings(route, { table, routes }) ??
        tableFindings(route, { ...use, ...tenancy }, dialect.rulesFor(result)),
    );
    return {
      revisions,
      exists: tables.has(name),
      found: table,
      own,
      others,
      owns,
      difference,
      use,
      findings,
    };
  });
}

function absentTable(name: TableName, route: Route): TargetTable {
  const { encoding } = writtenTable(route);
  return {
    ...name,
    columns: [],
    indexes: [],
    encoding,
    hasTriggers: false,
    hasForeignKeys: false,
    cascades: false,
  };
}
