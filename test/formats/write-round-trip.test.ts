import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import fc from "fast-check";
import type { RowDataPacket } from "mysql2/promise";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Format, type TopicWrite } from "../../lib/gen/rowbridge/config/v1/resources.js";
import { connectors } from "../../services/sink-writer/connectors.js";
import { geometryText } from "../../services/sink-writer/formats/maxwell/write-geometry.js";
import type { Change } from "../../services/sink-writer/rows/row.js";
import { findColumn, type ColumnType, type TableSchema } from "../../services/sink-writer/rows/schema.js";
import { compileRoute } from "../../services/sink-writer/rules/compile-route.js";
import { openQueueTarget } from "../../services/sink-writer/targets/queue/queue-target.js";
import { scratchFolder } from "../../tools/servers/process.js";
import { callOf } from "../values/calls.js";
import { decodeAll, LoggingServer } from "../values/logging-server.js";
import { anyColumn } from "../values/random-columns.js";
import { RUNS } from "../values/runs.js";
import { MemoryTopics, parseExactly, specOf } from "./memory-topics.js";

const ROWS = 6;
const TEXT: ColumnType = { kind: "text", storage: "large", length: 2 ** 24, charset: "utf8mb4" };
const samples: { table: TableSchema; changes: Change[] }[] = [];
let server: LoggingServer;

beforeAll(async () => {
  server = await LoggingServer.start("mariadb");
  const column = fc.noBias(anyColumn(server.facts, ["utf8mb4", "latin1", "gbk"]));
  const tables = fc.tuple(fc.array(column, { minLength: 1, maxLength: 24, size: "max" }), fc.nat());
  for (const [types, seed] of fc.sample(tables, RUNS)) {
    const created = await server.create(types);
    const table: TableSchema = {
      ...created,
      indexes: [{ name: "PRIMARY", kind: "primary", parts: [{ name: "id" }] }],
    };
    const values = types.map(({ values }, place) =>
      fc.sample(fc.option(values, { nil: "NULL", freq: 8 }), { seed: seed + place, numRuns: ROWS }),
    );
    const rows = Array.from({ length: ROWS }, (_, id) => `(${id}, ${values.map((list) => list[id])})`);
    const assignments = values.flatMap((list, place) => (place % 2 ? [] : [`c${place + 1} = ${list[0]}`]));
    const events = await server.logged(
      `INSERT IGNORE INTO ${table.name} VALUES ${rows}; UPDATE IGNORE ${table.name} SET ${assignments};
       DELETE FROM ${table.name} WHERE id = 1`,
    );
    samples.push({ table, changes: decodeAll(events, table) });
  }
});
afterAll(() => server.close());

async function throughMessages(topic: Partial<TopicWrite>, { table, changes }: (typeof samples)[number]) {
  const path = join(scratchFolder("messages"), "messages");
  const format = topic.format ?? Format.DEBEZIUM_JSON;
  const spec = specOf(pathToFileURL(path).href, {
    source: { format, zone: topic.zone },
    rules: [{ from: ["shop.*"], topic }],
  });
  const topics = new MemoryTopics();
  const target = await openQueueTarget(spec, topics);
  const route = compileRoute(spec.pipeline.rules[0]!, "rules[0]", table);
  const [binding] = await target.bind([{ route, previous: undefined, known: false }]);
  const destination = { name: "", generation: 0, marking: false };
  await target
    .prepare(changes.map((change) => ({ ...change, binding: binding!, destination, change })))
    .commit({ position: "", parts: new Map() }, async (rows) =>
      expect(rows.map(({ message }) => message)).toEqual([]),
    );
  const encoding = format === Format.CANAL_PROTOBUF ? "base64" : "utf8";
  writeFileSync(path, topics.messages.map(({ bytes }) => `${bytes.toString(encoding)}\n`).join(""));

  const halt = new AbortController();
  const isMaxwell = format === Format.MAXWELL_JSON;
  const knownType = (type: ColumnType) => (isMaxwell && type.kind === "geometry" ? TEXT : type);
  const known = {
    types: new Map(table.columns.map(({ name, type }) => [name, knownType(type)])),
    key: ["id"],
  };
  const isTyped = topic.schema || format === Format.CANAL_JSON || format === Format.CANAL_PROTOBUF;
  const source = await connectors.openSource(spec, {
    signal: halt.signal,
    knownColumns: async () => (isTyped ? undefined : known),
  });
  const read: Change[] = [];
  try {
    for await (const batch of source.read("", new Map())) read.push(...batch.changes);
  } finally {
    halt.abort();
  }
  return read;
}

/** Maxwell embeds JSON, which keeps neither its spacing nor its `null` apart from NULL. */
function embedded(call: string): unknown {
  return call.startsWith("json ") ? parseExactly(call.slice(5)) : call === "null" ? null : call;
}

test.each<[string, Partial<TopicWrite>]>([
  ["debezium-json", {}],
  ["debezium-json with its schema", { schema: true }],
  ["debezium-json with text values", { textValues: true }],
  ["canal-json", { format: Format.CANAL_JSON, zone: "+08:00" }],
  ["canal-protobuf", { format: Format.CANAL_PROTOBUF }],
  ["maxwell-json", { format: Format.MAXWELL_JSON }],
])("random tables come back from %s with every value", async (_, topic) => {
  for (const sample of samples) {
    const values = ({ table, kind, before, after }: Change) =>
      [before, after].flatMap((row) =>
        sample.table.columns.map(({ name, type }) => {
          // It comes back as text, which the last test checks.
          if (topic.format === Format.MAXWELL_JSON && type.kind === "geometry") return {};
          const call = row ? callOf(row, findColumn(table.columns, name)) : "none";
          return {
            [`${kind} ${name} ${type.kind}`]: topic.format === Format.MAXWELL_JSON ? embedded(call) : call,
          };
        }),
      );
    expect(sample.changes.length).toBeGreaterThan(ROWS);
    expect((await throughMessages(topic, sample)).flatMap(values)).toEqual(sample.changes.flatMap(values));
  }
});

test.each([
  "POINT (1.5 -2e-9)",
  "SRID=4326;LINESTRING (0 0, 1 1)",
  "POLYGON ((0 0, 9 0, 9 9, 0 0), (2 1, 3 1, 3 2, 2 1))",
  "MULTIPOINT ((1 2), (3 4))",
  "MULTILINESTRING ((0 0, 1 1), (2 2, 3 3))",
  "MULTIPOLYGON (((0 0, 9 0, 9 9, 0 0)))",
  "GEOMETRYCOLLECTION (POINT (1 2), LINESTRING (0 0, 1 1))",
  "GEOMETRYCOLLECTION EMPTY",
])("Maxwell's text for the server's %s is the same", async (text) => {
  const [, srid = 0, shape] = /^(?:SRID=(\d+);)?(.*)/.exec(text)!;
  // Every server takes a MULTIPOINT without the inner parentheses.
  const accepted = shape!.startsWith("MULTIPOINT") ? "MULTIPOINT (1 2, 3 4)" : shape;
  const sql = "SELECT HEX(ST_GeomFromText(?, ?)) AS hex";
  const [[row]] = await server.connection.query<RowDataPacket[]>(sql, [accepted, Number(srid)]);
  const bytes = Buffer.from(row!.hex, "hex");
  expect(geometryText(bytes)).toBe(text);
  expect(() => geometryText(bytes.subarray(0, -1))).toThrow("malformed");
});
