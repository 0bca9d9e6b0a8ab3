import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { Logger } from "pino";
import { Changes } from "../../lib/changes.js";
import { didYouMean, invalidField, RowbridgeError } from "../../lib/errors.js";
import type {
  Assignment,
  AttachRequest,
  AttachResponse,
} from "../../lib/gen/rowbridge/coordinator/v1/coordinator.js";
import { ID } from "../../lib/resource-names.js";
import { Handover, sharesOf } from "./handover.js";
import { Member } from "./member.js";
import { neediestCluster, place, type Demand, type Homes, type Host, type Placement } from "./placement.js";
import type { Term } from "./term.js";

const TICK_MS = 100;
/** A tick that is this late means that the leader itself was held up, and could hear no one. */
const STALL_MS = 1000;
/** A worker whose stream has closed has probably died. If not, it is back well within this. */
const REATTACH_MS = 2000;

/** What the config service wants of a namespace. */
export interface Wanted {
  readonly version: string;
  readonly clusters: readonly string[];
  /** The pipelines that should run, by id. */
  readonly demands: ReadonlyMap<string, Demand>;
}

/** Keeps workers' assignments in line with what is wanted, for one term. */
export class Leader {
  readonly members = new Map<string, Member>();
  placement: Placement = new Map();
  private placedFor: { wanted: Wanted; hosts: Host[] } | undefined;
  private readonly handover: Handover;
  private readonly causes = new Changes();
  private readonly steps = new Changes();

  constructor(
    readonly term: Term,
    private wanted: Wanted,
    private readonly log: Logger,
  ) {
    this.handover = new Handover(!term.isEmbedded);
    for (const [id, assignment] of term.inherited)
      this.members.set(id, new Member(id, this.deadline(), assignment));
  }

  /** Every worker has had changes that this leader has not, or the reverse. */
  get isAlone(): boolean {
    const live = [...this.members.values()].filter(({ isLive }) => isLive);
    return live.length > 0 && live.every(({ isOutOfStep }) => isOutOfStep);
  }

  /** A worker that an earlier leader had has not yet reported, and still has time to. */
  get isSettling(): boolean {
    return [...this.members.values()].some(
      ({ id, isLive, config }) => isLive && !config && this.term.inherited.has(id),
    );
  }

  want(wanted: Wanted): void {
    this.wanted = wanted;
    this.causes.notify();
  }

  /** Resolves when the term ends, and rejects if an assignment can't be stored. */
  async run(): Promise<void> {
    const { signal, workers } = this.term;
    let lastTick = performance.now();
    const timer = this.term.isEmbedded
      ? undefined
      : setInterval(() => (lastTick = this.tick(lastTick)), TICK_MS);
    workers.changes.listen(() => this.causes.notify(), signal);
    try {
      for await (const wanted of this.causes.follow(() => this.wanted, signal)) {
        this.noteRegistrations();
        await this.reconcile(wanted);
        this.steps.notify();
      }
    } finally {
      clearInterval(timer);
      for (const member of this.members.values()) member.stream?.abort();
    }
  }

  async *attach(requests: AsyncIterable<AttachRequest>, signal: AbortSignal): AsyncGenerator<AttachResponse> {
    const reports = requests[Symbol.asyncIterator]();
    const first = await reports.next();
    if (first.done || !ID.test(first.value.worker)) throw invalidField("worker", "a worker needs an id");
    this.term.signal.throwIfAborted();
    const member = this.member(first.value.worker);
    const stream = new AbortController();
    const end = (): void => stream.abort();
    member.stream?.abort();
    member.stream = stream;
    signal.addEventListener("abort", end);
    const listen = async (): Promise<void> => {
      for await (const report of { [Symbol.asyncIterator]: () => reports }) {
        if (!stream.signal.aborted) this.hear(member, report);
      }
    };
    this.hear(member, first.value);
    this.causes.notify();
    listen().then(end, end);
    try {
      const news = (): AttachResponse => ({ assignment: member.assignment, released: member.isReleased });
      for await (const response of member.news.follow(news, stream.signal))
        if (response.assignment) yield response;
    } finally {
      end();
      if (member.stream === stream) {
        member.stream = undefined;
        if (!this.term.isEmbedded)
          member.deadline = Math.min(member.deadline, performance.now() + REATTACH_MS);
        this.causes.notify();
      }
    }
  }

  /** Resolves once the request is stored. */
  async drain(name: string, isDrained: boolean): Promise<void> {
    const live = [...this.members.values()].filter(({ isLive }) => isLive);
    const named = live.filter(({ registration }) => registration.name === name);
    if (named.length === 0) {
      const hint = didYouMean(
        name,
        live.map(({ registration }) => registration.name),
      );
      throw new RowbridgeError("not-found", `there is no live worker "${name}"${hint}`, {
        remedy: "`rowbridge status` lists the workers.",
      });
    }
    for (const member of named) member.isDrained = isDrained;
    this.causes.notify();
    const isStored = (member: Member): boolean =>
      member.assignment?.drained === member.isDrained || !member.isLive;
    await this.steps.until(() => named.every(isStored), this.term.signal);
  }

  private hear(member: Member, report: AttachRequest): void {
    const wasSettled = member.isHeard && member.isLeaving === report.leaving && member.releasing.length === 0;
    member.hear(report);
    member.deadline = this.deadline();
    if (!wasSettled || this.handover.isMoving || this.handover.owesRetake(member)) this.causes.notify();
  }

  private tick(last: number): number {
    const now = performance.now();
    for (const member of this.members.values()) {
      if (now - last > STALL_MS) member.deadline += now - last;
      if (member.compareConfig(this.wanted.version, now, this.term.silenceMs)) this.causes.notify();
      if (!member.isHeard || now < member.deadline) continue;
      member.isHeard = false;
      this.log.warn({ worker: member.registration.name }, "lost a worker, which no longer reports");
      this.causes.notify();
    }
    if (this.handover.isMoving) this.causes.notify();
    return now;
  }

  private noteRegistrations(): void {
    const registered = this.term.workers.members;
    for (const [id, registration] of registered) {
      const member = this.member(id);
      member.registration = registration;
      // One that was away for long has been forgotten.
      if (!member.assignment) member.isDrained ||= registration.drained;
    }
    for (const member of this.members.values()) {
      if (member.isRegistered === registered.has(member.id)) continue;
      member.isRegistered = !member.isRegistered;
      if (this.term.isEmbedded) continue;
      this.log.info(
        { worker: member.registration.name },
        `a worker has ${member.isRegistered ? "joined" : "left"}`,
      );
    }
  }

  private async reconcile(wanted: Wanted): Promise<void> {
    const { members } = this;
    this.placeAnew(wanted);
    const next = this.handover.step(members, { ...wanted, placement: this.placement }, performance.now());
    const shares = sharesOf(next);
    await Promise.all(
      [...next].map(([member, grants]) => this.assign(member, grants, shares.get(member) ?? {})),
    );
    for (const member of members.values()) {
      const mayMove = (pipeline: string): boolean => this.placement.get(pipeline)?.active.length !== 0;
      const isReleased =
        member.isDraining && member.releasing.length === 0 && ![...member.grants.keys()].some(mayMove);
      if (isReleased !== member.isReleased) member.news.notify();
      member.isReleased = isReleased;
    }
  }

  private placeAnew(wanted: Wanted): void {
    const demands = [...wanted.demands.values()];
    const members = [...this.members.values()];
    const hosts = (): Host[] =>
      members
        .filter(({ takesPipelines }) => takesPipelines)
        .map(({ id, cluster, registration }) => ({ id, cluster, capacity: registration.capacity }));
    for (const member of members.filter(({ isRegistered }) => isRegistered)) {
      const { cluster, choseCluster } = member.registration;
      const held = [member.cluster, cluster].find((one) => wanted.clusters.includes(one));
      member.cluster = choseCluster ? cluster : (held ?? "");
    }
    for (const member of members) {
      if (member.isRegistered && member.cluster === "")
        member.cluster = neediestCluster(wanted.clusters, demands, hosts());
    }
    const fit = members.filter(({ isLive, isDraining, trouble }) => isLive && !isDraining && trouble === "");
    const served = new Set(fit.map(({ cluster }) => cluster));
    for (const member of members) member.isPassedOver = member.trouble !== "" && served.has(member.cluster);
    if (this.placedFor?.wanted === wanted && isDeepStrictEqual(this.placedFor.hosts, hosts())) return;

    // Staying where it runs is the cheapest, even if an earlier placement meant to move it.
    const previous = new Map<string, Homes>(this.placement);
    for (const { id, grants } of members) {
      for (const pipeline of grants.keys()) {
        const { active = [], standby = [] } = previous.get(pipeline) ?? {};
        previous.set(pipeline, { active: [id, ...active], standby });
      }
    }
    this.placedFor = { wanted, hosts: hosts() };
    this.placement = place(demands, this.placedFor.hosts, previous);
  }

  private async assign(
    member: Member,
    grants: Map<string, string>,
    shares: Assignment["shares"],
  ): Promise<void> {
    const { id, cluster, isDrained: drained, assignment: old } = member;
    if (grants.size === 0 && !member.isRegistered && !member.stream) {
      this.members.delete(id);
      if (old) await this.term.save(id, undefined);
      return;
    }
    if (
      old?.cluster === cluster &&
      old.drained === drained &&
      isDeepStrictEqual([grants, shares], [member.grants, old.shares])
    )
      return;
    const assignment = {
      version: randomBytes(6).toString("base64url"),
      cluster,
      drained,
      shares,
      grants: Object.fromEntries(grants),
    };
    await this.term.save(id, assignment);
    const given = [...grants]
      .filter(([pipeline, grant]) => member.grants.get(pipeline) !== grant)
      .map(([pipeline]) => pipeline);
    if (given.length > 0 && !this.term.isEmbedded)
      this.log.info({ worker: member.registration.name, pipelines: given }, "assigned");
    member.assign(assignment);
  }

  private member(id: string): Member {
    if (!this.members.has(id)) this.members.set(id, new Member(id, this.deadline()));
    return this.members.get(id)!;
  }

  private deadline(): number {
    return performance.now() + this.term.silenceMs;
  }
}
