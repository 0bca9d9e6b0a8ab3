/** A steady trickle is written this seldom. */
const INTERVAL_MS = 200;
/** So many commits may follow a quiet spell with no pause. */
const BURST = 100;
/** Beyond this many busy lanes, they share one rate. */
const LANES_AT_FULL_RATE = 4;
const MOST_SLOWDOWN = 10;
/** A mutation rewrites parts, and counts for this many inserts. */
const MUTATION_COST = 5;

/** Each insert makes a part, which the server must merge. Small batches are spaced out, and so grow. */
export class Pace {
  private credit = BURST;
  private creditedAt: number | undefined;

  /** How many milliseconds to wait after a small batch. */
  pauseAfter({
    now,
    busyLanes,
    hasMutated,
  }: {
    now: number;
    busyLanes: number;
    hasMutated: boolean;
  }): number {
    const slowdown = Math.min(MOST_SLOWDOWN, Math.max(1, busyLanes / LANES_AT_FULL_RATE));
    const earned = (now - (this.creditedAt ?? now)) / INTERVAL_MS;
    this.credit = Math.min(BURST, this.credit + earned) - slowdown * (hasMutated ? MUTATION_COST : 1);
    this.creditedAt = now;
    return Math.max(0, -this.credit * INTERVAL_MS);
  }
}
