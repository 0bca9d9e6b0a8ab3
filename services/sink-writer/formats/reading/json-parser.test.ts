import fc from "fast-check";
import { expect, test } from "vitest";
import { Outline, parseObject } from "./json-parser.js";

const parse = (text: string) => parseObject(Buffer.from(text), new Outline({ rows: new Outline() }));

function accepts(parser: (text: string) => unknown, text: string): boolean {
  try {
    parser(text);
    return true;
  } catch (error) {
    if (error instanceof SyntaxError || error.code === "bad-row") return false;
    throw error;
  }
}

test("takes the values that JSON.parse takes, and no others", () => {
  const pieces = fc.constantFrom(..."0019-+.eE []{},:", '"a"', "null", "true", "tru");
  const property = fc.property(fc.array(pieces, { maxLength: 6 }), (value) => {
    const text = `{"v":${value.join("")}}`;
    expect(accepts(parse, text), text).toBe(accepts(JSON.parse, text));
  });
  fc.assert(property, { seed: 6, numRuns: 3000 });
});

test("passes over a BOM", () => {
  expect(parse('\ufeff{"a":"b"}').text("a")).toBe("b");
});

test.each(["1", '"a"', "[]", "true"])("names a row that is %s", (row) => {
  expect(() => parse(`{"rows":[{},${row}]}`)).toThrow("the row at byte 13 is not an object");
});

test("refuses more rows than its limit", () => {
  expect(() => parse(`{"rows":[${"null,".repeat(1_000_000)}{}]}`)).toThrow("more than 1000000 rows");
});
