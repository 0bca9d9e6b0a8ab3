import fc from "fast-check";
import { expect, test } from "vitest";
import { ByteWriter } from "../../rows/byte-writer.js";
import { zeroTemporal } from "../../rows/temporal.js";
import { Decimal } from "../../rows/value.js";
import { parseType, typeText, widest } from "./column-types.js";
import { dialectOf } from "./dialect.js";
import { RowBinarySink, Slot } from "./row-binary.js";

const dialect = await dialectOf(async (expression) => (expression === "version()" ? "26.9" : "1"));
const SEEDED = { seed: 20260101, numRuns: 1000 };

/** The value as a little-endian integer, or nothing if it is refused. */
function encoded(type: string, write: (sink: RowBinarySink) => void): bigint | undefined {
  const sink = new RowBinarySink(new ByteWriter(1), dialect);
  sink.slot = new Slot("c", parseType(type)!);
  try {
    write(sink);
  } catch (error) {
    expect(error).toMatchObject({ code: "bad-row" });
    return undefined;
  }
  const bits = BigInt(`0x${Buffer.from(sink.out.view()).reverse().toString("hex")}`);
  return type.startsWith("U") ? bits : BigInt.asIntN(8 * sink.out.length, bits);
}

const nearPower = (base: bigint, most: number) =>
  fc
    .tuple(fc.nat(most), fc.bigInt(-2n, 2n), fc.constantFrom(1n, -1n))
    .map(([power, offset, sign]) => sign * base ** BigInt(power) + offset);

test("C2: an integer is written exactly, or refused", () => {
  const property = fc.property(
    nearPower(2n, 65),
    fc.constantFrom(8, 16, 32, 64),
    fc.boolean(),
    (value, bits, unsigned) => {
      const fits = (unsigned ? BigInt.asUintN : BigInt.asIntN)(bits, value) === value;
      const write = (sink: RowBinarySink) =>
        Number.isSafeInteger(Number(value)) ? sink.integer(Number(value)) : sink.bigInteger(value);
      expect(encoded(`${unsigned ? "U" : ""}Int${bits}`, write)).toBe(fits ? value : undefined);
    },
  );
  fc.assert(property, SEEDED);
});

test("C2: a decimal of any scale is written exactly, or refused", () => {
  const precisions = fc.constantFrom(4, 9, 10, 15, 18, 19, 38, 76);
  const property = fc.property(
    nearPower(10n, 22),
    fc.nat(4),
    precisions,
    fc.nat(4),
    (units, from, precision, to) => {
      const text = Buffer.from(`x${new Decimal(units, from)}`);
      const [scaled, divisor] = [units * 10n ** BigInt(to), 10n ** BigInt(from)];
      const fits = scaled % divisor === 0n && (scaled / divisor) ** 2n < 100n ** BigInt(precision);
      const written = encoded(`Decimal(${precision}, ${to})`, (sink) => sink.decimal(text, 1, text.length));
      expect(written).toBe(fits ? scaled / divisor : undefined);
    },
  );
  fc.assert(property, SEEDED);
});

test.each([
  ["0.10", true],
  ["-0.000", true],
  ["9.999999999999999e+22", true],
  ["5e-324", true],
  ["-Infinity", true],
  ["NaN", true],
  ["9007199254740993", false],
  ["9007199254740993.00", false],
  ["0.12345678901234567890", false],
  ["1e999", false],
  ["1e-999", false],
  ["infinity", false],
  ["", false],
])("C2: a Float64 takes %j only if it keeps every digit", (text, fits) => {
  expect(encoded("Float64", (sink) => sink.fromText(text)) !== undefined).toBe(fits);
});

test("a time in any year keeps its microseconds", () => {
  const dates = fc.date({ min: new Date("0001-01-01"), max: new Date("9999-12-31"), noInvalidDate: true });
  const property = fc.property(dates, fc.nat(999), (date, micros) => {
    const [year, month, day, hour, minute, second, millis] = date.toISOString().match(/\d+/g)!.map(Number);
    const fields = Object.assign(zeroTemporal("datetime", 6), { year, month, day, hour, minute, second });
    fields.micros = 1000 * millis! + micros;
    expect(encoded("DateTime64(6)", (sink) => sink.temporal(fields))).toBe(
      BigInt(+date) * 1000n + BigInt(micros),
    );
  });
  fc.assert(property, SEEDED);
});

test.each([
  ["Int32", "UInt32", "Int64"],
  ["Int64", "Nullable(UInt64)", "Nullable(Decimal(20, 0))"],
  ["Decimal(5, 2)", "Decimal(6, 4)", "Decimal(7, 4)"],
  ["DateTime", "DateTime64(3, 'Asia/Tokyo')", "DateTime64(3, 'UTC')"],
  ["Float64", "Int64", "String"],
])("%s and %s meet in %s", (one, other, both) => {
  expect(typeText(widest(parseType(one)!, parseType(other)!, dialect))).toBe(both);
});

test.each([
  "String) ENGINE = Log --",
  "Decimal(5, 6)",
  "Nullable(Array(String))",
  "DateTime('a'')",
  "constructor",
  "",
])("%j is no type", (text) => expect(parseType(text)).toBeUndefined());
