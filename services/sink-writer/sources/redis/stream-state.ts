import { replyText, type Reply } from "../../redis/connection.js";

export const NO_ID = "0-0";

/** What XINFO STREAM tells. */
export interface StreamState {
  readonly added: number;
  readonly removed: number;
  /** Of the entries that are there. */
  readonly first: string | undefined;
  readonly last: string | undefined;
  /** The highest id ever given. */
  readonly highest: string;
  /** The highest id that XDEL took. Trimming leaves it alone. */
  readonly deleted: string;
}

/** A place in a stream. Ids are not consecutive, so only the counts can show that entries are missing. */
export interface StreamCursor {
  /** The entry before the next to read. */
  readonly id: string;
  /** The entries that were read, or gone before the start: so many may be removed at no loss. */
  readonly passed: number;
  /**
   * The stream as it was at the start. Until the cursor is past that `deleted`, an XDEL of an entry
   * between them would show only in `removed`, so any removal is taken for a loss.
   */
  readonly start?: Pick<StreamState, "deleted" | "removed">;
}

export function fieldsOf(reply: Reply | undefined): Map<string, Reply> {
  const flat = reply as Reply[];
  return new Map(
    Array.from({ length: flat.length / 2 }, (_, at) => [replyText(flat[2 * at]), flat[2 * at + 1]!]),
  );
}

export function stateOf(reply: Reply | undefined): StreamState {
  const fields = fieldsOf(reply);
  const idOf = (name: string): string | undefined =>
    replyText((fields.get(name) as Reply[] | null)?.[0]) || undefined;
  const added = fields.get("entries-added") as number;
  return {
    added,
    removed: added - (fields.get("length") as number),
    first: idOf("first-entry"),
    last: idOf("last-entry"),
    highest: replyText(fields.get("last-generated-id")),
    deleted: replyText(fields.get("max-deleted-entry-id")),
  };
}

export function isBeforeHole({ id, start }: StreamCursor): boolean {
  return start !== undefined && isAfter(start.deleted, id);
}

export function formatCursor(cursor: StreamCursor): string {
  const { id, passed, start } = cursor;
  return [id, passed, ...(isBeforeHole(cursor) ? [start!.deleted, start!.removed] : [])].join("/");
}

export function parseCursor(text: string): StreamCursor | undefined {
  const [, id, passed, deleted, removed] = /^(\d+-\d+)\/(\d+)(?:\/(\d+-\d+)\/(\d+))?$/.exec(text) ?? [];
  if (!id) return undefined;
  return { id, passed: Number(passed), start: deleted ? { deleted, removed: Number(removed) } : undefined };
}

export function isAfter(id: string, other: string): boolean {
  const value = (text: string): bigint =>
    text.split("-").reduce((sum, part) => (sum << 64n) + BigInt(part), 0n);
  return value(id) > value(other);
}

/** Why the stream can't be followed from the cursor, if it can't. */
export function lossAfter(cursor: StreamCursor, state: StreamState): string | undefined {
  const { id, passed, start } = cursor;
  const hasNoneBefore = state.first === undefined || isAfter(state.first, id);
  if (isAfter(id, state.highest) || state.added < passed || (hasNoneBefore && state.removed < passed))
    return `it was made again, or went back, after entry ${id} was read`;
  if (isBeforeHole(cursor))
    return state.removed === start!.removed ? undefined : `entries that may lie after ${id} were removed`;
  if (isAfter(state.deleted, id)) return `entry ${state.deleted} was deleted before it was applied`;
  if (hasNoneBefore && state.removed > passed && state.highest !== id)
    return `the entries after ${id} were trimmed before they were applied`;
  return undefined;
}
