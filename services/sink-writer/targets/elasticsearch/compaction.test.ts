import fc from "fast-check";
import { expect, test } from "vitest";
import { Compaction } from "./compaction.js";

const PARTS = [{}, {}];

test("rounds in any inner order give what the edits in turn give, whichever routings share a shard", () => {
  const edit = fc.record({
    id: fc.constantFrom("a", "b"),
    routing: fc.nat(3),
    part: fc.nat(1),
    removes: fc.boolean(),
  });
  const property = fc.property(
    fc.array(edit, { maxLength: 12 }),
    fc.boolean(),
    fc.integer({ min: 1, max: 4 }),
    (edits, patches, shards) => {
      const apply = (order: readonly number[]) => {
        const fields = new Map<string, number>();
        for (const at of order) {
          const { id, routing, part, removes } = edits[at]!;
          const key = `${routing % shards} ${id} ${patches && part}`;
          if (removes) fields.delete(key);
          else fields.set(key, at);
        }
        return fields;
      };
      const compaction = new Compaction<number>();
      for (const [tag, { id, routing, part, removes }] of edits.entries()) {
        const item = {
          address: { index: "i", id, routing: `${routing}` },
          tag,
          start: 0,
          end: 0,
          versionAt: 0,
          writer: 1,
        };
        compaction.add(item, patches ? PARTS[part] : undefined, removes);
      }
      const backwards = compaction.rounds().flatMap((round) => round.map(({ tag }) => tag).reverse());
      expect(apply(backwards)).toEqual(apply([...edits.keys()]));
    },
  );
  fc.assert(property, { seed: 7, numRuns: 1000 });
});
