import { readFileSync } from "node:fs";
import { deflateSync } from "node:zlib";
import { compressFrameSync } from "lz4-napi";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Request } from "../../services/sink-writer/sources/rocketmq/link.js";
import { freePort, holdsPort } from "../../tools/servers/process.js";
import { BROKER_NAME, startRocketmq, type RocketmqServer } from "../../tools/servers/rocketmq.js";
import { Rowbridge } from "../support/rowbridge.js";
import { eventually, proxyTo, Scene, useServers } from "../support/scene.js";
import { drain, failure, feedContract, linkContract, numbered, openFeed } from "./feed-contract.js";
import { openQueue, valuesFrom, type FeedRig } from "./feed-contract.js";
import { withRoutes } from "./rocketmq-routes.js";

let server: RocketmqServer;
beforeAll(async () => void (server = await startRocketmq()));
afterAll(() => server?.close());

async function send(topic: string, values: readonly (string | Buffer)[]): Promise<string[]> {
  const offsets = [];
  for (const value of values) offsets.push(await server.send(topic, value));
  // A message can be pulled a moment after it is stored.
  await eventually(async () =>
    expect(await offsetOf(Request.highestOffset, topic)).toBeGreaterThanOrEqual(
      Number(offsets.at(-1) ?? -1) + 1,
    ),
  );
  return offsets;
}

async function offsetOf(request: number, topic: string, consumerGroup = "none"): Promise<number> {
  const reply = await server.broker.call(request, { topic, queueId: "0", consumerGroup }, { expected: [22] });
  return Number(reply.fields.offset ?? 0);
}

async function newTopic(values: readonly string[] = [], queues = 1): Promise<string> {
  const topic = Scene.newName();
  await server.createTopic(topic, queues);
  await send(topic, values);
  return topic;
}

const rig = (): FeedRig => ({
  url: server.url,
  create: server.createTopic,
  send,
  lag: async (topic, group) =>
    (await offsetOf(Request.highestOffset, topic)) - (await offsetOf(Request.groupOffset, topic, group)),
});

async function proxied() {
  const proxy = await proxyTo(`tcp://127.0.0.1:${server.brokerPort}`);
  const url = await withRoutes(
    server.url,
    (route) => (route.brokerDatas[0]!.brokerAddrs = { 0: new URL(proxy.url).host }),
  );
  return { proxy, url };
}

describe("a RocketMQ feed", () => {
  feedContract(rig);
  linkContract(rig, proxied);

  test.runIf(process.platform === "linux")(
    "the test's server listens on loopback only, its HA port too",
    () => {
      const listening = readFileSync("/proc/net/tcp", "utf8")
        .split("\n")
        .map((line) => line.trim().split(/ +/))
        .filter(
          (fields) => fields[3] === "0A" && holdsPort(server.pid, parseInt(fields[1]!.split(":")[1]!, 16)),
        );
      expect(listening.map((fields) => fields[1]!.split(":")[0])).toEqual(Array(4).fill("0100007F"));
    },
  );

  test("asks for later pages before the earlier ones have come", async () => {
    const topic = await newTopic(numbered(300));
    const { url, proxy } = await proxied();
    const asked: number[] = [];
    proxy.delay = (request) =>
      void asked.push(...[...`${request}`.matchAll(/"queueOffset":"(\d+)"/g)].map(([, at]) => Number(at)));
    for await (const { next } of (await openFeed(url, topic)).read("0")) if (Number(next) >= 96) break;
    await eventually(async () => expect(asked).toEqual(numbered(10).map((_, place) => place * 32)));
  });

  test("unpacks compressed bodies, and ends a page that grows large", async () => {
    const topic = await newTopic();
    const text = "row ".repeat(300_000);
    await server.send(topic, deflateSync(text), { sysFlag: 0x1 });
    await server.send(topic, deflateSync(text), { sysFlag: 0x301 });
    await server.send(topic, compressFrameSync(text), { sysFlag: 0x101 });
    await send(topic, ["plain"]);
    const pages = [];
    for await (const { messages, next, isAtEnd } of (await openFeed(server.url, topic)).read("0")) {
      pages.push([next, ...messages.map(({ value }) => `${value}` === text)]);
      if (isAtEnd) break;
    }
    expect(pages).toEqual([
      ["1", true],
      ["2", true],
      ["3", true],
      ["4", false],
    ]);
  });

  test("a wildcard leaves the system's topics out, and a partition is named by its broker", async () => {
    const topic = await newTopic([], 2);
    const all = await (await openQueue(server.url, ["*"])).partitions();
    expect(all.filter((one) => !/^(rb_|filler)/.test(one.topic))).toEqual([]);
    expect(all.filter((one) => one.topic === topic).map(({ id }) => id)).toEqual([
      `${BROKER_NAME}:0`,
      `${BROKER_NAME}:1`,
    ]);
  });

  test("expired offsets, and offsets past the end, can't be followed", async () => {
    const topic = await newTopic(["a", "b"]);
    const emptied = await newTopic(["a"]);
    await server.expire();
    expect(await valuesFrom(await openFeed(server.url, emptied), "earliest")).toEqual([]);
    await send(topic, ["c"]);
    const feed = await openFeed(server.url, topic);
    await expect(drain(feed, "1")).rejects.toMatchObject(
      failure("unreadable-log", /offset 1 (is next|on have expired)/),
    );
    await expect(drain(feed, "4")).rejects.toMatchObject(failure("unreadable-log", /offset 4 is next/));
    for (const start of ["earliest", "2001-01-01T00:00:00Z"])
      expect(await valuesFrom(feed, start)).toEqual(["c"]);
  });

  test("a wrong or missing key is a fault to mend, and the secret is not shown", async () => {
    const topic = await newTopic(["a"]);
    expect(await (await openQueue(server.url, [topic])).queue.inspect()).toEqual([]);
    for (const keys of [{ password: "hunter2" }, { username: "nobody" }, { username: "", password: "" }]) {
      const { queue, feed } = await openQueue(Object.assign(new URL(server.url), keys).href, [topic]);
      const findings = await queue.inspect();
      expect(findings).toMatchObject([{ field: "source.connection", server: true }]);
      expect(findings[0]!.message).not.toMatch(/hunter2|only-for-tests/);
      await expect(drain(await feed(), "0")).rejects.toMatchObject({ code: "misconfigured" });
    }
  });

  test("reads over TLS, and refuses a certificate that it doesn't trust", async () => {
    const [topic, url] = [await newTopic(["a"]), server.url.replace("rocketmq:", "rocketmqs:")];
    const feed = await openFeed(url, topic, { tls: { ca: server.ca, anyHost: false } });
    expect(await valuesFrom(feed, "earliest")).toEqual(["a"]);
    await expect(openFeed(url, topic)).rejects.toMatchObject(failure("misconfigured", /TLS/));
  });

  test("passes over a name server that is down", async () => {
    const url = server.url.replace("@", `@127.0.0.1:${await freePort()},`);
    expect(await valuesFrom(await openFeed(url, await newTopic(["a"])), "earliest")).toEqual(["a"]);
  });
});

describe("a pipeline from RocketMQ", () => {
  const servers = useServers();

  const canal = (scene: Scene, id: number, v: string) =>
    JSON.stringify({
      database: scene.db,
      table: "t",
      type: "UPDATE",
      isDdl: false,
      pkNames: ["id"],
      mysqlType: { id: "bigint", v: "varchar(20)" },
      data: [{ id: `${id}`, v }],
      old: [{ v: null }],
    });

  function start(
    scene: Scene,
    topic: string,
    { url = server.url, redis = servers.redis.url, more = {} } = {},
  ) {
    const source = { connection: "queue", topic, format: "canal-json", group: topic };
    const rules = [{ from: `${scene.db}.t`, redis: { key: `${scene.db}:t:\${id}` } }];
    scene.rowbridge = new Rowbridge({
      connections: { queue: { url }, redis: { url: redis } },
      pipelines: { [scene.cache]: { source, target: { connection: "redis" }, rules, ...more } },
    });
    return scene.rowbridge.start();
  }

  test("F7: a message whose write fails lands before its successor, and its offset is committed after it", async () => {
    const scene = await Scene.open(servers);
    const [topic, proxy] = [await newTopic(), await proxyTo(servers.redis.url)];
    const rowbridge = await start(scene, topic, { redis: proxy.url, more: { on_error: "park" } });
    await rowbridge.waitForCaughtUp();
    const written: string[] = [];
    const failed = new Promise<void>((resolve) => {
      proxy.delay = (request) => {
        const values = `${request}`.match(/version \d/g) ?? [];
        written.push(...values);
        if (written.length !== 1 || values.length === 0) return;
        proxy.refusing = true;
        proxy.cut();
        resolve();
        return new Promise(() => {});
      };
    });
    await send(topic, [canal(scene, 1, "version 1")]);
    await failed;
    await send(topic, [canal(scene, 1, "version 2")]);
    await rowbridge.waitForState(scene.cache, "retrying");
    expect([await scene.cached(), await offsetOf(Request.groupOffset, topic, topic)]).toEqual([{}, 0]);
    proxy.refusing = false;
    await scene.eventually(async () => expect(await offsetOf(Request.groupOffset, topic, topic)).toBe(2));
    expect(await scene.cached()).toEqual({ 1: { id: 1, v: "version 2" } });
    expect(written).toEqual(written.toSorted());

    // A body that claims to be compressed is not read as it stands.
    await server.send(topic, canal(scene, 2, "damaged"), { sysFlag: 0x1 });
    await send(topic, [canal(scene, 3, "whole")]);
    await scene.eventually(async () => expect(Object.keys(await scene.cached())).toEqual(["1", "3"]));
    expect((await rowbridge.command("parked", scene.cache)).stdout).toMatch(/offset 2[^]*can't be unpacked/);
  });

  test("a broker that is missing from the route is an outage, even at a start, and a new count is a stop", async () => {
    const scene = await Scene.open(servers);
    const topic = await newTopic([canal(scene, 1, "first")], 2);
    let isMissing = false;
    // The one broker stands in for a second, under another name.
    const url = await withRoutes(server.url, ({ brokerDatas, queueDatas }) => {
      if (isMissing) return;
      brokerDatas.push({ ...brokerDatas[0]!, brokerName: "broker-b" });
      queueDatas.push({ ...queueDatas[0]!, brokerName: "broker-b" });
    });
    const rowbridge = await start(scene, topic, { url });
    await rowbridge.waitForCaughtUp();
    const queue = await openQueue(url, [topic]);
    const before = await queue.partitions();
    isMissing = true;
    expect(await queue.partitions()).toEqual(before);
    await expect(queue.feed(3)).rejects.toMatchObject(failure("unavailable", /broker-b/));

    await rowbridge.restart();
    const { error } = await rowbridge.waitFor(scene.cache, (report) => report.error);
    expect(error).toMatchObject(failure("unavailable", /broker-b is missing/));
    isMissing = false;
    await server.send(topic, canal(scene, 2, "second"), { queue: 1 });
    await scene.eventually(async () =>
      expect(await scene.cached()).toEqual({ 1: { id: 1, v: "first" }, 2: { id: 2, v: "second" } }),
    );

    await server.createTopic(topic, 3);
    expect((await rowbridge.waitForState(scene.cache, "stopped")).error?.message).toContain(
      "had 4 partitions and now has 6",
    );
    expect((await rowbridge.command("snapshot", scene.cache)).code).toBe(0);
    await server.send(topic, canal(scene, 3, "third"), { queue: 2 });
    await scene.eventually(async () => expect(Object.keys(await scene.cached())).toEqual(["1", "2", "3"]));
  });
});
