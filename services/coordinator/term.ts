import { Changes } from "../../lib/changes.js";
import type { Leadership } from "../../lib/gen/rowbridge/config/v1/status.js";
import { Registration, type Assignment } from "../../lib/gen/rowbridge/coordinator/v1/coordinator.js";
import { DEFAULT_CLUSTER } from "../../lib/resource-names.js";

/** Named texts that outlast a term. */
export interface TermFolder {
  readonly inherited: ReadonlyMap<string, string>;
  /** Fails, and stores nothing, once a later term has begun. */
  save(name: string, text: string | undefined): Promise<void>;
}

/** One stretch of leadership, and what the leader may see and store during it. */
export interface Term {
  /** Aborts when the term is over. */
  readonly signal: AbortSignal;
  /** There is one worker, which runs every cluster's pipelines and is in this process. */
  readonly isEmbedded: boolean;
  /** A worker that says nothing for this long is lost. */
  readonly silenceMs: number;
  /** What earlier leaders assigned, by worker id. */
  readonly inherited: ReadonlyMap<string, Assignment>;
  /** The registered workers, by id. */
  readonly workers: { readonly members: ReadonlyMap<string, Registration>; readonly changes: Changes };
  /** What each alert has told, by its id. */
  readonly alerts: TermFolder;
  leadership(): Leadership;
  /** Ends the term, and goes to the back of the queue. */
  resign(): void;
  /** Fails, and stores nothing, once a later term has begun. */
  save(worker: string, assignment: Assignment | undefined): Promise<void>;
}

/** The one term of `rowbridge run`. */
export function embeddedTerm(
  { worker, address, alerts }: { worker: string; address: string; alerts: TermFolder },
  signal: AbortSignal,
): Term {
  const registration = Registration.create({
    name: address,
    address,
    capacity: 2 ** 31 - 1,
    cluster: DEFAULT_CLUSTER,
    choseCluster: true,
  });
  return {
    signal,
    isEmbedded: true,
    silenceMs: Infinity,
    inherited: new Map(),
    workers: { members: new Map([[worker, registration]]), changes: new Changes() },
    alerts,
    leadership: () => ({ leader: address, term: 0, standbys: [] }),
    resign: () => {},
    save: () => Promise.resolve(),
  };
}
