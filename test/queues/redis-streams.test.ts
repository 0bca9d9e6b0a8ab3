import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseConnectionUrl } from "../../lib/connection-url.js";
import { Pipeline } from "../../lib/gen/rowbridge/config/v1/resources.js";
import { EVERY_PARTITION, type Start } from "../../services/sink-writer/lane/queue.js";
import type { Publisher, Topic } from "../../services/sink-writer/targets/queue/publisher.js";
import { openStreamPublisher } from "../../services/sink-writer/targets/redis/stream-publisher.js";
import { startRedis } from "../../tools/servers/redis.js";
import { startRedisCluster, startRedisSentinel } from "../../tools/servers/redis-topologies.js";
import { eventually, proxyTo, Scene } from "../support/scene.js";
import { RedisSetup, type Deployment } from "../targets/redis-setup.js";
import { drain, failure, feedContract, GROUP, linkContract, numbered, openFeed } from "./feed-contract.js";
import { openQueue, testSignal, valuesFrom, type FeedRig } from "./feed-contract.js";

const newTopic = () => `{shop}${Scene.newName()}`;
const wanted = (name: string, partitions = 1, maxLength = 0) => ({
  name,
  field: "rules[0].topic",
  settings: { partitions, maxLength },
});

function openPublisher(url: string, name: string): Promise<Publisher> {
  const target = parseConnectionUrl(url);
  const pipeline = Pipeline.create({ rules: [{ topic: { name } }] });
  const spec = { lane: `default/${name.slice(-10)}`, pipeline, source: target, target };
  return openStreamPublisher(spec, { signal: testSignal(), sourceServer: "" });
}

async function claimed(url: string, topic: ReturnType<typeof wanted>, owner = "first") {
  const publisher = await openPublisher(url, topic.name);
  const checkpoint = await publisher.claim({ owner, heldEpoch: undefined });
  const made = await publisher.topic(topic);
  const publish = (values: string[], position = "") =>
    publisher.prepare(outgoing(made, values)).commit({ position, parts: new Map() });
  return { publisher, checkpoint, made, publish };
}

/** Deals the values out among the partitions. The first character of each is its key. */
function outgoing(topic: Topic, values: string[]) {
  let end = 0;
  const messages = values.map((text, place) => {
    const [start, partition] = [end, place % topic.partitions];
    end += text.length;
    return { topic, partition, start, keyEnd: start + 1, end, isInEveryPartition: text.endsWith("!") };
  });
  return { bytes: Buffer.from(values.join("")), messages };
}

function rigOn(setup: RedisSetup<Deployment>): FeedRig {
  const { client, server } = setup;
  return {
    url: server.url,
    async create(topic, partitions) {
      if (partitions > 1) await client.hset("_rowbridge:topics", topic, partitions);
      for (let place = 0; place < partitions; place++) {
        const key = partitions > 1 ? `${topic}#${place}` : topic;
        await client.xgroup("CREATE", key, "maker", "$", "MKSTREAM");
        await client.xgroup("DESTROY", key, "maker");
      }
    },
    send: (topic, values) =>
      Promise.all(values.map(async (value) => (await client.xadd(topic, "*", "data", value))!)),
    async lag(topic, group) {
      const found = ((await client.xinfo("GROUPS", topic)) as string[][]).find(
        (fields) => fields[1] === group,
      )!;
      return parseInt(found[found.indexOf("lag") + 1]!);
    },
  };
}

function sharedCases(setup: RedisSetup<Deployment>): void {
  feedContract(() => rigOn(setup));

  test("publishes keys, tombstones and marks to partitions that a reader finds while they are empty", async () => {
    const { url } = setup.server;
    const name = newTopic();
    const { publisher, publish } = await claimed(url, wanted(name, 3));
    expect(await publisher.check([wanted(name, 3)])).toEqual([]);
    const queue = await openQueue(url, [`${name}*`]);
    expect(await queue.partitions()).toEqual(["0", "1", "2"].map((id) => ({ topic: name, id })));
    await publish(["aone", "b", "cthree", "dall!"], "p1");
    expect((await setup.client.xrange(`${name}#0`, "-", "+")).map(([, fields]) => fields)).toEqual([
      ["key", "a", "value", "one"],
      ["key", "d", "value", "all!", EVERY_PARTITION, "1"],
    ]);
    const read = async (place: number) => {
      const feed = await queue.feed(place);
      const { messages } = await drain(feed, await feed.cursorAt({ at: "earliest" }));
      return messages.map(({ key, value, isInEveryPartition }) => [
        `${key}`,
        value?.toString(),
        isInEveryPartition,
      ]);
    };
    expect(await read(0)).toEqual([
      ["a", "one", false],
      ["d", "all!", true],
    ]);
    expect(await read(1)).toEqual([["b", undefined, false]]);
    const again = await claimed(url, wanted(name, 5));
    expect([again.checkpoint.position, again.made.partitions]).toEqual(["p1", 3]);
  });

  test("a publisher that was fenced out adds nothing", async () => {
    const name = newTopic();
    const old = await claimed(setup.server.url, wanted(name));
    await (await claimed(setup.server.url, wanted(name), "second")).publish(["knew"]);
    await expect(old.publish(["kold"])).rejects.toMatchObject({ code: "fenced" });
    await expect(old.publisher.confirm()).rejects.toMatchObject({ code: "fenced" });
    expect(await valuesFrom(await openFeed(setup.server.url, name), "earliest")).toEqual(["new"]);
  });

  test("leaves a key of another type alone, and writes none of a batch that meets one", async () => {
    const { client, server } = setup;
    const [name, taken] = [newTopic(), newTopic()];
    const { publisher, publish } = await claimed(server.url, wanted(name, 2));
    await client.set(taken, "mine");
    expect(await publisher.check([wanted(taken)])).toMatchObject([
      { message: expect.stringContaining("holds a string") },
    ]);
    await expect(publisher.topic(wanted(taken))).rejects.toMatchObject(
      failure("misconfigured", /holds a string/),
    );
    expect(await (await openQueue(server.url, [taken])).queue.inspect()).toMatchObject([
      { field: "source.topic" },
    ]);
    await client.set(`${name}#1`, "mine");
    await expect(publish(["ka", "kb"])).rejects.toMatchObject(
      failure("misconfigured", /#1.* holds a string/),
    );
    expect(await client.mget(taken, `${name}#1`)).toEqual(["mine", "mine"]);
    expect(await client.xrange(`${name}#0`, "-", "+")).toEqual([]);
  });

  test("trims to max_length, but not with no reader, nor past any group", async () => {
    const { client, server } = setup;
    const name = newTopic();
    const { publisher, publish } = await claimed(server.url, wanted(name, 1, 100));
    const length = async () => (await publisher.confirm(), Number(await client.xlen(name)));
    await publish(numbered(1000));
    expect(await length()).toBe(1000);
    const feed = await openFeed(server.url, name);
    const { messages, next } = await drain(feed, await feed.cursorAt({ at: "earliest" }));
    expect(await length()).toBe(1000);
    feed.acknowledge(messages[350]!.cursor());
    await eventually(async () => expect(await length()).toBe(700));
    expect((await drain(feed, messages[350]!.cursor())).values).toHaveLength(650);

    await client.xgroup("CREATE", name, "others", "0");
    await client.xreadgroup("GROUP", "others", "one", "STREAMS", name, ">");
    feed.acknowledge(next);
    await eventually(async () => expect(await rigOn(setup).lag(name, GROUP)).toBe(0));
    expect(await length()).toBe(700);
    await client.xgroup("DESTROY", name, "others");
    expect(await length()).toBe(100);
  });
}

describe("streams on Redis", () => {
  const setup = new RedisSetup<Deployment>(startRedis);
  sharedCases(setup);
  linkContract(
    () => rigOn(setup),
    () => proxyTo(setup.server.url).then((proxy) => ({ proxy, url: proxy.url })),
  );

  test("a batch whose reply is lost is in the stream once, with its checkpoint", async () => {
    const [name, proxy] = [newTopic(), await proxyTo(setup.server.url)];
    const { publish } = await claimed(proxy.url, wanted(name));
    proxy.loseReplyTo = (request) => request.includes("XADD");
    await expect(publish(["ka", "kb"], "p1")).rejects.toMatchObject({ code: "unavailable" });
    expect((await claimed(setup.server.url, wanted(name))).checkpoint.position).toBe("p1");
    expect(await valuesFrom(await openFeed(setup.server.url, name), "earliest")).toEqual(["a", "b"]);
  });

  test("a reader stops when an entry that it has yet to read is removed", async () => {
    const { client, server } = setup;
    const name = newTopic();
    await rigOn(setup).create(name, 1);
    const feed = await openFeed(server.url, name);
    const removal = fc.record({ trims: fc.boolean(), place: fc.nat(11) });
    const property = fc.asyncProperty(
      fc.array(removal, { maxLength: 3 }),
      fc.nat(12),
      fc.array(removal, { maxLength: 3 }),
      async (early, read, late) => {
        await client.del(name);
        const ids = await rigOn(setup).send(name, numbered(12));
        const remove = async (removals: typeof early) => {
          for (const { trims, place } of removals)
            await (trims ? client.xtrim(name, "MAXLEN", place) : client.xdel(name, ids[place]!));
        };
        await remove(early);
        const { messages, values, next } = await drain(feed, await feed.cursorAt({ at: "earliest" }));
        await remove(late);
        const present = (await client.xrange(name, "-", "+")).map(([, fields]) => fields[1]);
        const rest = await drain(feed, messages[read]?.cursor() ?? next).then(
          (all) => all.values,
          (error) => error.code,
        );
        const isWhole = values.slice(read).every((value) => present.includes(value));
        // Where the start had holes ahead of it, a harmless removal can't be told from a loss.
        const mayStop = !isWhole || (late.length > 0 && early.some(({ trims }) => !trims));
        if (mayStop && rest === "unreadable-log") return;
        expect([isWhole, rest]).toEqual([true, values.slice(read)]);
      },
    );
    await fc.assert(property, { seed: 6, numRuns: 400 });
  });

  test.each(["offset", "time", "group"] as const)(
    "a start by %s outlasts a trim of just what lies before it, and no more",
    async (at) => {
      const [name, { client, server }] = [newTopic(), setup];
      for (const [place, value] of numbered(60).entries())
        await client.xadd(name, `${place + 1}-0`, "v", value);
      await client.xdel(name, "3-0");
      await client.xgroup("CREATE", name, GROUP, "20-0");
      const feed = await openFeed(server.url, name);
      const starts = { offset: { at, offset: "21-0" }, time: { at, ms: 21 }, group: { at } };
      const cursor = await feed.cursorAt(starts[at] as Start);
      await client.xtrim(name, "MINID", "21-0");
      const { messages, values } = await drain(feed, cursor);
      expect(values).toEqual(numbered(40, 20));
      await client.xtrim(name, "MINID", "22-0");
      await expect(drain(feed, cursor)).rejects.toMatchObject(failure("unreadable-log", /trimmed/));
      expect((await drain(feed, messages[1]!.cursor())).values).toEqual(numbered(39, 21));
    },
  );

  test("a stream that is gone or made again, and a start that was trimmed, can't be followed", async () => {
    const { client, server } = setup;
    const [name, rig] = [newTopic(), rigOn(setup)];
    const [first] = await rig.send(name, numbered(3));
    const feed = await openFeed(server.url, name);
    const { next } = await drain(feed, await feed.cursorAt({ at: "earliest" }));
    await client.xtrim(name, "MAXLEN", 1);
    await expect(valuesFrom(feed, first!)).rejects.toMatchObject(failure("unreadable-log", /source.start/));
    await client.del(name);
    await expect(drain(feed, next)).rejects.toMatchObject(failure("unreadable-log", /is gone/));
    for (const count of [1, 10]) {
      await rig.send(name, numbered(count));
      await expect(drain(feed, next)).rejects.toMatchObject(failure("unreadable-log", /made again/));
    }
  });

  test("a stream that went back can't be followed, even once it has grown again", async () => {
    const [name, { client }] = [newTopic(), setup];
    await rigOn(setup).send(name, ["a"]);
    const behind = await client.dumpBuffer(name);
    await rigOn(setup).send(name, ["lost"]);
    const feed = await openFeed(setup.server.url, name);
    const { next } = await drain(feed, await feed.cursorAt({ at: "earliest" }));
    await client.restore(name, 0, behind, "REPLACE");
    await client.xadd(name, `${Date.now() + 1000}-0`, "data", "lost");
    await expect(drain(feed, next)).rejects.toMatchObject(failure("unreadable-log", /went back/));
  });

  test("the privileges that the manual lists are enough", async () => {
    const [name, { client, server }] = [newTopic(), setup];
    const as = async (user: string, ...rules: string[]) => {
      await client.call(
        "ACL",
        "SETUSER",
        user,
        "on",
        ">secret",
        `~${name}*`,
        "+@read",
        "+@connection",
        ...rules,
      );
      return server.url.replace("//", `//${user}:secret@`);
    };
    const writer = await as("writer", "~_rowbridge:*", "+@write", "+@scripting");
    await (await claimed(writer, wanted(name, 1, 1))).publish(["ka", "kb"]);
    const queue = await openQueue(await as("reader", "%R~_rowbridge:topics", "+xgroup"), [`${name}*`]);
    expect(await valuesFrom(await queue.feed(), "group")).toEqual(["a", "b"]);
  });

  test("the group's place is before what another consumer left pending", async () => {
    const name = newTopic();
    const ids = await rigOn(setup).send(name, ["a", "b", "c"]);
    await setup.client.xgroup("CREATE", name, GROUP, "0");
    await setup.client.xreadgroup("GROUP", GROUP, "one", "STREAMS", name, ">");
    await setup.client.xack(name, GROUP, ids[0]!);
    expect(await valuesFrom(await openFeed(setup.server.url, name), "group")).toEqual(["b", "c"]);
  });

  test("an entry with no value among its fields is not taken for a tombstone", async () => {
    const name = newTopic();
    await setup.client.xadd(name, "*", "key", "k", "body", "{}");
    const feed = await openFeed(setup.server.url, name);
    const { messages, values } = await drain(feed, await feed.cursorAt({ at: "earliest" }));
    expect(values).toEqual(['["key","k","body","{}"]']);
    expect(messages[0]!.fault).toContain("named value");
  });

  test("a wildcard goes through a large keyspace once, and after that a slice at a time", async () => {
    const { client, server } = setup;
    const name = newTopic();
    await client.eval("for i = 1, 20000 do redis.call('SET', 'filler:' .. i, '') end", 0);
    await rigOn(setup).create(name, 1);
    const { partitions } = await openQueue(server.url, [`${name}*`]);
    expect(await partitions()).toHaveLength(1);
    await client.config("RESETSTAT");
    expect(await partitions()).toHaveLength(1);
    expect(await client.info("commandstats")).toContain("cmdstat_scan:calls=1,");
  });

  test("wrong credentials are a fault to mend, and are not shown", async () => {
    const error = await openQueue(setup.server.url.replace("//", "//nobody:hunter2@"), ["t"]).catch(
      (cause) => cause,
    );
    expect(error).toMatchObject(failure("misconfigured", /WRONGPASS/));
    expect(error.message).not.toContain("hunter2");
  });
});

describe("streams on Redis Sentinel", () => sharedCases(new RedisSetup<Deployment>(startRedisSentinel)));

describe("streams on Redis Cluster", () => {
  const setup = new RedisSetup<Deployment>(startRedisCluster);
  sharedCases(setup);

  test("topics that don't share a hash tag are refused", async () => {
    for (const [first, name] of [
      ["plain", "plain"],
      ["{a}one", "{b}two"],
    ] as const) {
      const publisher = await openPublisher(setup.server.url, first);
      expect((await publisher.check([wanted(name)]))[0]!.message).toContain("hash tag");
      await expect(publisher.topic(wanted(name))).rejects.toMatchObject({ code: "invalid-input" });
    }
  });
});
