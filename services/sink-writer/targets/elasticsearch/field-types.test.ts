import fc from "fast-check";
import { expect, test } from "vitest";
import { findZone } from "../../rules/expressions/functions/zones.js";
import { parseFieldType } from "./field-types.js";

const convert = (type: string, text: string, zone = "UTC") =>
  parseFieldType(type, findZone(zone)!).convert(text);

test.each([
  ["int", " +007 ", "7"],
  ["int", "12.00", "12"],
  ["int", "9007199254740993", '"9007199254740993"'],
  ["int", "", "null"],
  ["int", "1.5", undefined],
  ["int", "0x10", undefined],
  ["decimal", "-.10", '"-0.10"'],
  ["number", "12345678901234567890.123456789", "12345678901234567890.123456789"],
  ["number", ".", undefined],
  ["string", ' a"b ', '" a\\"b "'],
  ["json", '{ "a": 1.10 }', '{"a":1.10}'],
  ["json", '1}\n{"delete":{}', undefined],
  ["date", "2024-03", '"2024-03-01T00:00:00Z"'],
  ["date", "2024.3.5 6:07", '"2024-03-05T06:07:00Z"'],
  ["date", "2024-12-30 10:00:00.000001", '"2024-12-30T10:00:00.000001Z"'],
  ["date", "2024-03-01T10:00:00.000+0800", '"2024-03-01T02:00:00.000Z"'],
  ["date", "0001-01-01", '"0001-01-01T00:00:00Z"'],
  ["date", "0000-00-00", "null"],
  ["date", "2024-13-01", undefined],
  ["array", "a, b,,c", '["a","b","c"]'],
  ["array", "", "[]"],
  ["array by |", "a|b", '["a","b"]'],
  ["array of int by .", "1.2", "[1,2]"],
  ["array of decimal by ' '", "1.0 2", '["1.0","2"]'],
  ["array of int", "1,x", undefined],
])("B10: %s makes %j into %s", (type, text, json) => expect(convert(type, text)).toBe(json));

test("a zone applies only to a time that names none", () => {
  expect(convert("date", "2024-07-01 12:00:00", "Europe/Paris")).toBe('"2024-07-01T10:00:00Z"');
  expect(convert("date", "2024-07-01T12:00:00Z", "Europe/Paris")).toBe('"2024-07-01T12:00:00Z"');
});

test("an unknown type is refused", () => {
  expect(() => convert("keywrd", "")).toThrow('did you mean "keyword"');
  expect(() => convert("array of json", "")).toThrow('unknown type "json"');
});

test("any text gives one line of JSON, or nothing", () => {
  const type = fc.constantFrom(
    "int",
    "decimal",
    "number",
    "date",
    "string",
    "json",
    "array",
    "array of number",
  );
  const text = fc.string({ unit: fc.constantFrom(...'0129-+.e,:"\\\n {}[]', "2024-01-01") });
  const property = fc.property(type, text, (type, text) => {
    const json = convert(type, text) ?? "null";
    JSON.parse(json);
    return !json.includes("\n");
  });
  fc.assert(property, { seed: 7, numRuns: 3000 });
});
