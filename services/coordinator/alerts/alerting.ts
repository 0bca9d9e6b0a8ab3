import type { Logger } from "pino";
import { tellsOf, watches } from "../../../lib/alerts/alert-settings.js";
import { Trigger, type AlertStatus } from "../../../lib/gen/rowbridge/config/v1/alerts.js";
import type { WatchResponse } from "../../../lib/gen/rowbridge/config/v1/config.js";
import { laneStatusOf } from "../../../lib/pipeline-status.js";
import { connect, shouldRun, type ConnectedPipeline } from "../../../lib/pipelines.js";
import { idOf } from "../../../lib/resource-names.js";
import type { Peers } from "../../../lib/rpc/peers.js";
import type { SecretKey } from "../../../lib/secret-key.js";
import type { Leader } from "../leader.js";
import { placementReport } from "../placement-report.js";
import { routeOf } from "./delivery.js";
import { Memories } from "./memory.js";
import { Notifier } from "./notifier.js";
import type { Sights } from "./troubles.js";

const STEP_MS = 500;
const COUNT_MS = 2000;
const FLUSH_MS = 10_000;

interface Options {
  readonly namespace: string;
  readonly peers: Pick<Peers, "config">;
  readonly secretKey: SecretKey;
  readonly log: Logger;
}

/** Shows a leader's pipelines to the namespace's alerts, for one term. */
export class Alerting {
  /** By alert id, with the ids of the pipelines that it watches. */
  private readonly alerts = new Map<string, { notifier: Notifier; watched: string[] }>();
  private readonly memories: Memories;
  private readonly timers: NodeJS.Timeout[];
  private pipelines: readonly ConnectedPipeline[] = [];
  /** By pipeline name. */
  private parked: Readonly<Record<string, number>> | undefined;

  constructor(
    private readonly leader: Leader,
    private readonly options: Options,
  ) {
    this.memories = new Memories(leader.term.alerts, options.log);
    this.timers = [
      setInterval(() => this.step(), STEP_MS),
      setInterval(() => void this.countParked(), COUNT_MS),
    ];
    leader.term.signal.addEventListener("abort", () => this.close());
  }

  configure({ alerts, pipelines, connections }: WatchResponse): void {
    const { memories, leader, options } = this;
    const byName = new Map(connections.map((sealed) => [sealed.connection?.name ?? "", sealed]));
    this.pipelines = pipelines.map((pipeline) => connect(pipeline, byName));
    const ids = pipelines.map(({ name }) => idOf(name));
    const gone = new Set([...memories.ids, ...this.alerts.keys()]);
    for (const sealed of alerts) {
      const alert = sealed.alert!;
      const id = idOf(alert.name);
      const setup = { alert, route: routeOf(sealed, options.secretKey) };
      const context = {
        memories,
        leadership: leader.term.leadership(),
        log: options.log.child({ alert: id }),
      };
      const notifier = this.alerts.get(id)?.notifier ?? new Notifier(setup, context);
      if (notifier.setup.alert.etag !== alert.etag) notifier.configure(setup);
      this.alerts.set(id, { notifier, watched: ids.filter((pipeline) => watches(alert, pipeline)) });
      gone.delete(id);
    }
    for (const id of gone) {
      this.alerts.get(id)?.notifier.close();
      this.alerts.delete(id);
      memories.keep(id, undefined);
    }
  }

  statuses(): AlertStatus[] {
    return [...this.alerts.values()].map(({ notifier }) => notifier.status());
  }

  /** Takes a last look, and waits a bounded time for the channels. Never rejects. */
  async flush(): Promise<void> {
    for (const timer of this.timers) clearInterval(timer);
    const deadline = setTimeout(() => this.close(), FLUSH_MS);
    await this.countParked();
    await Promise.all(this.look().map(([notifier, sights]) => notifier.flush(sights)));
    clearTimeout(deadline);
    await this.memories.saved();
  }

  close(): void {
    for (const timer of this.timers) clearInterval(timer);
    for (const { notifier } of this.alerts.values()) notifier.close();
  }

  private step(): void {
    // Until the workers have found a new leader, each of their pipelines would look silent.
    if (this.alerts.size === 0 || this.leader.isSettling) return;
    for (const [notifier, sights] of this.look()) notifier.step(sights);
  }

  private look(): [Notifier, Sights][] {
    const report = placementReport(this.options.namespace, this.leader);
    const placements = new Map(report.pipelines.map((placed) => [placed.pipeline, placed]));
    const all: Sights = new Map(
      this.pipelines
        .filter(({ pipeline }) => shouldRun(pipeline))
        .map((connected) => {
          const { name } = connected.pipeline;
          const placed = placements.get(name);
          const parked = this.parked && (this.parked[name] ?? 0);
          return [
            idOf(name),
            { lane: laneStatusOf(connected, placed), shortfall: placed?.shortfall ?? "", parked },
          ];
        }),
    );
    return [...this.alerts.values()].map(({ notifier, watched }) => [
      notifier,
      new Map(watched.map((id) => [id, all.get(id)])),
    ]);
  }

  private async countParked(): Promise<void> {
    const { namespace: parent, peers } = this.options;
    if (![...this.alerts.values()].some(({ notifier }) => tellsOf(notifier.setup.alert, Trigger.PARKED)))
      return void (this.parked = undefined);
    try {
      const signal = AbortSignal.timeout(COUNT_MS);
      this.parked = (await (await peers.config()).countParkedRows({ parent }, { signal })).counts;
    } catch {
      // The watch logs the outage, and no row can be parked during it.
    }
  }
}
