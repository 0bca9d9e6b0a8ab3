import { RowbridgeError } from "../../lib/errors.js";
import { Cluster } from "../../lib/gen/rowbridge/config/v1/resources.js";
import { WorkerState } from "../../lib/gen/rowbridge/config/v1/status.js";
import { idOf, requireName, requireNamespace } from "../../lib/resource-names.js";
import type { Peers } from "../../lib/rpc/peers.js";
import { CLUSTERS } from "./kinds.js";
import type { Methods } from "./methods.js";
import type { Resources } from "./resources.js";
import { StandardMethods } from "./standard-methods.js";
import { askPlacement } from "./status.js";

export function clusterMethods(
  resources: Resources,
  peers: Pick<Peers, "coordinator">,
): Methods<"Cluster" | "Worker"> {
  const standard = new StandardMethods(CLUSTERS, resources);
  return {
    getCluster: (request, call) => standard.get(request, call),
    async listClusters(request, call) {
      const { items, nextPageToken } = await standard.list(request, call);
      return { clusters: items, nextPageToken };
    },
    createCluster: ({ cluster = Cluster.create(), ...request }, call) =>
      standard.create(request, { id: request.clusterId, given: cluster }, call),
    updateCluster: (request, call) => standard.update(request, request.cluster, call),

    async deleteCluster(request, call) {
      await standard.delete({ ...request, validateOnly: true }, call);
      const id = idOf(request.name);
      const { placement } = await askPlacement(peers, requireName(request.name, "clusters"));
      const members = placement?.clusters.find(({ cluster }) => cluster === id)?.workers;
      const member = members?.find(({ choseCluster, state }) => choseCluster && state !== WorkerState.LOST);
      if (member) {
        throw new RowbridgeError("conflict", `cluster ${id} is in use by worker ${member.name}`, {
          remedy: "Stop the worker first, or start it with another --cluster.",
        });
      }
      return standard.delete(request, call);
    },

    async drainWorker({ parent, worker, undo }, call) {
      await resources.read(call, requireNamespace(parent), "write");
      return (await peers.coordinator(parent)).drainWorker({ worker, undo }, { signal: call.signal });
    },
  };
}
