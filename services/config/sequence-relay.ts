import { Readable } from "node:stream";
import type {
  NextIdRequest,
  SequenceServiceClient,
  SequenceServiceImplementation,
} from "../../lib/gen/rowbridge/sequence/v1/sequence.js";
import type { DrawIds } from "../../lib/http-seq.js";
import { DEFAULT_NAMESPACE, requireNamespace } from "../../lib/resource-names.js";
import type { Peers } from "../../lib/rpc/peers.js";
import type { ResourceStore } from "./store/resource-store.js";

/** Passes calls for IDs on to an instance, so that clients need know only a config service. */
export function sequenceRelay(
  store: ResourceStore,
  peers: Pick<Peers, "sequence">,
): SequenceServiceImplementation & { draw: DrawIds } {
  const instance = async ({ namespace }: NextIdRequest): Promise<SequenceServiceClient> => {
    const name =
      namespace === "" ? DEFAULT_NAMESPACE : requireNamespace(`namespaces/${namespace}`, "namespace");
    // Looking for the instances of a namespace makes its nodes in ZooKeeper, and these callers are strangers.
    if (name !== DEFAULT_NAMESPACE) await store.read(name);
    return peers.sequence(name);
  };
  return {
    draw: async (request) => (await (await instance(request)).nextIds(request)).ids,
    nextId: async (request, { signal }) => (await instance(request)).nextId(request, { signal }),
    nextIds: async (request, { signal }) => (await instance(request)).nextIds(request, { signal }),
    async *leaseRanges(requests, { signal }) {
      for await (const request of requests)
        yield* (await instance(request)).leaseRanges(Readable.from([request]), { signal });
    },
  };
}
