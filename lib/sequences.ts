import { createHash } from "node:crypto";
import { didYouMean, type Finding } from "./errors.js";
import type { SealedConnection } from "./gen/rowbridge/config/v1/config.js";
import { Strategy, type Sequence } from "./gen/rowbridge/config/v1/resources.js";
import { noConnection } from "./resource-checks.js";
import { namespaceOf, resourceName } from "./resource-names.js";

export const MAX_ID = 2n ** 63n - 1n;
export const MAX_BATCH = 100_000;
export const MAX_STORES = 16;
const MAX_TOKEN_LENGTH = 1024;

export function tokenDigest(token: string): string {
  return createHash("sha256").update(token).digest("base64url");
}

export function storeNames({ name, stores }: Sequence): string[] {
  return stores.map((id) => resourceName(namespaceOf(name), "connections", id));
}

/** `connections` is keyed by resource name. */
export function storesOf(
  sequence: Sequence,
  connections: ReadonlyMap<string, SealedConnection>,
): SealedConnection[] {
  return storeNames(sequence).map((name) => connections.get(name)!);
}

/** What is wrong with a sequence, found without a server. */
export function sequenceFaults(sequence: Sequence, connectionIds: ReadonlySet<string>): Finding[] {
  const { stores, token, tokenDigest, strategy, weights, preferred, start, max } = sequence;
  const faults: Finding[] = [];
  const refuse = (field: string, message: string): void => void faults.push({ field, message });
  if (stores.length < 1 || stores.length > MAX_STORES) {
    return [
      {
        field: "stores",
        message: `a sequence needs from 1 to ${MAX_STORES} stores, such as [ids-odd, ids-even]`,
      },
    ];
  }
  for (const [place, id] of stores.entries()) {
    if (!connectionIds.has(id)) refuse(`stores[${place}]`, noConnection(id, connectionIds));
    else if (stores.indexOf(id) < place) refuse(`stores[${place}]`, `${id} is given twice`);
  }
  if (token === "" && tokenDigest === "")
    refuse("token", 'a sequence needs a token, such as "${env:VIDEO_TOKEN}"');
  if (token.length > MAX_TOKEN_LENGTH) refuse("token", `a token has at most ${MAX_TOKEN_LENGTH} characters`);
  if (strategy !== Strategy.WEIGHTED) {
    if (weights.length > 0) refuse("weights", "they need `strategy: weighted`");
  } else if (
    weights.length !== stores.length ||
    weights.some((weight) => weight < 0) ||
    !weights.some(Boolean)
  ) {
    refuse("weights", `give one for each of the ${stores.length} stores, and not all 0`);
  }
  if (preferred !== "" && strategy !== Strategy.PREFERRED)
    refuse("preferred", "it needs `strategy: preferred`");
  else if (preferred !== "" && !stores.includes(preferred)) {
    refuse("preferred", `it must be one of the stores${didYouMean(preferred.slice(0, 100), stores)}`);
  }
  if (start < 0n) refuse("start", "it must be 1 or more");
  if (max < 0n || (max > 0n && max < start)) refuse("max", "it must be at least `start`");
  return faults;
}
