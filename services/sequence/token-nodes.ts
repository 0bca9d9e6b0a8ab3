import { parseLines } from "dot-properties";
import type { Logger } from "pino";
import { Changes } from "../../lib/changes.js";
import { Strategy } from "../../lib/gen/rowbridge/config/v1/resources.js";
import { MAX_ID, tokenDigest } from "../../lib/sequences.js";
import type { Session } from "../../lib/zookeeper/session.js";
import type { Catalog, Definition } from "./catalog.js";
import type { Routing } from "./routing.js";

const TABLE = /^[\w$-]{1,64}$/;

export interface TokenNodes {
  readonly session: Session;
  /** The parent of `token` and `strategy`. */
  readonly path: string;
  readonly stores: ReturnType<Definition["stores"]>;
  readonly log: Logger;
}

/** Keeps the catalog equal to two nodes that an older sequence service used, until the signal. */
export function followTokenNodes(
  catalog: Catalog,
  { session, path, stores, log }: TokenNodes,
  signal: AbortSignal,
): Promise<void> {
  return session.onEachLink(async (link) => {
    const changes = new Changes();
    const again = (): void => changes.notify();
    const read = (): Promise<(string | undefined)[]> =>
      Promise.all(
        ["token", "strategy"].map(async (name) => (await link.read(`${path}/${name}`, again))?.text),
      );
    for await (const [tokens, strategy = ""] of changes.follow(
      read,
      AbortSignal.any([link.signal, signal]),
    )) {
      if (tokens === undefined) {
        log.warn(`ZooKeeper has no node ${path}/token, so the tokens stay as they were`);
        continue;
      }
      const routing = parseStrategy(strategy, stores.length);
      if (!routing)
        log.warn(
          `${path}/strategy is not random, round-robin, weighted:W,W or preferred:N, so it counts as random`,
        );
      const { tables, faults } = parseTokens(tokens);
      for (const fault of faults) log.warn(`${path}/token: ${fault}`);
      const shared = { ...(routing ?? RANDOM), start: 1n, max: MAX_ID, stores: () => stores };
      // To a server that folds case, two spellings are one table, so they must have one counter.
      const names = new Set([...tables.keys()].map((table) => table.toLowerCase()));
      catalog.define(
        [...names].map((name) => {
          const adopts = [...tables.keys()].filter((table) => table.toLowerCase() === name);
          const digests = adopts.flatMap((table) => tables.get(table)!.map(tokenDigest));
          return { ...shared, name, adopts, digests };
        }),
      );
    }
  }, signal);
}

const RANDOM: Routing = { strategy: Strategy.RANDOM, weights: [], preferred: 0 };

/** Java properties from token to table. Gives each table's tokens. No fault quotes a token. */
export function parseTokens(text: string): { tables: Map<string, string[]>; faults: string[] } {
  const pairs = parseLines(text.replace(/^\uFEFF/, "")).filter((line) => Array.isArray(line));
  const faults: string[] = [];
  const tables = new Map<string, string[]>();
  // As in Java, the last of a repeated key holds.
  const entries = new Map(
    pairs.map(([token = "", table = ""], place) => [token, { table: table.trim(), place }]),
  );
  for (const [token, { table, place }] of entries) {
    if (token !== "" && TABLE.test(table)) tables.set(table, [...(tables.get(table) ?? []), token]);
    else
      faults.push(
        `entry ${place + 1} is left out, since it is not TOKEN=TABLE with a table of letters, digits, "_", "$" and "-"`,
      );
  }
  return { tables, faults };
}

export function parseStrategy(text: string, stores: number): Routing | undefined {
  const [name, list] = text.toLowerCase().replace(/\s/g, "").split(":");
  const numbers = /^\d{1,9}(,\d{1,9})*$/.test(list ?? "") ? list!.split(",").map(Number) : [];
  if (list === undefined && (name === "" || name === "random")) return RANDOM;
  if (list === undefined && name === "round-robin") return { ...RANDOM, strategy: Strategy.ROUND_ROBIN };
  if (name === "weighted" && numbers.length === stores && numbers.some(Boolean)) {
    return { ...RANDOM, strategy: Strategy.WEIGHTED, weights: numbers };
  }
  const [place = 0] = list === undefined ? [1] : numbers;
  if (name !== "preferred" || place < 1 || place > stores) return undefined;
  return { ...RANDOM, strategy: Strategy.PREFERRED, preferred: place - 1 };
}
