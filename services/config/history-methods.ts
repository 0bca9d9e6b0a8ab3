import { invalidField } from "../../lib/errors.js";
import { clusterOf, connect } from "../../lib/pipelines.js";
import { requireName } from "../../lib/resource-names.js";
import type { Peers } from "../../lib/rpc/peers.js";
import type { Methods } from "./methods.js";
import { pageToken, readPageRequest } from "./paging.js";
import type { Resources } from "./resources.js";

/** A trail lies in its pipeline's target, which only the workers of that pipeline's cluster are sure to reach. */
export function historyMethods(resources: Resources, peers: Pick<Peers, "sinkWriter">): Methods<"History"> {
  return {
    async listHistory(request, call) {
      const { parent, table, key } = request;
      const name = requireName(parent, "pipelines", "parent");
      const namespace = await resources.read(call, name);
      const pipeline = namespace.pipeline(parent);
      const { size, after } = readPageRequest(request);
      if (!/^[\da-f-]{0,80}$/.test(after)) throw invalidField("page_token", "it is damaged");
      const worker = await peers.sinkWriter(name, clusterOf(pipeline));
      const { records, next } = await worker.readHistory(
        { ...connect(pipeline, namespace.connections), table, key, after, limit: size },
        { signal: call.signal },
      );
      return { records, nextPageToken: pageToken(parent, next || undefined) };
    },
  };
}
