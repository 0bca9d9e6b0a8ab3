import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Kysely, SqliteDialect } from "kysely";
import Database from "libsql";
import { beforeEach, expect, test } from "vitest";
import { SealedAlert } from "../../../lib/gen/rowbridge/config/v1/alerts.js";
import { ParkedRow } from "../../../lib/gen/rowbridge/config/v1/config.js";
import { Pipeline } from "../../../lib/gen/rowbridge/config/v1/resources.js";
import { scratchFolder } from "../../../tools/servers/process.js";
import { migrate, STORE_FORMAT } from "./migrations.js";
import { MAX_PARKED_ROWS, ParkedStore } from "./parked-store.js";
import { ResourceStore } from "./resource-store.js";
import { RevisionStore } from "./revision-store.js";
import { openSqlite } from "./sqlite.js";

const NAMESPACE = "namespaces/default";
const name = `${NAMESPACE}/pipelines/p`;
const rules = [{ from: ["库.表"], where: 'a == "\0😀"', redis: { ttl: { seconds: 2n ** 40n, nanos: 1 } } }];
const pipeline = {
  ...Pipeline.create({ name, rules, paused: true, source: { snapshot: false } }),
  owner: "5",
};
const rows = (from, to, after = "") =>
  Array.from({ length: to - from }, (_, index) => ParkedRow.create({ id: `\0${from + index}`, after }));

let db;
beforeEach(async () => {
  db = await openSqlite(join(scratchFolder("store"), "config.db"));
  return () => db.destroy();
});

test("a resource comes back exactly", async () => {
  await new ResourceStore(db).update(NAMESPACE, (draft) => draft.pipelines.set(name, pipeline));
  expect((await new ResourceStore(db).read(NAMESPACE)).pipeline(name)).toEqual(pipeline);
});

test("an edit that fails part of the way writes nothing", async () => {
  const store = new ResourceStore(db);
  const edit = (draft) => draft.pipelines.set(name, pipeline).set(`${name}2`, { ...pipeline, state: 99 });
  await expect(store.update(NAMESPACE, edit)).rejects.toThrow("99");
  expect((await store.read(NAMESPACE)).pipelines.size).toBe(0);
});

test("a watch misses no change made while its reader is busy", async () => {
  const store = new ResourceStore(db);
  const end = new AbortController();
  const sizes = [];
  for await (const { pipelines } of store.watch(NAMESPACE, end.signal)) {
    if (sizes.push(pipelines.size) === 2) end.abort();
    else await store.update(NAMESPACE, (draft) => draft.pipelines.set(name, pipeline));
  }
  expect(sizes).toEqual([0, 1]);
});

test("migrating again changes nothing, and a newer store is refused", async () => {
  await migrate(db, "sqlite");
  expect(await db.selectFrom("store_format").selectAll().execute()).toHaveLength(STORE_FORMAT);
  await db.insertInto("store_format").values({ version: 99 }).execute();
  await expect(migrate(db, "sqlite")).rejects.toThrow(
    `the store has format 99, and this Rowbridge reads up to ${STORE_FORMAT}`,
  );
});

test("a store of format 1 opens whole, and its pipelines get a first revision", async () => {
  const old = new Kysely({ dialect: new SqliteDialect({ database: new Database(":memory:") }) });
  await migrate(old, "sqlite", 1);
  const body = JSON.stringify(Pipeline.toJSON(pipeline));
  await old
    .insertInto("resources")
    .values({ name, namespace: NAMESPACE, collection: "pipelines", owner: "5", body })
    .execute();
  await old
    .insertInto("parked_rows")
    .values({ pipeline: name, id_hash: "h", size: 10, body: '{"id":"1"}' })
    .execute();
  await migrate(old, "sqlite");
  expect((await new ResourceStore(old).read(NAMESPACE)).pipeline(name)).toEqual(pipeline);
  expect((await new ParkedStore(old).list(name, 0, 9)).rows).toMatchObject([{ id: "1" }]);
  expect((await new RevisionStore(old).list(name, 9, 9)).revisions).toMatchObject([
    { number: 1, pipeline: { rules } },
  ]);
});

test("a store of format 2 opens whole, and then has a format that readers without alerts refuse", async () => {
  const old = new Kysely({ dialect: new SqliteDialect({ database: new Database(":memory:") }) });
  await migrate(old, "sqlite", 2);
  await new ResourceStore(old).update(NAMESPACE, (draft) => draft.pipelines.set(name, pipeline));
  await migrate(old, "sqlite");
  const alert = { ...SealedAlert.create({ alert: { kind: "slack" }, seal: Buffer.of(0, 255) }), owner: "" };
  await new ResourceStore(old).update(NAMESPACE, (draft) => draft.alerts.set(`${NAMESPACE}/alerts/a`, alert));
  const { pipelines, alerts } = await new ResourceStore(old).read(NAMESPACE);
  expect([...pipelines.values(), ...alerts.values()]).toEqual([pipeline, alert]);
  expect(await old.selectFrom("store_format").selectAll().execute()).toContainEqual({ version: 3 });
});

test("a namespace too large for a watch is refused", async () => {
  const large = { ...pipeline, checkpoint: "x".repeat(2 ** 20) };
  const fill = (draft) =>
    Array.from({ length: 33 }, (_, index) => draft.pipelines.set(`${name}${index}`, large));
  await expect(new ResourceStore(db).update(NAMESPACE, fill)).rejects.toThrow("at most 32 MiB");
});

test("a file that is no store is refused by name", async () => {
  const path = join(scratchFolder("store"), "config.db");
  writeFileSync(path, "not a database ".repeat(100));
  await expect(openSqlite(path)).rejects.toThrow(`can't open the store ${path}`);
});

test("a parked row is stored once, and a call past the limit stores nothing", async () => {
  const parked = new ParkedStore(db);
  await parked.add(name, [...rows(0, MAX_PARKED_ROWS - 300), ...rows(0, 5)]);
  await expect(parked.add(name, rows(-301, 0))).rejects.toThrow("at most 10000 parked rows");
  await parked.add(name, rows(-300, 10));
  await parked.add(name, rows(0, 10));
  await parked.add(`${name}2`, rows(0, 1));
  expect(await parked.purge(name)).toBe(MAX_PARKED_ROWS);
  expect(await parked.counts(NAMESPACE)).toEqual(new Map([[`${name}2`, 1]]));
});

test("pages of parked rows are bounded in bytes, and hold at least one", async () => {
  const parked = new ParkedStore(db);
  const all = [...rows(0, 1, "x".repeat(3_000_000)), ...rows(1, 4, "y".repeat(900_000))];
  await parked.add(name, all);
  const pages = [];
  for (let after = 0; after !== undefined; after = pages.at(-1).next)
    pages.push(await parked.list(name, after, 100));
  expect(pages.map((page) => page.rows.length)).toEqual([1, 2, 1]);
  expect(pages.flatMap((page) => page.rows)).toEqual(all);
});
