import { RowbridgeError } from "../../../../lib/errors.js";
import type { Rule } from "../../../../lib/gen/rowbridge/config/v1/resources.js";
import { quoted } from "../../formats/reading/fields.js";
import type { KnownColumns } from "../../lane/source.js";
import { displayName, type TableName } from "../../rows/schema.js";
import { sourceNameOf } from "../../rules/source-names.js";
import type { AlterTable } from "../mysql/ddl/commands.js";
import type { Outcome } from "./ddl.js";

export function unordered(table: TableName, kind: Outcome["kind"]): RowbridgeError {
  return new RowbridgeError(
    "unreadable-log",
    `${removal(table, kind)}, and nothing tells which rows of the other partitions came before that`,
    {
      remedy:
        "Set `on_truncate: ignore` and remove the old rows yourself, or set `source.start` to a later time.",
    },
  );
}

export function strays(table: TableName, kind: Outcome["kind"], place: string): RowbridgeError {
  return new RowbridgeError(
    "misconfigured",
    `${removal(table, kind)}, and ${place} holds rows that Rowbridge did not write, which may have come from it`,
    {
      remedy: `Remove the rows that came from ${displayName(table)}. If others are to stay, also set \`on_truncate: ignore\`.`,
    },
  );
}

function removal(table: TableName, kind: Outcome["kind"]): string {
  const what =
    kind === "emptied" ? "was truncated" : kind === "created" ? "was created again" : "lost rows by DDL";
  return `${displayName(table)} ${what}`;
}

/**
 * An ALTER can't be followed before a row has shown the table's columns. Throws if the target's
 * rows would be wrong without it, and so passes once the target has been altered by hand.
 */
export function refuseBlindAlter(
  { table, alteration }: AlterTable,
  { known, rules, isOrdered }: { known: KnownColumns; rules: readonly Rule[]; isOrdered: boolean },
): void {
  const held = new Set([...known.types.keys()].map((name) => name.toLowerCase()));
  const refusal = (what: string, remedy: string): RowbridgeError =>
    new RowbridgeError("misconfigured", `${displayName(table)} ${what} before any of its rows was read`, {
      remedy,
    });
  const renames = [
    ...alteration.adjustments.map(({ name, newName }) => [name, newName]),
    ...alteration.columns.map(({ replaces, definition }) => [replaces, definition.name]),
  ];
  for (const [from, to] of renames) {
    if (!from || !to || from.toLowerCase() === to.toLowerCase() || !held.has(from.toLowerCase())) continue;
    throw refusal(
      `had its column ${quoted(from)} renamed to ${quoted(to)}`,
      held.has(to.toLowerCase())
        ? `The target's table has both: move the older rows' values to ${quoted(to)} and drop ${quoted(from)}, or read from a later \`source.start\`.`
        : "Rename it in the target's table too, or in the rule's `columns` if it is named there.",
    );
  }
  // With several partitions, whether the column is there yet is a matter of chance.
  for (const { replaces, definition } of isOrdered ? alteration.columns : []) {
    const { name } = definition;
    const isMirrored = rules.some((rule) => sourceNameOf(rule, name) === name);
    const fillsOldRows = definition.nullable === false || (definition.default?.kind ?? "null") !== "null";
    if (replaces || !isMirrored || !fillsOldRows || held.has(name.toLowerCase())) continue;
    throw refusal(
      `gained the column ${quoted(name)}, with a value for its old rows,`,
      "Add it to the target's table in the same way.",
    );
  }
}
