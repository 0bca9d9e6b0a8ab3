import { expect, test } from "vitest";
import { Format, Rule, type TopicWrite } from "../../../../lib/gen/rowbridge/config/v1/resources.js";
import { ByteWriter } from "../../rows/byte-writer.js";
import type { TableSchema } from "../../rows/schema.js";
import { ValuesRow } from "../../rows/value.js";
import { compileRoute } from "../../rules/compile-route.js";
import { checkRuleSyntax } from "../../rules/syntax.js";
import { topicUses, writerOf } from "./topic-binding.js";

const TABLE: TableSchema = {
  database: "shop",
  name: "t",
  columns: [{ id: 0, name: "id", type: { kind: "integer", bits: 32, unsigned: false }, nullable: false }],
  indexes: [{ name: "PRIMARY", kind: "primary", parts: [{ name: "id" }] }],
  encoding: { charset: "utf8mb4" },
};

const rule = (topic: Partial<TopicWrite>) => Rule.create({ from: ["shop.t"], topic });
const routes = (...topics: Partial<TopicWrite>[]) =>
  topics.map((topic, at) => compileRoute(rule(topic), `rules[${at}]`, TABLE));

test("a topic is named by its table, and never by a row", () => {
  expect(topicUses(routes({}, { name: "cdc-${source_table()}" })).map(({ name }) => name)).toEqual([
    "shop.t",
    "cdc-t",
  ]);
  expect(() => topicUses(routes({ name: "${id}" }))).toThrow("rules[0].topic.name: this must be the same");
});

test("rules that share a topic must agree on it", () => {
  expect(topicUses(routes({}, { format: Format.DEBEZIUM_JSON, partitions: 1 }))).toHaveLength(1);
  expect(() => topicUses(routes({}, { textValues: true }))).toThrow(/rules\[1\].topic: .*same "text_values"/);
});

test("Canal's formats use Canal's partitions", () => {
  const writer = writerOf(routes({ format: Format.CANAL_JSON })[0]!, "p");
  expect(writer.key(new ValuesRow(TABLE.columns, [1001n]), new ByteWriter()) % 8).toBe(6);
});

test.each<[string, Partial<TopicWrite>]>([
  ["format", { format: Format.BINLOG }],
  ["schema", { format: Format.CANAL_JSON, schema: true }],
  ["text_values", { format: Format.MAXWELL_JSON, textValues: true }],
  ["text_values", { schema: true, textValues: true }],
  ["zone", { zone: "UTC" }],
  ["zone", { format: Format.CANAL_JSON, zone: "CST" }],
  ["partitions", { partitions: -1 }],
  ["name", { name: "${" }],
])("a %s that does not fit is refused with no table at hand", (option, topic) => {
  expect(() => checkRuleSyntax(rule(topic), "rules[0]")).toThrow(`rules[0].topic.${option}: `);
});
