import { invalidField } from "../../../../lib/errors.js";
import type { Row } from "../../rows/row.js";
import { displayName, type TableName } from "../../rows/schema.js";
import type { Template } from "../../rules/expressions/expression.js";
import { compileTemplate } from "../../rules/expressions/template.js";
import type { Route } from "../../rules/route.js";

/** `database:table:`, escaped as a template's values are. */
export function defaultKeyPrefix({ source }: { readonly source: TableName }): string {
  return [source.database, source.name]
    .map((name) => `${name.replace(/[:%]/g, encodeURIComponent)}:`)
    .join("");
}

/** The prefix, and then the rule's key columns with colons between them. */
export function defaultKey(route: Route): Pick<Template, "render"> {
  if (route.key.length === 0) {
    const lack = `the rule has no key for ${displayName(route.source)} to make a Redis key from`;
    throw invalidField(route.field, `${lack}; set "redis.key", or name the columns in "key"`);
  }
  const prefix = Buffer.from(defaultKeyPrefix(route));
  // The key's columns are the rule's, whose names may mean something else in the source table.
  const columns = route.key.map((place, at) => ({ ...route.columns[place]!, name: `part${at}` }));
  const text = columns.map(({ name }) => `\${${name}}`).join(":");
  const template = compileTemplate(text, { table: { ...route.source, columns } }, { distinct: true });
  return {
    render(row, out) {
      const keyRow: Row = { write: (column, sink) => columns[column]!.write(row, sink) };
      out.append(prefix);
      return template.render(keyRow, out);
    },
  };
}
