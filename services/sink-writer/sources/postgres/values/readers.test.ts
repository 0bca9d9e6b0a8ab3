import fc from "fast-check";
import { expect, test } from "vitest";
import type { Column, ColumnType } from "../../../rows/schema.js";
import { readValue } from "../../../rows/value.js";
import { RowLayout } from "./text-row.js";

const SEEDED = { seed: 8, numRuns: 300 };

function rowOf(type: ColumnType, builtIn: string, texts: (string | null)[]) {
  const column: Column = { id: 1, name: "v", type, nullable: true, native: { name: builtIn, builtIn } };
  const fields = texts.flatMap((text) => {
    const length = Buffer.alloc(4);
    length.writeInt32BE(text === null ? -1 : Buffer.byteLength(text));
    return [length, Buffer.from(text ?? "")];
  });
  const bytes = Buffer.concat([Buffer.alloc(2), ...fields, Buffer.from("999")]);
  return new RowLayout(texts.map(() => column)).rowOf({ bytes, start: 0, end: bytes.length - 3 });
}

const read = (type: ColumnType, builtIn: string, text: string) =>
  String(readValue(rowOf(type, builtIn, [text]), 0));

test("an integer keeps every digit", () => {
  const integers = fc
    .bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n })
    .chain((one) => fc.constantFrom(one, one >> 12n));
  fc.assert(
    fc.property(
      integers,
      (value) => read({ kind: "integer", bits: 64, unsigned: false }, "bigint", `${value}`) === `${value}`,
    ),
    SEEDED,
  );
});

test("an instant is read with or without its fraction's last zeros", () => {
  const dates = fc.date({ min: new Date("0001-01-01"), max: new Date("9999-12-31"), noInvalidDate: true });
  fc.assert(
    fc.property(dates, (date) => {
      const text = date
        .toISOString()
        .replace("T", " ")
        .replace(/\.?0*Z$/, "+00");
      expect(read({ kind: "timestamp", precision: 3 }, "", text)).toBe(date.toISOString());
    }),
    SEEDED,
  );
});

test("any texts come out of an array as they went in", () => {
  const element = fc.option(
    fc.oneof(fc.string({ unit: "grapheme" }), fc.string({ unit: fc.constantFrom(...'{}",\\ a', "NULL") })),
  );
  const spelled = (text: string | null) =>
    text === null
      ? "NULL"
      : /^$|^null$|[{}",\\\s]/i.test(text)
        ? `"${text.replace(/["\\]/g, "\\$&")}"`
        : text;
  fc.assert(
    fc.property(fc.array(element), (texts) => {
      expect(JSON.parse(read({ kind: "json" }, "text[]", `{${texts.map(spelled).join()}}`))).toEqual(texts);
    }),
    SEEDED,
  );
});

test.each([
  ["-$1,234.50", 2, "-1234.50"],
  ["1.234,05 €", 2, "1234.05"],
  ["(￥1,234)", 0, "-1234"],
])("money %s", (text, scale, digits) => {
  expect(read({ kind: "decimal", precision: 19, scale }, "money", text)).toBe(digits);
});

test("a detached row has the same values", () => {
  fc.assert(
    fc.property(fc.array(fc.option(fc.string())), (texts) => {
      const row = rowOf({ kind: "uuid" }, "", texts);
      const copy = row.detach();
      row.bytes.fill(0);
      expect(texts.map((_, place) => readValue(copy, place))).toEqual(texts);
    }),
    SEEDED,
  );
});
