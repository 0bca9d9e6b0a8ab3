import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { ConfigServiceDefinition, WatchResponse } from "../../lib/gen/rowbridge/config/v1/config.js";
import { Peer } from "../../lib/rpc/client.js";
import { startRedis } from "../../tools/servers/redis.js";
import { startCollector } from "../support/collector.js";
import { pipelineFile, Rowbridge } from "../support/rowbridge.js";
import { forThisTest } from "../support/scene.js";
import { useShops } from "../support/shop.js";

const openShop = useShops();
const MARK = "Planted7Secret";
const PASSWORD = `${MARK}@:/?#% \${env:X}é`;
const parent = "namespaces/default";

/** A shop whose cache needs the password. */
async function guardedShop() {
  const shop = await openShop();
  const redis = await startRedis(["--requirepass", PASSWORD]);
  onTestFinished(() => redis.close());
  const cache = { url: `redis://:\${env:CACHE_PASSWORD}@127.0.0.1:${redis.port}` };
  return { connections: { shop: shop.connections.shop, cache }, pipelines: { p: shop.cachePipeline("p") } };
}

test("a planted password is in no reply, export, log, span, metric or stored byte", async () => {
  const file = await guardedShop();
  const { received, url } = await forThisTest(startCollector());
  const env = { CACHE_PASSWORD: PASSWORD, OTEL_EXPORTER_OTLP_ENDPOINT: url, ROWBRIDGE_LOG_LEVEL: "debug" };
  const server = new Rowbridge(file, { env });
  onTestFinished(() => server.kill());
  await (await server.start()).waitForCaughtUp();

  const peer = new Peer(server.grpcAddress, {});
  onTestFinished(() => peer.close());
  const config = peer.client(ConfigServiceDefinition);
  const seen = [JSON.stringify(await config.listConnections({ parent }))];
  for await (const state of config.watch({ parent })) {
    seen.push(Buffer.from(WatchResponse.encode(state).finish()).toString("latin1"));
    break;
  }
  const exported = (await server.command("export")).stdout;
  expect(exported).toContain(file.connections.cache.url);
  expect((await server.command("apply", pipelineFile(exported))).stdout).toBe("No changes.\n");

  const wrong = file.connections.cache.url.replace("@", "wrong@");
  for (const url of [wrong, wrong.replace("redis", "rdis"), `redis://:${MARK}%@127.0.0.1:1`]) {
    expect(await server.reload({ ...file, connections: { ...file.connections, cache: { url } } })).toBe(
      false,
    );
  }
  seen.push(exported, await (await fetch(`http://${server.httpAddress}/metrics`)).text());
  expect(seen.at(-1)).toMatch(/rowbridge_rows_total\{pipeline="default\/p".*\} 2/);
  expect(await server.terminate()).toBe(0);

  expect(received["/v1/traces"]).toContain("rowbridge.config.v1.ConfigService/Apply");
  expect(received["/v1/traces"]).toContain("commit default/p");
  expect(received["/v1/metrics"]).toContain("rowbridge.rows");
  const stored = readdirSync(server.dataFolder).map((name) => join(server.dataFolder, name));
  for (const path of stored) expect(statSync(path).mode & 0o777, path).toBe(0o600);
  seen.push(server.output, ...Object.values(received), ...stored.map((path) => readFileSync(path, "latin1")));
  for (const text of seen) expect(text).not.toContain(MARK);
});

test("under another key, the file's passwords are sealed again, and others' pipelines stop", async () => {
  const { connections, pipelines } = await guardedShop();
  const env = { CACHE_PASSWORD: PASSWORD, ROWBRIDGE_SECRET_KEY: "a".repeat(32) };
  const server = new Rowbridge({ connections, pipelines }, { env });
  onTestFinished(() => server.kill());
  await server.start();
  const other = { ...pipelines.p, target: { connection: "other" } };
  const applied = await server.command(
    "apply",
    pipelineFile({ connections: { other: connections.cache }, pipelines: { other } }),
  );
  expect(applied.code, applied.stderr).toBe(0);

  env.ROWBRIDGE_SECRET_KEY = "b".repeat(32);
  await server.restart("SIGTERM");
  await server.waitForCaughtUp("p");
  expect((await server.waitForState("other", "stopped")).error.message).toContain("another secret key");
});
