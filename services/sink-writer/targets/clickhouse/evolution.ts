import { hasCode, RowbridgeError } from "../../../../lib/errors.js";
import type { RouteRevision } from "../../lane/target.js";
import { ByteWriter } from "../../rows/byte-writer.js";
import { displayName, type Column } from "../../rows/schema.js";
import { changesOldRows, initialValue } from "../sql/staleness.js";
import { castsExactly, formText, isSameType, widest, type StoredType } from "./column-types.js";
import { typed, wantedColumn, type Design, type WantedColumn } from "./design.js";
import type { Dialect } from "./dialect.js";
import { namesIn, quoteName, quoteText } from "./quoting.js";
import { RowBinarySink, Slot } from "./row-binary.js";
import type { StoredColumn, Table } from "./table.js";

/** The kinds whose text is the same under any size. */
const PLAIN_KINDS = new Set(["text", "bytes", "enum", "set", "json", "integer"]);

export interface PlannedColumn extends StoredColumn {
  /** The present column whose values it takes. */
  readonly from: StoredColumn | undefined;
}

export interface Circumstances {
  readonly dialect: Dialect;
  /** No other lane has rows in the table. */
  readonly isAlone: boolean;
  /** A fresh copy makes up for any value that a conversion spoils. */
  readonly copies: boolean;
}

/** The columns that the table should have. With its work done, it gives those that the table has. */
export function planColumns(table: Table, design: Design, circumstances: Circumstances): PlannedColumn[] {
  const wanted = new Map(design.columns.map((column) => [column.name, column]));
  const renames = renamesOf(design.revisions).filter(
    ({ from, to }) => has(table.columns, from) && !has(table.columns, to),
  );
  const isLeft = (name: string): boolean => circumstances.isAlone && !wanted.has(name);
  const isRead = (name: string): boolean =>
    table.columns.some(({ filler }) => namesIn(filler).includes(name));
  const planned = table.columns.flatMap((from): PlannedColumn[] => {
    const name = (isLeft(from.name) && renames.find((one) => one.from === from.name)?.to) || from.name;
    const column = wanted.get(name);
    if (column) return [{ ...follow(from, column, { design, ...circumstances }), name, from }];
    return isLeft(name) && isDropped(name, design) && !isRead(name) ? [] : [{ ...from, from }];
  });
  let place = 0;
  for (const column of design.columns) {
    const present = planned.findIndex(({ name }) => name === column.name);
    if (present >= 0) {
      place = present + 1;
      continue;
    }
    // Where others still write the old name, the new one reads it.
    const former = renames.find(({ to }) => to === column.name)?.from;
    const source = design.revisions
      .flatMap(({ route }) => route.columns)
      .find(({ name }) => name === column.name)!;
    const readsFormer = former !== undefined && has(planned, former);
    const filler = readsFormer
      ? `DEFAULT ${quoteName(former)}`
      : fillerOf(source, column.type, circumstances.dialect);
    planned.splice(place++, 0, { ...column, filler: filler ?? "", from: undefined });
  }
  return planned;
}

/** A type is only narrowed where one table feeds the column, and can be copied again. */
function follow(
  stored: StoredColumn,
  wanted: WantedColumn,
  { design, dialect, isAlone, copies }: Circumstances & { design: Design },
): StoredColumn {
  if (!stored.type) {
    const what = `column "${stored.name}" of ${displayName(design)} is ${`${stored.text} ${stored.filler}`.trim()}`;
    throw new RowbridgeError("misconfigured", `${what}, which can't be written`, {
      remedy: `Make it ${wanted.text}, or leave it out of the rule.`,
    });
  }
  const isRetyped = design.revisions.some(({ route, previous }) => {
    const column = route.columns.find(({ name }) => name === wanted.name);
    const old = previous?.columns.find(
      ({ id, name }) => (id >= 0 && id === column?.id) || name === wanted.name,
    );
    return old && !isSameType(wantedColumn(previous!, old, dialect).type, wanted.type);
  });
  const isExact = wanted.isChosen || (isRetyped && isAlone && copies && design.revisions.length === 1);
  const next = isExact ? wanted : typed(wanted.name, widest(stored.type, wanted.type, dialect));
  return isSameType(next.type, stored.type) ? stored : next;
}

/** A name that passes from one column to another is no rename, since a repeated call could not tell whether it was done. */
function renamesOf(revisions: readonly RouteRevision[]): { from: string; to: string }[] {
  return revisions.flatMap(({ route, previous }) =>
    route.columns.flatMap(({ id, name: to }) => {
      const from = previous?.columns.find((old) => id >= 0 && old.id === id)?.name;
      return from && !has(route.columns, from) && !has(previous.columns, to) ? { from, to } : [];
    }),
  );
}

function isDropped(name: string, { revisions }: Design): boolean {
  return revisions.some(
    ({ route, previous }) => previous && has(previous.columns, name) && !route.source.omitted?.includes(name),
  );
}

function has(columns: readonly { readonly name: string }[], name: string): boolean {
  return columns.some((column) => column.name === name);
}

/** What makes old rows read as the source's do, once it has added the column. Gives nothing if only a copy can. */
function fillerOf(column: Column, type: StoredType, dialect: Dialect): string | undefined {
  const initial = initialValue(column);
  const { kind } = column.type;
  const isText = kind === "text" || kind === "enum" || kind === "set";
  const isBytes = column.type.kind === "bytes" && column.type.storage !== "fixed";
  if (initial === undefined || type.kind === "array") return undefined;
  if (initial === "null") return type.nullable ? "" : undefined;
  if (!initial.startsWith("=")) {
    const isZero = type.kind === "string" ? isBytes || kind === "text" : "bits" in type || "scale" in type;
    return isZero && !type.nullable ? "" : undefined;
  }
  const text = initial.slice(1);
  if (type.kind === "string") {
    if (isBytes) return `DEFAULT unhex(${quoteText(text)})`;
    return isText ? `DEFAULT ${quoteText(text)}` : undefined;
  }
  // The server does not read every fraction as the nearest float.
  if (!fits(text, type, dialect) || (type.kind === "float" && !/^-?\d{1,7}$/.test(text))) return undefined;
  if (/^(true|false)$/.test(text)) return `DEFAULT ${Number(text === "true")}`;
  // CAST would read it in the server's zone.
  if (type.kind === "datetime" && !type.isWide) return `DEFAULT toDateTime(${quoteText(text)}, 'UTC')`;
  return `DEFAULT CAST(${quoteText(text)} AS ${formText(type)})`;
}

function fits(text: string, type: StoredType, dialect: Dialect): boolean {
  const sink = new RowBinarySink(new ByteWriter(), dialect);
  sink.slot = new Slot("", { ...type, nullable: false });
  try {
    sink.fromText(text);
    return true;
  } catch (error) {
    if (!hasCode(error, "bad-row")) throw error;
    return false;
  }
}

/**
 * Whether the rows that the route wrote before its table changed differ from what it would write now.
 * `isFresh` tells a column that holds nothing but what it was added with.
 */
export function isStale(
  { route, previous }: RouteRevision,
  { table, dialect, isFresh }: { table: Table; dialect: Dialect; isFresh: (name: string) => boolean },
): boolean {
  if (!previous || route.appends) return false;
  const renames = renamesOf([{ route, previous, known: true }]).filter(({ to }) => isFresh(to));
  const columns = previous.columns.map((column) => ({
    ...column,
    name: renames.find(({ from }) => from === column.name)?.to ?? column.name,
  }));
  const typeOf = (name: string): StoredType => table.columns.find((column) => column.name === name)!.type!;
  const isSpoiled = route.columns.some((column) => {
    const place = columns.findIndex(({ name }) => name === column.name);
    const old = previous.columns[place];
    if (!old) return false;
    const [was, is] = [wantedColumn(previous, old, dialect).type, wantedColumn(route, column, dialect).type];
    if (!castsExactly(was, is, dialect)) return true;
    const isReworded =
      !PLAIN_KINDS.has(old.type.kind) && JSON.stringify(old.type) !== JSON.stringify(column.type);
    return typeOf(column.name).kind === "string" && isReworded;
  });
  const filled = (name: string): string | undefined => {
    const column = route.columns.find((one) => one.name === name)!;
    return isFresh(name) && fillerOf(column, typeOf(name), dialect) !== undefined
      ? initialValue(column)
      : undefined;
  };
  return isSpoiled || changesOldRows({ ...previous, columns }, route, filled);
}
