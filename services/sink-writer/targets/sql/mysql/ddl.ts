import { quoteName, quoteTable, quoteText } from "../../../mysql/quoting.js";
import type { Column, Index, TableSchema } from "../../../rows/schema.js";
import type { Abilities } from "./server.js";
import { encodingText, localEncoding, typeText } from "./types.js";
import { named } from "../renames.js";
import type { SchemaDifference } from "../schema-difference.js";
import type { TableRules } from "../table-findings.js";

const INDEX_WORDS = { unique: "UNIQUE KEY", plain: "KEY", fulltext: "FULLTEXT KEY", spatial: "SPATIAL KEY" };

export function createTable(table: TableSchema, abilities: Abilities): string {
  const parts = [
    ...table.columns.map((column) => columnText(column, abilities)),
    ...table.indexes.map(indexText),
  ];
  const { encoding } = table;
  const usable = encoding.collation
    ? localEncoding(encoding, abilities)
    : { charset: localEncoding(encoding, abilities).charset };
  return `CREATE TABLE ${quoteTable(table)} (${parts.join(", ")}) ENGINE=InnoDB ROW_FORMAT=DYNAMIC ${encodingText(usable)}`;
}

/** All of the changes in one statement, so that a crash leaves all or none. Nothing if there are none. */
export function alterTable({ changes, result }: SchemaDifference, abilities: Abilities): string | undefined {
  const { renames, droppedIndexes, dropped, modified, added, addedIndexes } = changes;
  // Unlike CHANGE, RENAME COLUMN keeps what we don't read, such as a comment or ON UPDATE.
  const canRename = abilities.version >= (abilities.flavor === "mariadb" ? 100502 : 80000);
  const clauses = [
    ...droppedIndexes.map(({ kind, name }) =>
      kind === "primary" ? "DROP PRIMARY KEY" : `DROP KEY ${quoteName(name)}`,
    ),
    ...dropped.map((name) => `DROP COLUMN ${quoteName(name)}`),
    ...renames.map(({ from, to }) =>
      canRename && !named(modified, to)
        ? `RENAME COLUMN ${quoteName(from)} TO ${quoteName(to)}`
        : `CHANGE COLUMN ${quoteName(from)} ${columnText(named(result.columns, to)!, abilities)}`,
    ),
    ...modified
      .filter(({ name }) => !renames.some(({ to }) => to === name))
      .map((column) => `MODIFY COLUMN ${columnText(column, abilities)}`),
    ...added.map((column) => {
      const before = result.columns[result.columns.indexOf(column) - 1];
      return `ADD COLUMN ${columnText(column, abilities)} ${before ? `AFTER ${quoteName(before.name)}` : "FIRST"}`;
    }),
    ...addedIndexes.map((index) => `ADD ${indexText(index)}`),
  ];
  return clauses.length > 0 ? `ALTER TABLE ${quoteTable(result)} ${clauses.join(", ")}` : undefined;
}

export function rulesFor(table: TableSchema): TableRules {
  const alter = `ALTER TABLE ${quoteTable(table)}`;
  return {
    addIndex: (columns, kind) => `${alter} ADD ${INDEX_WORDS[kind]} (${columns.map(quoteName).join(", ")})`,
    useTransactions: () => `${alter} ENGINE=InnoDB`,
    brokenColumnRule: (name) =>
      /^[^\0\ud800-\udfff]{0,63}[^\0\ud800-\udfff ]$/.test(name)
        ? undefined
        : "at most 64 characters, no emoji and no space at its end",
  };
}

function columnText(column: Column, abilities: Abilities): string {
  const initial = defaultText(column, abilities);
  return [
    quoteName(column.name),
    typeText(column.type),
    column.nullable ? "NULL" : "NOT NULL",
    ...(initial ? [`DEFAULT ${initial}`] : []),
    ...(column.autoIncrement ? ["AUTO_INCREMENT"] : []),
  ].join(" ");
}

function defaultText({ type, nullable, default: initial }: Column, abilities: Abilities): string | undefined {
  if (initial?.kind === "now" && "precision" in type) return `CURRENT_TIMESTAMP(${type.precision})`;
  if (initial?.kind !== "constant") {
    // With no default, such a server would add ON UPDATE CURRENT_TIMESTAMP by itself.
    return type.kind === "timestamp" && !nullable && !abilities.plainTimestamps ? "0" : undefined;
  }
  if (type.kind === "bytes") return `X${quoteText(initial.text)}`;
  return type.kind === "bit" ? BigInt(initial.text).toString() : quoteText(initial.text);
}

function indexText({ kind, name, parts }: Index): string {
  const list = parts
    .map((part) => `${quoteName(part.name!)}${part.prefix ? `(${part.prefix})` : ""}`)
    .join(", ");
  return `${kind === "primary" ? "PRIMARY KEY" : `${INDEX_WORDS[kind]} ${quoteName(name)}`} (${list})`;
}
