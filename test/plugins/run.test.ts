import { appendFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { pipelineFile, rowbridge, runUntilCaughtUp, startRowbridge } from "../support/rowbridge.js";
import { eventually } from "../support/scene.js";
import { useShops } from "../support/shop.js";
import { EXAMPLE, pluginFolder } from "./plugin-files.js";

const openShop = useShops();
const equals = (read, wanted) => eventually(async () => expect(await read()).toEqual(wanted));

test("the example's file copies a table, and then follows it", async () => {
  const [shop, { folder, documents }] = [await openShop(), pluginFolder()];
  const file = readFileSync(join(dirname(EXAMPLE), "shop.yaml"), "utf8");
  const env = { SHOP_URL: shop.connections.shop.url, SHOP_DATABASE: shop.name, SQLITE_FOLDER: folder };
  for (const change of ["DO 0", "UPDATE items SET id = 7, title = 'é\\0€' WHERE id = 1"]) {
    await shop.sql.query(change);
    const outcome = await runUntilCaughtUp(file, { args: ["--plugin", EXAMPLE], env });
    expect(outcome, outcome.stderr).toMatchObject({ code: 0 });
    expect(documents("items")).toEqual((await shop.sql.query("SELECT * FROM items ORDER BY id"))[0]);
  }
});

test("sources, a target, a format, a transform, a function and an alert channel work together", async () => {
  const [shop, { folder, kit, documents, logbook }] = [await openShop(), pluginFolder()];
  const [journal, spool] = [join(folder, "journal"), join(folder, "spool")];
  writeFileSync(journal, "1 one\n2 two\n3 draft\n1 uno\n");
  writeFileSync(spool, '+{"id":1,"title":"a"}\nnonsense\n+{"id":2,"title":"b"}\n-{"id":1}\n');
  const [items, topic] = [`${shop.name}.items`, `${shop.name}:stream`];
  const pipeline = (source, target, rule, more = {}) => ({
    source: typeof source === "string" ? { connection: source } : source,
    target: { connection: target },
    rules: [rule],
    ...more,
  });
  const notes = { connection: "journal", options: { file: journal } };
  const fromBus = (collection) => ({
    from: "bus.items",
    types: { id: "int", title: "text" },
    options: { collection },
  });
  const park = { on_error: "park" };
  const [cached, copied, published] = ["cached", "copied", "published"].map(shop.id);
  const options = { file: join(folder, "logbook") };
  const content = {
    alerts: { log: { kind: "logbook", secret: "sesame oil", options, events: "stopped", interval: "1s" } },
    connections: {
      ...shop.connections,
      docs: { url: "sqlite:///shop" },
      journal: { url: "journal:///" },
      spool: { url: "spools://me:open%2Fsesame@127.0.0.1" },
    },
    pipelines: {
      notes: pipeline(notes, "docs", { from: "journal.notes", transform: "slug" }),
      spooled: pipeline(
        { connection: "spool", topic: "lines", format: "signed", options: { file: spool } },
        "docs",
        fromBus("spooled"),
        park,
      ),
      [published]: pipeline("shop", "cache", { from: items, topic: { name: topic, format: "signed" } }),
      relayed: pipeline({ connection: "cache", topic, format: "signed" }, "docs", fromBus("relayed")),
      [cached]: shop.cachePipeline("c", {
        transform: { name: "slug", options: { prefix: "the-" } },
        redis: { key: `${shop.name}:c:\${slug}`, value: "${cents(id) * 2}" },
      }),
      [copied]: pipeline(
        "shop",
        "copy",
        { from: items, columns: { id: "id", title: "title", price: "cents(id)" }, transform: "slug" },
        park,
      ),
    },
  };
  const env = { ROWBRIDGE_PLUGIN: [kit, EXAMPLE].join(delimiter), SQLITE_FOLDER: folder };
  const run = await startRowbridge(content, { env });
  onTestFinished(() => run.kill());
  await run.waitForCaughtUp();
  const parked = async (id) => {
    const { stdout } = await run.command("parked", id, "--json");
    return [...stdout.matchAll(/"cause": ?"(.*?[^\\])"/g)].map(([, cause]) => cause).sort();
  };

  // A log with tables: its snapshot, and then rows that cross the transform's filter.
  const note = (id, slug) => ({ id, title: slug.toUpperCase(), slug });
  expect(documents("journal.notes")).toEqual([note(1, "uno"), note(2, "two")]);
  appendFileSync(journal, "3 three\n2 draft\n4 four\n1\n");
  await equals(() => documents("journal.notes"), [note(3, "three"), note(4, "four")]);
  appendFileSync(journal, "torn\n");
  expect((await run.waitForState("notes", "stopped")).error.message).toBe("plugin kit: the journal is torn");

  // A queue, with a message that the format throws on.
  expect(documents("spooled")).toEqual([{ id: 2, title: "b" }]);
  expect(await parked("spooled")).toEqual([expect.stringMatching(/^plugin kit: .*JSON/)]);

  // A key that the transform gives follows both images.
  const keys = async () => (await shop.redis.keys(`${shop.name}:c:*`)).map((key) => key.split(":")[2]).sort();
  expect(await keys()).toEqual(["the-kettle", "the-teapot"]);
  await shop.sql.query(
    "UPDATE items SET title = 'jug' WHERE id = 1; UPDATE items SET title = 'draft' WHERE id = 2",
  );
  await equals(keys, ["the-jug"]);
  expect(await shop.cached("c", "the-jug")).toBe("0.02");

  // A throw stops one pipeline and is parked by another, where a later change mends the row.
  await shop.sql.query("INSERT INTO items VALUES (3, 'poison'), (13, 'cup'), (4, 'pan')");
  expect((await run.waitForState(cached, "stopped")).error.message).toBe(
    `${items} id=3: plugin kit: that is poison`,
  );
  const copy = async () => (await shop.sql.query(`SELECT * FROM ${shop.copyName}.items ORDER BY id`))[0];
  const priced = (id, slug) => ({ ...note(id, slug), price: `0.0${id}` });
  await equals(copy, [priced(1, "jug"), priced(4, "pan")]);
  expect(await parked(copied)).toEqual([
    expect.stringMatching(/plugin kit: that is unlucky$/),
    "plugin kit: that is poison",
  ]);
  await shop.sql.query("UPDATE items SET title = 'pot' WHERE id = 3; DELETE FROM items WHERE id = 4");
  await equals(copy, [priced(1, "jug"), priced(3, "pot")]);

  // What the format wrote to a stream, it reads back.
  await equals(() => documents("relayed"), (await shop.sql.query("SELECT * FROM items ORDER BY id"))[0]);
  expect((await shop.redis.xrange(topic, "-", "+")).flat(2)).toContain('-{"id":4,"title":"pan"}');

  await eventually(async () =>
    expect(logbook()).toContainEqual(
      expect.objectContaining({ secret: "sesame oil", text: expect.stringContaining("the journal is torn") }),
    ),
  );

  // An export needs no plugin, and the password and the secret are sealed.
  const { stdout } = await rowbridge(["export", "--server", run.grpcAddress]);
  const exported = parse(stdout);
  expect(exported.connections.spool.url).toBe("spools://me:${env:SPOOL_PASSWORD}@127.0.0.1");
  expect(exported.pipelines.spooled.source).toEqual({
    ...content.pipelines.spooled.source,
    topic: ["lines"],
  });
  expect(exported.pipelines[cached].rules[0].transform).toEqual([
    { name: "slug", options: { prefix: "the-" } },
  ]);
  const stored = readdirSync(run.dataFolder).map((name) =>
    readFileSync(join(run.dataFolder, name), "latin1"),
  );
  expect(stored.join()).toContain("spools://me@127.0.0.1");
  expect([stdout, run.output, ...stored].join()).not.toContain("sesame");
});

test("check places each misuse of a plugin, and hides the password that one throws", async () => {
  const { kit } = pluginFolder();
  const spool = { connection: "spool", topic: "lines", format: "signed" };
  const pipeline = (source, target, rule) => ({
    source,
    target: { connection: target },
    rules: [{ from: "journal.notes", ...rule }],
  });
  const file = pipelineFile({
    connections: {
      docs: { url: "sqlite:///shop" },
      cache: { url: "redis://127.0.0.1:1" },
      journal: { url: "journal:///" },
      spool: { url: "spools://me:hunter2@127.0.0.1" },
    },
    pipelines: {
      a: pipeline({ connection: "docs" }, "journal", { transform: "slugs" }),
      b: pipeline(spool, "cache", { options: { collection: "x" }, where: "cents(1, 2) > 0" }),
      c: pipeline(spool, "docs", {}),
      d: pipeline({ connection: "journal" }, "docs", { table: "t" }),
    },
  });
  const { code, stderr } = await rowbridge(["check", file, "--plugin", kit, "--plugin", EXAMPLE]);
  expect(code).toBe(2);
  for (const fault of [
    "a sqlite connection can only be a target",
    "a journal connection can only be a source",
    'there is no transform "slugs"; did you mean "slug"?',
    "only a plugin's target takes options",
    "cents() takes 1 argument, and got 2",
    "plugin kit: the password *** is wrong",
    '"table" does not fit a sqlite target',
  ])
    expect(stderr).toContain(fault);
});

test.each([
  ["missing.mjs", undefined, "there is no such file"],
  ["throws.mjs", 'throw new Error("no licence")', "no licence"],
])("%s is named when it can't be loaded", async (name, text, cause) => {
  const path = join(pluginFolder().folder, name);
  if (text) writeFileSync(path, text);
  const { code, stderr } = await rowbridge(["check", "unread.yaml", "--plugin", path]);
  expect([code, stderr]).toEqual([
    2,
    expect.stringContaining(`the plugin ${path} can't be loaded: ${cause}`),
  ]);
});
