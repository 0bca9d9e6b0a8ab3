import type { Logger } from "pino";
import type { SealedConnection } from "../../lib/gen/rowbridge/config/v1/config.js";
import type { Sequence } from "../../lib/gen/rowbridge/config/v1/resources.js";
import { idOf } from "../../lib/resource-names.js";
import { followStream } from "../../lib/rpc/follow-stream.js";
import type { Peers } from "../../lib/rpc/peers.js";
import type { SecretKey } from "../../lib/secret-key.js";
import { MAX_ID, storesOf } from "../../lib/sequences.js";
import type { Catalog, Definition } from "./catalog.js";

export interface ConfigSource {
  readonly peers: Pick<Peers, "config">;
  readonly secretKey: SecretKey;
  readonly log: Logger;
}

/** Keeps the catalog equal to its namespace's sequences, until the signal. */
export function followConfig(
  catalog: Catalog,
  { peers, secretKey, log }: ConfigSource,
  signal: AbortSignal,
): Promise<void> {
  return followStream(
    {
      peer: "config",
      open: async (signal) => (await peers.config()).watch({ parent: catalog.namespace }, { signal }),
      receive({ connections, sequences }) {
        const byName = new Map(connections.map((sealed) => [sealed.connection!.name, sealed]));
        catalog.define(
          sequences.map((sequence) =>
            definitionOf(sequence, unsealing(storesOf(sequence, byName), secretKey)),
          ),
        );
      },
    },
    signal,
    log,
  );
}

export function unsealing(stores: readonly SealedConnection[], secretKey: SecretKey): Definition["stores"] {
  return () =>
    stores.map((sealed) => ({ id: idOf(sealed.connection!.name), endpoint: secretKey.endpointOf(sealed) }));
}

export function definitionOf(sequence: Sequence, stores: Definition["stores"]): Definition {
  const { name, tokenDigest, strategy, weights, preferred, start, max } = sequence;
  return {
    name: idOf(name),
    digests: [tokenDigest],
    strategy,
    weights,
    preferred: Math.max(0, sequence.stores.indexOf(preferred)),
    start: start || 1n,
    max: max || MAX_ID,
    adopts: [],
    stores,
  };
}
