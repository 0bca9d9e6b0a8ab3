import { spread, type Wish } from "./spread.js";

/** A pipeline, and how many workers it wants in each role. */
export interface Demand {
  readonly id: string;
  readonly cluster: string;
  readonly active: number;
  readonly standby: number;
}

/** A worker that takes pipelines. */
export interface Host {
  readonly id: string;
  readonly cluster: string;
  /** For both roles together. */
  readonly capacity: number;
}

/** The ids of a pipeline's workers. No worker has it twice. */
export interface Homes {
  readonly active: readonly string[];
  readonly standby: readonly string[];
  /** Why there are fewer than it wants. */
  readonly shortfall?: string;
}

/** By pipeline id. */
export type Placement = ReadonlyMap<string, Homes>;

/**
 * A standby takes the place of an active worker that has gone. Then active instances are spread so
 * that no worker has two more than another which has room, with the fewest moves. Standbys get what
 * room is left. The order of the arguments' items makes no difference.
 */
export function place(demands: readonly Demand[], hosts: readonly Host[], previous: Placement): Placement {
  const hostsOf = byCluster(hosts);
  const placement = new Map<string, Homes>();
  for (const [cluster, own] of byCluster(demands)) {
    placeCluster(own, hostsOf.get(cluster) ?? [], previous).forEach((homes, id) => placement.set(id, homes));
  }
  return placement;
}

/** The cluster for a worker that names none: that with the fewest workers, and then with the most pipelines. */
export function neediestCluster(
  clusters: readonly string[],
  demands: readonly Demand[],
  hosts: readonly Host[],
): string {
  const [pipelines, workers] = [byCluster(demands), byCluster(hosts)];
  const count = (groups: Map<string, unknown[]>, cluster: string): number => groups.get(cluster)?.length ?? 0;
  return clusters.toSorted(
    (a, b) => count(workers, a) - count(workers, b) || count(pipelines, b) - count(pipelines, a),
  )[0]!;
}

function placeCluster(demands: readonly Demand[], hosts: readonly Host[], previous: Placement): Placement {
  const present = new Set(hosts.map(({ id }) => id));
  const were = (id: string, role: "active" | "standby"): string[] =>
    previous.get(id)?.[role].filter((host) => present.has(host)) ?? [];
  const isPromoting = ({ id, active }: Demand): boolean =>
    were(id, "active").length < active && were(id, "standby").length > 0;

  // The last to be kept on a worker is the first to be moved, which must not be one that has just failed over.
  const promotedFirst = [...demands.filter(isPromoting), ...demands.filter((demand) => !isPromoting(demand))];
  const actives = spread(
    promotedFirst.map(({ id, active }): Wish => {
      return { id, count: active, keep: [...were(id, "active"), ...were(id, "standby")], barred: [] };
    }),
    hosts.map(({ id, capacity }) => ({ id, capacity, load: 0 })),
  );
  const loads = new Map<string, number>();
  for (const host of [...actives.values()].flat()) loads.set(host, (loads.get(host) ?? 0) + 1);
  const standbys = spread(
    demands.map(({ id, standby }): Wish => {
      const barred = actives.get(id)!;
      return { id, count: barred.length > 0 ? standby : 0, keep: were(id, "standby"), barred };
    }),
    hosts.map(({ id, capacity }) => ({ id, capacity, load: loads.get(id) ?? 0 })),
  );
  return new Map(
    demands.map((demand) => {
      const homes = { active: actives.get(demand.id)!, standby: standbys.get(demand.id)! };
      const shortfall = shortfallOf(demand, homes, hosts.length);
      return [demand.id, shortfall ? { ...homes, shortfall } : homes];
    }),
  );
}

function shortfallOf(
  { cluster, active, standby }: Demand,
  homes: Homes,
  workers: number,
): string | undefined {
  const placed = homes.active.length + homes.standby.length;
  if (placed === active + standby) return undefined;
  if (workers === 0) return `cluster ${cluster} has no worker that takes pipelines`;
  if (placed === workers)
    return `it wants ${active + standby} workers, and cluster ${cluster} has ${workers}`;
  return `every ${placed > 0 ? "other " : ""}worker of cluster ${cluster} is at its --max-pipelines`;
}

/** Each group is in the order of its ids. */
function byCluster<T extends Demand | Host>(items: readonly T[]): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items.toSorted((a, b) => (a.id < b.id ? -1 : 1))) {
    if (!groups.get(item.cluster)?.push(item)) groups.set(item.cluster, [item]);
  }
  return groups;
}
