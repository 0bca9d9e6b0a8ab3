import { hasCode } from "../../../../lib/errors.js";
import type { CheckpointUpdate } from "../../lane/checkpoint.js";
import type { PreparedBatch, Rejection, Write } from "../../lane/target.js";
import { returnBuffer } from "../../redis/spare-buffers.js";
import type { RedisBinding } from "./binding.js";
import { Compaction, removalOf, type Edit } from "./compaction.js";
import { Kind, type Entry } from "./entry.js";
import { Ledger } from "./ledger.js";
import { encode, groupBy, type Encoded } from "./program.js";
import { Refusals, type Refusal } from "./refusals.js";
import type { Store } from "./store.js";

/** A batch is built on the hope that all is well, and built again around whatever is not. */
export class RedisBatch implements PreparedBatch {
  private built: Encoded & { rejections: readonly Rejection[] };
  private refusals: Refusals | undefined;
  private wary = false;
  /** The lane's own keys from before a rule changed its type, which make way for the new ones. */
  private readonly outdated = new Map<string, Edit>();
  private readonly tried = new Set<string>();

  constructor(
    private readonly store: Store,
    private readonly writes: readonly Write<RedisBinding>[],
  ) {
    this.built = this.build();
  }

  async commit(
    update: CheckpointUpdate,
    reject: (rows: readonly Rejection[]) => Promise<void>,
  ): Promise<void> {
    const reported = new Set<Rejection["write"]>();
    for (;;) {
      const { programs, clashes, rejections, buffer } = this.built;
      const unreported = rejections.filter(({ write }) => !reported.has(write) && reported.add(write));
      if (unreported.length > 0) await reject(unreported);
      const refusals = clashes.length > 0 ? clashes : await this.store.apply(programs, update);
      if (refusals.length === 0) return returnBuffer(buffer);
      const cleared = clashes.length > 0 ? new Set() : await this.clearOutdated(refusals);
      this.refusals ??= new Refusals();
      for (const refusal of refusals) if (!cleared.has(refusal.key)) this.refusals.add(refusal);
      this.built = this.build();
    }
  }

  private build(): RedisBatch["built"] {
    const compaction = new Compaction(this.refusals, this.wary);
    for (const edit of this.outdated.values()) compaction.edit(edit);
    for (const write of this.writes) compaction.add(write);
    try {
      return { ...encode(compaction, this.store.record), rejections: compaction.rejections };
    } catch (error) {
      if (this.wary || !hasCode(error, "bad-row")) throw error;
      this.wary = true;
      return this.build();
    }
  }

  /** Gives the keys that are in the way only because an earlier generation of the same table left them. */
  private async clearOutdated(refusals: readonly Refusal[]): Promise<Set<string>> {
    // A key that is refused again has changed since, and is no longer ours.
    const tried = new Set(this.tried);
    for (const { key } of refusals) {
      this.outdated.delete(key);
      this.tried.add(key);
    }
    const untried = refusals.flatMap(({ key, found }): Entry[] =>
      !tried.has(key) && (found === "string" || found === "hash")
        ? [{ kind: Kind[found], key, part: undefined }]
        : [],
    );
    const cleared = new Set<string>();
    for (const [table, writes] of groupBy(this.writes, (write) => write.binding.table)) {
      if (table === undefined) continue;
      const mark = this.store.record.mark(writes[0]!.destination.generation);
      const marks = await new Ledger(this.store).marks(table, untried);
      untried.forEach((entry, place) => {
        if (marks[place] === "" || marks[place] === mark) return;
        this.outdated.set(entry.key, removalOf(entry, table));
        cleared.add(entry.key);
      });
    }
    return cleared;
  }
}
