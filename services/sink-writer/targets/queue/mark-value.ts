import { Format } from "../../../../lib/gen/rowbridge/config/v1/resources.js";
import { fields } from "../../formats/canal/write-wire.js";
import type { Moment } from "../../formats/writer.js";
import type { CopyMark } from "../../lane/copy-mark.js";
import type { ByteWriter } from "../../rows/byte-writer.js";
import type { Route } from "../../rules/route.js";

const HOLDS_MESSAGES = 7;

/** Appends a value that holds no change, of a shape that the format's own producer sends. Debezium's is a tombstone. */
export function writeMarkValue(
  { mark, route, moment }: { mark: CopyMark; route: Route; moment: Moment },
  out: ByteWriter,
): void {
  const { database, name: table } = route.source;
  const { now, batch } = moment;
  switch (route.rule.topic?.format) {
    case Format.CANAL_JSON: {
      const head = { data: null, database, es: now, gtid: "", id: batch, isDdl: false, mysqlType: null };
      const rest = { old: null, pkNames: null, sql: `/* rowbridge ${mark} */`, sqlType: null };
      // Flink passes over CREATE, and fails on any other type that has no rows.
      return out.utf8(JSON.stringify({ ...head, ...rest, table, ts: now, type: "CREATE" }));
    }
    case Format.CANAL_PROTOBUF:
      return fields(out, [2, 1], [3, HOLDS_MESSAGES], [5, () => fields(out, [1, batch])]);
    case Format.MAXWELL_JSON: {
      const type = mark === "copy-end" ? "bootstrap-complete" : "bootstrap-start";
      return out.utf8(JSON.stringify({ database, table, type, ts: Math.floor(now / 1000), data: {} }));
    }
    default:
  }
}
