import { invalidField } from "../../lib/errors.js";
import { requireName, requireNamespace } from "../../lib/resource-names.js";
import type { Methods } from "./methods.js";
import { pageToken, readNumberedPageRequest } from "./paging.js";
import type { Call, Resources } from "./resources.js";
import type { ParkedStore } from "./store/parked-store.js";

/** Parked rows outlive their pipeline, and its lane may still park some as it ends. */
export function parkedMethods(resources: Resources, parked: ParkedStore): Methods<"Rows"> {
  const requireKnown = async (call: Call, parent: string, role: "read" | "write"): Promise<void> => {
    const namespace = await resources.read(call, requireName(parent, "pipelines", "parent"), role);
    if (!(await parked.counts(namespace.resource.name)).has(parent)) namespace.pipeline(parent);
  };
  return {
    async parkRows({ parent, rows }, call) {
      await resources.read(call, requireName(parent, "pipelines", "parent"), "write");
      const nameless = rows.findIndex(({ id }) => id === "");
      if (nameless >= 0) throw invalidField(`rows[${nameless}].id`, "it is required");
      await parked.add(parent, rows);
      return {};
    },

    async listParkedRows(request, call) {
      await requireKnown(call, request.parent, "read");
      const { size, after = 0 } = readNumberedPageRequest(request);
      const { rows, next } = await parked.list(request.parent, after, size);
      return { parkedRows: rows, nextPageToken: pageToken(request.parent, next) };
    },

    async countParkedRows({ parent }, call) {
      await resources.read(call, requireNamespace(parent));
      return { counts: Object.fromEntries(await parked.counts(parent)) };
    },

    async purgeParkedRows({ parent }, call) {
      await requireKnown(call, parent, "write");
      return { purgeCount: await parked.purge(parent) };
    },
  };
}
