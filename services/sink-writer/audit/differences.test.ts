import fc from "fast-check";
import { expect, test } from "vitest";
import type { Row, ValueSink } from "../rows/row.js";
import { JsonText, writeValue, type Value } from "../rows/value.js";
import { Differences } from "./differences.js";

const NAMES = ["a", 'b"', "é"];
const columns = NAMES.map((name, place) => ({
  name,
  write: (row: Row, sink: ValueSink) => row.write(place, sink),
}));
const rowOf = (values: Value[]): Row => ({
  write: (place, sink) => writeValue(values[place]!, { kind: "json" }, sink),
});

test("an update's record holds just the values that differ, and counts unless all are ignored", () => {
  const row = fc.array(fc.constantFrom(null, "", "null", "x\n", "x".repeat(400)), {
    minLength: 3,
    maxLength: 3,
  });
  const differences = new Differences(columns, { ignored: new Set([columns[2]!]) });
  fc.assert(
    fc.property(row, row, (before, after) => {
      const changed = [0, 1, 2].filter((place) => before[place] !== after[place]);
      const side = (values: unknown[]) =>
        Object.fromEntries(changed.map((place) => [NAMES[place], values[place]]));
      const found = differences.between(rowOf(before), rowOf(after));
      expect([JSON.parse(`${found.old}`), JSON.parse(`${found.new}`)]).toEqual([side(before), side(after)]);
      expect(found.matters).toBe(changed.some((place) => place < 2));
    }),
    { seed: 7, numRuns: 500 },
  );
});

test("a change from NULL to a JSON null counts", () => {
  const { matters } = new Differences([columns[0]!]).between(rowOf([null]), rowOf([new JsonText("null")]));
  expect(matters).toBe(true);
});
