import { setImmediate as settle } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { NextIdsResponse } from "./gen/rowbridge/sequence/v1/sequence.js";
import { idsOf, IdSupply } from "./id-supply.js";
import { FAST_SEQUENCE_SERVICE } from "./rpc/packed-ids.js";

/** A supply of every third number, from beyond 2^53. */
function counting() {
  const sizes: number[] = [];
  let next = 2n ** 62n;
  const lease = async (count: number) => {
    sizes.push(count);
    const range = { first: next, step: 3, count };
    next += BigInt(3 * count);
    return [range];
  };
  return { sizes, supply: new IdSupply(lease, () => {}) };
}

test("however IDs are taken, each comes once, in order and exact", async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(fc.nat(400), { maxLength: 30 }), async (counts) => {
      const { supply } = counting();
      const taken: bigint[] = [];
      for (const count of counts) {
        await supply.wanting(count || 1, () => settle());
        taken.push(...(count === 0 ? [supply.takeOne()] : idsOf(supply.take(count))));
      }
      expect(taken.length).toBe(counts.reduce((sum, count) => sum + (count || 1), 0));
      expect(taken.findIndex((id, place) => id !== 2n ** 62n + 3n * BigInt(place))).toBe(-1);
    }),
    { seed: 5 },
  );
});

test("the next block comes before the last is used up, and blocks grow with demand", async () => {
  const { supply, sizes } = counting();
  supply.refill();
  for (let round = 0; round < 200; round++) {
    await settle();
    expect(supply.available).toBeGreaterThanOrEqual(40);
    supply.take(40);
  }
  expect(sizes[0]).toBe(100);
  expect(sizes.length).toBeLessThan(10);
});

test("a batch is the same bytes under the fast codec as under the generated one", () => {
  const fast = FAST_SEQUENCE_SERVICE.methods.nextIds.responseType;
  fc.assert(
    fc.property(fc.bigInt64Array({ minLength: 1 }), (ids) => {
      const bytes = NextIdsResponse.encode({ ids: [...ids] }).finish();
      expect(fast.encode({ ids }).finish()).toEqual(bytes);
      expect(fast.decode(Buffer.concat([Buffer.of(0), bytes]).subarray(1)).ids).toEqual(ids);
      expect([...fast.decode(Buffer.concat([bytes, bytes])).ids]).toEqual([...ids, ...ids]);
    }),
    { seed: 6 },
  );
});
