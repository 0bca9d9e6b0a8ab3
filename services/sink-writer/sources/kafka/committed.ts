import { batchesIn, type Records } from "../../kafka/batch-reader.js";
import type { Fetched } from "../../kafka/requests.js";

/** Each batch of a fetch, with its records only if they are messages of no aborted transaction. */
export function* committedIn(fetched: Fetched): Generator<{ nextOffset: number; records?: Records }> {
  const toCome = [...fetched.aborted].sort((a, b) => b.firstOffset - a.firstOffset);
  const aborting = new Set<bigint | undefined>();
  for (const batch of batchesIn(fetched.batches)) {
    const { nextOffset, producerId, isControl } = batch;
    while ((toCome.at(-1)?.firstOffset ?? Infinity) < nextOffset) aborting.add(toCome.pop()!.producerId);
    if (isControl && aborting.has(producerId) && batch.outcome() === "abort") aborting.delete(producerId);
    yield isControl || aborting.has(producerId) ? { nextOffset } : { nextOffset, records: batch.records() };
  }
}
