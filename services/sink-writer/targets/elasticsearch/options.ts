import { invalidField } from "../../../../lib/errors.js";
import { IndexMode, IndexWrite, OnDelete } from "../../../../lib/gen/rowbridge/config/v1/resources.js";
import { findZone } from "../../rules/expressions/functions/zones.js";
import type { Route } from "../../rules/route.js";

export type RulePlace = Pick<Route, "rule" | "field">;

/** Settles a rule's defaults, and refuses the options that don't fit together. It needs no table. */
export function indexOptionsOf({ rule, field }: RulePlace): IndexWrite {
  const options = rule.index ?? IndexWrite.create();
  const refuse = (option: string, isWrong: boolean, message: string): void => {
    if (isWrong) throw invalidField(`${field}.index.${option}`, message);
  };
  const patches = options.mode === IndexMode.PATCH;
  const fallback = patches ? OnDelete.CLEAR : OnDelete.DELETE;
  const onDelete = options.onDelete === OnDelete.UNSPECIFIED ? fallback : options.onDelete;
  refuse("on_delete", onDelete === OnDelete.CLEAR_IF_UNCHANGED, "expected delete, clear or ignore");
  refuse("on_delete", onDelete === OnDelete.CLEAR && !patches, '"clear" needs "mode: patch"');
  const zone = options.zone || "UTC";
  refuse("zone", !findZone(zone), "expected a zone such as Europe/Paris, UTC or +08:00");
  const { relation } = options;
  if (relation) {
    refuse("relation", !relation.field || !relation.name, 'a relation needs "field" and "name"');
    refuse(
      "relation",
      !relation.parent !== !relation.parentId,
      'a child needs both "parent" and "parent_id"',
    );
  }
  return { ...options, onDelete, zone };
}
