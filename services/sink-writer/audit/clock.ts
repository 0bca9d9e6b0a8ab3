/** Where the records of one table stand. It is kept in the checkpoint, so a replay gives the same positions. */
export interface TrailClock {
  readonly micros: number;
  readonly lastId: string;
}

export interface TrailClocks {
  get(table: string): TrailClock | undefined;
  set(table: string, clock: TrailClock): void;
}

/**
 * Gives text that sorts after all that the table's clock gave before. Neither part could do that alone:
 * commit times tie and run backwards, and ids start again with a new log, topic or primary. So the
 * clock follows the commit times upwards, and steps on by itself only when an id steps back.
 */
export function nextPosition(
  clocks: TrailClocks,
  table: string,
  { id, time }: { id: string; time: number | null },
): string {
  const last = clocks.get(table);
  const micros = Math.max(time ?? 0, last ? last.micros + (id < last.lastId ? 1 : 0) : 0);
  clocks.set(table, { micros, lastId: id });
  return `${hexDigits(micros, 14)}-${id}`;
}

export function hexDigits(value: number | bigint, width: number): string {
  return value.toString(16).padStart(width, "0");
}
