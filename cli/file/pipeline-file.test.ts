import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { parseConnectionUrl } from "../../lib/connection-url.js";
import { RowbridgeError } from "../../lib/errors.js";
import { Event, OnDelete, Pipeline, State } from "../../lib/gen/rowbridge/config/v1/resources.js";
import { scratchFolder } from "../../tools/servers/process.js";
import { exportResources } from "./file-writer.js";
import { PipelineFile } from "./pipeline-file.js";

const HEAD = `connections:
  shop: { url: "mysql://u@db" }
pipelines:
  p:
    source: { connection: shop }
    target: { connection: shop }
    rules:
      - from: shop.*
`;
/** The rule's further lines start at line 9. */
const withRule = (...lines) => HEAD + lines.map((line) => `        ${line}\n`).join("");
const read = (text, env = {}) => new PipelineFile("f.yaml", text, env).requireComplete();
const rule = (...lines) => read(withRule(...lines)).pipelines[0].rules[0];

function faults(text) {
  try {
    read(text);
  } catch (error) {
    expect(error.code, error.stack).toBe("invalid-input");
    return error.findings.map(({ line, message }) => `${line}: ${message}`);
  }
  throw new Error("the file was accepted");
}

describe("forms", () => {
  test("single values, enums and the short form of a table", () => {
    expect(rule("key: id", "events: [insert, DELETE]", "table: orders")).toMatchObject({
      from: ["shop.*"],
      key: ["id"],
      events: [Event.INSERT, Event.DELETE],
      table: { name: "orders" },
    });
    expect(rule("table: { on_delete: clear-if-unchanged }").table.onDelete).toBe(OnDelete.CLEAR_IF_UNCHANGED);
  });

  test("columns keep their order and their exact text", () => {
    const { columns } = rule(
      "columns: { z: 1.10, 7: 12345678901234567890, a: true, n: ~, o: 010, __proto__: x }",
    );
    expect(columns.map(({ name, value }) => `${name}=${value}`).join(" ")).toBe(
      "z=1.10 7=12345678901234567890 a=true n=null o=010 __proto__=x",
    );
    expect(rule("columns: [id, { b: c }]").columns).toEqual([
      { name: "id", value: "" },
      { name: "b", value: "c" },
    ]);
  });

  test.each([
    ["500ms", 0n, 500_000_000],
    ["90s", 90n, 0],
    ["1h30m", 5400n, 0],
    ["1.5h", 5400n, 0],
    ["7d", 604_800n, 0],
    ["45", 45n, 0],
  ])("the duration %s", (text, seconds, nanos) => {
    expect(rule(`redis: { ttl: ${text} }`).redis.ttl).toEqual({ seconds, nanos });
  });

  test("anchors and merge keys", () => {
    const text = `x-base: &base { key: a, ttl: 1h }\n${withRule("redis: { key: b, <<: *base }")}`;
    expect(read(text).pipelines[0].rules[0].redis).toMatchObject({ key: "b", ttl: { seconds: 3600n } });
  });

  test("a BOM, CRLF and CR change nothing; other encodings and huge files are named", async () => {
    const path = join(scratchFolder("file"), "f.yaml");
    const saved = (content) => (writeFileSync(path, content), PipelineFile.read(path));
    const text = withRule("where: |", "  a ==", "  1");
    for (const ending of ["\r\n", "\r"]) {
      expect((await saved(`\uFEFF${text.replaceAll("\n", ending)}`)).pipelines).toEqual(read(text).pipelines);
    }
    await expect(saved(Buffer.from(`\uFEFF${text}`, "utf16le"))).rejects.toThrow("not UTF-8");
    await expect(saved(`${text}#${"x".repeat(1 << 20)}`)).rejects.toThrow("larger than 1 MiB");
  });

  test("a variable in a URL's user or password may hold any characters", () => {
    const text = 'connections: { a: { url: "mysql://${env:U}:${env:P}@${env:H}/db" } }';
    const value = fc.oneof(fc.string({ unit: "binary" }), fc.string(), fc.constant("${env:U}%40@:/?#$&"));
    fc.assert(
      fc.property(value, value, (user, password) => {
        const [{ url }] = read(text, { U: user, P: password, H: "h:1" }).connections;
        expect(parseConnectionUrl(url)).toMatchObject({
          user,
          password,
          addresses: [{ host: "h", port: 1 }],
        });
      }),
      { seed: 1 },
    );
  });
});

describe("faults", () => {
  test.each([
    ["wher: a", 'unknown key "wher"; did you mean "where"?'],
    ["table: { onDelete: clear }", 'did you mean "on_delete"?'],
    ["table: { mode: mirrored }", 'did you mean "mirror"?'],
    ["redis: { ttl: 1 fortnight }", "expected a duration"],
    ["redis: { key: product:${id} }", "takes the brace of ${…}"],
    ["redis: { key: ${id}, ttl: 1h }", "takes the brace of ${…}"],
    ["where: !deleted", 'leading "!"'],
    ["where: ! deleted", 'leading "!"'],
    ["where: !(a || b) && c", 'leading "!"'],
    ["exclude: *.orders", 'starts with "*"'],
    ["exclude: [*]", 'starts with "*"'],
    ["where: a ? b : c", 'holds ": "'],
    ['where: "a" == b', "put the whole value in quotes"],
    ["where:", "it has no value"],
    ["where: [a]", "expected text, and found a list"],
    ["columns: { a: concat(b, c) }", "a comma ends a value"],
    ["columns: { a: }", "it has no value"],
    ["columns: {}", "the list is empty"],
    ["events: []", "the list is empty"],
    ["from: shop.b", '"from" is given twice; the first is on line 8'],
    ["where: ${env:NOPE}", "the variable NOPE is not set"],
    ["where: ${env:A:-b}", "with no default"],
  ])("%s", (line, message) => {
    const [first] = faults(withRule(line));
    expect(first).toMatch(/^9: /);
    expect(first).toContain(message);
  });

  test.each([
    [`${HEAD}\twhere: a\n`, /^9: .*tab/],
    [`${HEAD}---\n${HEAD}`, /^9: .*one YAML document/],
    [`${HEAD}    paused: true\n`, /^9: unknown key "paused"/],
    [
      HEAD.replace("connection: shop", "connection: shops"),
      /^5: there is no connection "shops"; did you mean/,
    ],
    [HEAD.replace("  p:", "  my pipeline:"), /^4: a name is/],
    [HEAD.replace("mysql:", "mysq:"), /^2: unknown scheme/],
    [HEAD.replace("pipelines", "pipeline"), /^3: .*did you mean "pipelines"/],
    ["```yaml\n" + HEAD, /^1: .*Markdown/],
    [HEAD.replace("from: ", "from:\u00a0"), /^8: .*plain space/],
    [HEAD.replace("connection: shop", "connection: SHOP"), /^5: .*did you mean "shop"/],
    ["# nothing\n", /^1: the file is empty/],
    [`a: ${"[".repeat(20_000)}${"]".repeat(20_000)}`, /nested too deeply/],
    ["connections: &a { <<: *a }", /takes aliases of other maps/],
  ])("case %#", (text, message) => {
    expect(faults(text)[0]).toMatch(message);
  });

  test("an alias bomb is refused", () => {
    const many = (alias) => `[${Array(500).fill(alias).join()}]`;
    const pipelines = Array.from({ length: 500 }, (_, index) => `p${index}: *p`).join();
    const text = `x-a: [&t a.b, &r { from: ${many("*t")} }, &p { rules: ${many("*r")} }]\npipelines: { ${pipelines} }`;
    expect(faults(text)).toEqual([expect.stringContaining("aliases written out")]);
  });

  test.each([
    "a: { url: mysql://u:hunter2,hunter2@db }",
    'a: { url: "mysql://u:hunter2\\q@db" }',
    'a: { url: "mysql://u:hunter2@db" hunter2 }',
    'a: { url: "mysql://u:hunter2%@db" }',
    "a: { url:mysql://u:hunter2@db }",
    "a: mysql://u:hunter2@db",
    "mysql://u:hunter2@db: {}",
  ])("no message quotes the password in %s", (line) => {
    expect(faults(`connections:\n  ${line}\n`).join()).not.toContain("hunter2");
  });

  test("a finding's field leads to its line, or to the nearest that holds it", () => {
    const file = read(withRule("columns:", "  a: b", "  c: d", "redis:", "  ttl: 1h"));
    const fields = ["from[0]", "columns[1].value", "columns.c", "redis.ttl", "redis.key", "where"];
    const findings = fields.map((field) => ({ field: `pipelines[0].rules[0].${field}`, message: "" }));
    expect(file.locate(findings).map(({ line }) => line)).toEqual([8, 11, 11, 13, 12, 8]);
    expect(file.locate(findings)[0].field).toBe("pipelines.p.rules[0].from[0]");
  });

  test("a damaged file is read or refused, and never crashes the reader", () => {
    const text = withRule("columns: { a: b }", 'redis: &r { key: "k:${id}", ttl: 1h }', "table: *r");
    const edit = fc.tuple(
      fc.nat(text.length),
      fc.nat(8),
      fc.constantFrom(..."{}[]:,-?*&!|>#'\"\n\t ", "<<: ", ""),
    );
    fc.assert(
      fc.property(fc.array(edit, { minLength: 1, maxLength: 4 }), (edits) => {
        try {
          read(edits.reduce((now, [at, cut, put]) => now.slice(0, at) + put + now.slice(at + cut), text));
        } catch (error) {
          expect(error).toBeInstanceOf(RowbridgeError);
          expect(error.findings[0].line).toBeGreaterThan(0);
        }
      }),
      { seed: 1, numRuns: 1000 },
    );
  });
});

test("what is exported reads back the same", () => {
  const tricky = ["null", "~", "1.10", "7", "*", "!a", "${env:A}", "$${env:A}", "a\n b\n", " #", "\r"];
  const text = fc.oneof(fc.string({ minLength: 1 }), fc.constantFrom(...tricky));
  const assignments = fc.array(fc.record({ name: text, value: fc.oneof(text, fc.constant("")) }), {
    maxLength: 4,
  });
  const ttl = fc.record({ seconds: fc.bigInt(0n, 10n ** 9n), nanos: fc.constantFrom(0, 1, 250_000_000) });
  const anyRule = fc.record({
    from: fc.array(text, { maxLength: 2 }),
    where: text,
    events: fc.subarray([Event.INSERT, Event.DELETE]),
    columns: assignments,
    table: fc.option(fc.record({ marker: assignments, onDelete: fc.nat(4) }), { nil: undefined }),
    redis: fc.option(fc.record({ key: text, ttl }), { nil: undefined }),
  });
  fc.assert(
    fc.property(anyRule, fc.option(fc.boolean(), { nil: undefined }), (rule, snapshot) => {
      const name = "namespaces/default/pipelines/p";
      const pipeline = Pipeline.create({ name, source: { snapshot }, rules: [rule], state: State.DRAFT });
      const { document } = exportResources({ clusters: [], connections: [], pipelines: [pipeline] });
      for (const written of [
        stringify(document, { lineWidth: 0, blockQuote: false }),
        JSON.stringify(document),
      ]) {
        expect(new PipelineFile("f.yaml", written, {}).pipelines).toEqual([pipeline]);
      }
    }),
    { seed: 1, numRuns: 300 },
  );
});
