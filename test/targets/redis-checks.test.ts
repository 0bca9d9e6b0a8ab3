import { readFileSync } from "node:fs";
import { inspect } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { RedisType, type DeepPartial, type Rule } from "../../lib/gen/rowbridge/config/v1/resources.js";
import { INTEGER, TestTable, TEXT } from "../../plugin/testing/test-lane.js";
import { freePort } from "../../tools/servers/process.js";
import { makeCertificate } from "../../tools/servers/certificate.js";
import { startRedis } from "../../tools/servers/redis.js";
import { RedisSetup } from "./redis-setup.js";

const redis = new RedisSetup(() => startRedis());
const t = new TestTable();
const ttl = { seconds: 1n, nanos: 0 };

test.each<[DeepPartial<Rule>, string, string]>([
  [{ table: { name: "x" } }, ".table", "for a SQL target"],
  [{ redis: { key: "${nte}" } }, ".redis.key", '"note"'],
  [{ redis: { key: "_rowbridge:${id}" } }, ".redis.key", "Rowbridge's own"],
  [{ redis: { type: RedisType.HASH, value: "x" } }, ".redis.value", "string or field"],
  [{ redis: { type: RedisType.SET } }, ".redis", 'needs "member"'],
  [{ redis: { score: "v" } }, ".redis", 'needs "member"'],
  [{ redis: { member: "m", score: "note" } }, ".redis.score", "must be a number"],
  [{ redis: { by: "v" } }, ".redis.by", "type counter"],
  [{ redis: { type: RedisType.INVALIDATE, ttl } }, ".redis.ttl", "nothing that could expire"],
  [{ redis: { ttl: { seconds: 0n } } }, ".redis.ttl", "above zero"],
  [{ redis: { ttl, expireAt: "04:00" } }, ".redis.expire_at", "not both"],
  [{ redis: { expireAt: "24:00" } }, ".redis.expire_at", "not a time"],
  [{ redis: { expireAt: "04:00", zone: "Mars/Base" } }, ".redis.zone", "unknown zone"],
  [{ redis: { zone: "UTC" } }, ".redis.zone", 'needs "expire_at"'],
  [{ exclude: ["id"] }, "", "has no key"],
])("check refuses %o", async (rule, field, words) => {
  const { target } = await redis.open();
  expect(await target.check([t.route(rule)])).toEqual([
    { field: `rules[0]${field}`, message: expect.stringContaining(words) },
  ]);
});

test("check warns of a policy that could evict the checkpoint", async () => {
  onTestFinished(async () => void (await redis.client.config("SET", "maxmemory", 0)));
  const { target } = await redis.open();
  await redis.client.config("SET", "maxmemory", "1gb", "maxmemory-policy", "volatile-lru");
  expect(await target.check([])).toEqual([]);
  await redis.client.config("SET", "maxmemory-policy", "allkeys-lru");
  expect(await target.check([])).toMatchObject([
    { warning: true, message: expect.stringContaining("allkeys-lru") },
  ]);
});

test("a binding is stale when a schema change alters what its rule writes", async () => {
  const { target } = await redis.start([]);
  const added = new TestTable({ id: INTEGER, v: INTEGER, note: TEXT, more: TEXT }, t.name);
  const retyped = new TestTable({ id: INTEGER, v: TEXT, note: TEXT }, t.name);
  const rules = [
    {},
    { exclude: ["v", "more"] },
    { redis: { value: "${v}" } },
    { redis: { member: "${note}" } },
  ];
  const stale = async (next: TestTable) => {
    const revisions = rules.map((rule) => ({
      route: next.route(rule),
      previous: t.route(rule),
      known: true,
    }));
    return (await target.bind(revisions)).map((binding) => binding.stale);
  };
  expect(await stale(added)).toEqual([true, false, false, false]);
  expect(await stale(retyped)).toEqual([true, false, true, false]);
});

test("the URL's path picks the database", async () => {
  await (
    await redis.start([[t, { redis: { key: "picked" } }]], { url: `${redis.server.url}/3` })
  ).commit([t.insert([1, 1, null])]);
  const third = redis.server.connect();
  await third.select(3);
  expect([await third.type("picked"), await redis.client.type("picked")]).toEqual(["string", "none"]);
  await expect(redis.open({ url: `${redis.server.url}/99` })).rejects.toMatchObject({
    code: "misconfigured",
  });
  await expect(redis.open({ url: `${redis.server.url}/cache` })).rejects.toMatchObject({
    code: "invalid-input",
  });
});

test("a wrong password or a missing privilege is misconfigured, and no error holds the password", async () => {
  await redis.client.acl(
    "SETUSER",
    "app",
    "on",
    ">s3cret/é",
    "~k:*",
    "+@read",
    "+@write",
    "+@scripting",
    "+@connection",
  );
  const as = (password: string) => ({
    url: redis.server.url.replace("//", `//app:${encodeURIComponent(password)}@`),
  });
  const error = await redis.open(as("s3cret")).catch((error) => error);
  expect(error).toMatchObject({ code: "misconfigured", message: expect.stringContaining("WRONGPASS") });
  expect(inspect(error, { depth: 9 })).not.toContain("s3cret");

  const { target } = await redis.open(as("s3cret/é"));
  expect(await target.check([])).toMatchObject([
    { server: true, message: expect.stringContaining("~_rowbridge:*") },
  ]);
  await redis.client.acl("SETUSER", "app", "~_rowbridge:*");
  expect(await target.check([])).toEqual([]);
  const lane = await redis.start([[t, { redis: { key: "${note}" } }]], as("s3cret/é"));
  await lane.commit([t.insert([1, 1, "k:1"])], "kept");
  await expect(lane.commit([t.update([1, 1, "k:1"], [1, 1, "other"])])).rejects.toMatchObject({
    code: "misconfigured",
  });
  expect(await redis.client.type("k:1")).toBe("string");
  expect(await redis.position()).toBe("kept");
});

test("TLS checks the authority and the host's name", async () => {
  const { key, cert } = makeCertificate("DNS:localhost");
  const port = await freePort();
  const server = await startRedis([
    "--tls-port",
    `${port}`,
    "--tls-cert-file",
    cert,
    "--tls-key-file",
    key,
    "--tls-auth-clients",
    "no",
  ]);
  onTestFinished(() => server.close());
  const ca = readFileSync(cert, "utf8");
  const [byName, byAddress] = [`rediss://localhost:${port}`, `rediss://127.0.0.1:${port}`];

  await expect(redis.open({ url: byName })).rejects.toMatchObject({ code: "misconfigured" });
  await expect(redis.open({ url: byAddress, tls: { ca, anyHost: false } })).rejects.toMatchObject({
    code: "misconfigured",
  });
  await expect(redis.open({ url: byAddress, tls: { ca: "", anyHost: true } })).rejects.toMatchObject({
    code: "misconfigured",
  });
  await redis.open({ url: byAddress, tls: { ca, anyHost: true } });
  const lane = await redis.start([[t, { redis: { key: "k", value: "${v}" } }]], {
    url: byName,
    tls: { ca, anyHost: false },
  });
  await lane.commit([t.insert([1, 5, null])]);
  expect(await server.connect().get("k")).toBe("5");
});
