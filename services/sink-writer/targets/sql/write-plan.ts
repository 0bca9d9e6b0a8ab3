import { OnDelete, TableMode } from "../../../../lib/gen/rowbridge/config/v1/resources.js";
import { findColumn, type Column, type Index, type TableSchema } from "../../rows/schema.js";
import type { OutputColumn, Route } from "../../rules/route.js";
import { mergesValues } from "./column-fit.js";

export interface TargetTable extends TableSchema {
  /** An engine with no transactions, or what it is in place of a table, such as "a view". */
  readonly unfitEngine?: string;
  readonly hasTriggers: boolean;
  /** In either direction. */
  readonly hasForeignKeys: boolean;
  /** A foreign key that cascades, or sets NULL, refers to it. */
  readonly cascades: boolean;
  /** The names of identity columns that no UPDATE may assign. */
  readonly immutable?: readonly string[];
}

export interface MappedColumn {
  readonly from: OutputColumn;
  readonly to: Column;
}

/** How one route writes its table. */
export interface WritePlan {
  readonly route: Route;
  readonly table: TargetTable;
  readonly mode: TableMode;
  readonly onDelete: OnDelete;
  /** All that is written. */
  readonly columns: readonly MappedColumn[];
  /** Empty for a bag. */
  readonly key: readonly MappedColumn[];
  /** Those that limit updates and deletes. */
  readonly markers: readonly MappedColumn[];
  /** What `on_delete: clear` sets to NULL. */
  readonly clearable: readonly MappedColumn[];
  /** Columns that the rule does not write. */
  readonly others: readonly Column[];
  /** Those of `others` that an insert must fill, while only another shard has them. */
  readonly fillers: readonly Column[];
  /** That of `others` which an insert fills from a sequence. */
  readonly numbered: Column | undefined;
  /** The key, with the markers, is the table's only unique key. */
  readonly upserts: boolean;
  /** Nothing notices a row being deleted and inserted again. */
  readonly reinserts: boolean;
  /** Changes keep the source's order, across tables, and a key change is an UPDATE. */
  readonly ordered: boolean;
  /** Only the last change of each key matters. */
  readonly compacts: boolean;
  /** Other unique keys, which the source guarantees too: a row that conflicts on one is stale. */
  readonly guaranteed: readonly (readonly MappedColumn[])[];
}

export interface TableUse {
  readonly table: TargetTable;
  /** The routes of this lane that write the table. */
  readonly routes: readonly Route[];
  /** Whether other lanes put rows in it too, and the columns that they write. */
  readonly otherLanes: boolean;
  readonly writtenElsewhere: readonly { readonly name: string }[];
}

export function modeOf(route: Route): TableMode {
  return route.appends ? TableMode.INSERT_IGNORE : route.rule.table?.mode || TableMode.MIRROR;
}

export function isPatch(route: Route): boolean {
  return modeOf(route) === TableMode.PATCH;
}

export function onDeleteOf(route: Route): OnDelete {
  return route.rule.table?.onDelete || (isPatch(route) ? OnDelete.CLEAR : OnDelete.DELETE);
}

/** The name of the column that a sequence fills, if any. */
export function numberedName({ rule }: Route): string | undefined {
  return rule.table?.sequence && (rule.table.sequence.column || "id");
}

export function markerColumns(route: Route): OutputColumn[] {
  return (route.rule.table?.marker ?? []).map(({ name }) => route.columns[findColumn(route.columns, name)]!);
}

/** The columns that tell this route's rows apart in the target: its key, then its markers. */
export function identityOf(route: Route): OutputColumn[] {
  const key = route.key.map((place) => route.columns[place]!);
  return key.length === 0 || isPatch(route) ? key : [...new Set([...key, ...markerColumns(route)])];
}

/** Whether the target holds just the rows that the source does, so that the source's unique keys hold there. */
export function tracksSource(route: Route): boolean {
  return route.takesAllChanges && onDeleteOf(route) === OnDelete.DELETE && !isPatch(route);
}

/** Whether the route leaves no room for rows of others. One with no key can't share a table at all. */
export function fillsWholeTable(route: Route): boolean {
  const isPlainCopy =
    route.takesAllColumns &&
    !route.rule.where &&
    route.rule.transform.length === 0 &&
    modeOf(route) === TableMode.MIRROR;
  return isPlainCopy || route.key.length === 0;
}

export function isUnique(index: Index): boolean {
  return index.kind === "primary" || index.kind === "unique";
}

/** Whether no two rows that `index` allows are equal in all of `columns`. */
export function liesWithin(index: Index, columns: readonly { readonly name: string }[]): boolean {
  return index.parts.every((part) => findColumn(columns, part.name ?? "") >= 0);
}

/** Every column of the route must be in the table. */
export function planWrites(route: Route, use: TableUse): WritePlan {
  const { table, routes, otherLanes } = use;
  const mapped = route.columns.map((from) => ({
    from,
    to: table.columns[findColumn(table.columns, from.name)]!,
  }));
  const mapping = (from: OutputColumn): MappedColumn => mapped[route.columns.indexOf(from)]!;
  const mode = modeOf(route);
  const onDelete = onDeleteOf(route);
  const columns = mapped.filter(({ to }) => !to.generated);
  const key = route.key.map((place) => mapped[place]!);
  const markers = markerColumns(route).map(mapping);
  const identity = identityOf(route).map(mapping);
  const others = table.columns.filter((to) => !to.generated && !mapped.some((column) => column.to === to));
  const numbered = table.columns[findColumn(table.columns, numberedName(route) ?? "")];
  const feeders = routes.filter((other) => !isPatch(other));
  const writers = [use.writtenElsewhere, ...feeders.map((other) => other.columns)];

  const uniques = table.indexes.filter(isUnique);
  const partsOf = (index: Index): (MappedColumn | undefined)[] =>
    index.parts.map((part) => mapped[findColumn(route.columns, part.name ?? "")]);
  const coversKey = (index: Index): boolean =>
    identity.every((column) => {
      const part = index.parts[partsOf(index).indexOf(column)];
      return part !== undefined && part.prefix === undefined;
    });
  const seconds = uniques.filter((index) => identity.length === 0 || !coversKey(index));
  const upserts =
    seconds.length === 0 &&
    uniques.some((index) => index.parts.length === identity.length) &&
    identity.every(({ from, to }) => !(from.nullable && to.nullable));
  const related = table.hasTriggers || table.hasForeignKeys;
  const reinserts = !related && !numbered && (others.length === 0 || mode === TableMode.REPLACE);
  const ordered = related || (!upserts && !reinserts && mode !== TableMode.PATCH);

  const alone = !otherLanes && new Set(feeders.map((other) => other.source)).size === 1;
  const guaranteed = (alone && tracksSource(route) && key.length > 0 ? seconds : []).flatMap((index) => {
    const parts = partsOf(index).filter((column) => column !== undefined);
    const names = parts.map(({ from }) => from);
    const sure =
      parts.length === index.parts.length &&
      !parts.some(({ from, to }) => mergesValues(to.type, from.type)) &&
      route.indexes.some((carried) => isUnique(carried) && liesWithin(carried, names));
    return sure ? [parts] : [];
  });

  return {
    route,
    table,
    mode,
    onDelete,
    columns,
    key: key.filter((column) => mode === TableMode.PATCH || key.length === 1 || !markers.includes(column)),
    markers: mode === TableMode.PATCH ? [] : markers,
    clearable: columns.filter((column) => !key.includes(column) && !markers.includes(column)),
    others,
    fillers: others.filter(
      (to) => to !== numbered && needsValue(to) && writers.some((names) => findColumn(names, to.name) >= 0),
    ),
    numbered,
    upserts,
    reinserts,
    ordered,
    compacts:
      !ordered &&
      key.length > 0 &&
      (mode === TableMode.MIRROR || mode === TableMode.REPLACE) &&
      (onDelete === OnDelete.DELETE || onDelete === OnDelete.IGNORE) &&
      routes.every((other) => other === route || (!isPatch(other) && sameIdentity(other, route))),
    guaranteed,
  };
}

/** What an update assigns. A key that is equal under its collation may still differ in its bytes. */
export function changingColumns({ columns, key, mode }: WritePlan): MappedColumn[] {
  return columns.filter(
    (column) => !key.includes(column) || (mode !== TableMode.PATCH && column.to.type.kind !== "integer"),
  );
}

/** The columns outside the rule that `replace` mode returns to their defaults. */
export function resetColumns({ mode, others, numbered, fillers }: WritePlan): Column[] {
  return (mode === TableMode.REPLACE ? others : []).filter(
    (column) => !column.autoIncrement && column !== numbered && !fillers.includes(column),
  );
}

export function needsValue(column: Column): boolean {
  return !column.nullable && !column.default && !column.autoIncrement && !column.generated;
}

export function sameIdentity(one: Route, other: Route): boolean {
  const names = (route: Route): string =>
    identityOf(route)
      .map(({ name }) => name.toLowerCase())
      .join("\0");
  return names(one) === names(other);
}
