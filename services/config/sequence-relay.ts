import { Readable } from "node:stream";
import type {
  NextIdRequest,
  NextIdsRequest,
  NextIdsResponse,
  SequenceServiceClient,
  SequenceServiceImplementation,
} from "../../lib/gen/rowbridge/sequence/v1/sequence.js";
import type { DrawIds } from "../../lib/http-seq.js";
import { DEFAULT_NAMESPACE, requireNamespace } from "../../lib/resource-names.js";
import { firstAnswer } from "../../lib/rpc/first-answer.js";
import type { Peers } from "../../lib/rpc/peers.js";
import type { ResourceStore } from "./store/resource-store.js";

/** Passes calls for IDs on to an instance, so that clients need know only a config service. */
export function sequenceRelay(
  store: ResourceStore,
  peers: Pick<Peers, "sequence">,
): SequenceServiceImplementation & { draw: DrawIds } {
  const instances = async ({ namespace }: NextIdRequest): Promise<SequenceServiceClient[]> => {
    const name =
      namespace === "" ? DEFAULT_NAMESPACE : requireNamespace(`namespaces/${namespace}`, "namespace");
    // Looking for the instances of a namespace makes its nodes in ZooKeeper, and these callers are strangers.
    if (name !== DEFAULT_NAMESPACE) await store.read(name);
    return peers.sequence(name);
  };
  const nextIds = async (request: NextIdsRequest): Promise<NextIdsResponse> =>
    firstAnswer(await instances(request), (instance, options) => instance.nextIds(request, options));
  return {
    draw: async (request) => (await nextIds({ ...request, tokenDigest: "" })).ids,
    nextIds,
    nextId: async (request) =>
      firstAnswer(await instances(request), (instance, options) => instance.nextId(request, options)),
    async *leaseRanges(requests) {
      for await (const request of requests) {
        yield* await firstAnswer(await instances(request), (instance, options) =>
          Readable.from(instance.leaseRanges(Readable.from([request]), options)).toArray(),
        );
      }
    },
  };
}
