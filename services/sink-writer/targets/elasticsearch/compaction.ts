import type { Item } from "./bulk-body.js";

interface Edit<Tag> {
  readonly item: Item<Tag>;
  readonly isDelete: boolean;
}

/**
 * Keeps the last edit of each document, or of each rule's part of a patched one. Edits that may still
 * meet in one document go in separate rounds, so one that has to be sent again is never overtaken.
 */
export class Compaction<Tag> {
  private readonly edits = new Map<string, Edit<Tag>>();
  private readonly parts = new Map<object, number>();
  private mayMeet = false;

  /** `part` stands for the fields that a patch owns. */
  add(item: Item<Tag>, part: object | undefined, removes: boolean): void {
    const { index, id, routing } = item.address;
    let key = `${index}/${id}`;
    if (part || routing !== undefined) {
      this.mayMeet = true;
      if (part && !this.parts.has(part)) this.parts.set(part, this.parts.size);
      // No index name holds a quote, so this is never the key of a plain document.
      key = JSON.stringify([index, id, routing, part && this.parts.get(part)]);
    }
    this.edits.delete(key);
    this.edits.set(key, { item, isDelete: removes && !part });
  }

  /** Two routing values may lead to the same shard, where one id is one document. */
  rounds(): Item<Tag>[][] {
    const edits = [...this.edits.values()];
    if (!this.mayMeet) return [edits.map(({ item }) => item)];
    const rounds: Item<Tag>[][] = [];
    const latest = new Map<string, { round: number; isDelete: boolean }>();
    for (const { item, isDelete } of edits) {
      const document = `${item.address.index}/${item.address.id}`;
      const earlier = latest.get(document);
      const round = earlier ? earlier.round + (earlier.isDelete && isDelete ? 0 : 1) : 0;
      latest.set(document, { round, isDelete });
      (rounds[round] ??= []).push(item);
    }
    return rounds;
  }
}
