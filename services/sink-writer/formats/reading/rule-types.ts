import { hasCode, type Finding } from "../../../../lib/errors.js";
import type { Rule } from "../../../../lib/gen/rowbridge/config/v1/resources.js";
import { publishedRules } from "../../../../lib/pipelines.js";
import { parseMysqlType } from "./mysql-type.js";

export function checkTypes(rules: readonly Rule[]): Finding[] {
  return publishedRules(rules).flatMap(({ rule, field: ruleField }) => {
    const seen = new Set<string>();
    return rule.types.flatMap(({ name, value }, place) => {
      const field = `${ruleField}.types[${place}]`;
      if (seen.has(name.toLowerCase())) return [{ field, message: `the column "${name}" has two types` }];
      seen.add(name.toLowerCase());
      try {
        parseMysqlType(value);
        return [];
      } catch (error) {
        if (!hasCode(error, "invalid-input")) throw error;
        return [{ field, message: error.message }];
      }
    });
  });
}
