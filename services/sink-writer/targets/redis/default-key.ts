import { invalidField } from "../../../../lib/errors.js";
import { displayName, type TableName } from "../../rows/schema.js";
import type { Template } from "../../rules/expressions/expression.js";
import { keyTemplate } from "../../rules/key-template.js";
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
  const key = keyTemplate(route);
  return {
    render(row, out) {
      out.append(prefix);
      return key.render(row, out);
    },
  };
}
