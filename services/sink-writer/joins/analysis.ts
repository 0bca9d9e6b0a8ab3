import { displayName, identityColumns, tableId, type TableSchema } from "../rows/schema.js";
import { isFoundByValue } from "./comparison.js";
import { documentKind, emptyArrays, unicodeElements } from "./documents.js";
import { guarded } from "./guards.js";
import { jsonContentOf } from "./json-content.js";
import { hasAggregate, isGroupedBy, linkSources, windowsKeepTo, type Link } from "./links.js";
import type { Dialect, KnownOutput, Statement } from "./querier.js";
import { originOf, Scopes, typeOf, type Block, type Source } from "./scopes.js";
import { pathsIn, refusal, spliced, treeOf, walk, type Insertion, type Token } from "./sql-tree.js";
import type { TableName } from "../rows/schema.js";

/** One place where the query reads a table. */
export interface Use {
  readonly source: Source;
  readonly table: TableSchema;
  /** The columns that can change the result. */
  readonly columns: readonly string[];
  /** Empty for the root, and absent where the query's equalities don't lead to it. */
  readonly links: readonly Link[] | undefined;
}

export interface Analysis {
  /** The root comes first. */
  readonly uses: readonly Use[];
  readonly statement: Statement;
  /** The root's columns that the result passes on unchanged, by their names there in lower case. */
  readonly rootColumns: ReadonlyMap<string, string>;
}

export interface Catalog {
  readonly dialect: Dialect;
  /** Throws if there is none. */
  readonly tableOf: (name: TableName) => Promise<TableSchema>;
}

/** Works out what a query reads, and how each table leads to the root. Throws `invalid-input`. */
export async function analyse(
  sql: string,
  root: TableSchema,
  { dialect, tableOf }: Catalog,
): Promise<Analysis> {
  const tokens = guarded(dialect.tokenize(sql));
  const scopes = new Scopes(root.database, tableOf);
  const [top, ...others] = await scopes.bind(treeOf(tokens));
  if (!top || others.length > 0)
    throw refusal("a UNION can't be read by key; put it in a subquery, or write a rule for each part");
  const source = top.sources.find(({ table }) => table && tableId(table) === tableId(root));
  if (!source) throw refusal(`the outermost FROM must name ${displayName(root)}, which is the rule's "from"`);
  const key = identityColumns(root).map((place) => root.columns[place]!.name);
  refuseMixedRoots(top, source, key);

  const { blocks } = scopes;
  const linked = linkSources(blocks, source);
  const read = readColumns(blocks);
  const tables = new Set([source, ...blocks.flatMap(({ sources }) => sources.filter(({ table }) => table))]);
  const uses = [...tables].map((one) => ({
    source: one,
    table: one.table!,
    columns: [...(read.get(one) ?? [])],
    links: linked.get(one),
  }));

  const outputs = new Map<string, KnownOutput>();
  const rootColumns = new Map<string, string>();
  for (const output of top.outputs) {
    const name = output.name?.toLowerCase();
    if (name === undefined)
      throw refusal(
        `give ${sql.slice(output.nodes[0]?.at, output.nodes.at(-1)?.end).slice(0, 60)} a name, with AS`,
      );
    if (outputs.has(name)) continue;
    const origin = originOf(output.ref);
    const type = origin && typeOf(origin);
    outputs.set(name, { type, document: documentKind(top, output), content: jsonContentOf(top, output) });
    if (output.ref?.source === source) rootColumns.set(name, output.ref.column);
  }
  const missing = key.find((column) => ![...rootColumns.values()].includes(column));
  if (missing) throw refusal(`select ${source.item.alias}.${missing}: each row needs the key of its root`);

  const refs = uses.flatMap((use) => use.columns.map((column) => ({ source: use.source, column })));
  const insertions = [
    ...qualifiers(blocks, dialect),
    ...blocks.flatMap((block) => emptyArrays(block, source, dialect.quoteName)),
    ...blocks.flatMap((block) => unicodeElements(block, refs)),
  ];
  const text = aroundCondition(sql, { tokens, top, insertions });
  return { uses, rootColumns, statement: { ...text, root, alias: source.item.alias, outputs } };
}

/** Puts the database before each table that lacks one. */
export function qualifiers(blocks: readonly Block[], { quoteName }: Dialect): Insertion[] {
  return blocks
    .flatMap(({ sources }) => sources)
    .flatMap(({ item, table }) =>
      table && !item.table!.database ? { at: item.table!.at, text: ` ${quoteName(table.database)}.` } : [],
    );
}

/** A named query is bound once for each of its uses. */
export function distinct(insertions: readonly Insertion[]): Insertion[] {
  return [...new Map(insertions.map((one) => [`${one.at} ${one.text}`, one])).values()];
}

/** A root's row must be the same whichever other roots are read with it. */
function refuseMixedRoots(top: Block, source: Source, key: readonly string[]): void {
  if (key.length === 0) throw refusal(`${displayName(source.table!)} needs a primary key to be the root`);
  const refs = key.map((column) => ({ source, column }));
  const inexact = refs.find((ref) => !isFoundByValue(typeOf(ref)));
  if (inexact)
    throw refusal(`a root can't be read by "${inexact.column}", since a FLOAT does not equal its own digits`);
  const names = key.map((column) => `${source.item.alias}.${column}`).join(", ");
  if (top.isCut)
    throw refusal("with LIMIT, one root's row depends on the others; remove it, or move it into a subquery");
  if (top.select.hasRollup) throw refusal("ROLLUP makes rows with no root; remove it");
  if (!refs.every((ref) => windowsKeepTo(top, ref)))
    throw refusal(`a window function must keep to one root: write OVER (PARTITION BY ${names} …)`);
  const isGrouped = top.select.groupBy.length > 0 || hasAggregate(top);
  if (isGrouped && !refs.every((ref) => isGroupedBy(top, ref)))
    throw refusal(`a group must keep to one root: write GROUP BY ${names}`);
}

/** It errs towards more, which costs only a needless read. */
function readColumns(blocks: readonly Block[]): Map<Source, Set<string>> {
  const read = new Map<Source, Set<string>>();
  const existsOnly = new Set<Block>();
  for (const block of blocks) {
    for (const nodes of block.expressions) {
      walk(nodes, (node, at, siblings) => {
        const branches = block.subqueries.get(node);
        if (siblings[at - 1]?.key === "EXISTS" && branches?.length === 1) existsOnly.add(branches[0]!);
      });
    }
    const using = block.select.conditions.flatMap((condition) => condition.using.map((name) => [name]));
    const paths = [...block.expressions.flatMap(pathsIn), ...using];
    const isIdle = existsOnly.has(block) && block.select.rest.length === 0;
    const selected = isIdle ? [] : block.outputs.flatMap(({ ref }) => ref ?? []);
    const stars = block.select.items
      .filter(({ nodes }) => nodes.at(-1)?.key === "*")
      .map(({ nodes }) => nodes);
    const whole = block.expressions
      .filter((nodes) => !stars.includes(nodes))
      .flatMap(pathsIn)
      .flatMap((path) => block.wholeRow(path))
      .filter(({ source }) => source.table?.columns[0]?.native);
    for (const { source, column } of [
      ...paths.flatMap((path) => block.candidates(path)),
      ...whole,
      ...selected,
    ])
      read.set(source, (read.get(source) ?? new Set<string>()).add(column));
  }
  return read;
}

/** The condition on the key goes in the outermost WHERE, so that the server uses it before any GROUP BY. */
function aroundCondition(
  sql: string,
  { tokens, top, insertions }: { tokens: readonly Token[]; top: Block; insertions: readonly Insertion[] },
): Pick<Statement, "head" | "tail"> {
  const { where, fromEnd } = top.select;
  const all = distinct(insertions);
  const text = (at: number, end: number): string => spliced(sql, { at, end }, all);
  const [start, end] = [tokens[0]!.at, tokens.at(-1)!.end];
  if (where.length === 0) return { head: `${text(start, fromEnd)} WHERE `, tail: ` ${text(fromEnd, end)}` };
  const [first, last] = [where[0]!.at, where.at(-1)!.end];
  return { head: `${text(start, first)} `, tail: ` AND (${text(first, last)}) ${text(last, end)}` };
}
