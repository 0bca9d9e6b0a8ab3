import { identityColumns, tableId, type TableName } from "../rows/schema.js";
import type { Use } from "./analysis.js";
import { prevailingEncoding } from "./comparison.js";
import type { Cascade, Lookup, Place } from "./querier.js";
import { typeOf, type Source } from "./scopes.js";

/**
 * What a change to a table makes stale.
 * `keys`: its seed is a root's key. `rescan`: any root. `recopy`: any root, and some may be gone.
 */
export type Action = "keys" | "rescan" | "recopy" | Lookup;

export interface Trigger {
  readonly table: TableName;
  readonly onInsert: boolean;
  readonly onDelete: boolean;
  /** An update counts only if it changes one of these. */
  readonly onUpdate: readonly string[];
  /** Taken from both images. */
  readonly seed: readonly string[];
  readonly action: Action;
  /** The foreign key that it stands in for. */
  readonly cascade?: string;
}

export type Reach = Pick<Trigger, "seed" | "action">;

export function everyChange({ table, columns }: Use, { seed, action }: Reach): Trigger {
  const onUpdate = [...new Set([...columns, ...seed])];
  return { table: nameOf(table), onInsert: true, onDelete: true, onUpdate, seed, action };
}

/** Turns the links of a query's tables into lookups. */
export class Paths {
  private readonly root: Use;
  private readonly key: readonly string[];

  constructor(private readonly uses: readonly Use[]) {
    const { table } = (this.root = uses[0]!);
    this.key = identityColumns(table).map((place) => table.columns[place]!.name);
  }

  /** From a row of the log. The table itself is not read, since the row may be gone. */
  fromRow(use: Use): Reach {
    if (use === this.root) return { seed: this.key, action: "keys" };
    const links = use.links!;
    const encodings = links.map(({ own, parent }) => prevailingEncoding(typeOf(own), typeOf(parent)));
    const alike = links.filter(
      ({ own, parent }, place) => !encodings[place] && typeOf(own).kind === typeOf(parent).kind,
    );
    const direct = this.key.map(
      (column) =>
        alike.find(({ parent }) => parent.source === this.root.source && parent.column === column)?.own
          .column,
    );
    if (direct.every((column) => column !== undefined)) return { seed: direct, action: "keys" };
    return {
      seed: links.map(({ own }) => own.column),
      action: {
        ...this.lookup(links.map(({ parent }) => parent)),
        ...(encodings.some(Boolean) && { encodings }),
      },
    };
  }

  /** From the values that the table's present rows have in these columns. */
  fromValues({ source }: Use, columns: readonly string[]): Lookup {
    return this.lookup(columns.map((column) => ({ source, column })));
  }

  private lookup(compared: readonly { source: Source; column: string }[]): Lookup {
    const sources = [this.root.source];
    const placeOf = ({ source, column }: (typeof compared)[number]): Place => {
      if (!sources.includes(source)) sources.push(source);
      return [sources.indexOf(source), column];
    };
    const seeded = compared.map(placeOf);
    const equalities: [Place, Place][] = [];
    // The list grows as it is passed through.
    for (const source of sources) {
      for (const { own, parent } of this.uses.find((use) => use.source === source)!.links!)
        equalities.push([placeOf(own), placeOf(parent)]);
    }
    return { tables: sources.slice(1).map(({ table }) => nameOf(table!)), equalities, seeded };
  }
}

export interface CascadeSite {
  readonly use: Use;
  readonly paths: Paths;
  /** How the table's own changes are followed. */
  readonly reach: Reach;
  /** For the root: the columns by which the target knows a row. */
  readonly identity: readonly string[] | undefined;
  readonly cascadesOf: (table: TableName) => Promise<readonly Cascade[]>;
}

/** Triggers on the parents whose changes make the storage engine change this table's rows, unlogged. */
export async function cascadeTriggers(site: CascadeSite): Promise<Trigger[]> {
  const { use, paths, reach, identity, cascadesOf } = site;
  const triggers: Trigger[] = [];
  for (const cascade of await cascadesOf(use.table)) {
    if (isLinkedBy(use, cascade)) continue;
    const { columns, parentColumns, onDelete, onUpdate } = cascade;
    const touches = (names: readonly string[]): boolean => names.some((name) => columns.includes(name));
    const isUsed = touches([...use.columns, ...reach.seed]);
    const unknown = (removes: boolean): Reach => ({
      seed: [],
      action: identity && (removes || touches(identity)) ? "recopy" : "rescan",
    });
    const holdsSeed = !identity && reach.seed.every((name) => columns.includes(name));
    const byParent = holdsSeed && {
      ...reach,
      seed: reach.seed.map((name) => parentColumns[columns.indexOf(name)]!),
    };
    const canBeFound = onUpdate === "cascade" && use.links && !touches(identity ?? reach.seed);
    const byNewValues = canBeFound && { seed: parentColumns, action: paths.fromValues(use, columns) };

    const effects: [Cause, Reach][] = [];
    if (onDelete === "cascade" || (onDelete && isUsed))
      effects.push([causeOf(cascade, true), byParent || unknown(onDelete === "cascade")]);
    if (onUpdate && isUsed)
      effects.push([causeOf(cascade, false), byParent || byNewValues || unknown(false)]);
    for (const [cause, effect] of effects) {
      triggers.push({ ...cause, ...effect });
      const removes = cause.onDelete && onDelete === "cascade";
      for (const further of await hiddenCauses(cause, cascadesOf))
        triggers.push({ ...further, ...unknown(removes) });
    }
  }
  return triggers;
}

type Cause = Omit<Trigger, keyof Reach>;

function causeOf({ name, parent, parentColumns }: Cascade, isDelete: boolean): Cause {
  return {
    table: parent,
    onInsert: false,
    onDelete: isDelete,
    onUpdate: isDelete ? [] : parentColumns,
    cascade: name,
  };
}

/** Changes further up, which bring the cause about through other cascades. */
async function hiddenCauses(first: Cause, cascadesOf: CascadeSite["cascadesOf"]): Promise<Cause[]> {
  const causes = new Map([["", first]]);
  const add = (cause: Cause): unknown => causes.set(JSON.stringify(cause), cause);
  for (const { table, onDelete, onUpdate } of causes.values()) {
    for (const cascade of await cascadesOf(table)) {
      const isTouched = cascade.columns.some((name) => onUpdate.includes(name));
      if (cascade.onDelete === "cascade" ? onDelete : cascade.onDelete && isTouched)
        add(causeOf(cascade, true));
      if (cascade.onUpdate && isTouched) add(causeOf(cascade, false));
    }
  }
  return [...causes.values()].slice(1);
}

/** The rows that such a cascade changes belong to roots that the parent's own change already makes stale. */
function isLinkedBy({ links = [] }: Use, { columns, parent, parentColumns }: Cascade): boolean {
  return links.some(({ parent: { source } }) => {
    const joins = (column: string, place: number): boolean =>
      links.some(
        (link) =>
          link.parent.source === source &&
          link.own.column === column &&
          link.parent.column === parentColumns[place],
      );
    return tableId(source.table!) === tableId(parent) && columns.every(joins);
  });
}

function nameOf({ database, name }: TableName): TableName {
  return { database, name };
}
