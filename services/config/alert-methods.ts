import { requireName } from "../../lib/resource-names.js";
import type { Peers } from "../../lib/rpc/peers.js";
import { ALERTS } from "./kinds.js";
import type { Methods } from "./methods.js";
import { existing } from "./namespace.js";
import type { Resources } from "./resources.js";
import { StandardMethods } from "./standard-methods.js";

export function alertMethods(resources: Resources, peers: Pick<Peers, "coordinator">): Methods<"Alert"> {
  const standard = new StandardMethods(ALERTS, resources);
  return {
    getAlert: (request, call) => standard.get(request, call),
    async listAlerts(request, call) {
      const { items, nextPageToken } = await standard.list(request, call);
      return { alerts: items, nextPageToken };
    },
    createAlert: (request, call) =>
      standard.create(request, { id: request.alertId, given: request.alert }, call),
    updateAlert: (request, call) => standard.update(request, request.alert, call),
    deleteAlert: (request, call) => standard.delete(request, call),

    // The leader sends it, since it is the leader's network and key that real messages depend on.
    async testAlert({ name }, call) {
      const namespace = requireName(name, "alerts");
      const alert = existing((await resources.read(call, namespace, "write")).alerts, name);
      return (await peers.coordinator(namespace)).testAlert({ alert }, { signal: call.signal });
    },
  };
}
