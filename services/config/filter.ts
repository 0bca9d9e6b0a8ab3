import { didYouMean, invalidField } from "../../lib/errors.js";

const MAX_FILTER_LENGTH = 2000;
const TERM =
  /^\s*(?<field>[a-z_.]+)\s*(?<operator>!=|=|:)\s*(?:"(?<quoted>[^"]*)"|(?<bare>[^\s"]+))(?:\s+AND\s+(?=\S)|\s*$)/;

/** From the name of each field to its values in a resource. */
export type FilterFields<T> = Readonly<Record<string, (resource: T) => string | readonly string[]>>;

/** Reads terms joined by AND. `=` and `!=` compare, and `:` looks for a part in any case. */
export function compileFilter<T>(text: string, fields: FilterFields<T>): (resource: T) => boolean {
  if (text.length > MAX_FILTER_LENGTH)
    throw invalidField("filter", `it has at most ${MAX_FILTER_LENGTH} characters`);
  const terms: ((resource: T) => boolean)[] = [];
  for (let rest = text.trim(); rest !== "";) {
    const match = TERM.exec(rest);
    if (!match) {
      throw invalidField(
        "filter",
        `expected FIELD = VALUE, FIELD != VALUE or FIELD:PART, joined by AND, at "${rest}"`,
      );
    }
    const { field = "", operator, quoted, bare } = match.groups!;
    const value = quoted ?? bare!;
    const names = Object.keys(fields);
    if (!names.includes(field)) {
      throw invalidField(
        "filter",
        `unknown field "${field}"${didYouMean(field, names) || `; use ${names.join(", ")}`}`,
      );
    }
    terms.push((resource) => {
      const values = [fields[field]!(resource)].flat();
      if (operator === ":") return values.some((one) => one.toLowerCase().includes(value.toLowerCase()));
      return values.includes(value) === (operator === "=");
    });
    rest = rest.slice(match[0].length);
  }
  return (resource) => terms.every((term) => term(resource));
}
