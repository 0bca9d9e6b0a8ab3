import type { TableName } from "../rows/schema.js";
import type { Message } from "./queue.js";

const MARKS = ["copy-start", "copy-whole", "copy-end"] as const;
const FIELDS = ["rowbridge", "database", "table"];
const KEY_SCHEMA = {
  type: "struct",
  fields: FIELDS.map((field) => ({ type: "string", optional: false, field })),
  optional: false,
  name: "rowbridge.CopyMark",
};

/**
 * Between `copy-start` and `copy-end`, a partition gets every row that belongs in it. Rows with no
 * key can't be told from their earlier selves, so `copy-whole` voids all that came before it.
 */
export type CopyMark = (typeof MARKS)[number];

export interface MarkedTable {
  readonly mark: CopyMark;
  readonly table: TableName;
}

/** A mark lies in a message's key, so that its value can be whatever the format's consumers pass over. */
export function markKey(mark: CopyMark, { database, name }: TableName, hasSchema: boolean): string {
  const payload = { rowbridge: mark, database, table: name };
  return JSON.stringify(hasSchema ? { schema: KEY_SCHEMA, payload } : payload);
}

export function markIn({ isInEveryPartition, key }: Message): MarkedTable | undefined {
  if (!isInEveryPartition || !key) return undefined;
  try {
    const whole = JSON.parse(key.toString()) as Record<string, unknown>;
    const { rowbridge, database, table } = (whole.payload ?? whole) as Record<string, unknown>;
    const mark = MARKS.find((one) => one === rowbridge);
    if (!mark || typeof database !== "string" || typeof table !== "string") return undefined;
    return { mark, table: { database, name: table } };
  } catch {
    // Any other key is the format's to read.
    return undefined;
  }
}
