import type { Logger } from "pino";
import { Changes } from "../../lib/changes.js";
import { hasCode, RowbridgeError } from "../../lib/errors.js";
import type { StoreStatus } from "../../lib/gen/rowbridge/config/v1/status.js";
import type { IdRange } from "../../lib/gen/rowbridge/sequence/v1/sequence.js";
import { IdSupply } from "../../lib/id-supply.js";
import { CLOSE, type Allocator } from "./allocator.js";
import type { Router } from "./routing.js";

/** A call waits this long for the store that it was routed to, if another could serve it. */
const PATIENCE_MS = 1000;
const REVIEW_MS = { calm: 10_000, troubled: 1000 };
/** A block that the sequence has left far behind is kept no longer than this. */
const STALE_MS = 10_000;

/** Hands out one sequence's IDs from a stock for each store, so that a call waits for no database. */
export class Dispenser {
  /** IDs handed out. */
  issued = 0;
  private readonly supplies: readonly IdSupply[];
  private readonly places: readonly number[];
  private readonly changes = new Changes();
  private readonly closing = new AbortController();
  private readonly reported: (string | undefined)[] = [];
  private reportedTrouble = "";
  private reviewedAt = performance.now();
  /** A witness has been away since the last review began, and may have missed blocks. */
  private hadWitnessDown = false;

  constructor(
    readonly allocator: Allocator,
    public route: Router,
    private readonly log: Logger,
  ) {
    this.places = allocator.layout.stores.map((_, place) => place);
    this.supplies = this.places.map(
      (place) =>
        new IdSupply(
          async (count) => [await allocator.lease(place, count)],
          () => this.onLease(place),
        ),
    );
    for (const supply of this.supplies) supply.refill();
  }

  takeOne(): bigint | Promise<bigint> {
    const supply = this.choose(1);
    if (!supply?.available) return this.take(1, { supply }).then(([range]) => range!.first);
    this.issued++;
    return supply.takeOne();
  }

  /** All of the count or none, unless `orFewer` lets the last of a sequence go. */
  async take(count: number, { supply = this.choose(count), orFewer = false } = {}): Promise<IdRange[]> {
    const { supplies } = this;
    for (let chosen = supply; ; chosen = this.choose(count)) {
      const awaited = chosen;
      if (!awaited) break;
      if (awaited.available < count) {
        const isOver = (): boolean => !this.canServe(awaited, count) || awaited.available >= count;
        await awaited.wanting(count, () => this.changes.until(isOver, this.closing.signal));
      }
      if (awaited.available >= count) return this.issue(awaited.take(count));
    }
    const total = supplies.reduce((sum, { available }) => sum + available, 0);
    if (total < count && !(orFewer && total > 0)) throw this.shortage(total);
    let left = count;
    return this.issue(
      supplies.flatMap((one) => {
        const share = Math.min(left, one.available);
        left -= share;
        return one.take(share);
      }),
    );
  }

  /** Tries failed stores again, and keeps stock and witnesses fresh. */
  tick(): void {
    const { allocator } = this;
    const now = performance.now();
    for (const supply of this.supplies) {
      const isBehind = allocator.frontier - (supply.head ?? allocator.frontier) > 2n * CLOSE;
      supply.refill({ replace: isBehind && now - supply.leasedAt > STALE_MS });
    }
    if (now - this.reviewedAt > REVIEW_MS[this.hadWitnessDown ? "troubled" : "calm"]) {
      this.reviewedAt = now;
      this.hadWitnessDown = allocator.hasWitnessDown;
      void allocator.review();
    }
    this.hadWitnessDown ||= allocator.hasWitnessDown;
    const trouble = this.witnessTrouble();
    if (trouble !== this.reportedTrouble)
      this.log[trouble ? "warn" : "info"](trouble || "every witness is back");
    this.reportedTrouble = trouble;
    // A lease may have become overdue.
    this.changes.notify();
  }

  status(): StoreStatus[] {
    return this.supplies.map(({ available, failure }, place) => ({
      connection: this.allocator.layout.stores[place]!.id,
      stock: BigInt(available),
      error: failure?.message ?? "",
    }));
  }

  /** Why IDs could repeat if a store went back, or nothing. */
  witnessTrouble(): string {
    const causes = [...this.allocator.witnessFailures.values()];
    return causes.length > 0 ? `a witness keeps no marks: ${causes.join("; ")}` : "";
  }

  /** Calls that are waiting fail as `replaced`. */
  close(replaced: Error): void {
    this.closing.abort(replaced);
  }

  private choose(count: number): IdSupply | undefined {
    const places = this.places.filter((place) => this.canServe(this.supplies[place]!, count));
    return places.length > 0 ? this.supplies[this.route(places)] : undefined;
  }

  private canServe(supply: IdSupply, count: number): boolean {
    if (supply.available >= count) return true;
    if (supply.failure) return false;
    const isOverdue = performance.now() - (supply.leasingSince ?? Infinity) > PATIENCE_MS;
    return (
      !isOverdue ||
      !this.supplies.some(
        (other) => other.available >= count || (!other.failure && other.leasingSince === undefined),
      )
    );
  }

  private issue(ranges: IdRange[]): IdRange[] {
    for (const { count } of ranges) this.issued += count;
    return ranges;
  }

  private shortage(left: number): RowbridgeError {
    const failures = this.supplies.map(({ failure }) => failure!);
    if (failures.every((failure) => hasCode(failure, "exhausted"))) {
      return new RowbridgeError("exhausted", `${failures[0]!.message}, and this instance has ${left} left`, {
        remedy: "Raise its `max`, or use another sequence.",
      });
    }
    const code = failures.every((failure) => hasCode(failure, "misconfigured"))
      ? "misconfigured"
      : "unavailable";
    const causes = new Set(failures.map(({ message }) => message));
    return new RowbridgeError(
      code,
      `sequence ${this.allocator.layout.name} has no store to draw from: ${[...causes].join("; ")}`,
      {
        remedy: failures.find((failure) => failure instanceof RowbridgeError)?.remedy,
      },
    );
  }

  private onLease(place: number): void {
    const cause = this.supplies[place]!.failure?.message;
    if (cause !== this.reported[place] && !this.closing.signal.aborted) {
      const store = this.allocator.layout.stores[place]!.id;
      if (cause === undefined) this.log.info({ store }, "a store is back");
      else this.log.warn({ store, cause }, "a store yields no IDs");
    }
    this.reported[place] = cause;
    this.changes.notify();
  }
}
