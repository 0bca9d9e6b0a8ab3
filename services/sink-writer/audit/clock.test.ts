import fc from "fast-check";
import { expect, test } from "vitest";
import { hexDigits, nextPosition } from "./clock.js";

test("positions sort as the changes came, however times and ids tie or run backwards", () => {
  const change = fc.record({ id: fc.nat(500), time: fc.option(fc.nat(5).map((second) => second * 1e6)) });
  fc.assert(
    fc.property(fc.uniqueArray(change, { selector: ({ id }) => id, maxLength: 60 }), (changes) => {
      const clocks = new Map();
      const positions = changes.map(({ id, time }) =>
        nextPosition(clocks, "t", { id: hexDigits(id, 4), time }),
      );
      expect(positions.toSorted()).toEqual(positions);
    }),
    { seed: 7, numRuns: 300 },
  );
});

test("a change that two rules record gets one position", () => {
  const clocks = new Map();
  const change = { id: "5", time: 9 };
  expect(nextPosition(clocks, "t", change)).toBe(nextPosition(clocks, "t", change));
});
