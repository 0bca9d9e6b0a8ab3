import { invalidField, RowbridgeError } from "../../lib/errors.js";
import type { Namespace as NamespaceResource } from "../../lib/gen/rowbridge/config/v1/resources.js";
import {
  DEFAULT_CLUSTER,
  DEFAULT_NAMESPACE,
  idOf,
  requireNamespace,
  resourceName,
} from "../../lib/resource-names.js";
import { requireAdmin } from "../../lib/rpc/caller.js";
import type { Peers } from "../../lib/rpc/peers.js";
import { compileFilter } from "./filter.js";
import type { Methods } from "./methods.js";
import { labelOf, newEtag, requireEtag, type Namespace } from "./namespace.js";
import { pageOf } from "./paging.js";
import type { Resources } from "./resources.js";
import { askPlacement } from "./status.js";
import { ParkedStore } from "./store/parked-store.js";
import type { ResourceStore } from "./store/resource-store.js";
import { applyMask } from "./update-mask.js";

const MAX_DESCRIPTION_LENGTH = 4096;

export function namespaceMethods(
  resources: Resources,
  store: ResourceStore,
  peers: Pick<Peers, "coordinator">,
): Methods<"Namespace"> {
  return {
    async getNamespace({ name }, call) {
      return (await resources.read(call, requireNamespace(name, "name"))).resource;
    },

    async listNamespaces(request, { caller: { grant } }) {
      const matches = compileFilter<NamespaceResource>(request.filter, {
        name: ({ name }) => idOf(name),
        description: ({ description }) => description,
      });
      const { items, nextPageToken } = pageOf(
        await store.namespaces(),
        { ...request, parent: "" },
        (namespace) => (!grant || grant.namespace === namespace.name) && matches(namespace),
      );
      return { namespaces: items, nextPageToken };
    },

    async createNamespace({ namespaceId, namespace, validateOnly }, { caller }) {
      requireAdmin(caller);
      const name = requireNamespace(`namespaces/${namespaceId}`, "namespace_id");
      const resource = described(name, namespace?.description ?? "");
      if ((await store.namespaces()).has(name)) throw new RowbridgeError("already-exists", `${name} exists`);
      if (!validateOnly) await store.create(resource);
      return resource;
    },

    async updateNamespace({ namespace: given, updateMask, validateOnly }, call) {
      if (!given) throw invalidField("namespace", "it is required");
      const name = requireNamespace(given.name, "namespace.name");
      return resources.update(call, name, (draft) => {
        const stored = draft.resource;
        requireEtag(name, given.etag, stored.etag);
        const { description } = applyMask({ stored, given }, { description: "description" }, updateMask);
        const resource = description === stored.description ? stored : described(name, description);
        if (!validateOnly) draft.resource = resource;
        return resource;
      });
    },

    async deleteNamespace({ name, etag, validateOnly }, { caller }) {
      requireAdmin(caller);
      if (requireNamespace(name, "name") === DEFAULT_NAMESPACE) {
        throw new RowbridgeError("conflict", "the default namespace can't be deleted");
      }
      await store.read(name);
      const leader = (await askPlacement(peers, name)).placement?.leadership?.leader;
      if (leader !== undefined) {
        throw new RowbridgeError("conflict", `namespace ${idOf(name)} is in use by coordinator ${leader}`, {
          remedy: "Stop its coordinators and workers first.",
        });
      }
      await store.delete(name, async (contents, db) => {
        requireEtag(name, etag, contents.resource.etag);
        const [parker] = (await new ParkedStore(db).counts(name)).keys();
        const held = firstResource(contents) ?? (parker && `parked rows of ${labelOf(parker)}`);
        if (!held) return !validateOnly;
        throw new RowbridgeError("conflict", `namespace ${idOf(name)} still holds ${held}`, {
          remedy: "Delete what it holds first.",
        });
      });
      return {};
    },
  };
}

function described(name: string, description: string): NamespaceResource {
  if (description.length > MAX_DESCRIPTION_LENGTH) {
    throw invalidField("namespace.description", `it has at most ${MAX_DESCRIPTION_LENGTH} characters`);
  }
  return { name, description, etag: newEtag() };
}

function firstResource({
  resource,
  pipelines,
  connections,
  clusters,
  alerts,
}: Namespace): string | undefined {
  const builtIn = resourceName(resource.name, "clusters", DEFAULT_CLUSTER);
  const name = [...pipelines.keys(), ...connections.keys(), ...clusters.keys(), ...alerts.keys()].find(
    (name) => name !== builtIn,
  );
  return name && labelOf(name);
}
