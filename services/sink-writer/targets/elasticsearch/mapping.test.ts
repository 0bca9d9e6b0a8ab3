import { expect, test } from "vitest";
import { contentMapping, KEYWORD, mergeProperties, missingProperties } from "./mapping.js";
import { UNINDEXED, withoutUnsignedLong } from "./mapping.js";

const content = { type: { kind: "integer", bits: 64, unsigned: true } } as const;
const cast = (...names: string[]) => ({
  cast: contentMapping({ members: names.map((name) => ({ name, content })) }),
});

test("a field that one rule fills with free JSON is not indexed, whichever rule is first", () => {
  const free = { cast: UNINDEXED };
  expect([mergeProperties([cast("a"), free]), mergeProperties([free, cast("a")])]).toEqual([free, free]);
});

test("a member that a query gains is mapped, unless its object is not indexed", () => {
  const missing = (properties = {}) =>
    missingProperties(cast("a", "b"), { properties, _meta: { rowbridge: 1 } });
  expect([cast("a"), cast("a", "b"), { cast: UNINDEXED }].map(missing)).toEqual([cast("b"), {}, {}]);
});

test("a server without unsigned_long gets a keyword for a member too", () => {
  expect(withoutUnsignedLong(cast("a")).cast!.properties).toEqual({ a: KEYWORD });
});
