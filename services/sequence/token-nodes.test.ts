import fc from "fast-check";
import { expect, test } from "vitest";
import { Strategy } from "../../lib/gen/rowbridge/config/v1/resources.js";
import { parseStrategy, parseTokens } from "./token-nodes.js";

test("tokens are read as Java reads properties, however the text was saved", () => {
  const lines = [
    "# bills",
    "billing=old",
    "",
    "  billing = invoice_seq  ",
    "caf\\u00e9:invoice_seq",
    "a\\=b video\\",
    "  _seq",
  ];
  const tables = new Map([
    ["invoice_seq", ["billing", "café"]],
    ["video_seq", ["a=b"]],
  ]);
  for (const text of [lines.join("\n"), `\uFEFF${lines.join("\r\n")}\r\n`])
    expect(parseTokens(text)).toEqual({ tables, faults: [] });
});

test("an entry whose table is no plain name is left out, and its token is not quoted", () => {
  const { tables, faults } = parseTokens("good=t\nhunter2=t; DROP TABLE t\nlonely\nup=../x");
  expect([...tables.keys()]).toEqual(["t"]);
  expect(faults.map((fault) => fault.slice(0, 7))).toEqual(["entry 2", "entry 3", "entry 4"]);
  expect(faults.join()).not.toContain("hunter2");
});

test("no text makes either parser throw", () => {
  const text = fc.string({ unit: fc.constantFrom(..."ab=:\\u0 \n\r#,1", "weighted:", "preferred:") });
  fc.assert(
    fc.property(text, (given) => {
      for (const table of parseTokens(given).tables.keys()) expect(table).toMatch(/^\w+$/);
      expect(parseStrategy(given, 2)?.preferred ?? 0).toBeLessThan(2);
    }),
    { seed: 7, numRuns: 1000 },
  );
});

test.each([
  ["random\n", { strategy: Strategy.RANDOM }],
  ["Round-Robin", { strategy: Strategy.ROUND_ROBIN }],
  ["weighted: 3, 1", { strategy: Strategy.WEIGHTED, weights: [3, 1] }],
  ["preferred:2", { strategy: Strategy.PREFERRED, preferred: 1 }],
])("the strategy %j", (text, routing) => expect(parseStrategy(text, 2)).toMatchObject(routing));

test.each(["hash", "weighted:1", "weighted:0,0", "preferred:3", "random:1"])("%j is no strategy", (text) => {
  expect(parseStrategy(text, 2)).toBeUndefined();
});
