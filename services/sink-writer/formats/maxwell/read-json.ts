import type { ChangeKind } from "../../rows/row.js";
import type { ColumnType } from "../../rows/schema.js";
import { quoted, unreadable } from "../reading/fields.js";
import { Outline, parseObject } from "../reading/json-parser.js";
import {
  keyNames,
  repeatedIn,
  type Decoder,
  type Dialect,
  type Reader,
  type RowReport,
} from "../reading/reader.js";
import { bytesDecoder, labelCheck, plainDecoder, writeJson, writeText } from "../reading/scalars.js";
import { geometryOf } from "./read-geometry.js";

const KINDS = new Map<string, ChangeKind>([
  ["insert", "insert"],
  ["update", "update"],
  ["delete", "delete"],
  ["bootstrap-insert", "copy"],
]);
const DDL = /^(table|database)-(create|alter|drop)$/;
const ROWLESS = new Set(["bootstrap-start", "bootstrap-complete", "heartbeat"]);

const dialect: Dialect = { columns: [], declared: () => undefined, decoder };

export function maxwellJsonReader(): Reader {
  const outline = new Outline({
    data: new Outline(),
    old: new Outline(),
    primary_key_columns: keyNames("primary_key_columns"),
  });
  return (value) => {
    const message = parseObject(value, outline);
    const type = message.requiredText("type");
    const kind = KINDS.get(type);
    if (!kind) {
      if (ROWLESS.has(type)) return [];
      if (!DDL.test(type)) throw unreadable(`its "type" is ${quoted(type)}, which is not one of Maxwell's`);
      return [{ kind: "ddl", database: message.text("database") ?? "", sql: message.text("sql") ?? "" }];
    }
    const row = message.object("data");
    if (!row) throw unreadable('it has no "data"');
    const table = { database: message.requiredText("database"), name: message.requiredText("table") };
    const seconds = message.number("ts");
    const key = repeatedIn<string[]>(message, "primary_key_columns");
    const before = kind === "delete" ? row : kind === "update" ? message.object("old") : undefined;
    const after = kind === "delete" ? undefined : row;
    const commit: RowReport["commit"] = () => ({
      transaction: (message.cell("gtid") ?? message.cell("xid"))?.toString(),
    });
    return [
      {
        kind,
        table,
        time: seconds && seconds * 1000,
        commit,
        dialect,
        key,
        before,
        after,
        isSparse: !!before,
      },
    ];
  };
}

function decoder(type: ColumnType): Decoder {
  switch (type.kind) {
    case "set": {
      const [fromText, isKnown] = [plainDecoder(type), labelCheck("set", type.labels)];
      return (cell, sink) => {
        if (cell.kind !== "nested") return fromText(cell, sink);
        const labels = JSON.parse(cell.toString()) as unknown;
        const isList = Array.isArray(labels) && labels.every((label) => typeof label === "string");
        if (!isList || !(type.doubtfulLabels?.length || isKnown(labels.join()))) {
          throw cell.isNot("a list of its SET's labels");
        }
        writeText(labels.join(), sink);
      };
    }
    case "json":
      // The document lies in the message as it is, so a string is a document that is one.
      return (cell, sink) =>
        cell.kind === "text"
          ? writeJson(JSON.stringify(cell.toString()), sink)
          : sink.json(cell.bytes, cell.start, cell.end);
    case "geometry":
      return bytesDecoder(type, geometryOf);
    default:
      return plainDecoder(type);
  }
}
