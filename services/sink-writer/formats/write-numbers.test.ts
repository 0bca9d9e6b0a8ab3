import fc from "fast-check";
import { expect, test } from "vitest";
import { ByteWriter } from "../rows/byte-writer.js";
import { writeJavaDouble } from "./write-numbers.js";

function text(value: number): string {
  const out = new ByteWriter();
  writeJavaDouble(out, value);
  return out.view().toString();
}

test("numbers are in Java's form", () => {
  expect([2, -0, 0.001, 0.0001, -12.5, 9999999, 1e7, 1.5e10].map(text).join(" ")).toBe(
    "2.0 -0.0 0.001 1.0E-4 -12.5 9999999.0 1.0E7 1.5E10",
  );
  expect(() => text(NaN)).toThrow("can't hold");
});

test("every number reads back as itself", () => {
  const any = fc.oneof(
    fc.double({ noNaN: true, noDefaultInfinity: true }),
    fc.integer().map((units) => units / 1e4),
  );
  fc.assert(
    fc.property(any, (value) => Object.is(JSON.parse(text(value)), value)),
    { seed: 1, numRuns: 3000 },
  );
});
