/** Each insert makes a part, which the server must merge. */
export const INSERTS = { intervalMs: 200, burst: 100 };
/** Each mutation rewrites parts. */
export const MUTATIONS = { intervalMs: 1000, burst: 20 };

/** Beyond this many busy lanes, they share one rate. */
const LANES_AT_FULL_RATE = 4;
const MOST_SLOWDOWN = 10;

/** Spaces out a steady trickle of small batches, so that they grow. After a quiet spell, a burst passes with no pause. */
export class Pace {
  private credit: number;
  private creditedAt: number | undefined;

  constructor(private readonly rate: { readonly intervalMs: number; readonly burst: number }) {
    this.credit = rate.burst;
  }

  /** Counts one, and gives the milliseconds to wait before the next. */
  count(now: number, busyLanes: number): number {
    const { intervalMs, burst } = this.rate;
    const cost = Math.min(MOST_SLOWDOWN, Math.max(1, busyLanes / LANES_AT_FULL_RATE));
    const earned = (now - (this.creditedAt ?? now)) / intervalMs;
    this.credit = Math.min(burst, this.credit + earned) - cost;
    this.creditedAt = now;
    return Math.max(0, -this.credit * intervalMs);
  }
}
