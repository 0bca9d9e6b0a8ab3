import { afterAll, beforeAll, expect, test } from "vitest";
import { Rule } from "../../lib/gen/rowbridge/config/v1/resources.js";
import type { TableSchema } from "../../services/sink-writer/rows/schema.js";
import { readValue, ValuesRow } from "../../services/sink-writer/rows/value.js";
import { compileRoute } from "../../services/sink-writer/rules/compile-route.js";
import { keyFolding } from "../../services/sink-writer/targets/queue/folded-key.js";
import { mysqlServer } from "../../tools/servers/mysql.js";

let server, connection;
beforeAll(async () => {
  server = await mysqlServer();
  connection = await server.connect();
});
afterAll(async () => {
  await connection.end();
  await server.close();
});

/** Latin, Greek, Cyrillic, Armenian, Hebrew, Arabic, Devanagari, Thai, punctuation, kana and wide forms. */
const BLOCKS =
  "0-24f 300-344 386-3ce 400-45f 490-491 531-587 5d0-5f2 621-669 6f0-6f9 905-96f e01-e59 1e00-1fff 2000-2027 3041-3096 30a1-30f6 fb00-fb06 ff01-ff9f";
const LETTERS = BLOCKS.split(" ").flatMap((block) => {
  const [first, last] = block.split("-").map((end) => parseInt(end, 16));
  return Array.from({ length: last! - first! + 1 }, (_, place) => String.fromCodePoint(first! + place));
});
const PAIRS = [..."adehijlostuz"].flatMap((first, _, all) => all.map((second) => first + second));
const KEYS = [
  ...["", "e\u0301", "😀", "🚚", "𝐀", "中", "한", "\u1112\u1161\u11ab", ...LETTERS, ...PAIRS].map(
    (text) => `k${text}k`,
  ),
  ...["k", "k ", "k  ", "K ", "k\u00a0", "k\u3000", "k \u200b", "k\0", "k\t", " k", "", " "],
];

function foldFor(collation: string | undefined): (key: string) => unknown {
  const encoding = { charset: collation?.split("_")[0] ?? "utf8mb4", collation };
  const table: TableSchema = {
    database: "d",
    name: "t",
    columns: [
      {
        id: 0,
        name: "id",
        type: { kind: "text", storage: "varying", length: 9, ...encoding },
        nullable: false,
      },
    ],
    indexes: [{ name: "PRIMARY", kind: "primary", parts: [{ name: "id" }] }],
    encoding,
  };
  const fold = keyFolding(compileRoute(Rule.create({ from: ["d.t"], topic: {} }), "rules[0]", table));
  return (key) => (fold ? readValue(fold(new ValuesRow(table.columns, [key])), 0) : key);
}

/** The groups of keys that the server takes for one. */
async function equalKeys(collation: string): Promise<string[][]> {
  const stored = `CONVERT(k USING ${collation.split("_")[0]})`;
  const [groups] = await connection.query(
    `SELECT GROUP_CONCAT(place) AS places
     FROM JSON_TABLE(?, '$[*]' COLUMNS (place FOR ORDINALITY, k VARCHAR(9) CHARSET utf8mb4 PATH '$')) AS given
     WHERE HEX(CONVERT(${stored} USING utf8mb4)) = HEX(k)
     GROUP BY ${stored} COLLATE ${collation} HAVING COUNT(*) > 1`,
    [JSON.stringify(KEYS)],
  );
  return groups.map(({ places }) => places.split(",").map((place) => KEYS[place - 1]));
}

const DEFAULTS = ["utf8mb4_general_ci", "utf8mb4_uca1400_ai_ci"];
const OTHERS = [
  ..."bin unicode_ci unicode_520_ci general_nopad_ci uca1400_as_ci uca1400_as_cs german2_ci swedish_ci danish_ci turkish_ci roman_ci"
    .split(" ")
    .map((name) => `utf8mb4_${name}`),
  ..."swedish_ci german1_ci german2_ci general_ci general_cs".split(" ").map((name) => `latin1_${name}`),
  "gbk_chinese_ci",
];

test.each([
  ...[...DEFAULTS, ...OTHERS].map((collation) => [collation, collation]),
  ...DEFAULTS.map((collation) => [collation, undefined]),
])("keys that are equal in %s are folded alike for %s", async (collation, declared) => {
  const [groups, fold] = [await equalKeys(collation!), foldFor(declared)];
  expect(groups.length).toBeGreaterThan(0);
  // One default takes this letter for A, and the other for any emoji, so it needs the collation's name.
  const judged = groups.map((keys) => keys.filter((key) => declared || key !== "k𝐀k"));
  const parted = judged.map((keys) => [...new Map(keys.map((key) => [fold(key), key])).values()]);
  expect(
    parted
      .filter((keys) => keys.length > 1)
      .map(String)
      .join(" | "),
  ).toBe("");
});

test("different keys stay apart, and plain ones stay as they are", () => {
  const fold = foldFor("utf8mb4_0900_ai_ci");
  const keys = ["class-1", "class-2", "仓库", "中文", "мир", "дом", "すし", "そば", "서울", "부산"];
  expect(new Set(keys.map(fold)).size).toBe(keys.length);
  expect(fold("class-1")).toBe("class-1");
  expect(foldFor("utf8mb4_bin")("É ")).toBe("É");
  expect(foldFor("utf8mb4_0900_bin")("É ")).toBe("É ");
});
