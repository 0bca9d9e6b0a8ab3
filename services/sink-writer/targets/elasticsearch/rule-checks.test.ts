import { expect, test } from "vitest";
import {
  IndexMode,
  OnDelete,
  type DeepPartial,
  type Rule,
} from "../../../../lib/gen/rowbridge/config/v1/resources.js";
import { TestTable } from "../../../../plugin/testing/test-lane.js";
import { Layout } from "./layout.js";
import { checkRoutes } from "./rule-checks.js";

function check(...rules: DeepPartial<Rule>[]): string {
  const routes = rules.map((rule, at) => new TestTable(undefined, `t${at}`).route(rule, at));
  return checkRoutes(routes, (route) => new Layout(route))
    .map(({ field, message, warning }) => `${warning ? "warning " : ""}${field}: ${message}`)
    .join("\n");
}

test.each<[DeepPartial<Rule>, RegExp]>([
  [{ index: { name: "${note}" } }, /name: it must start with fixed text/],
  [{ index: { name: "Orders" } }, /name: .*lower case/],
  [{ index: { name: "a,b" } }, /name: .*can't hold ","/],
  [{ index: { name: "rowbridge-checkpoints" } }, /name: .*Rowbridge's own/],
  [{ index: { name: "a-${v}", alias: true } }, /alias: a name that depends/],
  [{ index: { id: "{id}" } }, /id: it names no column/],
  [{ index: { id: "${id}${v}" } }, /id: .*separator/],
  [{ columns: [{ name: "v" }] }, /no key .* set "index.id"/],
  [{ columns: [{ name: "_id", value: "id" }] }, /can't have a field "_id"/],
  [{ index: { skip: ["nte"] } }, /skip\[0\]: .*did you mean "note"/],
  [{ index: { fields: [{ name: "v", value: "integer" }] } }, /fields\[0\]: unknown type/],
  [{ index: { onDelete: OnDelete.CLEAR } }, /needs "mode: patch"/],
  [{ index: { zone: "CST" } }, /zone: expected/],
  [{ index: { relation: { field: "f", name: "n", parent: "p" } } }, /both "parent" and "parent_id"/],
])("%j is refused", (rule, message) => expect(check(rule)).toMatch(message));

test("rules whose documents could overwrite each other are found", () => {
  const into = (index = {}) => ({ index: { name: "shared", ...index } });
  const child = { relation: { field: "f", name: "c", parent: "p", parentId: "${v}" } };
  const patch = { mode: IndexMode.PATCH };
  expect(check(into(), into(patch))).toMatch(/^rules\[1\].*wipes the fields/);
  expect(check(into({ id: "${id}" }), into(child))).toMatch(/^rules\[1\].*a parent and a child/);
  expect(check(into(), into())).toMatch(/^warning/);
  expect(check(into(), into({ ...child, id: "c:${id}" }))).toBe("");
  expect(check(into(patch), into(patch))).toBe("");
});
