import { hasCode, RowbridgeError } from "../../../lib/errors.js";
import type { Sequence } from "../../../lib/gen/rowbridge/config/v1/resources.js";
import { namespaceOf } from "../../../lib/resource-names.js";
import { firstAnswer } from "../../../lib/rpc/first-answer.js";
import type { Peers } from "../../../lib/rpc/peers.js";
import { MAX_BATCH } from "../../../lib/sequences.js";

/** Has the sequence service give new IDs. */
export async function drawIds(
  peers: Pick<Peers, "sequence">,
  sequence: Sequence | undefined,
  count: number,
): Promise<bigint[]> {
  if (!sequence) throw new RowbridgeError("unavailable", "the rule's sequence has been deleted");
  const batches: bigint[][] = [];
  try {
    for (let left = count; left > 0; left -= MAX_BATCH) {
      const request = { tokenDigest: sequence.tokenDigest, count: Math.min(left, MAX_BATCH) };
      const instances = await peers.sequence(namespaceOf(sequence.name));
      batches.push((await firstAnswer(instances, (one, options) => one.nextIds(request, options))).ids);
    }
  } catch (error) {
    if (!hasCode(error, "unauthenticated")) throw error;
    throw new RowbridgeError(
      "unavailable",
      `the sequence service has not yet heard of the last change to ${sequence.name}`,
    );
  }
  return batches.flat();
}
