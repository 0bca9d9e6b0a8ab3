import { ASSUMED_SERVER, UNICODE } from "../../formats/reading/mysql-type.js";
import { Tokens } from "../../mysql/syntax/tokens.js";
import { identityColumns, tableId } from "../../rows/schema.js";
import type { Column, ColumnType, TableName, TableSchema } from "../../rows/schema.js";
import { CommandParser, type Command } from "../mysql/ddl/commands.js";
import { decodeLiteral } from "../mysql/ddl/labels.js";
import { SchemaTracker } from "../mysql/ddl/tracker.js";
import { primaryKey, type Definition } from "./definition.js";

export type Outcome =
  | { readonly kind: "created" | "altered"; readonly definition: Definition }
  | { readonly kind: "emptied" | "rewritten" | "dropped"; readonly table: TableName };

export interface Ddl {
  readonly database: string;
  readonly sql: string;
}

/** What a statement says, which needs no definition. */
export function commandOf({ database, sql }: Ddl): Command | undefined {
  const tokens = new Tokens(sql, { facts: ASSUMED_SERVER, sqlMode: 0n, decode: decodeLiteral });
  return new CommandParser(tokens, database, (name) => name).parse();
}

/**
 * What a statement does to the tables. One that can't be understood, or that does not fit, as when
 * its column has come with a row already, does nothing: the rows after it have the last word.
 */
export function outcomesOf(
  statement: Ddl,
  definitions: ReadonlyMap<string, Definition>,
  isOrdered: boolean,
): Outcome[] {
  const tracker = new SchemaTracker({ facts: ASSUMED_SERVER, foldsNames: false, tracks: () => true });
  for (const { table, dropped } of definitions.values()) if (!dropped) tracker.setTable(table);
  const context = { sqlMode: 0n, serverEncoding: UNICODE, explicitDefaultsForTimestamp: true };
  return tracker.apply({ ...statement, ...context }).flatMap((effect): Outcome[] => {
    switch (effect.kind) {
      case "created":
        return [
          { kind: "created", definition: { table: asInMessages(effect.table), omitted: [], untyped: [] } },
        ];
      case "altered": {
        const earlier = definitions.get(tableId(effect.table))!;
        return [{ kind: "altered", definition: altered(earlier, asInMessages(effect.table), isOrdered) }];
      }
      case "emptied":
      case "rewritten":
      case "dropped":
        return [{ kind: effect.kind, table: effect.table }];
      case "unknown": {
        // Made from a query, or LIKE a table that is not known. It starts empty, and its rows will tell its columns.
        const { dropped, ...definition } = definitions.get(tableId(effect.table)) ?? {};
        const isMadeAgain = dropped && /\bCREATE\s+(OR\s+REPLACE\s+)?TABLE\b/i.test(statement.sql);
        return isMadeAgain ? [{ kind: "created", definition: definition as Definition }] : [];
      }
      default:
        return [];
    }
  });
}

function altered(earlier: Definition, table: TableSchema, isOrdered: boolean): Definition {
  const names = new Map(table.columns.map(({ id, name }) => [id, name]));
  const omitted = earlier.table.columns.flatMap(({ id, name }) => {
    if (earlier.omitted.includes(name)) return names.get(id) ?? [];
    // If another partition's rows brought the new name first, the target's old column still holds the older values.
    const isRenamed = names.has(id) && !table.columns.some((column) => column.name === name);
    return isRenamed && !isOrdered ? name : [];
  });
  return { table, omitted: omitted.sort(), untyped: earlier.untyped };
}

/** Keeps only what rows would not contradict: they tell no character set, no NOT NULL and no index but the key. */
function asInMessages(table: TableSchema): TableSchema {
  const key = identityColumns(table).map((place) => table.columns[place]!.name);
  const columns = table.columns.map((column): Column => {
    const { id, name, type } = column;
    const isKey = key.includes(name);
    const initial = column.default ?? (column.nullable || isKey ? undefined : implicitDefault(type));
    return { id, name, type: inUnicode(type), nullable: !isKey, ...(initial && { default: initial }) };
  });
  const { database, name } = table;
  return { database, name, columns, indexes: primaryKey(key, columns), encoding: UNICODE };
}

function inUnicode(type: ColumnType): ColumnType {
  if (type.kind === "text") return { kind: "text", storage: type.storage, length: type.length, ...UNICODE };
  return "labels" in type ? { kind: type.kind, labels: type.labels, ...UNICODE } : type;
}

/** What MySQL gives the old rows when a NOT NULL column is added. */
function implicitDefault(type: ColumnType): Column["default"] {
  if (/^(integer|decimal|float|double|bit)$/.test(type.kind)) return { kind: "constant", text: "0" };
  if (type.kind === "enum") return { kind: "constant", text: type.labels[0]! };
  return /^(text|bytes|set)$/.test(type.kind) ? { kind: "constant", text: "" } : undefined;
}
