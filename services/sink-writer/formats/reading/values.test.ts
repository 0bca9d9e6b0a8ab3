import fc from "fast-check";
import { expect, test } from "vitest";
import { Format } from "../../../../lib/gen/rowbridge/config/v1/resources.js";
import { canal, debezium, readMessages, typesOf } from "../../../../test/support/memory-feed.js";

/** `value` is JSON text, so that it keeps its digits. Gives the value as text, or the error's message. */
async function read(format: Format, message: object, value: string, reading = {}) {
  const { changes, error } = await readMessages(
    format,
    [JSON.stringify(message).replace('"@"', () => value)],
    reading,
  );
  return error?.message ?? changes[0]!.after.v;
}

const fromCanal = (type: string, value: string, zone?: string) =>
  read(
    Format.CANAL_JSON,
    canal("INSERT", { id: "int", v: type }, [{ id: "1", v: "@" }]),
    JSON.stringify(value),
    { zone },
  );
const refused = (cause: string) => expect.stringMatching(new RegExp(`can't be read.*${cause}`));
const logical = (type: string, name: string, parameters?: object) => ({
  type,
  name: `io.debezium.${name}`,
  parameters,
});
const decimal = (scale: string) => ({
  type: "bytes",
  name: "org.apache.kafka.connect.data.Decimal",
  parameters: { scale },
});
const column = (type: string, length?: string, scale?: string) => ({
  "__debezium.source.column.type": type,
  "__debezium.source.column.length": length,
  "__debezium.source.column.scale": scale,
});
const POINT = "0101000000000000000000f03f0000000000000040";

test.each([
  ["varbinary(4)", "\u0000\u00ff\u0080", "00ff80"],
  ["varchar(4)", "", ""],
  ["varbinary(4)", "中", refused("not bytes")],
  ["bigint unsigned", "18446744073709551615", "18446744073709551615"],
  ["bigint", "99999999999999999999", refused("64 bits")],
  ["int", "", refused("whole number")],
  ["decimal(6,2)", "-0.0", "0.00"],
  ["decimal(6,2)", "1.005", refused("at most 2 digits")],
  ["float", "1e39", refused("finite")],
  ["enum('s','m')", "2", "m"],
  ["enum('s','m')", "m", "m"],
  ["enum('s','m')", "3", refused("ENUM")],
  ["set('a','b','c')", "5", "a,c"],
  ["set('a','b','c')", "a,c", "a,c"],
  ["timestamp", "0000-00-00 00:00:00", "0000-00-00T00:00:00Z"],
  ["timestamp(3)", "2024-01-01 07:00:00.5", "2023-12-31T23:00:00.500Z"],
  ["datetime", "2024-01-01 07:00:00.5", refused("at most 0 digits")],
  ["date", "2024-13-01", refused("not a date")],
  ["time(1)", "-838:59:58.5", "-838:59:58.5"],
  ["tinyint", "-128", "-128"],
  ["tinyint", "-129", refused('column "v": "-129" is out of range for tinyint')],
  ["tinyint", "255", "255"],
  ["tinyint", "256", refused("out of range")],
  ["mediumint unsigned", "16777216", refused("out of range for mediumint unsigned")],
  ["int unsigned", "-1", refused("out of range")],
  ["bigint", "18446744073709551615", "18446744073709551615"],
  ["bigint unsigned", "-9007199254740993", refused("out of range")],
  ["decimal(4,2)", "-99.99", "-99.99"],
  ["decimal(4,2)", "100", refused("out of range for decimal.4,2.")],
  ["decimal(2,2)", "-0.99", "-0.99"],
  ["decimal(2,2)", "1.00", refused("out of range")],
  ["bit(3)", "7", "7"],
  ["bit(3)", "8", refused("out of range for bit.3.")],
  ["year", "0000", "0"],
  ["year", "2156", refused("out of range for year")],
  ["year", "99", refused("out of range for year")],
  ["set('a','b')", "4", refused("SET")],
  ["date", "2023-02-31", "2023-02-31"],
  ["date", "2023-02-32", refused("not a date")],
  ["timestamp", "2023-02-29 00:00:00", refused("not on the calendar")],
  ["timestamp", "2023-00-01 00:00:00", refused("not on the calendar")],
  ["json", '{"a":', refused("not a JSON document")],
  ["json", "", "null"],
  ["longtext", '{"a":', '{"a":'],
  ["json", "JSON_SET(@1, '$.a', 1)", refused("change to a document")],
])("F2: Canal's %s %j", async (type, value, expected) => {
  expect(await fromCanal(type, value, "Asia/Shanghai")).toEqual(expected);
});

test.each([
  [decimal("2"), '"z8c="', "-123.45"],
  [decimal("2"), "12345678901234567890.1", "12345678901234567890.10"],
  [decimal("-2"), '"AQ=="', "100"],
  [decimal("31"), '"AQ=="', `0.${"0".repeat(30)}1`],
  [logical("int32", "time.Date"), "19782", "2024-02-29"],
  [logical("int64", "time.MicroTimestamp"), "1709208000123456", "2024-02-29 12:00:00.123456"],
  [{ type: "int32", default: 5 }, "null", null],
  [logical("int64", "time.NanoTimestamp"), "-100", "1969-12-31 23:59:59.999999900"],
  [logical("int64", "time.NanoTime"), "3600000000100", "01:00:00.000000100"],
  [logical("int32", "time.Time"), "3600001", "01:00:00.001"],
  [{ type: "int64", name: "org.apache.kafka.connect.data.Timestamp" }, "-1", "1969-12-31 23:59:59.999"],
  [logical("string", "time.IsoDate"), '"2024-02-29Z"', "2024-02-29"],
  [logical("string", "time.IsoTimestamp"), '"2024-02-29T01:02:03.5Z"', "2024-02-29 01:02:03.500000"],
  [logical("string", "time.ZonedTimestamp"), '"2024-02-29T01:02:03+02:00"', "2024-02-28T23:02:03.000000Z"],
  [logical("string", "time.ZonedTime"), '"13:13:16Z"', "13:13:16Z"],
  [logical("int64", "time.MicroDuration"), "9007199254740993", "9007199254740993"],
  [logical("struct", "data.VariableScaleDecimal"), '{"scale":2,"value":"z8c="}', `-123.45${"0".repeat(28)}`],
  [logical("bytes", "data.Bits", { length: "9" }), '"AQE="', "257"],
  [logical("string", "data.Enum", { allowed: "a\\,b,c" }), '"a,b"', "a,b"],
  [logical("struct", "data.geometry.Point"), '{"x":1,"y":2}', `00000000${POINT}`],
  [
    logical("struct", "data.geometry.Geometry"),
    '{"wkb":"AQEAACDmEAAAAAAAAAAA8D8AAAAAAAAAQA==","srid":4326}',
    `e6100000${POINT}`,
  ],
  [{ type: "array", items: decimal("2") }, '["z8c=", null]', '["-123.45",null]'],
  [{ type: "map" }, '{"a":"b"}', '{"a":"b"}'],
  [{ type: "int64", parameters: column("BIGINT UNSIGNED") }, "-1", "18446744073709551615"],
  [{ type: "string", parameters: column("DECIMAL", "6", "2") }, '"1.5"', "1.50"],
  [{ type: "array", parameters: column("VECTOR", "2") }, "[1,2]", "0000803f00000040"],
  [{ type: "boolean", parameters: column("BIT", "1") }, "true", "1"],
  [{ type: "int16" }, "32768", refused("out of range for smallint")],
  [{ type: "int64", parameters: column("INT") }, "4294967295", "4294967295"],
  [logical("int32", "time.Year"), "1900", "0"],
  [logical("bytes", "data.Bits", { length: "9" }), '"AQI="', refused("out of range")],
  [logical("string", "data.Json"), '"{a}"', refused("not a JSON document")],
  [logical("string", "data.Enum", { allowed: "it''s" }), `"it's"`, "it's"],
  [
    logical("struct", "data.VariableScaleDecimal"),
    '{"scale":-40,"value":"AQ=="}',
    `1${"0".repeat(40)}.${"0".repeat(30)}`,
  ],
  [logical("struct", "data.VariableScaleDecimal"), '{"scale":0,"value":"A?Q=="}', refused("not a decimal")],
  [
    { ...decimal("0"), parameters: { scale: "0", "connect.decimal.precision": "2" } },
    '"ZA=="',
    refused("out of range"),
  ],
  [{ type: "double" }, '"NaN"', refused("finite")],
])("F3: Debezium's %j %s", async (field, value, expected) => {
  const schema = { fields: [{ field: "after", fields: [{ ...field, field: "v" }] }] };
  expect(
    await read(Format.DEBEZIUM_JSON, { schema, payload: debezium("c", null, { v: "@" }) }, value),
  ).toEqual(expected);
});

test.each([
  ["decimal(6,2)", '"z8c="', "-123.45"],
  ["decimal(6,2)", '"-123.45"', "-123.45"],
  ["decimal(4,0)", '"1234"', "1234"],
  ["decimal(10,0)", '"1234"', refused("both a number and base64")],
  ["decimal(4,2)", '"z8c="', refused("out of range")],
  ["bigint", '"1234"', "1234"],
  ["int", "2147483648", refused("out of range for int")],
  ["enum('a','b')", '"c"', refused("ENUM's labels")],
  ["json", '"{a}"', refused("not a JSON document")],
  ["json", '"{a}"', "{a}", "mariadb"],
  ["date", "19782", "2024-02-29"],
  ["datetime(6)", "1709208000123456", "2024-02-29 12:00:00.123456"],
  ["datetime(6)", '"2024-02-29 12:00:00.123456"', "2024-02-29 12:00:00.123456"],
  ["datetime", "1709208000123456", refused("outside the years")],
  ["timestamp(1)", '"2024-02-29 12:00:00.1Z"', "2024-02-29T12:00:00.1Z"],
  ["time", "1000000", "00:00:01"],
  ["time", "1000", "00:00:01", "postgresql"],
  ["bigint unsigned", '"AP//////////"', "18446744073709551615"],
  ["varchar(10)", "19782", refused("not text")],
  ["", "19782", expect.stringContaining('column "v" with no type')],
])("F3: with no schema, Debezium's %s %s", async (type, value, expected, connector = "mysql") => {
  const rule = typesOf(type ? { v: type } : {});
  expect(
    await read(Format.DEBEZIUM_JSON, debezium("c", null, { v: "@" }, connector), value, {
      rule: { from: ["*.*"], ...rule },
    }),
  ).toEqual(expected);
});

test.each([
  ["decimal(30,2)", "1234567890123456789012.5", "1234567890123456789012.50"],
  ["set('a','b')", '["a","b"]', "a,b"],
  ["json", '{"n":9007199254740993}', '{"n":9007199254740993}'],
  ["json", '"a\\"b"', '"a\\"b"'],
  ["set('a','b')", '["a","c"]', refused("SET's labels")],
  ["set('a','b')", "[]", ""],
  ["enum('a','b')", "1", refused("ENUM's labels")],
  ["enum('a','b')", '""', ""],
  ["bigint", "9223372036854775808", refused("out of range for bigint")],
  ["longtext", '"{\\"a\\":1}"', '{"a":1}'],
  ["blob", '"AP+A"', "00ff80"],
  [
    "geometry",
    '"GEOMETRYCOLLECTION (MULTIPOINT ((1 2)))"',
    `00000000010700000001000000010400000001000000${POINT}`,
  ],
  ["point", '"POINT (1)"', refused("WKT")],
])("Maxwell's %s %s", async (type, value, expected) => {
  const message = { database: "d", table: "t", type: "insert", data: { v: "@" } };
  expect(await read(Format.MAXWELL_JSON, message, value, { rule: typesOf({ v: type }) })).toEqual(expected);
});

test.each(['"12345"', '"AQ=="'])(
  "a decimal that may be base64 is not judged by an earlier %s",
  async (earlier) => {
    const messages = [JSON.parse(earlier), "1234"].map((v) => debezium("c", null, { v }));
    const { changes, error } = await readMessages(Format.DEBEZIUM_JSON, messages, {
      rule: typesOf({ v: "decimal(10,0)" }),
    });
    expect(changes).toHaveLength(1);
    expect(error).toMatchObject({
      message: refused("both a number"),
      remedy: expect.stringContaining("types"),
    });
  },
);

test.each([
  ["string", "decimal(10,0)", "1234"],
  ["string", "decimal(10,2)", "1234.00"],
  ["bytes", "decimal(10,0)", "-2658824"],
])("a schema's %s tells how the rule's %s is written", async (type, v, expected) => {
  const schema = { fields: [{ field: "after", fields: [{ type, field: "v" }] }] };
  const message = { schema, payload: debezium("c", null, { v: "@" }) };
  expect(await read(Format.DEBEZIUM_JSON, message, '"1234"', { rule: typesOf({ v }) })).toBe(expected);
});

test("a rule can take Canal's JSON as the text that it is in MariaDB", async () => {
  const message = canal("INSERT", { id: "int", v: "json" }, [{ id: "1", v: "@" }]);
  expect(await read(Format.CANAL_JSON, message, '"{a}"', { rule: typesOf({ v: "longtext" }) })).toBe("{a}");
});

test("text, integers and doubles come out as they went in", async () => {
  const cases = fc.oneof(
    fc.tuple(fc.constant("text"), fc.string({ unit: "binary" })),
    fc.tuple(fc.constant("text"), fc.string({ unit: "binary-ascii" })),
    fc.tuple(fc.constant("bigint"), fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n).map(String)),
    fc.tuple(fc.constant("double"), fc.double({ noNaN: true, noDefaultInfinity: true }).map(String)),
    fc.tuple(
      fc.constant("double"),
      fc.integer().map((units) => String(units / 1000)),
    ),
  );
  await fc.assert(
    fc.asyncProperty(cases, async ([type, value]) => void expect(await fromCanal(type, value)).toBe(value)),
    { seed: 6, numRuns: 1000 },
  );
});
