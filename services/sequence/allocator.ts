import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, RowbridgeError } from "../../lib/errors.js";
import type { IdRange } from "../../lib/gen/rowbridge/sequence/v1/sequence.js";
import type { Counter } from "./store.js";
import { highest, isCounter, misfit, obstacle, survey, type Layout, type Survey } from "./survey.js";
import type { Block, Mark, Witness } from "./witness.js";

/** Each lost race means that another instance got a block. */
const ATTEMPTS = 50;
/** A block starts at most this far below the highest that any store is known to have reached. */
export const CLOSE = 100_000n;
/** A block of a store that has been vouched for waits no longer for its witnesses. */
const WITNESS_MS = 1000;

/**
 * Leases one sequence's blocks. A block is claimed in its store, and then shown to the witnesses;
 * it is used only if none of them refuses it. One whose claim is in doubt is never used.
 */
export class Allocator {
  /** The highest that any store is known to have reached. */
  frontier = 0n;
  /** Where the newest block starts. The next starts no lower, whichever store it is from. */
  private newest: bigint;
  /** For each store, the highest mark that is known to be right, and the run of its server that a witness has vouched for. */
  private readonly known: { high: bigint; incarnation?: string }[];
  /** Why each witness failed, when it was last asked to accept a block. */
  readonly witnessFailures = new Map<Witness, string>();
  private reviewing: Promise<Error | undefined> | undefined;

  constructor(
    readonly layout: Layout,
    private readonly outside: Witness,
  ) {
    this.newest = layout.start - 1n;
    this.known = layout.stores.map(() => ({ high: 0n }));
  }

  get hasWitnessDown(): boolean {
    return this.witnesses.some(({ isDown }) => isDown);
  }

  /** Gives fewer than the count only at the sequence's end. */
  async lease(place: number, count: number): Promise<IdRange> {
    const { name, stores, max } = this.layout;
    const [store, known, stride, offset] = [stores[place]!, this.known[place]!, stores.length, place + 1];
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const counter = await this.counter(place);
      const own = highest([counter.high, known.high, this.layout.start - 1n]);
      const near = highest([own, this.newest, this.frontier - CLOSE]);
      const step = BigInt(stride);
      const firstAbove = (start: bigint): bigint =>
        start + 1n + ((((BigInt(offset) - start - 1n) % step) + step) % step);
      const start = firstAbove(near) <= max ? near : own;
      const first = firstAbove(start);
      if (first > max)
        throw new RowbridgeError("exhausted", `sequence ${name} has reached its highest ID, ${max}`);
      const size = Math.min(count, Number((max - first) / step + 1n));
      const block = { offset, stride, start, high: first + BigInt(size - 1) * step };
      if (!(await store.advance(name, block))) continue;
      if (!(await this.witness(block, counter))) continue;
      known.high = highest([known.high, block.high]);
      this.newest = highest([this.newest, start]);
      this.frontier = highest([this.frontier, block.high]);
      return { first, step: stride, count: size };
    }
    throw new RowbridgeError("unavailable", `other instances keep taking the blocks of ${store.place} first`);
  }

  /** Opens the counters that can be opened, and brings witnesses up to date. Gives what kept any counter closed. */
  review(): Promise<Error | undefined> {
    return (this.reviewing ??= this.reviewOnce()
      .catch((error: Error) => error)
      .finally(() => (this.reviewing = undefined)));
  }

  private get witnesses(): Witness[] {
    return [...this.layout.stores, this.outside];
  }

  /** The offset and the stride are checked for every block. */
  private async counter(place: number): Promise<Counter> {
    const { layout } = this;
    const store = layout.stores[place]!;
    const isOpen = (counter: Counter | undefined): counter is Counter => {
      const fault = counter && misfit(layout, place, counter);
      if (fault) throw fault;
      return counter?.stride === layout.stores.length;
    };
    const before = await store.counter(layout.name);
    // The old service may have run again since the counter was opened.
    if (isOpen(before) && !(layout.adopts.length > 0 && this.known[place]!.incarnation === undefined))
      return before;
    const failure = await this.review();
    const after = await store.counter(layout.name);
    if (isOpen(after)) return after;
    throw (
      failure ??
      new RowbridgeError("unavailable", `${store.place} has no counter for sequence ${layout.name} yet`)
    );
  }

  /** Tells whether the block may be used. */
  private async witness(block: Block, { incarnation }: Counter): Promise<boolean> {
    const { name, stores } = this.layout;
    const [store, known] = [stores[block.offset - 1]!, this.known[block.offset - 1]!];
    const isVouchedFor = known.incarnation === incarnation;
    const asked = this.witnesses.filter((witness) => witness !== store && !(witness.isDown && isVouchedFor));
    const answers: (Mark | undefined)[] = [];
    const asking = Promise.allSettled(
      asked.map(async (witness) => answers.push(await this.show(witness, block))),
    );
    await (isVouchedFor ? Promise.race([asking, sleep(WITNESS_MS, null, { ref: false })]) : asking);
    const refusals = answers.filter((answer) => answer !== undefined);
    const wider = refusals.find(({ stride }) => stride > block.stride);
    if (wider)
      throw new RowbridgeError(
        "misconfigured",
        `sequence ${name} has had ${wider.stride} stores, and now lists ${block.stride}`,
      );
    known.high = highest([known.high, ...refusals.map(({ high }) => high)]);
    if (refusals.length > 0) return false;
    if (answers.length > 0) known.incarnation = incarnation;
    else if (!isVouchedFor) {
      const causes = asked.map((witness) => this.witnessFailures.get(witness));
      throw new RowbridgeError(
        "unavailable",
        `${store.place} may have been restored from a backup, and no witness can tell: ${causes.join("; ")}`,
      );
    }
    return true;
  }

  private async show(witness: Witness, block: Block): Promise<Mark | undefined> {
    try {
      const refusal = await witness.accept(this.layout.name, block);
      this.witnessFailures.delete(witness);
      return refusal;
    } catch (error) {
      this.witnessFailures.set(witness, messageOf(error));
      throw error;
    }
  }

  private async reviewOnce(): Promise<Error | undefined> {
    const { layout, outside } = this;
    const { name, stores } = layout;
    const stride = stores.length;
    const isClosed = (found: Survey, place: number): boolean => {
      const reading = found.readings[place];
      return reading === undefined || (isCounter(reading) && reading.stride < stride);
    };
    let found = await survey(layout, outside);
    this.learn(found);
    await this.catchUp(found);
    if (!stores.some((_, place) => isClosed(found, place)))
      return found.readings.find((reading) => reading instanceof Error);
    if (!obstacle(layout, found) && found.stride < stride) {
      // No ID may be given under a smaller stride above the point where this one starts.
      const first = stores.findIndex((_, place) => isClosed(found, place));
      if (found.stride === 0)
        await stores[first]!.open(name, { offset: first + 1, stride, high: found.high });
      await Promise.all(stores.slice(0, found.stride).map((store) => store.close(name, stride)));
      found = await survey(layout, outside);
    }
    const fault = obstacle(layout, found);
    if (fault) return fault;
    const { high } = found;
    await Promise.all(
      stores.flatMap((store, place) =>
        isClosed(found, place) ? store.open(name, { offset: place + 1, stride, high }) : [],
      ),
    );
    return undefined;
  }

  private learn({ readings, marks, adopted }: Survey): void {
    const all = [...marks.values()].flat();
    for (const [place, known] of this.known.entries()) {
      const own = all.filter(({ offset }) => offset === place + 1);
      known.high = highest([known.high, adopted, ...own.map(({ high }) => high)]);
    }
    this.frontier = highest([this.frontier, ...readings.filter(isCounter).map(({ high }) => high)]);
  }

  /** A witness that was away has missed blocks. */
  private async catchUp({ marks, stride }: Survey): Promise<void> {
    const { stores } = this.layout;
    if (stride !== stores.length) return;
    const raise = (witness: Witness, held: readonly Mark[]): Promise<unknown>[] =>
      this.known.flatMap(({ high }, place) => {
        const start = held.find(({ offset }) => offset === place + 1)?.high ?? 0n;
        return witness !== stores[place] && start < high
          ? this.show(witness, { offset: place + 1, stride, start, high })
          : [];
      });
    await Promise.allSettled([...marks].flatMap(([witness, held]) => raise(witness, held)));
  }
}
