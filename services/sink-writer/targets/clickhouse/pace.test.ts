import { expect, test } from "vitest";
import { INSERTS, Pace } from "./pace.js";

test.each([
  [1, 5],
  [32, 5 / 8],
])("C3: with %d busy lanes, an endless trickle settles at %d inserts a second", (lanes, rate) => {
  const pace = new Pace(INSERTS);
  let inserts = 0;
  for (let now = 0; now < 1000_000; inserts++) now += 1 + pace.count(now, lanes);
  expect(inserts / 1000).toBeGreaterThanOrEqual(rate);
  expect(inserts / 1000).toBeLessThan(rate * 1.05);
});
