import { Changes } from "../../lib/changes.js";
import {
  Registration,
  type Assignment,
  type AttachRequest,
  type LaneReport,
} from "../../lib/gen/rowbridge/coordinator/v1/coordinator.js";
import { idOf } from "../../lib/resource-names.js";

/** What a leader knows of one worker. */
export class Member {
  /** The last that ZooKeeper held. */
  registration: Registration;
  isRegistered = false;
  /** It has reported, or has not yet had its time to. */
  isHeard = true;
  cluster: string;
  /** An operator has asked for it. */
  isDrained: boolean;
  isLeaving = false;
  /** What it last had from a config service, and since when that has differed from the leader's. */
  config: { version: string; differsSince?: number } | undefined;
  /** It has differed for longer than a change takes to arrive. */
  isOutOfStep = false;
  /** It has a trouble, and its cluster has a worker with none. */
  isPassedOver = false;
  /** It is drained or leaving, and all that could move has moved. */
  isReleased = false;
  /** Ends its present stream. */
  stream: AbortController | undefined;
  /** By pipeline id. */
  lanes: ReadonlyMap<string, LaneReport> = new Map();
  /** From the id of each pipeline to its grant, as stored. */
  grants: ReadonlyMap<string, string>;
  /** Taken from it in assignments that it has not yet confirmed. */
  readonly revoked = new Set<string>();
  /** There is something new to send it. */
  readonly news = new Changes();

  constructor(
    readonly id: string,
    /** When it is lost, unless it reports first. */
    public deadline: number,
    public assignment?: Assignment,
  ) {
    this.registration = Registration.create({ name: id });
    this.cluster = assignment?.cluster ?? "";
    this.isDrained = assignment?.drained ?? false;
    this.grants = new Map(Object.entries(assignment?.grants ?? {}));
  }

  get isLive(): boolean {
    return this.isRegistered && this.isHeard;
  }

  get isDraining(): boolean {
    return this.isDrained || this.isLeaving;
  }

  get takesPipelines(): boolean {
    return this.isLive && !this.isDraining && !this.isPassedOver;
  }

  get trouble(): string {
    return (
      this.registration.trouble || (this.isOutOfStep ? "it and the leader have different configurations" : "")
    );
  }

  /** Pipelines that it has no grant for, and may still be writing. */
  get releasing(): string[] {
    return [...this.revoked, ...this.lanes.keys()].filter((pipeline) => !this.grants.has(pipeline));
  }

  /** Its lane under its present grant. */
  laneOf(pipeline: string): LaneReport | undefined {
    const lane = this.lanes.get(pipeline);
    return lane?.grant === this.grants.get(pipeline) ? lane : undefined;
  }

  hear({ lanes, assignmentVersion, leaving, configVersion }: AttachRequest): void {
    this.lanes = new Map(lanes.map((lane) => [idOf(lane.pipeline), lane]));
    this.isLeaving = leaving;
    if (configVersion !== this.config?.version) this.config = { version: configVersion };
    this.isHeard = true;
    if (assignmentVersion === this.assignment?.version) this.revoked.clear();
  }

  /** Tells whether `isOutOfStep` has changed. */
  compareConfig(version: string, now: number, patienceMs: number): boolean {
    const { config, isOutOfStep } = this;
    if (config) config.differsSince = config.version === version ? undefined : (config.differsSince ?? now);
    this.isOutOfStep = now - (config?.differsSince ?? now) > patienceMs;
    return this.isOutOfStep !== isOutOfStep;
  }

  /** The assignment has been stored. */
  assign(assignment: Assignment): void {
    const grants = new Map(Object.entries(assignment.grants));
    for (const pipeline of this.grants.keys()) if (!grants.has(pipeline)) this.revoked.add(pipeline);
    [this.assignment, this.grants] = [assignment, grants];
    this.news.notify();
  }
}
