import { RowbridgeError } from "../../lib/errors.js";

/** Of the tables in a store, and of marks wherever they are kept. */
export const SEQUENCE_FORMAT = 1;

/** How far one of a sequence's stores is known to have gone. */
export interface Mark {
  /** The store's place, from 1. Its IDs leave this remainder when divided by the stride. */
  readonly offset: number;
  readonly stride: number;
  readonly high: bigint;
}

/** The store's IDs above `start`, up to `high`. */
export interface Block extends Mark {
  readonly start: bigint;
}

/**
 * Keeps marks outside the store that they are about. No two blocks that one witness has accepted
 * overlap, whatever became of the store in between. Each method may throw `unavailable`.
 */
export interface Witness {
  /** It has failed, and has not taken a write since. */
  readonly isDown: boolean;
  marks(sequence: string): Promise<Mark[]>;
  /** Moves the mark to the block's end, unless that `refuses` it: then it gives the mark. */
  accept(sequence: string, block: Block): Promise<Mark | undefined>;
}

export function refuses(mark: Mark | undefined, block: Block): mark is Mark {
  return mark !== undefined && (mark.high > block.start || mark.stride > block.stride);
}

export function requireKnownFormat(format: number, place: string): void {
  if (format <= SEQUENCE_FORMAT) return;
  throw new RowbridgeError(
    "misconfigured",
    `${place} has format ${format}, and this Rowbridge reads up to ${SEQUENCE_FORMAT}`,
    {
      remedy: "Upgrade Rowbridge.",
    },
  );
}

export function marksText(marks: readonly Mark[]): string {
  const plain = marks.map(({ offset, stride, high }) => ({ offset, stride, high: `${high}` }));
  return JSON.stringify({ format: SEQUENCE_FORMAT, marks: plain });
}

export function parseMarks(text: string, place: string): Mark[] {
  let stored: { format: number; marks: Mark[] };
  try {
    stored = JSON.parse(text, (key, value: string) =>
      key === "high" ? BigInt(value) : value,
    ) as typeof stored;
  } catch {
    throw new RowbridgeError("misconfigured", `${place} is damaged`, {
      remedy: "Delete it, while every store is up.",
    });
  }
  requireKnownFormat(stored.format, place);
  return stored.marks;
}

/** The marks after accepting the block. */
export function moved(marks: readonly Mark[], block: Block): Mark[] {
  return [...marks.filter(({ offset }) => offset !== block.offset), block];
}
