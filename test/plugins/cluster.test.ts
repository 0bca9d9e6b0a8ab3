import { writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { cleanEnvironment, Cluster, SECRET_KEY, ServiceProcess } from "../../tools/servers/cluster.js";
import { pipelineFile, rowbridge } from "../support/rowbridge.js";
import { eventually } from "../support/scene.js";
import { useShops } from "../support/shop.js";
import { EXAMPLE, pluginFolder } from "./plugin-files.js";
import { startTree } from "./tree-server.js";

const openShop = useShops();
const LISTENERS = ["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"];

test("a cluster runs on a plugin's registry, and a service that lacks a plugin says so and loses nothing", async () => {
  const [shop, { folder, kit, registry, documents }] = [await openShop(), pluginFolder()];
  const channel = join(folder, "pager.mjs");
  writeFileSync(
    channel,
    `const send = (message, { secret }) => { throw new Error("no pager takes " + secret); };
     export default { name: "paging", alertChannels: { pager: { check: () => [], send } } };`,
  );
  const tree = await startTree("acorn");
  const cluster = new Cluster({ zookeeper: "", store: "" });
  onTestFinished(() => cluster.close().finally(tree.close));
  const start = (service, name, ...plugins) => {
    const env = cleanEnvironment({
      ROWBRIDGE_REGISTRY: `tree://me:acorn@${tree.address}`,
      ROWBRIDGE_PLUGIN: [registry, ...plugins].join(delimiter),
      ROWBRIDGE_STORE: shop.connections.copy.url,
      ROWBRIDGE_SECRET_KEY: SECRET_KEY,
      SQLITE_FOLDER: folder,
    });
    cluster.processes.push(
      new ServiceProcess(service, name, ["serve", service, "--name", name, ...LISTENERS], env),
    );
    return cluster.processes.at(-1).start();
  };
  const [, first, able] = await Promise.all([
    start("config", "config", EXAMPLE, channel),
    start("coordinator", "first"),
    start("sink-writer", "able", kit, EXAMPLE),
  ]);
  await cluster.settled();

  const counter = shop.id("counter");
  const content = {
    alerts: { pager: { kind: "pager", secret: "pin-1234", events: "parked" } },
    connections: {
      shop: shop.connections.shop,
      cache: shop.connections.cache,
      docs: { url: "sqlite:///shop" },
    },
    pipelines: {
      docs: {
        source: { connection: "shop" },
        target: { connection: "docs" },
        rules: [{ from: `${shop.name}.items`, options: { collection: "items" } }],
      },
      // No copy could make up for a change that a counter missed.
      [counter]: shop.cachePipeline("n", {
        when: "cents(id) > 0",
        redis: { key: `${shop.name}:n:0`, type: "counter" },
      }),
    },
  };
  const apply = (file, ...plugins) =>
    rowbridge([
      "apply",
      pipelineFile(file),
      "--server",
      cluster.address,
      ...plugins.flatMap((one) => ["--plugin", one]),
    ]);
  const lacking = (name) => new RegExp(`${name}.*a plugin's needs --plugin`);
  const [byClient, byConfig, applied] = await Promise.all([
    apply(content),
    apply({ connections: { notes: { url: "journal:///" } } }, kit),
    apply(content, EXAMPLE, channel),
  ]);
  expect(byClient).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(lacking('unknown scheme "sqlite"')),
  });
  expect(byConfig).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(lacking('unknown scheme "journal"')),
  });
  expect(applied, applied.stderr).toMatchObject({ code: 0 });
  await cluster.settled();

  const testAlert = async () =>
    (await rowbridge(["test-alert", "pager", "--server", cluster.address])).stderr;
  const [unsent] = await Promise.all([
    testAlert(),
    start("coordinator", "second", channel),
    start("sink-writer", "unable"),
  ]);
  expect(unsent).toContain("the coordinator has no channel of kind pager");
  await first.stop("SIGTERM");
  await cluster.waitFor(({ leadership }) => leadership?.leader === "second" && leadership.term === 2);
  const [thrown] = await Promise.all([testAlert(), able.stop("SIGTERM")]);
  expect(thrown).toContain("plugin paging: no pager takes ***");
  await shop.insert(3, "cup");
  await cluster.waitFor(({ pipelines }) => pipelines.every(({ state }) => state === "stopped"));
  expect((await cluster.pipeline("docs")).error.message).toMatch(lacking('unknown scheme "sqlite"'));
  expect((await cluster.pipeline(counter)).error.message).toMatch(lacking('no function "cents"'));

  await Promise.all([able.start(), cluster.named("unable").stop("SIGTERM")]);
  await eventually(async () => {
    expect(documents("items").map(({ title }) => title)).toEqual(["kettle", "teapot", "cup"]);
    expect(await shop.cached("n", 0)).toBe("1");
  });

  const serve = (...args) => rowbridge(["serve", "coordinator", ...LISTENERS, ...args]);
  const wrong = ["--registry", `tree://me:conker@${tree.address}`];
  const [unknown, refused] = await Promise.all([serve(...wrong), serve(...wrong, "--plugin", registry)]);
  expect(unknown).toMatchObject({ code: 2, stderr: expect.stringMatching(lacking('no registry "tree"')) });
  expect(refused).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("plugin tree: the tree refuses ***"),
  });
});
