import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { startDebezium } from "../../tools/servers/debezium.js";
import { scratchFolder } from "../../tools/servers/process.js";
import { Scene, useServers } from "../support/scene.js";
import { MemoryTopics, parseExactly } from "./memory-topics.js";

const servers = useServers();

/** Each column's type, with an ordinary value, a low one and a high one. */
const COLUMNS: Record<string, [string, string, string, string]> = {
  tiny: ["TINYINT", "7", "-128", "127"],
  utiny: ["TINYINT UNSIGNED", "200", "0", "255"],
  yes: ["BOOLEAN", "TRUE", "FALSE", "2"],
  small: ["SMALLINT", "300", "-32768", "32767"],
  usmall: ["SMALLINT UNSIGNED", "40000", "0", "65535"],
  medium: ["MEDIUMINT", "70000", "-8388608", "8388607"],
  umedium: ["MEDIUMINT UNSIGNED", "9000000", "0", "16777215"],
  plain: ["INT", "1", "-2147483648", "2147483647"],
  uint: ["INT UNSIGNED", "3000000000", "0", "4294967295"],
  big: ["BIGINT", "9007199254740993", "-9223372036854775808", "9223372036854775807"],
  ubig: ["BIGINT UNSIGNED", "9007199254740993", "0", "9223372036854775807"],
  price: ["DECIMAL(12,2)", "1.28", "-1.28", "9999999999.99"],
  whole: ["DECIMAL(20,0)", "0", "-9007199254740993", "9223372036854775808"],
  wide: ["DECIMAL(65,30)", "1e-30", `-${"9".repeat(35)}.${"9".repeat(30)}`, "12345678901234567890.5"],
  single: ["FLOAT", "3.14", "-1.5e10", "1e-10"],
  twice: ["DOUBLE", "0.1", "-2", "1.7976931348623157e308"],
  one_bit: ["BIT(1)", "1", "0", "1"],
  some_bits: ["BIT(12)", "258", "0", "4095"],
  bits: ["BIT(64)", "5", "0", "18446744073709551615"],
  fixed: ["CHAR(6)", "'ab'", "''", "'abcdef'"],
  words: ["VARCHAR(80)", `'quote " slash \\\\ 中文 🚚'`, "''", "'null'"],
  chinese: ["VARCHAR(20) CHARACTER SET gbk", "'仓库'", "''", "'中'"],
  latin: ["VARCHAR(20) CHARACTER SET latin1", "'café'", "''", "'ÿ'"],
  body: ["TEXT", "'two\\nlines\\t'", "''", "' trailing '"],
  long_body: ["LONGTEXT", "REPEAT('é', 500)", "''", "'x'"],
  padded: ["BINARY(4)", "x'6100'", "x'00000000'", "x'ffffffff'"],
  raw: ["VARBINARY(16)", "x'00ff80'", "x''", "x'c3a9'"],
  lump: ["BLOB", "REPEAT(x'deadbeef', 100)", "x''", "x'00'"],
  day: ["DATE", "'2024-02-29'", "'1000-01-01'", "'9999-12-31'"],
  clock: ["TIME", "'12:34:56'", "'-838:59:59'", "'838:59:59'"],
  span: ["TIME(6)", "'12:34:56.789012'", "'-01:30:00.5'", "'00:00:00.000001'"],
  moment: ["DATETIME", "'2024-03-10 02:30:00'", "'1000-01-01'", "'9999-12-31 23:59:59'"],
  moment3: ["DATETIME(3)", "'2024-03-10 02:30:00.120'", "'1969-12-31 23:59:58.999'", "'1970-01-01'"],
  moment6: [
    "DATETIME(6)",
    "'2024-02-29 23:59:59.5'",
    "'1969-12-31 23:59:59.000001'",
    "'9999-12-31 23:59:59.999999'",
  ],
  stamp: ["TIMESTAMP NULL", "'2024-11-03 05:30:00'", "'1970-01-02'", "'2038-01-18 03:14:07'"],
  stamp3: ["TIMESTAMP(3) NULL", "'2024-11-03 05:30:00.120'", "'1970-01-02'", "'2038-01-18 03:14:07.999'"],
  year: ["YEAR", "2024", "1901", "2155"],
  size: ["ENUM('s','m','l')", "'m'", "'s'", "'l'"],
  tags: ["SET('red','green','blue')", "'red,blue'", "''", "'red,green,blue'"],
  doc: ["JSON", `'{"n": 9007199254740993, "text": "é"}'`, "'[]'", "'null'"],
  place: ["POINT", "POINT(1.5, -2)", "POINT(0, 0)", "ST_GeomFromText('POINT(1 2)', 4326)"],
  shape: [
    "GEOMETRY",
    "ST_GeomFromText('LINESTRING(0 0, 1 1)')",
    "POINT(1, 1)",
    "ST_GeomFromText('POLYGON((0 0, 1 0, 1 1, 0 0))')",
  ],
};

function insertRows(part: string): string {
  const rows = [1, 2, 3, 4].map(
    (id) => `('${part}', ${id}, ${Object.values(COLUMNS).map((values) => values[id] ?? "NULL")})`,
  );
  return `INSERT INTO kinds VALUES ${rows}`;
}

/** Removes only the differences that the manual lists: other digits for the same FLOAT, and a fraction's last zeros. */
function comparable(row: unknown) {
  const { single, stamp3 } = (row ?? {}) as { single?: number; stamp3?: string };
  return (
    row && { ...row, single: single && Math.fround(single), stamp3: stamp3 && new Date(stamp3).toISOString() }
  );
}

test(
  "real Debezium gives the same keys and rows, and its own output rebuilds the table",
  { timeout: 180_000 },
  async () => {
    const definitions = Object.entries(COLUMNS).map(([name, [type]]) => `${name} ${type}`);
    const scene = await Scene.open(
      servers,
      `CREATE TABLE kinds (part VARCHAR(9), id INT, ${definitions}, PRIMARY KEY (id, part)); ${insertRows("copied")};
     SET sql_mode = ''; CREATE TABLE losses (id INT PRIMARY KEY, ubig BIGINT UNSIGNED, day DATE, moment DATETIME)`,
    );
    const debezium = startDebezium(servers.source.url, {
      "database.include.list": scene.db,
      "column.propagate.source.type": ".*",
    });
    onTestFinished(() => debezium.close());
    const topics = new MemoryTopics();
    await topics.follow(servers.source.url, {
      rules: [
        { from: [`${scene.db}.*`] },
        { from: [`${scene.db}.kinds`], topic: { name: "typed", schema: true } },
      ],
    });
    await debezium.streaming();
    await scene.source(
      `${insertRows("logged")}; UPDATE kinds SET words = 'changed', body = NULL WHERE id = 1;
     UPDATE kinds SET id = 9 WHERE id = 2 AND part = 'copied'; DELETE FROM kinds WHERE id = 4 AND part = 'logged';
     INSERT INTO losses VALUES (1, 18446744073709551615, '0000-00-00', '0000-00-00 00:00:00')`,
    );
    const all = await debezium.messages(16);
    const theirs = all.filter(({ topic }) => topic.endsWith(".kinds"));
    const ours = await topics.counted(`${scene.db}.kinds`, 15);

    const essence = (key: unknown, value: Record<string, unknown> | undefined) => {
      const { op, before, after, source } = value ?? {};
      const { gtid, file, server_id, db, table, ts_ms } = (op === "r" ? {} : (source ?? {})) as Record<
        string,
        unknown
      >;
      return {
        key,
        op,
        before: comparable(before),
        after: comparable(after),
        source: { gtid, file, server_id, db, table, ts_ms },
      };
    };
    expect(ours.map(({ key, value }) => essence(key, value ? parseExactly(value) : undefined))).toEqual(
      theirs.map(({ key, value }) => essence(/"payload":(.*)}$/.exec(key)![1], parseExactly(value)?.payload)),
    );

    // Debezium takes MariaDB's JSON for the LONGTEXT that holds it.
    const fieldsOf = (text: string) =>
      JSON.parse(text, (name, value) =>
        /column\.(length|scale)$/.test(name) ? undefined : value,
      ).schema.fields[1].fields.filter(({ field }: { field: string }) => field !== "doc");
    expect(fieldsOf(topics.of("typed")[0]!.value)).toEqual(fieldsOf(theirs[0]!.value));

    const [lossless] = await topics.counted(`${scene.db}.losses`, 1);
    expect(parseExactly(all.at(-1)!.value).payload.after).toEqual({
      id: 1,
      ubig: -1,
      day: null,
      moment: null,
    });
    expect(parseExactly(lossless!.value).after).toEqual({
      ...{ id: 1, ubig: "18446744073709551615n" },
      ...{ day: "0000-00-00", moment: "0000-00-00 00:00:00" },
    });

    const path = join(scratchFolder("messages"), "debezium.jsonl");
    writeFileSync(path, theirs.flatMap(({ value }) => (value === "null" ? [] : [`${value}\n`])).join(""));
    scene.prepare({
      mirror: {
        source: { format: "debezium-json" },
        rules: [{ from: `${scene.db}.kinds`, key: ["id", "part"] }],
      },
      urls: { source: pathToFileURL(path).href },
    });
    await scene.catchUp();
    await scene.expectMirrored("kinds");
  },
);
