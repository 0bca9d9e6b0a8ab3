import { appendFileSync, writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { pino } from "pino";
import { expect, test } from "vitest";
import { Format, OnError } from "../../lib/gen/rowbridge/config/v1/resources.js";
import { connectors } from "../../services/sink-writer/connectors.js";
import { Lane } from "../../services/sink-writer/lane/lane.js";
import { canal, canalDdl, debezium, memoryFeed, partitionSpec, typesOf } from "../support/memory-feed.js";
import { rowbridge } from "../support/rowbridge.js";
import { eventually, Scene, useServers } from "../support/scene.js";
import { fromFiles, linesOf, messageFile } from "./message-files.js";

const servers = useServers();

function row(values: Record<string, number>, type = "INSERT", rest = {}): object {
  const each = (make) =>
    Object.fromEntries(Object.entries(values).map(([name, value]) => [name, make(value)]));
  return canal(
    type,
    each(() => "int"),
    [each(String)],
    rest,
  );
}

/** Runs one partition's lane from its checkpoint to the end of its messages. Gives its error. */
async function runLane(scene: Scene, id: string, messages, { format = Format.CANAL_JSON, ...reading } = {}) {
  const target = `${servers.target.url}/${scene.copyDb}`;
  const spec = partitionSpec(format, memoryFeed(messages), { id, target, isAlone: false, ...reading });
  const lane = new Lane(spec, {
    connectors,
    log: pino({ enabled: false }),
    park: async () => {},
    onChange() {},
  });
  lane.start();
  await eventually(async () => expect(lane.status().caughtUp || lane.status().error).toBeTruthy());
  await lane.stop();
  return lane.status().error?.message;
}

const table = (scene: Scene) => scene.target("SELECT * FROM t ORDER BY id");

test("F5: a column that comes before its DDL is added, and older rows and the DDL do it no harm", async () => {
  const scene = await Scene.open(servers);
  const first = [row({ id: 1 }), canalDdl("ALTER", "ALTER TABLE t ADD w INT NOT NULL"), row({ id: 3, w: 3 })];
  expect(await runLane(scene, "1", [row({ id: 2, w: 1 })])).toBeUndefined();
  expect(await runLane(scene, "0", first)).toBeUndefined();
  expect(await runLane(scene, "2", [row({ id: 4 }), row({ id: 5, w: 5 }), row({ id: 6 })])).toBeUndefined();
  expect((await table(scene)).filter(({ id }) => [2, 3, 5].includes(id as number))).toEqual([
    { id: 2, w: 1 },
    { id: 3, w: 3 },
    { id: 5, w: 5 },
  ]);
  expect(await table(scene)).toHaveLength(6);
});

test("F5: a RENAME COLUMN that comes late loses no value", async () => {
  const scene = await Scene.open(servers);
  const first = [row({ id: 1, v: 1 }), canalDdl("ALTER", "ALTER TABLE t RENAME COLUMN v TO w")];
  expect(await runLane(scene, "0", first.slice(0, 1))).toBeUndefined();
  expect(await runLane(scene, "1", [row({ id: 2, w: 2 })])).toBeUndefined();
  expect(await runLane(scene, "0", [...first, row({ id: 3, w: 3 })])).toBeUndefined();
  expect((await table(scene)).map(({ v, w }) => w ?? v)).toEqual([1, 2, 3]);
});

test("Canal's DDL renames, drops, fills in defaults and empties", async () => {
  const scene = await Scene.open(servers);
  const messages = [
    canalDdl("CREATE", "CREATE TABLE t (id INT PRIMARY KEY, v INT, gone INT)"),
    row({ id: 9, v: 9, gone: 9 }),
    canalDdl("TRUNCATE", "TRUNCATE t"),
    row({ id: 1, v: 1, gone: 1 }),
    canalDdl(
      "ALTER",
      "ALTER TABLE t RENAME COLUMN v TO w, DROP gone, ADD a INT DEFAULT 7, ADD b INT NOT NULL",
    ),
    row({ id: 2, w: 2, a: 2, b: 2 }),
    row({ id: 2, w: 3 }, "UPDATE", { old: [{ w: "2" }] }),
  ];
  expect(await runLane(scene, "0", messages, { isAlone: true } as object)).toBeUndefined();
  expect(await table(scene)).toEqual([
    { id: 1, w: 1, a: 7, b: 0 },
    { id: 2, w: 3, a: 2, b: 2 },
  ]);
});

test("F3: types and the key come from the target, through renames, and again when a column appears", async () => {
  const scene = await Scene.open(servers);
  await scene.target("CREATE TABLE t (id INT PRIMARY KEY, cost DECIMAL(6,2))");
  const columns = [{ name: "*" }, { name: "cost", value: "price" }];
  const reading = { format: Format.DEBEZIUM_JSON, rule: { columns, exclude: ["price"] } };
  const messages = [
    debezium("u", null, { id: 1, price: "z8c=" }),
    debezium("c", null, { id: 2, price: null, day: 19782 }),
  ];
  expect(await runLane(scene, "0", messages, reading)).toBe(
    'topic t, offset 1: d.t has a column "day" with no type',
  );
  await scene.target("ALTER TABLE t ADD day DATE");
  expect(await runLane(scene, "0", messages, reading)).toBeUndefined();
  expect(await scene.target("SELECT id, cost, CAST(day AS CHAR) AS day FROM t")).toEqual([
    { id: 1, cost: "-123.45", day: null },
    { id: 2, cost: null, day: "2024-02-29" },
  ]);
});

test("F4: a change with no old row still takes its row out of a filtered target", async () => {
  const scene = await Scene.open(servers);
  const rule = { ...typesOf({ id: "int", v: "int" }), where: "v > 0" };
  const keyed = (op, id, after) => [{ id }, debezium(op, null, after && { id, ...after })];
  const messages = [1, 2, 3].map((id) => keyed("u", id, { v: 1 }));
  const reading = { format: Format.DEBEZIUM_JSON, rule };
  expect(await runLane(scene, "0", messages, reading)).toBeUndefined();
  messages.push(keyed("u", 1, { v: 0 }), keyed("d", 2, null));
  expect(await runLane(scene, "0", messages, reading)).toBeUndefined();
  expect(await table(scene)).toEqual([{ id: 3, v: 1 }]);
});

test("a value that the message leaves out stops its row, or parks it, and is never written as NULL", async () => {
  const scene = await Scene.open(servers);
  const keyed = (op, v) => [{ id: 1 }, debezium(op, null, { id: 1, v }, "postgresql")];
  const messages = [keyed("c", "long"), keyed("u", "__debezium_unavailable_value")];
  const reading = { format: Format.DEBEZIUM_JSON, rule: typesOf({ id: "int", v: "text" }) };
  expect(await runLane(scene, "0", messages.slice(0, 1), reading)).toBeUndefined();
  expect(await runLane(scene, "0", messages, reading)).toMatch(/id=1.*leaves out the value of column "v"/);
  const parking = { ...reading, pipeline: { onError: OnError.PARK } };
  expect(await runLane(scene, "0", messages, parking)).toBeUndefined();
  expect(await table(scene)).toEqual([{ id: 1, v: "long" }]);
});

test("F2: Canal reaches Redis through a filter that compares numbers", async () => {
  const scene = await Scene.open(servers);
  const path = messageFile([
    ...[10, 9, 11].map((n, id) => row({ id, n })),
    row({ id: 2, n: 2 }, "UPDATE", { old: [{ n: "11" }] }),
  ]);
  const rules = [{ from: "d.t", where: "n > 9", redis: { key: `${scene.db}:t:\${id}` } }];
  fromFiles(scene, { [scene.cache]: { format: "canal-json", path, rules, target: "redis" } });
  await scene.catchUp();
  expect(await scene.cached()).toEqual({ 0: { id: 0, n: 10 } });
});

test("a file carries on after its last message, however it is saved, and another is read from its start", async () => {
  const scene = await Scene.open(servers);
  const path = messageFile([row({ id: 1 })]);
  const rules = [{ from: "d.t", table: { mode: "insert" } }];
  const run = (file: string) =>
    fromFiles(scene, { file: { format: "canal-json", path: file, rules } }).runUntilCaughtUp();
  appendFileSync(path, '{"data":[');
  const stopped = await run(path);
  expect(stopped.code).not.toBe(0);
  expect(stopped.stderr).toContain("messages.jsonl, line 2 can't be read: its JSON ends early");

  writeFileSync(path, `\ufeff${linesOf([row({ id: 1 }), " ", row({ id: 2 })]).replaceAll("\n", "\r\n")}`);
  expect(await run(path)).toMatchObject({ code: 0 });
  writeFileSync(
    `${path}.gz`,
    gzipSync(
      linesOf([3, 4, 5].map((id) => row({ id })))
        .replace("\n", "\r")
        .trim(),
    ),
  );
  expect(await run(`${path}.gz`)).toMatchObject({ code: 0 });
  expect((await table(scene)).map(({ id }) => id)).toEqual([1, 2, 3, 4, 5]);
});

test("a bad line is parked, and the rest go through", async () => {
  const scene = await Scene.open(servers);
  const path = messageFile([row({ id: 1 }), "oops", row({ id: 2 })]);
  const running = await fromFiles(scene, {
    file: { format: "canal-json", path, rules: [{ from: "d.t" }], on_error: "park" },
  }).start();
  await running.waitForCaughtUp();
  expect(await table(scene)).toEqual([{ id: 1 }, { id: 2 }]);
  expect((await running.command("parked", "file")).stdout).toContain("messages.jsonl, line 2");
});

test("check names a missing file, and the line of a type that is none", async () => {
  const scene = await Scene.open(servers);
  const { file } = fromFiles(scene, {
    lost: { format: "canal-json", path: `${messageFile([])}.lost`, rules: [{ from: "d.t" }] },
    typed: { format: "maxwell-json", path: messageFile([]), rules: [{ from: "d.t", types: { n: "monee" } }] },
  });
  const { code, stdout, stderr } = await rowbridge(["check", file]);
  expect(code).not.toBe(0);
  expect(stdout + stderr).toMatch(/\.lost can't be read: ENOENT/);
  expect(stdout + stderr).toMatch(/rowbridge\.yaml:\d+.*"monee" is not a MySQL type/);
});
