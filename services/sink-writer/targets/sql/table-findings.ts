import { didYouMean, type Finding } from "../../../../lib/errors.js";
import { OnDelete, TableMode } from "../../../../lib/gen/rowbridge/config/v1/resources.js";
import { displayName, identityColumns } from "../../rows/schema.js";
import type { Route } from "../../rules/route.js";
import { mergesValues } from "./column-fit.js";
import { has } from "./renames.js";
import {
  identityOf,
  isPatch,
  isUnique,
  liesWithin,
  modeOf,
  needsValue,
  numberedName,
  planWrites,
} from "./write-plan.js";
import type { TableUse, WritePlan } from "./write-plan.js";

/** What a server asks of a table, and the statements that findings offer. */
export interface TableRules {
  addIndex(columns: readonly string[], kind: "unique" | "plain"): string;
  /** Only where a table may have none. */
  useTransactions?(): string;
  /** What a column's name must be like, if this one isn't. */
  brokenColumnRule(name: string): string | undefined;
  /** What only this kind of server finds. */
  findings?(plan: WritePlan): Finding[];
}

export interface Tenancy {
  /** This lane created the table, or found it empty, and no other lane writes it. */
  readonly exclusive: boolean;
  /** Another lane keeps a table with no key here. */
  readonly bagOf: string | undefined;
}

/** What would keep the route from writing its table, which is as a bind would leave it. */
export function tableFindings(route: Route, use: TableUse & Tenancy, rules: TableRules): Finding[] {
  const { table } = use;
  const name = displayName(table);
  const refuse = (message: string): Finding[] => [{ field: `${route.field}.table`, message }];
  if (table.unfitEngine?.startsWith("a ")) return refuse(`${name} is ${table.unfitEngine}; name a table`);
  if (table.unfitEngine) {
    return refuse(
      `${name} uses ${table.unfitEngine}, which has no transactions; run ${rules.useTransactions?.()}`,
    );
  }
  if (table.columns.length === 0) return refuse(`${name} does not exist, and patch mode creates no table`);
  if (use.bagOf)
    return refuse(`${name} holds rows with no key from ${use.bagOf}, so nothing else may write it`);
  const names = table.columns.map((column) => column.name);
  const missing = route.columns.filter((column) => !has(table.columns, column.name));
  if (missing.length > 0) {
    return missing.map((column) => ({
      field: `${route.field}.columns`,
      message: `${name} has no column "${column.name}"${didYouMean(column.name, names)}`,
    }));
  }
  const plan = planWrites(route, use);
  if (plan.columns.length === 0) return refuse(`the rule writes only generated columns of ${name}`);
  return [
    ...(route.key.length > 0 ? keyFindings(plan, rules) : bagFindings(plan, use)),
    ...columnFindings(plan, rules),
    ...numberingFindings(plan),
    ...(rules.findings?.(plan) ?? []),
  ];
}

/** Keeps records and rows out of each other's tables. `table` is as it was found. */
export function trailFindings(
  route: Route,
  { table, routes }: Pick<TableUse, "table" | "routes">,
): Finding[] | undefined {
  if (!route.appends) return undefined;
  const other = routes.find(({ appends }) => !appends);
  const lacking = table.columns.length > 0 && route.columns.find(({ name }) => !has(table.columns, name));
  const cause = other ? `${other.field} writes rows there` : lacking && `it has no column "${lacking.name}"`;
  if (!cause) return undefined;
  const message = `${displayName(table)} can't keep an audit trail, since ${cause}; name another table`;
  return [{ field: `${route.field}.table`, message }];
}

function bagFindings({ route, table, onDelete }: WritePlan, use: TableUse & Tenancy): Finding[] {
  const source = displayName(route.source);
  const refuse = (message: string): Finding[] => [{ field: `${route.field}.key`, message }];
  if (identityColumns(route.source).length > 0) {
    return refuse(`the rule leaves out the key of ${source}; name the columns that identify a row in "key"`);
  }
  const needs = (what: string): Finding[] =>
    refuse(`${source} has no key, so ${what}; or name the columns that identify a row in "key"`);
  if (modeOf(route) !== TableMode.MIRROR || onDelete !== OnDelete.DELETE || !route.takesAllChanges) {
    return needs(`it can only be mirrored, with every insert, update, delete and TRUNCATE`);
  }
  if (use.routes.length > 1 || !use.exclusive) {
    return needs(`${displayName(table)} must start empty, and no other table or pipeline may write it`);
  }
  return [];
}

function keyFindings({ route, table, mode, key }: WritePlan, rules: TableRules): Finding[] {
  const field = `${route.field}.key`;
  const name = displayName(table);
  const identity = identityOf(route);
  const names = identity.map((column) => column.name);
  const findings: Finding[] = key
    .filter(({ from, to }) => from.origin !== undefined && mergesValues(to.type, from.type))
    .map(({ to }) => ({
      field,
      message: `${name}.${to.name} ignores case and the source's column does not, so two keys may become one; give it a binary collation`,
      warning: isPatch(route),
    }));
  for (const { from, to } of key.filter((column) => column.from.origin !== undefined)) {
    if (from.type.kind !== "text" || !/^(integer|decimal|float|double|year|bit)$/.test(to.type.kind))
      continue;
    const message = `${name}.${to.name} is a number and the source's column is text, so the keys "1" and "01" would become one; make it text, or convert it in "columns"`;
    findings.push({ field, message, warning: isPatch(route) });
  }
  const keyIsUnique = table.indexes.some((index) => isUnique(index) && liesWithin(index, identity));
  if (mode === TableMode.INSERT && !keyIsUnique) {
    const message = `insert mode needs a unique key in ${name} to notice an existing row; run ${rules.addIndex(names, "unique")}`;
    return [...findings, { field, message }];
  }
  if (!table.indexes.some(({ parts }) => has(identity, parts[0]?.name ?? ""))) {
    const fix = rules.addIndex(names, isPatch(route) ? "plain" : "unique");
    findings.push({
      field,
      message: `${name} has no index on the key, so every write reads all of it; run ${fix}`,
      warning: true,
    });
  }
  return findings;
}

function numberingFindings({ route, table, numbered }: WritePlan): Finding[] {
  const column = numberedName(route);
  const refuse = (message: string): Finding[] => [{ field: `${route.field}.table.sequence`, message }];
  if (column === undefined) return [];
  if (isPatch(route)) return refuse("patch mode inserts no rows, so there is none to give an ID");
  if (has(route.columns, column)) {
    return refuse(
      `the rule writes "${column}" already; give the sequence another column, or the source's another name in "columns"`,
    );
  }
  if (route.key.length === 0) return refuse('name the columns by which a row is found again in "key"');
  if (!numbered) return refuse(`${displayName(table)} has no column "${column}"`);
  const holdsIds = !numbered.generated && /^(integer|decimal|text)$/.test(numbered.type.kind);
  return holdsIds ? [] : refuse(`${displayName(table)}.${numbered.name} can't hold a whole number exactly`);
}

function columnFindings(
  { route, table, onDelete, clearable, others, fillers, numbered }: WritePlan,
  rules: TableRules,
): Finding[] {
  const name = displayName(table);
  const findings: Finding[] = [];
  if (onDelete === OnDelete.CLEAR || onDelete === OnDelete.CLEAR_IF_UNCHANGED) {
    for (const { to } of clearable.filter((column) => !column.to.nullable)) {
      const message = `a delete can't clear ${name}.${to.name}, which is NOT NULL; let it hold NULL, or choose another on_delete`;
      findings.push({ field: `${route.field}.table.on_delete`, message });
    }
  }
  for (const column of route.columns) {
    const rule = rules.brokenColumnRule(column.name);
    if (!rule) continue;
    const message = `"${column.name}" is not a column's name, which has ${rule}`;
    findings.push({ field: `${route.field}.columns`, message });
  }
  if (isPatch(route)) {
    const message = "patch mode needs a column to write besides the key";
    return clearable.length > 0 || route.rule.table?.marker.length
      ? findings
      : [{ field: `${route.field}.columns`, message }];
  }
  for (const column of others.filter(
    (other) => other !== numbered && needsValue(other) && !fillers.includes(other),
  )) {
    const message = `${name}.${column.name} is NOT NULL with no default, and the rule does not fill it`;
    findings.push({ field: `${route.field}.columns`, message });
  }
  return findings;
}
