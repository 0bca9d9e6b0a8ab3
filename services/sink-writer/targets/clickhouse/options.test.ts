import { expect, test } from "vitest";
import { Rule } from "../../../../lib/gen/rowbridge/config/v1/resources.js";
import { tableOptionsOf } from "./options.js";

const optionsOf = (clickhouse: object) =>
  tableOptionsOf({ rule: Rule.fromPartial({ clickhouse }), field: "rules[0]" });

test.each([[["a", "f(b, ',)')"]], [["a, f(b, ',)')"]], [[" (a,f(b, ',)')) "]]])(
  "order_by %j has two items",
  (orderBy) => {
    expect(optionsOf({ orderBy }).orderBy).toEqual(["a", "f(b, ',)')"]);
  },
);

test("brackets around only a part of an expression stay", () => {
  expect(optionsOf({ partitionBy: "(a + 1) % (b)" }).partitionBy).toEqual(["(a + 1) % (b)"]);
});

test("a setting's text is quoted, unless it is already", () => {
  const settings = Object.entries({ a: "1", b: "it's", c: "'hot'" }).map(([name, value]) => ({
    name,
    value,
  }));
  expect(optionsOf({ settings }).settings).toEqual(["a = 1", "b = 'it\\'s'", "c = 'hot'"]);
});

test.each([
  [
    { engine: "ReplaceingMergeTree" },
    'engine: unknown engine "ReplaceingMergeTree"; did you mean "ReplacingMergeTree"?',
  ],
  [{ engine: "ReplicatedMergeTree" }, '"cluster" makes it Replicated'],
  [{ signColumn: "s" }, "sign_column: ReplacingMergeTree has no sign"],
  [{ partitionBy: "toYYYYMM(at" }, "partition_by: its brackets"],
  [{ types: [{ name: "a", value: "Map(String, String)" }] }, "types[0]:"],
])("%j is refused", (clickhouse, message) => {
  expect(() => optionsOf(clickhouse)).toThrow(message);
});
