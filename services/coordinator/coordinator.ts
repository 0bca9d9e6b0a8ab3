import type { CallContext } from "nice-grpc";
import type { Logger } from "pino";
import { Changes } from "../../lib/changes.js";
import { invalidField, RowbridgeError } from "../../lib/errors.js";
import type { WatchResponse } from "../../lib/gen/rowbridge/config/v1/config.js";
import type {
  AttachRequest,
  AttachResponse,
  CoordinatorServiceImplementation,
  DrainWorkerRequest,
  GetPlacementResponse,
  TestAlertRequest,
} from "../../lib/gen/rowbridge/coordinator/v1/coordinator.js";
import { clusterOf, instancesOf, isPartitioned, shouldRun } from "../../lib/pipelines.js";
import { DEFAULT_CLUSTER, idOf } from "../../lib/resource-names.js";
import { followStream } from "../../lib/rpc/follow-stream.js";
import type { Peers } from "../../lib/rpc/peers.js";
import type { SecretKey } from "../../lib/secret-key.js";
import { Alerting } from "./alerts/alerting.js";
import { sendTest } from "./alerts/delivery.js";
import { Leader, type Wanted } from "./leader.js";
import { placementReport } from "./placement-report.js";
import type { Term } from "./term.js";

export interface CoordinatorOptions {
  readonly namespace: string;
  readonly peers: Pick<Peers, "config">;
  /** Opens the URLs and secrets of alerts. */
  readonly secretKey: SecretKey;
  readonly log: Logger;
}

export class Coordinator implements CoordinatorServiceImplementation {
  /** Tells of each message from the config service. */
  readonly news = new Changes();
  /** A config service is sending it each change. */
  isWatching = false;
  private config: WatchResponse | undefined;
  private leader: Leader | undefined;
  private alerting: Alerting | undefined;

  constructor(private readonly options: CoordinatorOptions) {}

  get isConfigured(): boolean {
    return this.config !== undefined;
  }

  get isLeading(): boolean {
    return this.leader?.term.signal.aborted === false;
  }

  /** Follows the config service until the signal. A standby does so too, to be able to lead while that is down. */
  run(signal: AbortSignal): Promise<void> {
    const { namespace, peers, log } = this.options;
    return followStream(
      {
        peer: "config",
        open: async (signal) => (await peers.config()).watch({ parent: namespace }, { signal }),
        receive: (config) => {
          [this.config, this.isWatching] = [config, true];
          this.leader?.want(wantedOf(config, this.leader.term));
          this.alerting?.configure(config);
          this.news.notify();
        },
        lost: () => {
          this.isWatching = false;
          const { leader } = this;
          // It is the one that is cut off, so a standby may know more.
          if (leader?.isAlone && leader.term.leadership().standbys.length > 0) leader.term.resign();
        },
      },
      signal,
      log,
    );
  }

  /** Until the term ends. Only once it is configured. */
  async lead(term: Term): Promise<void> {
    const log = this.options.log.child({ term: term.leadership().term });
    const leader = (this.leader = new Leader(term, wantedOf(this.config!, term), log));
    const alerting = (this.alerting = new Alerting(leader, { ...this.options, log }));
    alerting.configure(this.config!);
    if (!term.isEmbedded) log.info("leading");
    try {
      await leader.run();
    } finally {
      alerting.close();
      if (this.leader === leader) this.leader = this.alerting = undefined;
      if (!term.isEmbedded) log.info("no longer leading");
    }
  }

  /** For a process that is about to exit: sends what its alerts have yet to tell. Never rejects. */
  async flushAlerts(): Promise<void> {
    await this.alerting?.flush();
  }

  /** Nothing while it stands by. */
  placement(): Omit<GetPlacementResponse, "alerts"> | undefined {
    return this.isLeading ? placementReport(this.options.namespace, this.leader!) : undefined;
  }

  attach(requests: AsyncIterable<AttachRequest>, { signal }: CallContext): AsyncGenerator<AttachResponse> {
    return this.requireLeader().attach(requests, signal);
  }

  getPlacement(): Promise<GetPlacementResponse> {
    const report = placementReport(this.options.namespace, this.requireLeader());
    return Promise.resolve({ ...report, alerts: this.alerting!.statuses() });
  }

  async testAlert({ alert }: TestAlertRequest, { signal }: CallContext): Promise<object> {
    this.requireLeader();
    if (!alert?.alert) throw invalidField("alert", "it is required");
    await sendTest(alert, this.options.secretKey, signal);
    return {};
  }

  async drainWorker({ worker, undo }: DrainWorkerRequest): Promise<object> {
    const leader = this.requireLeader();
    if (leader.term.isEmbedded) {
      throw new RowbridgeError(
        "conflict",
        "`rowbridge run` has only its own worker, so there is none to hand over to",
      );
    }
    await leader.drain(worker, !undo);
    return {};
  }

  private requireLeader(): Leader {
    if (this.isLeading) return this.leader!;
    throw new RowbridgeError("unavailable", "this coordinator is not the leader");
  }
}

function wantedOf({ version, clusters, pipelines }: WatchResponse, { isEmbedded }: Term): Wanted {
  const demands = pipelines.filter(shouldRun).map((pipeline) => ({
    id: idOf(pipeline.name),
    cluster: isEmbedded ? DEFAULT_CLUSTER : clusterOf(pipeline),
    // A database's log is one lane, and a queue has one for each partition.
    ...(isPartitioned(pipeline)
      ? { active: instancesOf(pipeline), standby: 0 }
      : { active: 1, standby: instancesOf(pipeline) - 1 }),
  }));
  return {
    version,
    clusters: clusters.map(({ name }) => idOf(name)),
    demands: new Map(demands.map((demand) => [demand.id, demand])),
  };
}
