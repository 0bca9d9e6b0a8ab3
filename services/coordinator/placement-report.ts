import {
  LaneState,
  LaneStatus,
  WorkerState,
  type ClusterStatus,
  type WorkerStatus,
} from "../../lib/gen/rowbridge/config/v1/status.js";
import {
  PipelinePlacement,
  type GetPlacementResponse,
} from "../../lib/gen/rowbridge/coordinator/v1/coordinator.js";
import { resourceName } from "../../lib/resource-names.js";
import type { Leader } from "./leader.js";
import type { Member } from "./member.js";

export function placementReport(
  namespace: string,
  { members, placement, term }: Leader,
): Omit<GetPlacementResponse, "alerts"> {
  const pipelines = new Map<string, PipelinePlacement>();
  const entry = (id: string): PipelinePlacement => {
    if (!pipelines.has(id))
      pipelines.set(id, PipelinePlacement.create({ pipeline: resourceName(namespace, "pipelines", id) }));
    return pipelines.get(id)!;
  };
  const standbyCounts = new Map<Member, number>();
  for (const [id, { standby, shortfall = "" }] of placement) {
    entry(id).shortfall = shortfall;
    for (const member of standby.flatMap((worker) => members.get(worker) ?? [])) {
      entry(id).standbys.push(member.registration.name);
      standbyCounts.set(member, (standbyCounts.get(member) ?? 0) + 1);
    }
  }

  const clusters = new Map<string, ClusterStatus>();
  const byName = [...members.values()].sort((a, b) => a.registration.name.localeCompare(b.registration.name));
  for (const member of byName) {
    const { cluster, registration, isHeard } = member;
    for (const id of isHeard ? member.grants.keys() : []) {
      entry(id).workers.push(registration.name);
      const lane = member.laneOf(id);
      const partitions = lane?.partitions.map((one) => ({ ...one, worker: registration.name })) ?? [];
      if (lane) entry(id).lanes.push({ ...lane, partitions });
    }
    // A pipeline is not at rest until its last lane has ended. That of a frozen worker may yet wake.
    for (const [id, lane] of isHeard || member.stream ? member.lanes : []) {
      if (placement.has(id) || (isHeard && member.laneOf(id))) continue;
      entry(id).lanes.push(
        isHeard ? lane : { ...lane, status: LaneStatus.create({ state: LaneState.UNKNOWN }) },
      );
    }
    if (cluster === "" || !(member.isRegistered || (isHeard && member.stream))) continue;
    if (!clusters.has(cluster)) clusters.set(cluster, { cluster, workers: [] });
    clusters.get(cluster)!.workers.push(workerStatus(member, standbyCounts.get(member) ?? 0));
  }
  return {
    leadership: term.leadership(),
    clusters: [...clusters.values()],
    pipelines: [...pipelines.values()],
  };
}

function workerStatus(member: Member, standby: number): WorkerStatus {
  const { name, address, capacity, choseCluster } = member.registration;
  const drainState = member.isReleased ? WorkerState.DRAINED : WorkerState.DRAINING;
  const state = !member.isLive ? WorkerState.LOST : member.isDraining ? drainState : WorkerState.READY;
  return {
    name,
    address,
    state,
    capacity,
    active: member.grants.size,
    standby,
    choseCluster,
    trouble: member.trouble,
  };
}
