import fc from "fast-check";
import { expect, test } from "vitest";
import { ByteWriter } from "../../rows/byte-writer.js";
import type { ColumnType } from "../../rows/schema.js";
import { Decimal, Temporal, ValuesRow, type Value } from "../../rows/value.js";
import { DAY, fieldsAt } from "../../rules/expressions/calendar.js";
import { DebeziumValues } from "./write-values.js";

const RUNS = { seed: 1, numRuns: 2000 };

function written(type: ColumnType, value: Value): string {
  const column = { id: 0, name: "c", type, nullable: true, origin: 0, write() {} };
  const [values, out] = [new DebeziumValues(false), new ByteWriter(0)];
  values.write(column, values.formOf(column), new ValuesRow([column], [value]), out);
  return out.view().toString();
}

test("a decimal is its units, in the fewest bytes of two's complement", () => {
  const nearPower = fc.tuple(fc.bigInt(0n, 200n), fc.bigInt(-1n, 1n), fc.constantFrom(1n, -1n));
  const units = fc.oneof(
    fc.integer().map(BigInt),
    nearPower.map(([power, step, sign]) => sign * 2n ** power + step),
  );
  const property = fc.property(units, fc.nat(30), (value, scale) => {
    const text = JSON.parse(written({ kind: "decimal", precision: 65, scale }, new Decimal(value, scale)));
    const bytes = Buffer.from(text, "base64");
    expect(bytes.toString("base64")).toBe(text);
    expect(BigInt.asIntN(8 * bytes.length, BigInt(`0x${bytes.toString("hex")}`))).toBe(value);
    if (bytes.length > 1) expect(BigInt.asIntN(8 * bytes.length - 8, value)).not.toBe(value);
  });
  fc.assert(property, RUNS);
});

test("dates and times count from 1970, in all years from 0 to 9999", () => {
  const instants = fc.oneof(
    fc.bigInt(-719_528n * DAY, 2_932_897n * DAY - 1n),
    fc.bigInt(-3_000_000n, 3_000_000n),
  );
  const floor = (micros: bigint, unit: bigint) => (micros - (((micros % unit) + unit) % unit)) / unit;
  const property = fc.property(instants, (micros) => {
    const at = (precision: number) => new Temporal(fieldsAt(micros, "datetime", precision));
    expect(written({ kind: "datetime", precision: 6 }, at(6))).toBe(`${micros}`);
    expect(written({ kind: "datetime", precision: 3 }, at(3))).toBe(`${floor(micros, 1000n)}`);
    expect(written({ kind: "date" }, new Temporal(fieldsAt(micros, "date", 0)))).toBe(
      `${floor(micros, DAY)}`,
    );
  });
  fc.assert(property, RUNS);
});
