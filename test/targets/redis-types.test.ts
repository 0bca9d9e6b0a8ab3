import fc from "fast-check";
import { afterEach, describe, expect, test } from "vitest";
import {
  Event,
  RedisType,
  type DeepPartial,
  type RedisWrite,
} from "../../lib/gen/rowbridge/config/v1/resources.js";
import { INTEGER, TestTable, TEXT, type TestRule } from "../../plugin/testing/test-lane.js";
import { Decimal } from "../../services/sink-writer/rows/value.js";
import { RedisSetup, topologies } from "./redis-setup.js";

const { HASH, COUNTER, INVALIDATE } = RedisType;
const HOUR = { seconds: 3_600n, nanos: 0 };

describe.each(topologies(15).filter(([name]) => name !== "Redis Sentinel"))("%s", (_, start) => {
  const redis = new RedisSetup(start);
  afterEach(() => redis.flush());
  const t = new TestTable({ id: INTEGER, v: INTEGER, note: TEXT }, "t");
  const rules = (...writes: DeepPartial<RedisWrite>[]) => writes.map((redis): TestRule => [t, { redis }]);

  test("R1: keys follow ordinary columns, never clash, and need every value", async () => {
    const u = new TestTable({ id: INTEGER, a: TEXT, b: TEXT }, "u");
    const lane = await redis.start([
      [u, { redis: { key: "u:${a}:${b}", value: "${id}" } }],
      [u, { key: ["a", "b"], columns: [{ name: "a" }, { name: "b" }] }],
    ]);
    await lane.commit([u.insert([1, "x", "y"])]);
    await lane.commit([u.update([1, "x", "y"], [1, "x", "z"])]);
    expect(await redis.dump("u:")).toEqual({ "x:z": "1" });
    await lane.commit([
      u.delete([1, "x", "z"]),
      ...[
        [2, "p:q", "r"],
        [3, "p", "q:r"],
        [4, null, "r"],
      ].map(u.insert),
    ]);
    expect(await redis.dump("u:")).toEqual({ "p%3Aq:r": "2", "p:q:r": "3" });
    expect(await redis.dump("shop:u:")).toEqual({
      "p%3Aq:r": '{"a":"p:q","b":"r"}',
      "p:q:r": '{"a":"p","b":"q:r"}',
    });
  });

  test("R3: a key may change to any text, whatever its slot", async () => {
    const lane = await redis.start(rules({ key: "k:${note}", value: "${id}" }));
    let old = "first";
    await lane.commit([t.insert([1, 1, old])]);
    for (const note of ["{}b}", "{}{x}", "{x}y", "}{", "{{x}}", "é😀\0\r\n", "", "long".repeat(100)]) {
      await lane.commit([t.update([1, 1, old], [1, 1, note])]);
      expect(await redis.dump("k:")).toEqual({ [(old = note)]: "1" });
    }
  });

  test("R2: each type follows an update and a delete, with no leftovers", async () => {
    const lane = await redis.start(
      rules(
        { key: "k:json:${id}" },
        { key: "k:string:${id}", value: "v=${v}" },
        { key: "k:hash:${id}", type: HASH },
        { key: "k:fields", field: "${id}" },
        { key: "k:names", field: "${note}", value: "${id}" },
        { key: "k:set:${note}", member: "${id}" },
        { key: "k:scores", member: "${id}", score: "v * 1.5" },
        { key: "k:count", type: COUNTER },
      ),
    );
    await lane.commit([t.copy([1, 3, "Oslo"])]);
    expect(await redis.dump("k:")).toEqual({
      "json:1": '{"id":1,"v":3,"note":"Oslo"}',
      "string:1": "v=3",
      "hash:1": { id: "1", v: "3", note: "Oslo" },
      fields: { 1: '{"id":1,"v":3,"note":"Oslo"}' },
      names: { Oslo: "1" },
      "set:Oslo": ["1"],
      scores: ["1", "4.5"],
    });
    await lane.commit([t.update([1, 3, "Oslo"], [1, null, "Rome"])]);
    expect(await redis.dump("k:")).toEqual({
      "json:1": '{"id":1,"v":null,"note":"Rome"}',
      "hash:1": { id: "1", note: "Rome" },
      fields: { 1: '{"id":1,"v":null,"note":"Rome"}' },
      names: { Rome: "1" },
      "set:Rome": ["1"],
      count: "1",
    });
    await lane.commit([t.delete([1, null, "Rome"])]);
    expect(await redis.dump("k:")).toEqual({ count: "2" });
    expect(await redis.keys("_rowbridge:*ledger*")).toEqual([]);
  });

  test("R2: every type keeps an expiry through an update", async () => {
    const expiring = [
      {},
      { type: HASH },
      { field: "${v}" },
      { member: "${v}" },
      { member: "m", score: "v" },
      { type: COUNTER },
    ];
    const lane = await redis.start(
      rules(...expiring.map((write, at) => ({ ...write, key: `k:${at}`, ttl: HOUR })), {
        key: "daily",
        expireAt: "04:30",
        zone: "Asia/Shanghai",
      }),
    );
    await lane.commit([t.insert([1, 1, "a"])]);
    for (const key of await redis.keys("k:*")) await redis.client.expire(key, 100);
    await lane.commit([t.update([1, 1, "a"], [1, 2, "a"])]);
    for (const at of expiring.keys())
      expect(Number(await redis.client.ttl(`k:${at}`))).toBeGreaterThan(3_000);
    const daily = new Date(Number(await redis.client.pexpiretime("daily")));
    expect(daily.toISOString()).toMatch(/T20:30:00.000Z/);
  });

  test("an invalidation deletes the keys of any type, or the fields, of both images", async () => {
    const lane = await redis.start(
      rules({ key: "k:${v}", type: INVALIDATE }, { key: "k:h", field: "${v}", type: INVALIDATE }),
    );
    await Promise.all([
      redis.client.rpush("k:1", "x"),
      redis.client.set("k:2", "x"),
      redis.client.set("k:3", "x"),
    ]);
    await redis.client.hset("k:h", { 1: "x", 2: "x", 3: "x" });
    await lane.commit([t.update([9, 1, null], [9, 2, null])]);
    expect(await redis.dump("k:")).toEqual({ 3: "x", h: { 3: "x" } });
    expect(lane.bindings).toMatchObject([0, 1].map(() => ({ holdsRows: false, sweepable: false })));
  });

  test("a counter sees the old row, and adds integers and decimals exactly", async () => {
    const money = new TestTable({ id: INTEGER, amount: { kind: "decimal", precision: 30, scale: 2 } });
    const lane = await redis.start([
      [t, { events: [Event.UPDATE], redis: { key: "k:${note}", type: COUNTER, by: "v - old.v" } }],
      [money, { redis: { key: "sum", type: COUNTER, by: "amount" } }],
    ]);
    await redis.client.set("k:b", "9007199254740993");
    await lane.commit([
      t.insert([1, 5, "a"]),
      t.update([1, 5, "a"], [1, 7, "b"]),
      t.update([1, 7, "b"], [1, null, "b"]),
    ]);
    expect(await redis.dump("k:")).toEqual({ b: "9007199254740995" });

    let total = 0n;
    const units = fc.oneof(
      fc.bigInt(-(10n ** 26n), 10n ** 26n),
      fc.bigInt(-200n, 200n),
      fc.constant(undefined),
    );
    for (const sample of fc.sample(units, { seed: 3, numRuns: 200 })) {
      const amount = sample ?? -total;
      await lane.commit([money.insert([1, new Decimal(amount, 2)])]);
      expect(await redis.client.get("sum")).toBe(`${new Decimal((total += amount), 2)}`);
    }
  });

  test("rules that share a key give the same result in one batch as one change at a time", async () => {
    const u = new TestTable();
    const lane = await redis.start([
      [t, { redis: { key: "k:h${v}", type: HASH } }],
      [t, { redis: { key: "k:h${v}", field: "extra", value: "${note}" } }],
      [u, { redis: { key: "k:h${v}", field: "${note}", value: "${id}" } }],
      [u, { where: "id == 1", redis: { key: "k:h${v}", type: INVALIDATE } }],
      [t, { redis: { key: "k:c${v}", type: COUNTER, by: "id" } }],
      [u, { where: "id == 2", redis: { key: "k:c${v}", type: INVALIDATE } }],
      [t, { redis: { key: "k:z", member: "${note}", score: "id" } }],
    ]);
    const row = fc.tuple(fc.nat(3), fc.nat(1), fc.constantFrom("note", "extra", "x", null));
    const change = fc
      .tuple(fc.constantFrom(t, u), fc.nat(2), row, row)
      .map(([table, kind, a, b]) => [table.insert(a), table.update(a, b), table.delete(a)][kind]!);
    const keys = ["k:h0", "k:h1", "k:c0", "k:c1", "k:z"];
    const outcome = async (batches: Parameters<typeof lane.commit>[0][]) => {
      await Promise.all(keys.map((key) => redis.client.del(key)));
      for (const batch of batches) await lane.commit(batch);
      return Promise.all(keys.map((key) => redis.read(key)));
    };
    const property = fc.asyncProperty(fc.array(change, { maxLength: 12 }), async (changes) => {
      const oneByOne = await outcome(changes.map((one) => [one]));
      expect(await outcome([changes])).toEqual(oneByOne);
    });
    await fc.assert(property, { seed: 11, numRuns: 150 });
    expect(await outcome([[t.insert([1, 0, "x"])]])).toContainEqual({
      id: "1",
      v: "0",
      note: "x",
      extra: "x",
    });
  });

  test("R3: a key of another type stops the batch, or is left out, and is never destroyed", async () => {
    const lane = await redis.start(
      rules({ key: "k:${id}", value: "${v}" }, { key: "k:count", type: COUNTER }),
    );
    await lane.commit([], "before");
    await Promise.all([redis.client.sadd("k:2", "theirs"), redis.client.hset("k:4", "of", "theirs")]);
    const changes = [...[1, 2, 3].map((id) => t.insert([id, id, null])), t.delete([4, 4, null])];
    await expect(lane.commit(changes)).rejects.toThrow('WRONGTYPE: the key "k:2" holds a set');
    expect(await redis.client.get("k:count")).toBeNull();

    const next = await redis.open();
    expect(
      (await next.start(rules({ key: "k:${id}", value: "${v}" }, { key: "k:count", type: COUNTER })))
        .position,
    ).toBe("before");
    next.parks = true;
    await next.commit(changes, "after");
    expect(next.rejected.map(({ write }) => write.change)).toEqual([changes[1], changes[3]]);
    expect(await redis.dump("k:")).toEqual({
      1: "1",
      2: ["theirs"],
      3: "3",
      4: { of: "theirs" },
      count: "4",
    });
    expect(await redis.position()).toBe("after");
  });

  test("a row that can never be written is rejected with its cause, and the others pass", async () => {
    const lane = await redis.start([
      [t, { where: "id == 1", redis: { key: "k:${note}", type: COUNTER, by: "v" } }],
      [t, { where: "id == 2", redis: { key: "${note}" } }],
      [t, { where: "id == 3", redis: { key: "${note}", member: "m" } }],
    ]);
    lane.parks = true;
    const held = {
      text: "abc",
      high: "9223372036854775806",
      low: "-9223372036854775807",
      fits: "9223372036854775806",
    };
    for (const [key, value] of Object.entries(held)) await redis.client.set(`k:${key}`, value);
    await redis.client.sadd("k:set", "x");
    const rows = [
      [1, 1, "text"],
      [1, 2, "high"],
      [1, -2, "low"],
      [1, 1, "fits"],
      [1, 1, "set"],
    ];
    await lane.commit([...rows, [2, 1, "_rowbridge:x"], [2, 1, "both"], [3, 1, "both"]].map(t.insert));
    expect(lane.rejected.map(({ message }) => message).sort()).toEqual([
      'WRONGTYPE: the key "both" holds a string, and the rule needs a set',
      'WRONGTYPE: the key "k:set" holds a set, and the rule needs a counter',
      `its key is "_rowbridge:x", and keys that start with _rowbridge: are Rowbridge's own`,
      'the counter "k:high" would overflow a 64-bit integer',
      'the counter "k:low" would overflow a 64-bit integer',
      'the counter "k:text" holds text that is not a number',
    ]);
    expect(await redis.dump("k:")).toEqual({ ...held, fits: "9223372036854775807", set: ["x"] });
  });

  test("a column that can't be computed rejects its row, even one that a later change replaces", async () => {
    const columns = [{ name: "id" }, { name: "day", value: "date(note)" }];
    const lane = await redis.start([[t, { columns, redis: { key: "k:${id}" } }]]);
    lane.parks = true;
    const changes = [
      t.insert([1, 1, "2026-01-02"]),
      t.update([1, 1, "2026-01-02"], [1, 1, "soon"]),
      t.insert([2, 1, "2026-01-03"]),
    ];
    await lane.commit(changes);
    expect(lane.rejected.map(({ write }) => write.change)).toEqual([changes[1]]);
    expect(await redis.dump("k:")).toEqual({ 2: '{"id":2,"day":"2026-01-03"}' });
  });

  test("the change that mends a rejected row passes", async () => {
    const lane = await redis.start(rules({ key: "k:${date(note)}", value: "${id}" }));
    await expect(lane.commit([t.insert([1, 1, "soon"])])).rejects.toThrow("no date");
    await lane.commit([t.update([1, 1, "soon"], [1, 1, "2026-01-02"])]);
    expect(await redis.dump("k:")).toEqual({ "2026-01-02": "1" });
  });

  test("N4: a sweep undoes a changed rule, and spares others' keys and members", async () => {
    const shard = new TestTable();
    const others: TestRule[] = [
      [shard, { redis: { key: "k:set", member: "${id}" } }],
      [t, { events: [Event.INSERT], redis: { key: "k:seen:${id}", value: "1" } }],
    ];
    const lane = await redis.start([
      ...rules({ key: "k:old:${id}" }, { key: "k:set", member: "${id}" }),
      ...others,
    ]);
    await lane.commit([1, 2, 3].map((id) => t.insert([id, id, null])).concat(shard.insert([2, 2, null])));
    await Promise.all([
      redis.client.set("k:old:9", "theirs"),
      redis.client.sadd("k:set", "9"),
      redis.client.del("k:old:3"),
    ]);
    await redis.client.sadd("k:old:3", "theirs");

    await lane.bind([
      ...rules({ key: "k:new:${id}", value: "${v}" }, { key: "k:set", member: "${id}" }),
      ...others,
    ]);
    expect(lane.bindings.map(({ sweepable }) => sweepable)).toEqual([true, true, true, false]);
    expect(new Set(lane.bindings.map(({ destination }) => destination)).size).toBe(3);
    lane.nextGeneration();
    await lane.commit([t.copy([1, 1, null])]);
    await lane.sweep();
    const seen = { "seen:1": "1", "seen:2": "1", "seen:3": "1" };
    expect(await redis.dump("k:")).toEqual({
      "new:1": "1",
      "old:3": ["theirs"],
      "old:9": "theirs",
      set: ["1", "2", "9"],
      ...seen,
    });
  });

  test("a rule may change its type and keep its key", async () => {
    const json = '{"id":1,"v":2,"note":null}';
    const steps: [DeepPartial<RedisWrite>, unknown][] = [
      [{}, json],
      [{ type: HASH }, { id: "1", v: "2" }],
      [{ field: "v", value: "is ${v}" }, { v: "is 2" }],
      [{ type: HASH }, { id: "1", v: "2" }],
      [{}, json],
    ];
    const lane = await redis.start([]);
    for (const [write, expected] of steps) {
      await lane.bind(rules({ ...write, key: "k:${id}" }));
      lane.nextGeneration();
      await lane.commit([t.copy([1, 2, null])]);
      await lane.sweep();
      expect(await redis.dump("k:")).toEqual({ 1: expected });
    }
  });

  test("a sweep finds what was written before the checkpoint was lost, in the same generation", async () => {
    await (await redis.start(rules({ key: "k:${id}", value: "x" }))).commit([t.insert([1, 1, null])]);
    await redis.client.del(`_rowbridge:checkpoint:${redis.lane}`);
    const lane = await redis.start(rules({ key: "k:${id}", value: "x" }));
    expect(lane.bindings[0]!.empty).toBe(false);
    await lane.commit([t.copy([2, 2, null])]);
    await lane.sweep();
    expect(await redis.dump("k:")).toEqual({ 2: "x" });
  });
});
