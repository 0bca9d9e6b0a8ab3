import { canStandIn, isStricter } from "./comparison.js";
import type { FromItem } from "./from-clause.js";
import { columnOf, isSame, mayBeNull, originOf, outputsOf, typeOf } from "./scopes.js";
import type { Block, ColumnRef, Output, Source } from "./scopes.js";
import { conjunctsOf, isGroup, pathOf, split, walk, type Nodes } from "./sql-tree.js";

const AGGREGATES =
  /^(AVG|BIT_(AND|OR|XOR)|COUNT|GROUP_CONCAT|JSON_(ARRAY|OBJECT)AGG|MAX|MIN|ST_COLLECT|STD|STDDEV(_POP|_SAMP)?|SUM|VAR_POP|VAR_SAMP|VARIANCE|\w+_AGG(_\w+)?|BOOL_(AND|OR)|EVERY|MODE|PERCENTILE_\w+|CORR|(COVAR|REGR)_\w+|XMLAGG)$/;

/** A row of `own`'s table has no effect on a result, unless it equals a row of `parent`'s that has. */
export interface Link {
  readonly own: ColumnRef;
  readonly parent: ColumnRef;
}

interface Filter {
  readonly on: Nodes;
  readonly narrows: readonly FromItem[];
  readonly seen: readonly FromItem[];
}

/** An equality that a source's rows must meet to have any effect. Either side may be a derived table's. */
export function equalitiesOf(block: Block): Link[] {
  const equalities: Link[] = [];
  const add = (
    one: ColumnRef | undefined,
    other: ColumnRef | undefined,
    narrows: readonly FromItem[],
  ): void => {
    if (!one || !other || one.source === other.source) return;
    if (narrows.includes(one.source.item)) equalities.push({ own: one, parent: other });
    if (narrows.includes(other.source.item)) equalities.push({ own: other, parent: one });
  };
  const among = (items: readonly FromItem[]): Source[] =>
    block.sources.filter(({ item }) => items.includes(item));
  for (const { using, left, right, narrows } of block.select.conditions)
    for (const name of using) add(columnOf(among(left), name), columnOf(among(right), name), narrows);
  for (const { on, narrows, seen } of filtersOf(block)) {
    for (const conjunct of conjunctsOf(on)) {
      const sides = split(conjunct, ["="]).map((side) => block.resolve(pathOf(side), seen));
      if (sides.length === 2) add(sides[0], sides[1], narrows);
    }
  }
  return equalities;
}

/**
 * Gives each table that can be led back to the root its links, in such an order that a link's parent comes
 * first. So the links form no circle, and where two of a chain change, the one nearer the root finds the root.
 */
export function linkSources(blocks: readonly Block[], root: Source): Map<Source, Link[]> {
  const links = blocks.flatMap((block) => [
    ...equalitiesOf(block).flatMap(({ own, parent }) => between(narrowedBy(own), parent, !own.source.table)),
    ...membershipLinks(block),
  ]);
  const tables = blocks.flatMap(({ sources }) => sources);
  const linked = new Map<Source, Link[]>([[root, []]]);
  const usable = (source: Source): Link[] =>
    links.filter(({ own, parent }) => own.source === source && linked.has(parent.source));
  for (;;) {
    const next = tables.find((source) => !linked.has(source) && usable(source).length > 0);
    if (!next) return linked;
    linked.set(next, usable(next));
  }
}

export function hasAggregate(block: Block): boolean {
  let found = false;
  for (const nodes of block.expressions) {
    walk(nodes, ({ key }, at, siblings) => {
      found ||= AGGREGATES.test(key) && isGroup(siblings[at + 1]) && siblings[at + 2]?.key !== "OVER";
    });
  }
  return found;
}

export function isGroupedBy(block: Block, ref: ColumnRef): boolean {
  return block.select.groupBy.some((nodes) => {
    const [first] = nodes;
    if (nodes.length === 1 && first!.kind === "number")
      return isSame(block.outputs[Number(first!.text) - 1]?.ref, ref);
    const path = pathOf(nodes);
    const output = path?.length === 1 ? block.outputs.find(({ name }) => name === path[0]) : undefined;
    return isSame(block.resolve(path) ?? output?.ref, ref);
  });
}

/** Whether each window function looks only at rows that agree in this column. */
export function windowsKeepTo(block: Block, ref: ColumnRef): boolean {
  let keeps = true;
  for (const nodes of block.expressions) {
    walk(nodes, ({ key }, at, siblings) => {
      if (key !== "OVER" || !isGroup(siblings[at - 1])) return;
      const window = siblings[at + 1];
      const [partition = []] = isGroup(window) ? split(window.nodes, ["ORDER", "ROWS", "RANGE"]) : [];
      const columns = partition[0]?.key === "PARTITION" ? split(partition.slice(2)) : [];
      keeps &&= columns.some((column) => isSame(block.resolve(pathOf(column)), ref));
    });
  }
  return keeps;
}

/** With `mayMerge`, one row's spelling of a text may stand for that of others. */
function between(owns: readonly ColumnRef[], parent: ColumnRef, mayMerge: boolean): Link[] {
  const origin = originOf(parent);
  if (!origin) return [];
  return owns
    .filter((own) => canStandIn(typeOf(own), typeOf(origin)))
    .filter((own) => !mayMerge || !isStricter(typeOf(origin), typeOf(own)))
    .map((own) => ({ own, parent: origin }));
}

/** Each ON, and the WHERE. */
function filtersOf({ select }: Block): Filter[] {
  const { sources, conditions, where } = select;
  return [
    ...conditions.map(({ on, narrows, left, right }) => ({ on, narrows, seen: [...left, ...right] })),
    { on: where, narrows: sources, seen: sources },
  ];
}

/** The columns of real tables that are held to a value when this one is. */
function narrowedBy(ref: ColumnRef): ColumnRef[] {
  return ref.source.table
    ? [ref]
    : outputsOf(ref).flatMap(({ block, output }) => narrowedInside(block, output));
}

/** A condition on a result reaches the rows behind it only if rows with other values can't change that result. */
function narrowedInside(block: Block, { ref }: Output): ColumnRef[] {
  if (!ref || block.isCut || block.select.hasRollup || !block.sources.includes(ref.source)) return [];
  const isGrouped = block.select.groupBy.length > 0 || hasAggregate(block);
  return (!isGrouped || isGroupedBy(block, ref)) && windowsKeepTo(block, ref) ? narrowedBy(ref) : [];
}

function membershipLinks(block: Block): Link[] {
  const conjuncts = filtersOf(block).flatMap(({ on, seen }) =>
    conjunctsOf(on).map((nodes) => ({ nodes, seen })),
  );
  return conjuncts.flatMap(({ nodes, seen }) => {
    const branches = nodes.at(-2)?.key === "IN" ? block.subqueries.get(nodes.at(-1)!) : undefined;
    const isNegated = nodes.at(-3)?.key === "NOT";
    const parent = block.resolve(pathOf(nodes.slice(0, isNegated ? -3 : -2)), seen);
    if (!branches || !parent) return [];
    return branches.flatMap((branch) => {
      const [output] = branch.outputs;
      // One NULL on either side of NOT IN makes every row of the other side matter.
      if (!output?.ref || (isNegated && (mayBeNull(parent) || mayBeNull(output.ref)))) return [];
      return between(
        narrowedInside(branch, output),
        parent,
        branch.select.groupBy.length > 0 || !output.ref.source.table,
      );
    });
  });
}
