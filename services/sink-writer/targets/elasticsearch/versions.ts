/**
 * A version is an epoch in 31 bits and a batch in 32. The batch's bits are, from the top: a count
 * (10), the writer's number (18), and room for edits by other programs, each of which adds one (4).
 * So a document's version says who wrote it and when, and its `_source` needs no field of ours.
 *
 * The epoch and the count together are a tick. A count that runs over carries into the epoch.
 */
export const TICKS_PER_EPOCH = 2 ** 10;
export const WRITERS = 2 ** 18;
/** Of the largest version. */
export const VERSION_DIGITS = 19;

const EDIT_BITS = 4n;
const TICK_SHIFT = 22n;
const LAST_TICK = 2 ** 31 * TICKS_PER_EPOCH - 1;

export interface Stamp {
  readonly tick: number;
  readonly writer: number;
}

export function versionOf({ tick, writer }: Stamp): string {
  return String((BigInt(tick) << TICK_SHIFT) | (BigInt(writer) << EDIT_BITS));
}

export function stampOf(version: string): Stamp {
  const bits = BigInt(version);
  return { tick: Number(bits >> TICK_SHIFT), writer: Number((bits >> EDIT_BITS) % BigInt(WRITERS)) };
}

/** Whether a lane can write above the tick, and still have a year of epochs left. */
export function canPass(tick: number): boolean {
  return tick < LAST_TICK - 365 * 86_400 * TICKS_PER_EPOCH;
}
