import { createHash } from "node:crypto";
import { hasCode, invalidField, RowbridgeError, type Finding } from "../../../lib/errors.js";
import type { Rule } from "../../../lib/gen/rowbridge/config/v1/resources.js";
import {
  displayName,
  findColumn,
  identityColumns,
  tableId,
  type TableName,
  type TableSchema,
} from "../rows/schema.js";
import { compileRoute } from "../rules/compile-route.js";
import type { Route } from "../rules/route.js";
import { TablePattern } from "../rules/selection.js";
import { analyse, type Analysis, type Catalog, type Use } from "./analysis.js";
import { costWarnings } from "./costs.js";
import { identityOf } from "./identity.js";
import { ownLookup } from "./own-lookup.js";
import type { PreparedQuery, Querier } from "./querier.js";
import { cascadeTriggers, everyChange, Paths, type Reach, type Trigger } from "./triggers.js";
import { fullIdentityAdvice } from "../rules/old-values.js";

export interface JoinRule {
  readonly rule: Rule;
  readonly field: string;
  /** Tells it from the pipeline's other queries on the same root. */
  readonly ordinal: number;
  readonly querier: Querier;
}

/** One rule's query, worked out against the tables as they are now. */
export interface Plan extends JoinRule {
  readonly root: TableSchema;
  /** The result, under the root's name. */
  readonly schema: TableSchema;
  readonly route: Route;
  readonly query: PreparedQuery;
  /** The root's columns by which the target knows a row, and their places in the result. The key's come first. */
  readonly identity: { readonly columns: readonly string[]; readonly places: readonly number[] };
  readonly keyLength: number;
  /** The first is the root's own. */
  readonly triggers: readonly Trigger[];
  /** Every table that has a trigger, by id. */
  readonly tables: ReadonlyMap<string, TableSchema>;
  /** Stored seeds and cursors mean the same to two plans that share it. */
  readonly signature: string;
  readonly warnings: readonly Finding[];
}

/** Throws `invalid-input` with the field at fault, or `not-found` for a missing table. */
export async function planJoin(join: JoinRule): Promise<Plan> {
  const { rule, field, querier } = join;
  const tableOf = remembered(async (name) => (await querier.readTable(name)) ?? missing(name));
  const cascadesOf = remembered((name) => querier.readCascades(name));
  const catalog: Catalog = { dialect: querier, tableOf };
  const at = `${field}.query`;
  const root = await placed(`${field}.from`, () => tableOf(namedBy(rule.from[0]!, `${field}.from`)));
  const analysis = await placed(at, () => analyse(rule.query, root, catalog));
  const query = await placed(at, () => querier.prepare(analysis.statement));
  const schema = resultSchema(join, analysis, query);
  const route = compileRoute(rule, field, schema);
  const places = identityOf(route, analysis.rootColumns);
  const columns = places.map((place) => analysis.rootColumns.get(schema.columns[place]!.name.toLowerCase())!);

  const { uses } = analysis;
  const given = await givenLookups(join, uses, catalog);
  const paths = new Paths(uses);
  const triggers: Trigger[] = [];
  for (const use of uses) {
    const isRoot = use === uses[0];
    const reach = (isRoot ? undefined : given.get(tableId(use.table))) ?? (use.links && paths.fromRow(use));
    if (!reach) throw invalidField(at, unlinked(use, root));
    const identity = isRoot ? columns : undefined;
    triggers.push(
      everyChange(use, reach),
      ...(await cascadeTriggers({ use, paths, reach, identity, cascadesOf })),
    );
  }
  const tables = new Map<string, TableSchema>();
  for (const { table } of triggers) tables.set(tableId(table), await placed(at, () => tableOf(table)));
  const keyLength = identityColumns(root).length;
  if (root.keyOnly && columns.length > keyLength) {
    const cause = `the target knows a row by "${columns[keyLength]}", and the log has only an old row's key`;
    throw invalidField(at, `${cause}; ${fullIdentityAdvice(root)}`);
  }
  const types = places.map((place) => schema.columns[place]!.type);
  return {
    ...join,
    root,
    schema,
    route,
    query,
    identity: { columns, places },
    keyLength,
    triggers,
    tables,
    signature: hash(JSON.stringify([triggers, columns, types])).toString("base64url"),
    warnings: costWarnings({ triggers, tables, root }).map((message) => ({
      field: at,
      message,
      warning: true,
    })),
  };
}

/** Whether rows and seeds of one are right for the other. */
export function isSamePlan(one: Plan, other: Plan): boolean {
  return one.signature === other.signature && JSON.stringify(one.schema) === JSON.stringify(other.schema);
}

function resultSchema(
  { field, ordinal }: JoinRule,
  { statement, rootColumns }: Analysis,
  query: PreparedQuery,
): TableSchema {
  const { root } = statement;
  const names = query.columns.map(({ name }) => name.toLowerCase());
  const twice = query.columns.find((_, place) => names.indexOf(names[place]!) < place);
  if (twice)
    throw invalidField(`${field}.query`, `two columns are named "${twice.name}"; rename one with AS`);
  const key = identityColumns(root).map((place) => {
    const { name } = root.columns[place]!;
    const column = query.columns.find((_, at) => rootColumns.get(names[at]!) === name);
    if (!column) throw invalidField(`${field}.query`, `select "${name}" by name, since * leaves it out`);
    return { name: column.name };
  });
  return {
    database: root.database,
    name: root.name,
    query: ordinal,
    // A result's column has nothing but its name to be known by.
    columns: query.columns.map(({ name, type, native }, place) => ({
      id: 1 + hash(names[place]!).readUIntBE(0, 5),
      name,
      type,
      ...(native && { native }),
      nullable: findColumn(key, name) < 0,
      content: type.kind === "json" ? statement.outputs.get(names[place]!)?.content : undefined,
    })),
    indexes: [{ name: "PRIMARY", kind: "primary", parts: key }],
    encoding: root.encoding,
  };
}

async function givenLookups(
  join: JoinRule,
  uses: readonly Use[],
  catalog: Catalog,
): Promise<Map<string, Reach>> {
  const root = uses[0]!.table;
  const given = new Map<string, Reach>();
  for (const [place, { name, value }] of join.rule.lookups.entries()) {
    const at = `${join.field}.lookups[${place}]`;
    const id = tableId(namedBy(name.includes(".") ? name : `\`${root.database}\`.${name}`, at));
    const table = uses.slice(1).find((use) => tableId(use.table) === id)?.table;
    if (!table) throw invalidField(at, `the query joins no table ${name}`);
    const reach = await placed(at, () => ownLookup(value, { table, root }, catalog));
    const { action } = reach;
    if (typeof action === "object") await placed(at, () => join.querier.check(root, action));
    given.set(id, reach);
  }
  return given;
}

function unlinked({ table, source }: Use, root: TableSchema): string {
  const name = displayName(table);
  const alias = source.item.alias === table.name ? "" : ` (as ${source.item.alias})`;
  const key = identityColumns(root).map((place) => root.columns[place]!.name);
  return (
    `no chain of equal columns of like types tells which rows of ${displayName(root)} a change to ${name}${alias} affects; ` +
    `add lookups: { ${name}: "SELECT ${key.join(", ")} FROM ${displayName(root)} WHERE … = :column" }, ` +
    `or lookups: { ${name}: all } to refresh every row`
  );
}

function namedBy(text: string, field: string): TableName {
  const { database, table } = new TablePattern(text, field);
  return { database, name: table };
}

function missing(name: TableName): never {
  const hint = "(a view has no log: write its SELECT into the query)";
  throw new RowbridgeError(
    "not-found",
    `there is no table ${displayName(name)} that the account may read ${hint}`,
  );
}

async function placed<T>(field: string, attempt: () => Promise<T>): Promise<T> {
  try {
    return await attempt();
  } catch (error) {
    if (!(hasCode(error, "invalid-input") || hasCode(error, "not-found"))) throw error;
    const { code, message, findings } = error;
    if (findings.length > 0) throw error;
    throw new RowbridgeError(code, `${field}: ${message}`, { findings: [{ field, message }] });
  }
}

function remembered<T>(read: (name: TableName) => Promise<T>): (name: TableName) => Promise<T> {
  const known = new Map<string, Promise<T>>();
  return (name) => {
    if (!known.has(tableId(name))) known.set(tableId(name), read(name));
    return known.get(tableId(name))!;
  };
}

function hash(text: string): Buffer {
  return createHash("sha256").update(text).digest();
}
