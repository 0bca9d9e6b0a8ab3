import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";
import { describe, expect, test } from "vitest";
import { Format, type TopicWrite } from "../../lib/gen/rowbridge/config/v1/resources.js";
import { DATA, dataPath } from "../support/public-data.js";
import { MemoryTopics, parseExactly } from "./memory-topics.js";

async function replay(topic: Partial<TopicWrite>) {
  const topics = new MemoryTopics();
  const url = pathToFileURL(dataPath("captured/mysql-8.4.binlog")).href;
  await topics.follow(url, { source: { format: Format.BINLOG }, rules: [{ from: ["shop.kinds"], topic }] });
  return topics.of("shop.kinds").filter(({ value }) => value !== "");
}

function captured(name: string): string[] {
  return readFileSync(dataPath(`captured/${name}`), "utf8")
    .trim()
    .split("\n");
}

type Fields = Record<string, unknown>;

/** Removes only the differences that the manual lists. */
function debeziumRow(row: Fields | null) {
  return (
    row && {
      ...row,
      doc: row.doc && parseExactly(row.doc as string),
      single: row.single && Math.fround(row.single as number),
    }
  );
}

function canalValue(name: string, value: unknown) {
  if (typeof value !== "string") return value;
  if (name === "chinese" || name === "latin") return value === "" ? "" : "garbled by Canal";
  if (name === "padded") return value.padEnd(4, "\0");
  if (name === "price") return value.replace(/\.\d$/, "$&0");
  if (name === "twice") return Number(value);
  return name === "single" ? Math.fround(Number(value)) : value;
}

/** The fields of a protobuf message, by number. */
function fieldsOf(bytes: unknown): unknown[][] {
  const fields: unknown[][] = [];
  for (const reader = new BinaryReader(bytes as Uint8Array); reader.pos < reader.len;) {
    const [number, type] = reader.tag();
    (fields[number] ??= []).push(
      type === WireType.Varint ? Number(reader.int64()) : Buffer.from(reader.bytes()),
    );
  }
  return fields;
}

function packetRows(packet: Buffer) {
  const { 3: type, 5: body } = fieldsOf(packet);
  return fieldsOf(body![0])[2]!.flatMap((entry) => {
    const { 1: head, 2: entryType, 3: store } = fieldsOf(entry);
    const [header, change] = [fieldsOf(head![0]), fieldsOf(store![0])];
    return (change[12] ?? []).map((row) => ({
      types: [type, entryType, change[2]],
      header: [1, 4, 5, 6, 7, 8, 9, 11].map((number) => `${header[number]}`),
      images: [1, 2].map((image) =>
        fieldsOf(row)[image]?.map((column) => {
          const fields = fieldsOf(column);
          const [index, sqlType, name, isKey, updated, isNull] = [1, 2, 3, 4, 5, 6].map(
            (n) => `${fields[n] ?? 0}`,
          );
          const value = isNull === "1" ? null : canalValue(name!, `${fields[8] ?? ""}`);
          const mysqlType = `${fields[10]}`;
          return { index, name, isKey, updated, value, mysqlType, sqlType: value === null || sqlType };
        }),
      ),
    }));
  });
}

describe.runIf(DATA)("a binlog that real producers also read", () => {
  test("gives Debezium's messages", async () => {
    const comparable = (text: string) => {
      const message = parseExactly(text);
      return {
        ...message,
        ...{ before: debeziumRow(message.before), after: debeziumRow(message.after) },
        source: { ...message.source, file: "", thread: null },
        ...{ ts_ms: 0, ts_us: 0, ts_ns: 0 },
        order: [Object.keys(message), Object.keys(message.source)],
      };
    };
    const ours = await replay({});
    expect(ours.map(({ value }) => comparable(value))).toEqual(captured("debezium.jsonl").map(comparable));
  });

  test("gives Debezium's schemas, with the declared types added", async () => {
    const schemaOf = (text: string) =>
      JSON.parse(text, (name, value) => {
        if (name.startsWith("__debezium.source.column.")) return undefined;
        return name === "parameters" && Object.keys(value).length === 0 ? undefined : value;
      }).schema;
    const ours = await replay({ schema: true });
    expect(ours.map(({ value }) => schemaOf(value))).toEqual(
      captured("debezium-with-schema.jsonl").map(schemaOf),
    );
    expect(JSON.parse(ours[0]!.key)).toMatchObject({
      schema: {
        name: "db1.shop.kinds.Key",
        fields: [{ field: "id", parameters: { "__debezium.source.column.type": "BIGINT UNSIGNED" } }],
      },
      payload: { id: 1 },
    });
  });

  test("gives the text forms that Flink reads", async () => {
    expect(JSON.parse((await replay({ textValues: true }))[0]!.value).after).toMatchObject({
      price: "19.90",
      day: "2024-02-29",
      span: "12:34:56.789012",
      moment: "2024-03-10 02:30:00",
      moment6: "2024-02-29 23:59:59.999999",
      stamp: "2024-11-03 05:30:00.120Z",
    });
  });

  test("gives Canal's flat messages, but for the key change", async () => {
    const rowsOf = (text: string) => {
      const message = JSON.parse(text, canalValue);
      const { data, old, type, database, table, es, pkNames, isDdl, sql } = message;
      const { mysqlType } = JSON.parse(text);
      const rest = { database, table, es, pkNames, isDdl, sql, mysqlType, order: Object.keys(message) };
      return ((data ?? []) as Fields[]).flatMap((row, place) => {
        const changed = old && Object.entries(old[place]).filter(([name, value]) => value !== row[name]);
        if (!old?.[place].id) return [{ ...rest, type, row, changed }];
        return [
          { ...rest, type: "DELETE", row: { ...row, ...old[place] }, changed: null },
          { ...rest, type: "INSERT", row, changed: null },
        ];
      });
    };
    const ours = await replay({ format: Format.CANAL_JSON, zone: "Asia/Shanghai" });
    const theirs = captured("canal.jsonl");
    expect(ours.flatMap(({ value }) => rowsOf(value))).toEqual(theirs.flatMap(rowsOf));
    expect(JSON.parse(ours[0]!.value).sqlType).toEqual(JSON.parse(theirs[0]!).sqlType);
    expect(JSON.parse(ours[0]!.value).data[0]).toMatchObject({ chinese: "仓库", latin: "café" });
    expect(ours.map(({ key }) => key).join("")).toBe("");
  });

  test("gives Canal's packets", async () => {
    const messages = await replay({ format: Format.CANAL_PROTOBUF, zone: "Asia/Shanghai" });
    const ours = messages.flatMap(({ bytes }) => packetRows(bytes));
    const theirs = captured("canal-protobuf.base64").flatMap((line) =>
      packetRows(Buffer.from(line, "base64")),
    );
    const moved = theirs.findIndex(({ images }) => images[1]?.[0]!.value === "50");
    expect(ours.splice(moved, 2).map(({ images }) => images.map((image) => image?.[0]!.value))).toEqual([
      ["5", undefined],
      [undefined, "50"],
    ]);
    expect(ours).toEqual(theirs.toSpliced(moved, 1));
  });

  test("gives Maxwell's forms", async () => {
    const ours = await replay({ format: Format.MAXWELL_JSON });
    expect(ours[0]!.key).toBe('{"database":"shop","table":"kinds","pk.id":1}');
    expect(ours[0]!.value).toContain('"price":19.90,');
    expect(parseExactly(ours[0]!.value)).toMatchObject({
      ...{ database: "shop", table: "kinds", type: "insert", ts: 1798749240, primary_key_columns: ["id"] },
      data: {
        ...{ big: "9007199254740993n", raw: "AP+A", stamp: "2024-11-03 05:30:00.120", size: "m" },
        ...{ tags: ["red", "blue"], doc: { text: "é" }, place: "POINT (1.5 -2)" },
      },
    });
    expect(JSON.parse(ours[6]!.value).old).toEqual({ price: null, words: null });
  });
});
