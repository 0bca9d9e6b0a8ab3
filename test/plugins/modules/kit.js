// One small piece of each kind. Tests copy it to a folder where no Rowbridge is installed.
import { appendFileSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import {
  Decimal,
  fieldsOf,
  jsonRowEncoder,
  PLAIN_DIALECT,
  RowbridgeError,
  ValuesRow,
} from "rowbridge/plugin";

const TEXT = { kind: "text", storage: "varying", length: 400, charset: "utf8mb4" };
const ID = { kind: "integer", bits: 32, unsigned: false };
const POLL_MS = 50;
const NOTES = {
  database: "journal",
  name: "notes",
  columns: [
    { id: 0, name: "id", type: ID, nullable: false },
    { id: 1, name: "title", type: TEXT, nullable: true },
  ],
  indexes: [{ name: "PRIMARY", kind: "primary", parts: [{ name: "id" }] }],
  encoding: { charset: "utf8mb4" },
};

const linesOf = (path) => readFileSync(path, "utf8").split("\n").slice(0, -1);

/** A file of `id title` lines is the log of one table, and an `id` alone is a delete. */
function journal(path, signal) {
  const replay = () => {
    const rows = new Map();
    const changes = linesOf(path).map((line) => {
      if (line === "torn") throw new TypeError("the journal is torn");
      const [id, title] = line.split(" ");
      const [before, after] = [rows.get(id), title && new ValuesRow(NOTES.columns, [BigInt(id), title])];
      if (after) rows.set(id, after);
      else rows.delete(id);
      return { table: NOTES, kind: !after ? "delete" : before ? "update" : "insert", before, after };
    });
    return { rows: [...rows.values()], changes };
  };
  let done = -1;
  return {
    serverIdentity: "",
    tables: {
      estimateRows: async () => replay().rows.length,
      async readChunk() {
        const { rows, changes } = replay();
        return { rows, bytes: 0, cursor: undefined, end: changes.length };
      },
    },
    inspect: async () => ({ findings: [], tables: [NOTES] }),
    async *read(position) {
      let at = position === "" ? linesOf(path).length : Number(position);
      const batch = (more) => {
        const empty = { changes: [], tableEvents: [], parts: new Map(), bytes: 0, echo: false };
        return { ...empty, position: `${at}`, loggedAt: Date.now(), ...more };
      };
      yield batch();
      if (position === "") yield batch({ tableEvents: [{ kind: "found", table: NOTES }] });
      for (; ; await sleep(POLL_MS, undefined, { signal })) {
        const changes = replay().changes.slice(at);
        at += changes.length;
        yield batch({ changes, echo: changes.length === 0 });
        done = at;
      }
    },
    end: async () => linesOf(path).length,
    async reach(mark) {
      while (done < mark) await sleep(POLL_MS, undefined, { signal });
    },
    describe: (position) => `line ${position}`,
  };
}

/** A file is a topic of one partition, with a message to a line. */
function spool(path) {
  const message = (line, offset) => ({
    where: () => `line ${offset + 1}`,
    cursor: () => `${offset}`,
    value: Buffer.from(line),
  });
  return {
    inspect: async () => [],
    partitions: async () => [{ topic: "lines", id: "0" }],
    feed: async (_, signal) => ({
      place: "the spool",
      cursorAt: async () => "0",
      end: async () => `${linesOf(path).length}`,
      isAtOrPast: (cursor, other) => Number(cursor) >= Number(other),
      acknowledge() {},
      async *read(cursor) {
        for (let at = Number(cursor); ; await sleep(POLL_MS, undefined, { signal })) {
          const messages = linesOf(path).map(message).slice(at);
          at += messages.length;
          yield { messages, next: `${at}`, isAtEnd: true };
        }
      },
    }),
  };
}

export default {
  name: "kit",
  connectors: {
    journal: {
      readsTables: true,
      openSource: async ({ pipeline }, { signal }) => journal(pipeline.source.options[0].value, signal),
    },
    spool: {
      port: 7,
      tls: true,
      async openQueue({ source, pipeline }) {
        if (source.password !== "open/sesame") throw new Error(`the password ${source.password} is wrong`);
        if (source.addresses[0].port !== 7 || !source.tls) throw new Error("the URL was misread");
        return spool(pipeline.source.options[0].value);
      },
    },
  },
  formats: {
    /** `+{row}` or `-{row}`. */
    signed: {
      reader: () => (value) => {
        const [isDelete, row] = [value[0] === 0x2d, fieldsOf(JSON.parse(value.subarray(1)))];
        const images = isDelete ? { kind: "delete", before: row } : { kind: "insert", after: row };
        return [
          { ...images, table: { database: "bus", name: "items" }, key: ["id"], dialect: PLAIN_DIALECT },
        ];
      },
      writer(route) {
        const [row, key] = [route.columns, route.key.map((place) => route.columns[place])].map(
          jsonRowEncoder,
        );
        return {
          bundles: false,
          hasTombstones: false,
          key: (image, out) => (key(image, out), 0),
          value({ before, after }, out) {
            out.utf8(after ? "+" : "-");
            row(after ?? before, out);
          },
        };
      },
    },
  },
  transforms: {
    /** Leaves out drafts, and fails on poison. */
    slug: ({ options }) => ({
      reads: ["title"],
      writes: [
        { name: "slug", type: TEXT, nullable: false },
        { name: "title", type: TEXT },
      ],
      apply({ title }) {
        if (title === "poison") throw new TypeError("that is poison");
        if (title.startsWith("draft")) return null;
        return { slug: `${options.get("prefix") ?? ""}${title}`, title: title.toUpperCase() };
      },
    }),
  },
  functions: {
    cents: {
      takes: ["integer"],
      returns: { kind: "decimal", precision: 12, scale: 2 },
      call(count) {
        if (count === 13n) throw new RowbridgeError("bad-row", "that is unlucky");
        return new Decimal(count, 2);
      },
    },
  },
  alertChannels: {
    logbook: {
      check: ({ options }) => (options.file ? [] : [{ field: "options", message: "it needs a file" }]),
      send: async (message, { options, secret }) =>
        appendFileSync(options.file, `${JSON.stringify({ secret, ...message })}\n`),
    },
  },
};
