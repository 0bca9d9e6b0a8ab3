import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { RedisType } from "../../lib/gen/rowbridge/config/v1/resources.js";
import { TestTable, type TestRule } from "../../plugin/testing/test-lane.js";
import { slotOf } from "../../services/sink-writer/redis/keys.js";
import { Servers } from "../../services/sink-writer/redis/servers.js";
import { FaultProxy } from "../../tools/servers/proxy.js";
import { startRedis } from "../../tools/servers/redis.js";
import { startRedisCluster, startRedisSentinel } from "../../tools/servers/redis-topologies.js";
import { RedisSetup } from "./redis-setup.js";

const t = new TestTable();
const RULES: TestRule[] = [
  [t, { redis: { key: "k:${id}", value: "${v}" } }],
  [t, { redis: { key: "count:${note}", type: RedisType.COUNTER } }],
];
const unavailable = (words = "") => ({ code: "unavailable", message: expect.stringContaining(words) });

describe("one server", () => {
  const redis = new RedisSetup(() => startRedis());
  afterEach(() => redis.flush());

  async function startProxied() {
    const proxy = await FaultProxy.start(redis.server.url);
    onTestFinished(() => proxy.close());
    return { proxy, lane: await redis.start(RULES, { url: proxy.url }) };
  }

  test("after a lost reply, the checkpoint shows that the batch was counted", async () => {
    const { proxy, lane } = await startProxied();
    proxy.loseReplyTo = () => true;
    await expect(lane.commit([t.insert([1, 1, "a"])], "written")).rejects.toMatchObject(unavailable());
    await expect(lane.target.confirm()).rejects.toMatchObject(unavailable());
    expect(await redis.position()).toBe("written");
    expect(await redis.dump("count:")).toEqual({ a: "1" });
  });

  test("a silent link ends at the deadline", async () => {
    const { proxy, lane } = await startProxied();
    proxy.silence();
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    onTestFinished(() => void vi.useRealTimers());
    const outcome = lane.commit([t.insert([1, 1, "a"])]).catch((error) => error);
    await vi.advanceTimersByTimeAsync(16_000);
    expect(await outcome).toMatchObject(unavailable("no reply in 15s"));
  });

  test("R3: at maxmemory nothing is written, even in a batch that starts with a delete", async () => {
    const lane = await redis.start(RULES);
    await lane.commit([t.insert([1, 1, "a"])], "kept");
    await redis.client.config("SET", "maxmemory", 1);
    const outcome = await lane.commit([t.update([1, 1, "a"], [2, 1, "a"])]).catch((error) => error);
    await redis.client.config("SET", "maxmemory", 0);
    expect(outcome).toMatchObject(unavailable("OOM"));
    expect([await redis.dump("k:"), await redis.dump("count:")]).toEqual([{ 1: "1" }, { a: "1" }]);
    expect(await redis.position()).toBe("kept");
  });

  test("a checkpoint that has gone back is unavailable", async () => {
    const lane = await redis.start(RULES);
    await lane.commit([], "saved");
    await redis.client.save();
    await lane.commit([], "lost");
    const key = `_rowbridge:checkpoint:${redis.lane}`;
    await redis.client.hincrby(key, "batch", -1);
    await expect(lane.commit([t.insert([1, 1, "a"])])).rejects.toMatchObject(unavailable("gone back"));
    await redis.server.stop();
    await expect(redis.open()).rejects.toMatchObject(unavailable("ECONNREFUSED"));
    await redis.server.start();
    expect(await redis.position()).toBe("saved");
  });

  test("a flush between two claims leaves only the later owner", async () => {
    const first = await redis.start(RULES);
    await redis.flush();
    await redis.start(RULES);
    await expect(first.commit([t.insert([1, 1, "a"])])).rejects.toMatchObject({ code: "fenced" });
  });
});

describe("Sentinel", () => {
  const redis = new RedisSetup(startRedisSentinel);

  test("a wrong master, or a URL of another kind, is named", async () => {
    const { url, nodes } = redis.server;
    await expect(redis.open({ url: `${url}x` })).rejects.toThrow('no master named "mainx"');
    const plain = url.replace("+sentinel", "").replace("/main", "");
    await expect(redis.open({ url: plain })).rejects.toMatchObject({ remedy: "Use a redis+sentinel URL." });
    await expect(redis.start(RULES, { url: nodes[1]!.url })).rejects.toMatchObject(unavailable("READONLY"));
  });

  test("after a failover the lane leaves the old master, and carries on at the new one", async () => {
    const gone = await startRedis();
    await gone.close();
    const url = redis.server.url.replace("//", `//127.0.0.1:${gone.port},`) + "/2";
    const lane = await redis.start(RULES, { url });
    await lane.commit([t.insert([1, 1, "a"])], "replicated");
    await redis.server.failOver();
    await vi.waitFor(() => expect(lane.target.confirm()).rejects.toMatchObject(unavailable()), 60_000);

    const next = await redis.open({ url });
    expect((await next.start(RULES)).position).toBe("replicated");
    await next.commit([t.insert([2, 2, "a"])]);
    const promoted = redis.server.nodes[1]!.connect();
    await promoted.select(2);
    expect(await promoted.mget("k:1", "k:2", "count:a")).toEqual(["1", "2", "2"]);
  });
});

describe("Cluster", () => {
  const redis = new RedisSetup(startRedisCluster);
  afterEach(() => redis.flush());
  const notes = [..."abcdef"];

  /** Of the target's later sends, `whole` pass; the next reaches only every other slot, and then it dies. */
  function crashAfter(whole: number, reached: number) {
    const send = Servers.prototype.send;
    let sent = 0;
    const spy = vi.spyOn(Servers.prototype, "send").mockImplementation(async function (
      this: Servers,
      requests,
    ) {
      if (sent++ < whole) return send.call(this, requests);
      spy.mockRestore();
      await send.call(
        this,
        requests.filter((_, place) => place % 2 === reached),
      );
      this.close();
      return send.call(this, requests);
    });
  }

  test.each([
    ["among the edits", 0, 0, "before"],
    ["before the checkpoint", 1, 1, "before"],
    ["after the checkpoint", 1, 0, "after"],
    ["among the increments", 2, 1, "after"],
  ])("a crash %s leaves counters exact and no key behind", async (_, whole, reached, position) => {
    const first = notes.map((note, id) => t.insert([id, 1, note]));
    const second = notes.map((note, id) => t.update([id, 1, note], [id + 10, 2, note]));
    const lane = await redis.start(RULES);
    await lane.commit([], "before");
    crashAfter(whole, reached);
    await expect(lane.commit(first, "after")).rejects.toMatchObject(unavailable());

    expect(await redis.position()).toBe(position);
    await (await redis.start(RULES)).commit(position === "before" ? [...first, ...second] : second);
    expect(await redis.dump("k:")).toEqual(Object.fromEntries(notes.map((_, id) => [id + 10, "2"])));
    expect(await redis.dump("count:")).toEqual(Object.fromEntries(notes.map((note) => [note, "2"])));
  });

  test("a committed increment waits for a counter that another client spoiled", async () => {
    const lane = await redis.start(RULES);
    crashAfter(1, 0);
    await expect(lane.commit([t.insert([1, 1, "a"])])).rejects.toMatchObject(unavailable());
    await redis.client.set("count:a", "spoiled");
    await expect(redis.position()).rejects.toThrow('the counter "count:a" holds text');
    await redis.client.set("count:a", "10");
    await redis.position();
    expect(await redis.client.get("count:a")).toBe("11");
  });

  test("a node that has lost its data makes the lane start afresh", async () => {
    const lane = await redis.start(RULES);
    const changes = notes.map((note, id) => t.insert([id, 1, note]));
    await lane.commit(changes, "lost", { part: "lost" });
    const home = Math.floor((slotOf(`_rowbridge:checkpoint:${redis.lane}`) * 3) / 16_384);
    await redis.server.nodes[home === 0 ? 2 : 0]!.connect().flushall();
    await expect(lane.commit(changes)).rejects.toMatchObject(unavailable("vanished"));
    expect(await (await redis.open()).start(RULES)).toMatchObject({ position: "", parts: new Map() });
  });

  test("a slot on the move is unavailable, and takes the batch once it has arrived", async () => {
    const lane = await redis.start(RULES);
    await lane.commit([t.insert([1, 1, "a"])], "kept");
    const slot = slotOf("count:a");
    const admins = redis.server.nodes.map((node) => node.connect());
    const ids = await Promise.all(admins.map((admin) => admin.cluster("MYID")));
    const from = Math.floor((slot * 3) / 16_384);
    const to = (from + 1) % 3;
    await admins[to]!.cluster("SETSLOT", slot, "IMPORTING", ids[from]!);
    await admins[from]!.cluster("SETSLOT", slot, "MIGRATING", ids[to]!);
    await expect(lane.commit([t.insert([2, 2, "a"])])).rejects.toMatchObject(unavailable("TRYAGAIN"));

    const keys = await admins[from]!.cluster("GETKEYSINSLOT", slot, 100);
    await admins[from]!.call(
      "MIGRATE",
      "127.0.0.1",
      redis.server.nodes[to]!.port,
      "",
      0,
      30_000,
      "KEYS",
      ...keys,
    );
    for (const place of [to, from, 3 - to - from])
      await admins[place]!.cluster("SETSLOT", slot, "NODE", ids[to]!);
    await expect(lane.commit([t.insert([2, 2, "a"])])).rejects.toMatchObject(unavailable("MOVED"));
    const next = await redis.open();
    expect((await next.start(RULES)).position).toBe("kept");
    await next.commit([t.insert([2, 2, "a"])]);
    expect(await admins[to]!.get("count:a")).toBe("2");
  });
});
