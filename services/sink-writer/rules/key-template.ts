import type { Row } from "../rows/row.js";
import type { Template } from "./expressions/expression.js";
import { compileTemplate } from "./expressions/template.js";
import type { Route } from "./route.js";

/** The route's key columns with colons between them, escaped so that no two keys give the same text. */
export function keyTemplate(route: Route): Pick<Template, "render"> {
  // The key's columns are the rule's, whose names may mean something else in the source table.
  const columns = route.key.map((place, at) => ({ ...route.columns[place]!, name: `part${at}` }));
  const text = columns.map(({ name }) => `\${${name}}`).join(":");
  const template = compileTemplate(text, { table: { ...route.source, columns } }, { distinct: true });
  let current: Row | undefined;
  const keyRow: Row = { write: (column, sink) => columns[column]!.write(current!, sink) };
  return {
    render(row, out) {
      current = row;
      const isWhole = template.render(keyRow, out);
      current = undefined;
      return isWhole;
    },
  };
}
