import { atField, invalidField } from "../../../lib/errors.js";
import { Format, type Rule, type TopicWrite } from "../../../lib/gen/rowbridge/config/v1/resources.js";
import { pluginFormatFault } from "../../../lib/plugin-formats.js";
import { checkSyntax } from "./expressions/compile.js";
import { findZone } from "./expressions/functions/zones.js";
import { checkTemplateSyntax } from "./expressions/template.js";
import { checkQueryOptions } from "./query-syntax.js";
import { Selection } from "./selection.js";
import { requireTransform } from "./transform.js";

const MAX_PARTITIONS = 1024;

/** What can be checked with no table at hand. Throws `invalid-input` with the field at fault. */
export function checkRuleSyntax(rule: Rule, field: string): void {
  Selection.ofRule(rule, field);
  checkQueryOptions(rule, field);
  const { where, when, columns, table, redis } = rule;
  const expressions = {
    where,
    when,
    ...Object.fromEntries(
      columns.flatMap(({ name, value }, at) => (name === "*" ? [] : [[`columns[${at}]`, value]])),
    ),
    "redis.score": redis?.score,
    "redis.by": redis?.by,
  };
  const templates = {
    "table.name": table?.name,
    ...Object.fromEntries((table?.marker ?? []).map(({ value }, at) => [`table.marker[${at}]`, value])),
    "audit.database": rule.audit?.database,
    "audit.table": rule.audit?.table,
    "topic.name": rule.topic?.name,
    "index.name": rule.index?.name,
    "index.id": rule.index?.id,
    "index.routing": rule.index?.routing,
    "index.relation.parent_id": rule.index?.relation?.parentId,
    "clickhouse.name": rule.clickhouse?.name,
    "clickhouse.database": rule.clickhouse?.database,
    "redis.key": redis?.key,
    "redis.value": redis?.value,
    "redis.field": redis?.field,
    "redis.member": redis?.member,
  };
  for (const [name, text] of Object.entries(expressions)) {
    if (text) atField(`${field}.${name}`, () => checkSyntax(text));
  }
  for (const [name, text] of Object.entries(templates)) {
    if (text) atField(`${field}.${name}`, () => checkTemplateSyntax(text));
  }
  for (const [at, { name }] of rule.transform.entries()) requireTransform(name, `${field}.transform[${at}]`);
  if (rule.topic) checkTopicOptions(rule.topic, `${field}.topic`);
}

function checkTopicOptions(topic: TopicWrite, field: string): void {
  const { format, zone, partitions } = topic;
  const refuse = (option: string, isWrong: boolean, message: string): void => {
    if (isWrong) throw invalidField(`${field}.${option}`, message);
  };
  const isCanal = format === Format.CANAL_JSON || format === Format.CANAL_PROTOBUF;
  const isDebezium = format === Format.UNSPECIFIED || format === Format.DEBEZIUM_JSON;
  const isKnown = isCanal || isDebezium || format === Format.MAXWELL_JSON || format === Format.PLUGIN;
  const fault = pluginFormatFault(topic, "write");
  if (fault) throw invalidField(`${field}.format`, fault);
  refuse("format", !isKnown, "expected debezium-json, canal-json, canal-protobuf or maxwell-json");
  refuse("schema", topic.schema && !isDebezium, "only debezium-json has a schema");
  refuse("text_values", topic.textValues && !isDebezium, "this is only for debezium-json");
  refuse(
    "text_values",
    topic.textValues && topic.schema,
    'this is for Flink, which reads no "schema"; remove one',
  );
  refuse("zone", zone !== "" && !isCanal, "only Canal's formats take a zone; the others write UTC");
  refuse("zone", zone !== "" && !findZone(zone), "expected a zone such as Europe/Paris, UTC or +08:00");
  refuse("partitions", partitions < 0 || partitions > MAX_PARTITIONS, `expected 1 to ${MAX_PARTITIONS}`);
  refuse("max_length", topic.maxLength < 0, "expected a count of messages");
}
