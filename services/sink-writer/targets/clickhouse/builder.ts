import { hasCode, RowbridgeError } from "../../../../lib/errors.js";
import { displayName, type TableName } from "../../rows/schema.js";
import { beingRefilled, changed, describe, ensureDatabase, isOurs, readTable } from "./catalog.js";
import { scratchPrefix, tablesStartingWith } from "./catalog.js";
import type { Claim } from "./claim.js";
import { castsExactly } from "./column-types.js";
import { columnSql, createTable, distributedBody, dropTable, onCluster, viewBody } from "./ddl.js";
import type { PlannedColumn } from "./evolution.js";
import { namesIn, quoteName, quoteNames, quoteTable, quoteText } from "./quoting.js";
import type { Server } from "./server.js";
import {
  besides,
  isKeyless,
  liveRowsOf,
  placingColumns,
  plainColumns,
  ROW,
  wholeOf,
  WRITER,
} from "./table.js";
import type { Definition, Table, TableDraft } from "./table.js";

export interface Shape {
  readonly definition: Definition;
  readonly columns: readonly PlannedColumn[];
  /** Empty for a table that needs no view. */
  readonly viewSuffix: string;
  /** A fresh copy follows any conversion that is not exact, so rows that it would change may be left out. */
  readonly mayEmpty: boolean;
}

/** Creates, alters and swaps tables. After a crash at any step, the same call finishes the work. */
export class Builder {
  constructor(
    private readonly server: Server,
    private readonly claim: Claim,
  ) {}

  /** Another lane may be first, with another token. */
  async create(draft: TableDraft): Promise<Table> {
    const { server } = this;
    await this.claim.confirm();
    await ensureDatabase(server, draft.database, draft.definition.cluster);
    await explained(`${displayName(draft)} can't be created`, server.run(createTable(draft, server.dialect)));
    return this.read(draft);
  }

  async drop({ database, name, definition }: TableDraft): Promise<void> {
    const { cluster, distributedSuffix } = definition;
    if (cluster) await this.server.run(dropTable(besides({ database, name }, distributedSuffix), cluster));
    await this.server.run(dropTable({ database, name }, cluster));
  }

  /** Drops what this lane left of a reshape, and throws `unavailable` while another lane is at one. */
  async clearScratch(table: TableName, cluster: string): Promise<void> {
    for (const scratch of await this.scratchesOf(table)) {
      if (!scratch.name.startsWith(this.ownScratchPrefix(table))) throw beingRefilled(table, scratch.name);
      await this.claim.confirm();
      await this.server.run(dropTable(scratch, cluster));
    }
  }

  async shape(table: Table, shape: Shape): Promise<Table> {
    const { server } = this;
    const { altersColumns } = server.dialect;
    const placing = placingColumns(table);
    const moved = shape.columns.filter(
      ({ from, name, text }) => from && (from.name !== name || from.text !== text),
    );
    const dropped = table.columns.filter((column) => !shape.columns.some(({ from }) => from === column));
    const isInPlace =
      JSON.stringify(table.definition) === JSON.stringify(shape.definition) &&
      !dropped.some(({ name }) => placing.includes(name)) &&
      moved.every((column) => altersColumns && !placing.includes(column.from!.name) && this.isExact(column));
    if (!isInPlace) return this.reshape(table, shape);
    const steps = [
      moved.flatMap(({ from, name }) =>
        from!.name === name ? [] : `RENAME COLUMN ${quoteName(from!.name)} TO ${quoteName(name)}`,
      ),
      moved.flatMap(({ from, name, text }) =>
        from!.text === text ? [] : `MODIFY COLUMN ${quoteName(name)} ${text}`,
      ),
      shape.columns.flatMap((column, place) => {
        const after = shape.columns[place - 1];
        return column.from
          ? []
          : `ADD COLUMN ${columnSql(column)}${after ? ` AFTER ${quoteName(after.name)}` : ""}`;
      }),
      dropped.map(({ name }) => `DROP COLUMN ${quoteName(name)}`),
    ].filter((step) => step.length > 0);
    if (steps.length > 0) await this.claim.confirm();
    for (const step of steps) {
      const sql = `ALTER TABLE ${quoteTable(table)}${onCluster(table.definition.cluster)} ${step.join(", ")}`;
      await explained(`${displayName(table)} can't be altered`, server.run(sql)).catch(
        async (error: unknown) => {
          // Another lane may have made the same change.
          throw (await describe(server, table))?.signature === table.signature ? error : changed(table);
        },
      );
    }
    const altered = steps.length > 0 ? await this.read(table) : table;
    await this.accompany(altered, shape.viewSuffix);
    return altered;
  }

  /** Puts `next` in the table's stead, and drops the old one. */
  async swap(table: Table, next: Table, viewSuffix: string): Promise<Table> {
    const { server } = this;
    const { cluster, flagColumn, distributedSuffix } = table.definition;
    const spare = besides(this.scratchOf(table), "_old");
    const names = { table: quoteTable(table), next: quoteTable(next), spare: quoteTable(spare) };
    await this.claim.confirm();
    const isRenamed = distributedSuffix !== next.definition.distributedSuffix;
    if (viewSuffix && (isRenamed || flagColumn !== next.definition.flagColumn))
      await server.run(dropTable(besides(table, viewSuffix), cluster));
    await server.run(server.dialect.swap(names) + onCluster(cluster));
    const swapped = await this.read(table);
    await this.accompany(swapped, viewSuffix);
    if (isRenamed) await server.run(dropTable(besides(table, distributedSuffix), cluster));
    await this.drop(next);
    await server.run(dropTable(spare, cluster));
    return swapped;
  }

  /** Makes the table's Distributed table and its view match it. */
  async accompany(table: Table, viewSuffix: string): Promise<void> {
    const { server } = this;
    const { cluster, distributedSuffix } = table.definition;
    const replace = async (kind: "TABLE" | "VIEW", name: TableName, body: string): Promise<void> => {
      await refuseTakenName(server, name, kind);
      for (const sql of server.dialect.replace(kind, quoteTable(name) + onCluster(cluster), body))
        await server.run(sql);
    };
    const [whole, view] = [besides(table, distributedSuffix), besides(table, viewSuffix)];
    if (cluster && (await describe(server, whole))?.signature !== table.signature)
      await replace("TABLE", whole, distributedBody(table));
    if (!viewSuffix) return;
    const listing = await describe(server, view);
    const shown = (listing?.columns ?? []).map(({ name, text }) => [name, text]);
    const wanted = plainColumns(table).map(({ name, text }) => [name, text]);
    if (JSON.stringify(shown) !== JSON.stringify(wanted)) await replace("VIEW", view, viewBody(table));
  }

  /** The server copies the live rows, every lane's, into a table of the new shape. */
  private async reshape(table: Table, { definition, columns, viewSuffix, mayEmpty }: Shape): Promise<Table> {
    const { server } = this;
    const gone = table.columns.filter((old) => !columns.some(({ name }) => name === old.name));
    const isOutdated = (filler: string): boolean => gone.some(({ name }) => namesIn(filler).includes(name));
    const kept = columns.map((column) => (isOutdated(column.filler) ? { ...column, filler: "" } : column));
    const next = await this.create({
      ...this.scratchOf(table),
      token: table.token,
      definition,
      columns: kept,
    });
    try {
      // From here on, no other lane commits what it writes to the table.
      const rival = (await this.scratchesOf(table)).find(({ name }) => name !== next.name);
      if (rival) throw beingRefilled(table, rival.name);
      if ((await describe(server, table))?.signature !== table.signature) throw changed(table);
      await this.accompany(next, "");
      await this.accompany(table, "");
      const inexact = columns.filter((column) => !this.isExact(column) && column.type!.kind !== "string");
      // Apart, so that the blanks in the mark of a delete are never cast.
      const live = `(SELECT * FROM ${liveRowsOf(table)})`;
      const survives = ["1", ...inexact.map(survivalSql)].join(" AND ");
      const what = `${displayName(table)} can't take the new type of ${inexact.map(({ name }) => `"${name}"`).join(", ")}`;
      if (
        !mayEmpty &&
        inexact.length > 0 &&
        (await explained(what, server.hasAny(`${live} WHERE NOT (${survives})`)))
      )
        throw new RowbridgeError("misconfigured", `${what}: some of its values would change`, {
          remedy: "Choose a type that holds them, or drop the table and take a snapshot.",
        });
      await server
        .run(`${copySql(table, next, columns)} FROM ${live} WHERE ${survives}`)
        .catch(async (error: unknown) => {
          if (hasCode(error, "unavailable") || !mayEmpty || inexact.length === 0) throw error;
          await server.run(`TRUNCATE TABLE ${quoteTable(next)}${onCluster(definition.cluster)}`);
        });
    } catch (error) {
      await this.drop(next);
      throw error;
    }
    return this.swap(table, next, viewSuffix);
  }

  private isExact({ from, type, text }: PlannedColumn): boolean {
    return !from || from.text === text || castsExactly(from.type!, type!, this.server.dialect);
  }

  private async read(name: TableName): Promise<Table> {
    const table = await readTable(this.server, name);
    if (!table) throw changed(name);
    return table;
  }

  private scratchesOf(table: TableName): Promise<TableName[]> {
    return tablesStartingWith(this.server, { database: table.database, name: scratchPrefix(table) });
  }

  private ownScratchPrefix(table: TableName): string {
    return `${scratchPrefix(table)}${this.claim.writer}_`;
  }

  /** With the epoch in its name, a successor's is never the one that a late statement swaps in. */
  private scratchOf(table: TableName): TableName {
    return { database: table.database, name: this.ownScratchPrefix(table) + this.claim.epoch };
  }
}

/** Up to its FROM. */
function copySql(table: Table, next: Table, columns: readonly PlannedColumn[]): string {
  const version = quoteName(table.definition.versionColumn);
  const plain = plainColumns(next).map(({ name }) => name);
  const values = new Map([
    [next.definition.versionColumn, version],
    [WRITER, WRITER],
  ]);
  // A sum, since an old server takes no column twice.
  if (isKeyless(next.definition)) values.set(ROW, isKeyless(table.definition) ? ROW : `${version} + 0`);
  for (const { from, name, text } of columns) {
    if (!from || !plain.includes(name)) continue;
    values.set(name, from.text === text ? quoteName(from.name) : `CAST(${quoteName(from.name)} AS ${text})`);
  }
  return `INSERT INTO ${wholeOf(next)} (${quoteNames([...values.keys()])})
    SELECT ${[...values.values()].join(", ")} `;
}

/** Whether a value is the same after CAST, which wraps and rounds with no error. */
function survivalSql({ from, type, text }: PlannedColumn): string {
  const value = quoteName(from!.name);
  const cast = `CAST(${value} AS ${text})`;
  const areIntegers = from!.type!.kind === "integer" && type!.kind === "integer";
  return `ifNull(${areIntegers ? cast : `CAST(${cast} AS ${from!.text})`} = ${value}, isNull(${value}))`;
}

/** Only a view gives way to a view, and only a Distributed table of ours to another. */
export async function refuseTakenName(
  server: Server,
  name: TableName,
  kind: "TABLE" | "VIEW",
): Promise<void> {
  const [found] = await server.select<"engine">(
    `SELECT engine FROM system.tables WHERE database = ${quoteText(name.database)} AND name = ${quoteText(name.name)}`,
  );
  if (!found || (kind === "VIEW" && found.engine === "View")) return;
  const listing = await describe(server, name);
  if (!listing || (kind === "TABLE" && found.engine === "Distributed" && isOurs(listing))) return;
  const [what, option] =
    kind === "VIEW" ? ["view", "view_suffix"] : ["Distributed table", "distributed_suffix"];
  throw new RowbridgeError(
    "misconfigured",
    `${displayName(name)} exists, and Rowbridge needs that name for a ${what}`,
    {
      remedy: `Give the rule another \`clickhouse.${option}\`.`,
    },
  );
}

function explained<T>(what: string, statement: Promise<T>): Promise<T> {
  return statement.catch((error: unknown) => {
    if (!hasCode(error, "misconfigured")) throw error;
    throw new RowbridgeError("misconfigured", `${what}: ${error.message}`, { remedy: error.remedy });
  });
}
