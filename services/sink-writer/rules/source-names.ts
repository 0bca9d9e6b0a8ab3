import type { Rule } from "../../../lib/gen/rowbridge/config/v1/resources.js";
import { findColumn } from "../rows/schema.js";

const BARE_NAME = /^(?:`(?<quoted>[^`]+)`|(?<plain>[\p{L}_][\p{L}\p{N}_$]*))$/u;

/** With no table at hand: the source column that the rule copies, as it is, to this column of its target. */
export function sourceNameOf(rule: Rule, column: string): string | undefined {
  const assignment = rule.columns[findColumn(rule.columns, column)];
  if (assignment?.value) {
    const name = BARE_NAME.exec(assignment.value.trim())?.groups;
    return name?.quoted ?? name?.plain;
  }
  const { uuid = "", marker = [] } = rule.table ?? {};
  if (findColumn([{ name: uuid }, ...marker], column) >= 0) return undefined;
  return assignment || passesOn(rule, column) ? column : undefined;
}

/** Whether the rule may read this source column. It errs towards yes. */
export function mayUse(rule: Rule, column: string): boolean {
  if (passesOn(rule, column)) return true;
  const { where, when, columns, redis } = rule;
  const templates = [redis?.key, redis?.value, redis?.field, redis?.member, redis?.score, redis?.by];
  const text = [where, when, ...templates, ...columns.map(({ name, value }) => value || name)].join("\n");
  const name = column.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  return new RegExp(`(?<!\\w)${name}(?!\\w)`, "i").test(text);
}

function passesOn({ columns, exclude }: Rule, column: string): boolean {
  const takesAll = columns.length === 0 || columns.some(({ name }) => name === "*");
  return takesAll && !exclude.some((name) => name.toLowerCase() === column.toLowerCase());
}
