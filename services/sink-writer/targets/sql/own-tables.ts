import { RowbridgeError } from "../../../../lib/errors.js";
import { CHECKPOINT_FORMAT } from "../../lane/checkpoint.js";
import { OWN_TABLE_PREFIX } from "../../rules/selection.js";

export const CHECKPOINTS = `${OWN_TABLE_PREFIX}checkpoints`;
export const PARTS = `${OWN_TABLE_PREFIX}checkpoint_parts`;
export const WRITERS = `${OWN_TABLE_PREFIX}writers`;
export const LEDGER = `${OWN_TABLE_PREFIX}ledger`;
export const OWN_TABLES = [CHECKPOINTS, PARTS, WRITERS, LEDGER];

/** A server's types for the columns of our tables. `lane` and `tableName` must tell all text apart. */
export type OwnTypes = Record<"lane" | "tableName" | "partName" | "blob" | "flag" | "hash", string> & {
  /** Stands for the primary key of the parts, where an index can't be that wide. */
  readonly partsIndex?: string;
};

/** The columns and keys of each table of ours, by its name. */
export function ownDefinitions(types: OwnTypes): Map<string, string> {
  const { lane, tableName, partName, blob, flag, hash, partsIndex = "PRIMARY KEY (lane, name)" } = types;
  const define = (columns: Record<string, string>, key: string): string =>
    [...Object.entries(columns).map(([name, type]) => `${name} ${type} NOT NULL`), key].join(", ");
  const checkpoint = { lane, format: "INT", epoch: "BIGINT", owner: lane, batch: "BIGINT", position: blob };
  const writer = { table_name: tableName, lane, format: "INT", stale: flag, record: blob };
  return new Map([
    [CHECKPOINTS, define(checkpoint, "PRIMARY KEY (lane)")],
    [PARTS, define({ lane, name: partName, value: blob }, partsIndex)],
    [WRITERS, define(writer, "PRIMARY KEY (table_name, lane)")],
    [LEDGER, define({ scope: hash, key_hash: hash, generation: "BIGINT" }, "PRIMARY KEY (scope, key_hash)")],
  ]);
}

export function refuseNewerFormat(format: string, table: string): void {
  if (Number(format) <= CHECKPOINT_FORMAT) return;
  const message = `${table} holds a record in format ${format}, and this version reads up to format ${CHECKPOINT_FORMAT}`;
  throw new RowbridgeError("failed", message, {
    remedy: "Run the newer version of Rowbridge that wrote it.",
  });
}
