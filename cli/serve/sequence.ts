import { parseConnectionUrl } from "../../lib/connection-url.js";
import { atField, invalidField } from "../../lib/errors.js";
import { SequenceAdminServiceDefinition } from "../../lib/gen/rowbridge/sequence/v1/admin.js";
import { FAST_SEQUENCE_SERVICE } from "../../lib/rpc/packed-ids.js";
import { MAX_STORES } from "../../lib/sequences.js";
import { Membership, newMemberId, PATHS } from "../../lib/zookeeper/registry.js";
import { Catalog } from "../../services/sequence/catalog.js";
import { followConfig } from "../../services/sequence/configured.js";
import { sequenceAdminService, sequenceService } from "../../services/sequence/sequence-service.js";
import { followTokenNodes, type TokenNodes } from "../../services/sequence/token-nodes.js";
import { ZooKeeperWitness } from "../../services/sequence/zookeeper-witness.js";
import { clusterSecretKey, namespaceName } from "../settings.js";
import type { Role, RoleContext, ServeFlags } from "./role.js";

export interface SequenceFlags extends ServeFlags {
  readonly namespace: string;
  /** True where the flag has no value. */
  readonly tokensFrom?: string | true;
  readonly stores?: string;
}

export function sequenceRole(flags: SequenceFlags, { session, peers, log, signal }: RoleContext): Role {
  const namespace = namespaceName(flags.namespace);
  const secretKey = clusterSecretKey();
  const nodes = tokenNodes(flags);
  const witness = new ZooKeeperWitness(session, PATHS.marks(session, namespace));
  const catalog = new Catalog(namespace, witness, log);
  const service = sequenceService(catalog);
  return {
    drawIds: service.draw,
    mount(server) {
      server.add(FAST_SEQUENCE_SERVICE, service, "open");
      server.add(SequenceAdminServiceDefinition, sequenceAdminService(catalog, { secretKey, witness }));
      const report = (): void => server.setServing(FAST_SEQUENCE_SERVICE, catalog.isConfigured);
      catalog.news.listen(report, signal);
      report();
    },
    async work(registration) {
      const following = nodes
        ? followTokenNodes(catalog, { ...nodes, session, log }, signal)
        : followConfig(catalog, { peers, secretKey, log }, signal);
      await catalog.news.until(() => catalog.isConfigured, signal);
      new Membership(
        session,
        { folder: PATHS.sequencers(session, namespace), id: newMemberId() },
        registration,
      );
      await following;
    },
    troubles: () =>
      catalog.isConfigured
        ? catalog.statuses().flatMap(({ sequence, error }) => (error === "" ? [] : `${sequence}: ${error}`))
        : ["it has not yet been told of any sequence"],
    close: () => Promise.resolve(catalog.close()),
  };
}

function tokenNodes({
  tokensFrom,
  stores = "",
}: SequenceFlags): Pick<TokenNodes, "path" | "stores"> | undefined {
  const urls = stores.split(/\s+|,(?=mysqls?:\/\/)/).filter(Boolean);
  if (tokensFrom === undefined) {
    if (urls.length === 0) return undefined;
    throw invalidField("--stores", "it goes with --tokens-from; a sequence in a file names its own stores");
  }
  const path = tokensFrom === true ? "/seq" : tokensFrom.replace(/^\/?/, "/").replace(/\/$/, "");
  if (!/^(\/[\w-][\w.-]*)+$/.test(path))
    throw invalidField("--tokens-from", "it takes a path in ZooKeeper, such as /seq");
  if (urls.length < 1 || urls.length > MAX_STORES) {
    throw invalidField(
      "--stores",
      `--tokens-from needs from 1 to ${MAX_STORES} MySQL URLs, parted by commas, with the odd one first`,
    );
  }
  const endpoints = urls.map((url) => atField("--stores", () => parseConnectionUrl(url)));
  if (endpoints.some(({ kind, path }) => kind !== "mysql" || path === "")) {
    throw invalidField("--stores", "each is a MySQL URL that ends with the database of the old tables");
  }
  return { path, stores: endpoints.map((endpoint, place) => ({ id: `${place + 1}`, endpoint })) };
}
