import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { RowbridgeError } from "../../../lib/errors.js";
import { ByteWriter } from "../rows/byte-writer.js";
import { jsonRowEncoder } from "../rows/json-writer.js";
import { AbsentValue, type Change, type Row, type ValueSink } from "../rows/row.js";
import { displayName, identityColumns, type TableSchema } from "../rows/schema.js";
import { readValue, valueText } from "../rows/value.js";
import type { Unreadable } from "./source.js";
import type { ParkedRow } from "./status.js";
import type { Rejection } from "./target.js";

const KEY_VALUE_CHARACTERS = 100;

export function rejectionError(rejection: Rejection | Unreadable): RowbridgeError {
  if ("place" in rejection) return new RowbridgeError("bad-row", `${rejection.place}: ${rejection.cause}`);
  const { write, message, remedy } = rejection;
  const place = `${displayName(write.change.table)} ${describeKey(write.change)}`.trim();
  return new RowbridgeError("bad-row", `${place}: ${message}`, { remedy });
}

export function parkedRow(rejection: Rejection | Unreadable): ParkedRow {
  if ("place" in rejection) {
    const { place, cause, bytes } = rejection;
    const after = JSON.stringify(
      isUtf8(bytes) ? { text: bytes.toString() } : { base64: bytes.toString("base64") },
    );
    return withId({ rule: "source", table: "", key: place, operation: "message", before: "", after }, cause);
  }
  const { write, message } = rejection;
  const { change } = write;
  const row = {
    rule: write.binding.route.field,
    table: displayName(change.table),
    key: describeKey(change),
    operation: change.kind,
    before: toJson(change.before, change.table),
    after: toJson(change.after, change.table),
  };
  return withId(row, message);
}

function withId(row: Omit<ParkedRow, "id" | "cause">, cause: string): ParkedRow {
  return { ...row, id: createHash("sha256").update(JSON.stringify(row)).digest("hex").slice(0, 32), cause };
}

function describeKey({ table, before, after }: Change): string {
  const parts = identityColumns(table).map((place) => {
    const value = readValue(before && !after ? before : after!, place) ?? "";
    const text = valueText(value).slice(0, KEY_VALUE_CHARACTERS);
    return `${table.columns[place]!.name}=${typeof value === "string" ? JSON.stringify(text) : text}`;
  });
  return parts.join(" ");
}

function toJson(row: Row | undefined, { columns }: TableSchema): string {
  if (!row) return "";
  const out = new ByteWriter();
  const present = columns.flatMap(({ name }, place) =>
    isAbsent(row, place) ? [] : { name, write: (one: Row, sink: ValueSink) => one.write(place, sink) },
  );
  jsonRowEncoder(present)(row, out);
  return out.view().toString();
}

function isAbsent(row: Row, column: number): boolean {
  try {
    readValue(row, column);
    return false;
  } catch (error) {
    if (error instanceof AbsentValue) return true;
    throw error;
  }
}
