import type { TypeUse } from "../../../postgres/types.js";
import type { TableName } from "../../../rows/schema.js";

export interface LoggedColumn extends TypeUse {
  readonly name: string;
  /** It is part of the replica identity. */
  readonly isKey: boolean;
}

/** What the log says of a table before its rows. It leaves generated columns out. */
export interface Relation extends TableName {
  readonly oid: number;
  /** REPLICA IDENTITY FULL. */
  readonly isFull: boolean;
  readonly columns: readonly LoggedColumn[];
}

/** `start` is just after the message's letter. */
export function parseRelation(bytes: Buffer, start: number): Relation {
  let at = start + 4;
  const text = (): string => {
    const from = at;
    at = bytes.indexOf(0, from) + 1;
    return bytes.toString("utf8", from, at - 1);
  };
  const [database, name] = [text(), text()];
  const isFull = bytes.toString("latin1", at, at + 1) === "f";
  const length = bytes.readUInt16BE(at + 1);
  at += 3;
  const columns = Array.from({ length }, () => {
    const isKey = (bytes[at++]! & 1) === 1;
    const name = text();
    at += 8;
    return { name, isKey, typeOid: bytes.readUInt32BE(at - 8), typmod: bytes.readInt32BE(at - 4) };
  });
  return { oid: bytes.readUInt32BE(start), database, name, isFull, columns };
}
