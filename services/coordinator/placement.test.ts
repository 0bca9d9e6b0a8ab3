import fc from "fast-check";
import { expect, test } from "vitest";
import { neediestCluster, place } from "./placement.js";

const demand = (id, more = {}) => ({ id, cluster: "c", active: 1, standby: 0, ...more });
const host = (id, more = {}) => ({ id, cluster: "c", capacity: 100, ...more });
const several = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

function loadsOf(placement, hosts, roles = ["active"]) {
  const loads = new Map(hosts.map(({ id }) => [id, 0]));
  for (const homes of placement.values()) {
    for (const id of roles.flatMap((role) => homes[role])) loads.set(id, loads.get(id) + 1);
  }
  return loads;
}

/** Gives what is wrong, since an `expect` for each of many pipelines is slow. */
function faultsOf(placement, demands, hosts) {
  const faults = [];
  const byId = new Map(hosts.map((one) => [one.id, one]));
  const [actives, totals] = [loadsOf(placement, hosts), loadsOf(placement, hosts, ["active", "standby"])];
  for (const { id, capacity } of hosts)
    if (totals.get(id) > capacity) faults.push(`${id} is over its capacity`);
  const roomy = (loads) => hosts.filter(({ id, capacity }) => loads.get(id) < capacity);
  const [takesActive, takesStandby] = [roomy(actives), roomy(totals)];
  for (const { id, cluster, active, standby } of demands) {
    const homes = placement.get(id);
    const all = [...homes.active, ...homes.standby];
    const couldTake = (held) => (one) => one.cluster === cluster && !held.includes(one.id);
    if (new Set(all).size < all.length) faults.push(`${id} is twice on a worker`);
    if (all.some((home) => byId.get(home)?.cluster !== cluster)) faults.push(`${id} is outside its cluster`);
    if (homes.active.length > active || homes.standby.length > standby) faults.push(`${id} has too many`);
    if (all.length < active + standby !== Boolean(homes.shortfall))
      faults.push(`${id} has the wrong shortfall`);
    if (homes.active.length < active && takesActive.some(couldTake(homes.active)))
      faults.push(`${id} could run`);
    if (homes.active.length > 0 && homes.standby.length < standby && takesStandby.some(couldTake(all))) {
      faults.push(`${id} could have a standby`);
    }
  }
  for (const cluster of new Set(hosts.map((one) => one.cluster))) {
    const loads = (list) => list.filter((one) => one.cluster === cluster).map(({ id }) => actives.get(id));
    if (Math.max(...loads(hosts)) - Math.min(...loads(takesActive)) > 1)
      faults.push(`${cluster} is not level`);
    const counts = demands
      .filter((one) => one.cluster === cluster)
      .map(({ id }) => placement.get(id).active.length);
    if (counts.includes(0) && counts.some((count) => count > 1))
      faults.push(`${cluster} runs one twice and one not at all`);
  }
  return faults;
}

/** The most pipelines that any level placement can leave where they are, found by raising the level one step at a time. */
function mostThatCanStay(pipelines, hosts, held) {
  const total = Math.min(pipelines, sum(hosts.map(({ capacity }) => capacity)));
  const under = (level) => hosts.map(({ capacity }) => Math.min(capacity, level));
  let level = 0;
  while (level < total && sum(under(level + 1)) <= total) level++;
  const wantingMore = hosts.filter(({ id, capacity }) => Math.min(capacity, held.get(id)) > level).length;
  const atLevel = sum(hosts.map(({ id, capacity }) => Math.min(capacity, level, held.get(id))));
  return atLevel + Math.min(wantingMore, total - sum(under(level)));
}

const SIZES = [
  { pipelines: 12, workers: 5, capacity: 6, numRuns: 1500 },
  { pipelines: 300, workers: 30, capacity: 25, numRuns: 60 },
  { pipelines: 10_000, workers: 500, capacity: 60, numRuns: 2, exactly: true },
];

/** Large cases are drawn from a seed, since fast-check would spend its time making them shrinkable. */
function scenes({ pipelines, workers, capacity, exactly }) {
  const count = (most) => (exactly ? fc.constant(most) : fc.nat(most));
  return fc
    .tuple(count(pipelines), count(workers), fc.integer({ min: 1, max: 2 ** 31 - 2 }))
    .map(([pipelines, workers, seed]) => {
      const below = (limit) => Math.floor(((seed = (seed * 48271) % (2 ** 31 - 1)) / 2 ** 31) * limit);
      const hosts = several(workers, (index) => host(`w${index}`, { capacity: 1 + below(capacity) }));
      return { pipelines, hosts, below, anyWorker: () => `w${below(1 + below(workers + 3))}` };
    });
}

test.each(SIZES)(
  "$pipelines pipelines on $workers workers are level and within capacity, by the fewest moves",
  (size) => {
    fc.assert(
      fc.property(scenes(size), ({ pipelines, hosts, anyWorker }) => {
        const demands = several(pipelines, (index) => demand(`p${index}`));
        const previous = new Map(demands.map(({ id }) => [id, { active: [anyWorker()], standby: [] }]));
        const placement = place(demands, hosts, previous);
        expect(faultsOf(placement, demands, hosts)).toEqual([]);
        const stayed = demands.filter(({ id }) => placement.get(id).active[0] === previous.get(id).active[0]);
        expect(stayed.length).toBe(mostThatCanStay(pipelines, hosts, loadsOf(previous, hosts)));
      }),
      { seed: 1, numRuns: size.numRuns },
    );
  },
);

test.each(SIZES)(
  "$pipelines pipelines on $workers workers, with clusters, standbys and partitions, settle at once",
  (size) => {
    fc.assert(
      fc.property(scenes(size), ({ pipelines, hosts: plain, below, anyWorker }) => {
        const hosts = plain.map((one) => ({ ...one, cluster: `c${below(2)}` }));
        const demands = several(pipelines, (index) =>
          demand(`p${index}`, {
            cluster: `c${below(2.2)}`,
            ...(below(3) ? { standby: below(3) } : { active: 1 + below(3) }),
          }),
        );
        const homes = () => ({ active: several(below(3), anyWorker), standby: several(below(3), anyWorker) });
        const previous = new Map(demands.map(({ id }) => [id, homes()]));
        const placement = place(demands, hosts, previous);
        expect(faultsOf(placement, demands, hosts)).toEqual([]);
        const text = (one) => JSON.stringify([...one].sort());
        expect(text(place(demands, hosts, placement))).toBe(text(placement));
        expect(text(place(demands.toReversed(), hosts.toReversed(), previous))).toBe(text(placement));
      }),
      { seed: 2, numRuns: size.numRuns },
    );
  },
);

test("a lost worker's pipelines go to their standbys", () => {
  const demands = several(12, (index) => demand(`p${index}`, { standby: 1 }));
  const hosts = several(4, (index) => host(`w${index}`));
  const before = place(demands, hosts, new Map());
  const after = place(demands, hosts.slice(1), before);
  const lost = demands.filter(({ id }) => before.get(id).active[0] === "w0");
  expect(lost).toHaveLength(3);
  for (const { id } of lost) expect(after.get(id).active).toEqual(before.get(id).standby);
});

test("what can't be placed says why", () => {
  const demands = [demand("a", { standby: 1 }), demand("b"), demand("far", { cluster: "eu" })];
  const shortfalls = (hosts) =>
    [...place(demands, hosts, new Map()).values()].map(({ shortfall }) => shortfall);
  expect(shortfalls([host("w", { capacity: 1 })])).toEqual([
    "it wants 2 workers, and cluster c has 1",
    "every worker of cluster c is at its --max-pipelines",
    "cluster eu has no worker that takes pipelines",
  ]);
  expect(shortfalls([host("v", { capacity: 1 }), host("w", { capacity: 1 })])[0]).toContain(
    "every other worker",
  );
});

test("a worker that names no cluster gets that with the fewest workers, and then with the most pipelines", () => {
  const demands = [demand("p", { cluster: "b" })];
  expect(neediestCluster(["a", "b"], demands, [])).toBe("b");
  expect(neediestCluster(["a", "b"], demands, [host("w", { cluster: "b" })])).toBe("a");
});
