import type { TableName } from "../rows/schema.js";
import type { Message } from "./queue.js";

const MARKS = ["copy-start", "copy-whole", "copy-end"] as const;

/**
 * Between `copy-start` and `copy-end`, a partition gets every row that belongs in it. Rows with no
 * key can't be told from their earlier selves, so `copy-whole` voids all that came before it.
 */
export type CopyMark = (typeof MARKS)[number];

export interface MarkedTable {
  readonly mark: CopyMark;
  readonly table: TableName;
}

/** The Kafka Connect schema of a row's key. */
export interface KeySchema {
  readonly fields: readonly { readonly field: string }[];
}

/**
 * A mark lies in a message's key, so that its value can be whatever the format's consumers pass over.
 * Where keys have a schema it lies in that, and the key is one that no row has: a sink may delete by it.
 */
export function markKey(
  mark: CopyMark,
  { database, name }: TableName,
  schema: KeySchema | undefined,
): string {
  const parameters = { rowbridge: mark, database, table: name };
  if (!schema) return JSON.stringify(parameters);
  return JSON.stringify({
    schema: { ...schema, fields: schema.fields.map((field) => ({ ...field, optional: true })), parameters },
    payload: Object.fromEntries(schema.fields.map(({ field }) => [field, null])),
  });
}

export function markIn({ isInEveryPartition, key }: Message): MarkedTable | undefined {
  if (!isInEveryPartition || !key) return undefined;
  try {
    const whole = JSON.parse(key.toString()) as { schema?: { parameters?: unknown } };
    const { rowbridge, database, table } = (whole.schema?.parameters ?? whole) as Record<string, unknown>;
    const mark = MARKS.find((one) => one === rowbridge);
    if (!mark || typeof database !== "string" || typeof table !== "string") return undefined;
    return { mark, table: { database, name: table } };
  } catch {
    // Any other key is the format's to read.
    return undefined;
  }
}
