import { invalidField } from "../../../lib/errors.js";
import { OnDelete, RedisType, TableMode, type Rule } from "../../../lib/gen/rowbridge/config/v1/resources.js";

const MAX_SQL_CHARACTERS = 65_536;

/** Refuses what does not go with a rule's `query`, or needs one. */
export function checkQueryOptions(rule: Rule, field: string): void {
  const { query, from, table, redis } = rule;
  const refuse = (option: string, isWrong: unknown, message: string): void => {
    if (isWrong) throw invalidField(`${field}.${option}`, message);
  };
  refuse("connection", rule.connection && !query, 'only a "query" needs one');
  refuse("lookups", rule.lookups.length > 0 && !query, 'only a "query" has them');
  if (!query) return;
  const tooLong = `it may have ${MAX_SQL_CHARACTERS} characters at most`;
  refuse("query", query.length > MAX_SQL_CHARACTERS, tooLong);
  for (const [place, { value }] of rule.lookups.entries())
    refuse(`lookups[${place}]`, value.length > MAX_SQL_CHARACTERS, tooLong);
  refuse(
    "from",
    from.length > 1 || from[0]!.includes("*"),
    "a query has one root table; write a rule for each",
  );
  const noChanges = "a query gives each row as it is now, and not its changes";
  refuse("audit", rule.audit, `${noChanges}; audit the tables themselves`);
  refuse("events", rule.events.length > 0, `${noChanges}; remove this`);
  refuse("when", rule.when, `${noChanges}; use "where"`);
  refuse("redis.type", redis?.type === RedisType.COUNTER || redis?.by, `${noChanges}; count in the query`);
  const onlyInserts = table?.mode === TableMode.INSERT || table?.mode === TableMode.INSERT_IGNORE;
  refuse("table.mode", onlyInserts, `${noChanges}; use mirror, replace or patch`);
  refuse("table.on_delete", table?.onDelete === OnDelete.CLEAR_IF_UNCHANGED, `${noChanges}; use clear`);
}
