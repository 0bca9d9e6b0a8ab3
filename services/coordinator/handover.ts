import { randomBytes } from "node:crypto";
import { LaneState } from "../../lib/gen/rowbridge/config/v1/status.js";
import type { Share } from "../../lib/gen/rowbridge/coordinator/v1/coordinator.js";
import type { Member } from "./member.js";
import type { Demand, Placement } from "./placement.js";

/** So that a worker which takes over many pipelines keeps none of them waiting for the others. */
const MOVES_AT_ONCE = 8;
/** A lane that is slow to start holds up the next move for no longer than this. */
const MOVE_MS = 2000;
/** A lane that is fenced more often than this has a rival that no coordinator here controls. */
const RETAKES = { count: 3, withinMs: 60_000 };

export interface Goal {
  readonly demands: ReadonlyMap<string, Demand>;
  readonly placement: Placement;
}

/**
 * Steps from what workers hold towards a placement. A live worker gives a pipeline up before the
 * next gets it. Safety never rests on this: it only spares lanes from fencing each other out.
 */
export class Handover {
  /** When each move began, by pipeline id. */
  private readonly moves = new Map<string, number>();
  private readonly retakes = new Map<string, { times: number[]; lastGrant?: string }>();

  /** `mayRetake` lets a fenced lane claim again: a worker that was given up for lost may wake and claim once more. */
  constructor(private readonly mayRetake: boolean) {}

  get isMoving(): boolean {
    return this.moves.size > 0;
  }

  /** Whether a lane of the member's is fenced, and has not been given up on. */
  owesRetake(member: Member): boolean {
    return [...member.grants.keys()].some((pipeline) => this.wantsRetake(member, pipeline));
  }

  /** Each member's next grants. */
  step(members: ReadonlyMap<string, Member>, goal: Goal, now: number): Map<Member, Map<string, string>> {
    for (const [pipeline, since] of this.moves) {
      const lanes = goal.placement.get(pipeline)?.active.map((id) => members.get(id)!.laneOf(pipeline)) ?? [];
      const hasStarted = lanes.every((lane) => lane && lane.status?.state !== LaneState.STARTING);
      if (hasStarted || now - since > MOVE_MS) this.moves.delete(pipeline);
    }
    for (const pipeline of this.retakes.keys())
      if (!goal.demands.has(pipeline)) this.retakes.delete(pipeline);

    const next = new Map([...members.values()].map((member) => [member, this.kept(member, goal, now)]));
    const busy = new Set<string>();
    for (const member of members.values()) {
      if (!member.isLive) continue;
      for (const pipeline of [...member.grants.keys(), ...member.releasing]) {
        if (!goal.placement.get(pipeline)?.active.includes(member.id)) busy.add(pipeline);
      }
    }
    for (const [pipeline, { active }] of goal.placement) {
      if (busy.has(pipeline)) continue;
      for (const member of active.map((id) => members.get(id)!)) {
        const grants = next.get(member)!;
        if (!grants.has(pipeline) && grants.size < member.registration.capacity)
          grants.set(pipeline, newGrant());
      }
    }
    return next;
  }

  private kept(member: Member, { demands, placement }: Goal, now: number): Map<string, string> {
    const kept = new Map<string, string>();
    for (const [pipeline, grant] of member.grants) {
      const homes = placement.get(pipeline)?.active;
      if (!homes) continue;
      if (homes.includes(member.id)) {
        kept.set(pipeline, this.wantsRetake(member, pipeline) ? this.retake(pipeline, grant, now) : grant);
      } else if (homes.length === 0) {
        // A worker that is drained, or only seems lost, is better than none.
        if (!member.takesPipelines && member.cluster === demands.get(pipeline)!.cluster)
          kept.set(pipeline, grant);
      } else if (member.isLive) {
        if (this.moves.size < MOVES_AT_ONCE) this.moves.set(pipeline, now);
        else kept.set(pipeline, grant);
      }
    }
    return kept;
  }

  private wantsRetake(member: Member, pipeline: string): boolean {
    const lane = member.laneOf(pipeline);
    return (
      this.mayRetake &&
      lane?.status?.error?.code === "fenced" &&
      this.retakes.get(pipeline)?.lastGrant !== lane.grant
    );
  }

  private retake(pipeline: string, grant: string, now: number): string {
    const times = this.retakes.get(pipeline)?.times.filter((time) => now - time < RETAKES.withinMs) ?? [];
    const isSpent = times.length >= RETAKES.count;
    this.retakes.set(pipeline, isSpent ? { times, lastGrant: grant } : { times: [...times, now] });
    return isSpent ? grant : newGrant();
  }
}

/** Parts each pipeline that several members are granted among them. A lost one keeps a grant only while no other can have it. */
export function sharesOf(
  grants: ReadonlyMap<Member, ReadonlyMap<string, string>>,
): Map<Member, Record<string, Share>> {
  const holders = new Map<string, Member[]>();
  for (const [member, own] of [...grants].sort(([a], [b]) => (a.id < b.id ? -1 : 1))) {
    for (const pipeline of own.keys())
      if (!holders.get(pipeline)?.push(member)) holders.set(pipeline, [member]);
  }
  const shares = new Map<Member, Record<string, Share>>();
  for (const [pipeline, members] of holders) {
    for (const [index, member] of members.length > 1 ? members.entries() : []) {
      shares.set(
        member,
        Object.assign(shares.get(member) ?? {}, { [pipeline]: { index, count: members.length } }),
      );
    }
  }
  return shares;
}

function newGrant(): string {
  return randomBytes(6).toString("base64url");
}
