import { expect, test } from "vitest";
import { parseConnectionUrl } from "../../lib/connection-url.js";
import { AbsentValue, Decimal, readValue, RowbridgeError } from "../../plugin/index.js";
import { INTEGER, openPluginTarget, TestTable, TEXT, uniqueName } from "../../plugin/testing/index.js";
import { installPlugin } from "./install.js";

const open = async () => ({});
const call = () => null;

test.each([
  [{ connectors: { mysql: { openTarget: open } } }, 'the scheme "mysql" is built in'],
  [{ connectors: { file: { openSource: open } } }, 'the scheme "file" is built in'],
  [{ connectors: { redi: { openTarget: open, tls: true } } }, 'the scheme "redis" is built in'],
  [{ formats: { "canal-json": { reader: call } } }, 'the format "canal-json" is built in'],
  [{ functions: { mask: { call } } }, 'the function "mask" is built in'],
  [{ functions: { changed: { call } } }, 'the function "changed" is built in'],
  [{ alertChannels: { slack: { send: open } } }, 'the alert channel "slack" is built in'],
  [{ registries: { zookeeper: call } }, 'the registry "zookeeper" is built in'],
  [{ transform: {} }, 'unknown key "transform"; did you mean "transforms"?'],
  [{ transforms: { t: {} } }, 'the transform "t" must be a function'],
  [{ formats: { f: null } }, 'the format "f" must be an object with reader() or writer()'],
  [{ functions: { camelCase: { call } } }, 'the name of the function "camelCase" must match'],
  [{ functions: { f1: { takes: ["string"], returns: TEXT, call } } }, 'f1() takes "string", which is not'],
  [{ functions: { f2: { takes: [], returns: "text", call } } }, "the result of f2() needs a column type"],
])("%j is refused, with the plugin's name", (parts, cause) => {
  expect(() => installPlugin({ name: "mine", ...parts })).toThrow(`plugin mine: ${cause}`);
});

test("two plugins share no name, and one may be loaded twice", () => {
  const first = { name: "first", transforms: { same: call } };
  installPlugin(first);
  installPlugin(first);
  expect(() => installPlugin({ ...first })).toThrow("another plugin is named first");
  expect(() => installPlugin({ ...first, name: "second" })).toThrow("is already plugin first's");
  expect(() => installPlugin(undefined)).toThrow("its default export must be an object");
});

test("a scheme's URLs are read as its connector says", () => {
  const connectors = { far: { port: 9, many: true, openTarget: open }, near: { openTarget: open } };
  installPlugin({ name: "urls", connectors });
  expect(parseConnectionUrl("far://me:a%40b@x,y:1/z")).toMatchObject({
    kind: "far",
    password: "a@b",
    addresses: [
      { host: "x", port: 9 },
      { host: "y", port: 1 },
    ],
  });
  expect(() => parseConnectionUrl("fars://x")).toThrow("unknown scheme");
  expect(() => parseConnectionUrl("near://x/y")).toThrow("has no host");
});

test("what a target throws names its plugin, and keeps its code and class", async () => {
  const methods = ["check", "claim", "bind", "sweep", "confirm", "close"].map((name) => [name, open]);
  const target = Object.freeze({
    ...Object.fromEntries(methods),
    confirm: () => Promise.reject("a string"),
    sweep: () => Promise.reject(new AbsentValue("bad-row", "absent")),
    prepare: () => ({ commit: () => Promise.reject(new RowbridgeError("unavailable", "no a%2Fb or a/b")) }),
  });
  const connectors = { whole: { openTarget: async () => target }, half: { openTarget: open } };
  const plugin = { name: "faulty", connectors };
  const opened = await openPluginTarget(plugin, { url: "whole://me:a%2Fb@/", lane: "a/b" });
  await expect(opened.confirm()).rejects.toMatchObject({
    code: "failed",
    message: "plugin faulty: a string",
  });
  await expect(opened.sweep()).rejects.toBeInstanceOf(AbsentValue);
  await expect(opened.prepare([]).commit()).rejects.toMatchObject({
    code: "unavailable",
    message: "plugin faulty: no *** or ***",
  });
  await expect(openPluginTarget(plugin, { url: "half:///", lane: "a/b" })).rejects.toThrow(
    "plugin faulty: what it gave has no check()",
  );
});

/** What a rule with these transforms writes for the row (1, 2, "x"), or null if it holds none. */
function transformed(transforms, rule = {}) {
  const named = transforms.map((transform) => [uniqueName("t"), transform]);
  installPlugin({ name: uniqueName("p"), transforms: Object.fromEntries(named) });
  const table = new TestTable();
  const route = table.route({ ...rule, transform: named.map(([name]) => ({ name })) });
  const row = table.insert([1, 2, "x"]).after;
  const valueOf = (column) => readValue({ write: (_, sink) => column.write(row, sink) }, 0);
  return route.holds(row) ? Object.fromEntries(route.columns.map((one) => [one.name, valueOf(one)])) : null;
}

const giving = (type, apply) => () => ({
  reads: ["v"],
  writes: [{ name: "v", type, nullable: false }],
  apply,
});
const MONEY = { kind: "decimal", precision: 4, scale: 2 };

test("transforms run in turn on what the rule's columns give, once for a row", () => {
  let calls = 0;
  const double = giving(INTEGER, ({ v }) => (calls++, { v: v * 2n }));
  const money = giving(MONEY, ({ v }) => ({ v: new Decimal(v, 0) }));
  const columns = [{ name: "id" }, { name: "v", value: "v + 10" }];
  expect(transformed([double, money], { columns })).toEqual({ id: 1n, v: new Decimal(2400n, 2) });
  expect(calls).toBe(1);
  expect(transformed([giving(INTEGER, () => null), double], { where: "id > 0" })).toBeNull();
  expect(transformed([double], { where: "id < 0" })).toBeNull();
  expect(calls).toBe(1);
  expect(() => transformed([double], { exclude: ["v"] })).toThrow(
    /^rules\[0\].transform\[0\]: plugin .* reads "v"/,
  );
});

test.each([
  ["nothing", INTEGER, () => undefined, "must give an object or null"],
  ["a promise", INTEGER, () => Promise.reject(new Error("late")), "must give an object or null"],
  ["a promised value", INTEGER, () => ({ v: Promise.reject(new Error("late")) }), "not a promise"],
  ["no value", INTEGER, () => ({}), "must be a bigint, and is undefined"],
  ["a null", INTEGER, () => ({ v: null }), "must be a bigint, and is null"],
  ["another type", TEXT, () => ({ v: 1 }), "must be a string, and is number"],
  ["too much", MONEY, () => ({ v: new Decimal(100n, 0) }), "is outside the range of its type"],
])("a transform that gives %s has a bad row", (_, type, apply, cause) => {
  expect(() => transformed([giving(type, apply)])).toThrow(
    expect.objectContaining({ code: "bad-row", message: expect.stringMatching(`^plugin p_.*${cause}`) }),
  );
});
