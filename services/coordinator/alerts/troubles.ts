import { tellsOf, timingOf, type Timing } from "../../../lib/alerts/alert-settings.js";
import type { AlertEvent } from "../../../lib/alerts/channel.js";
import { Trigger, type Alert } from "../../../lib/gen/rowbridge/config/v1/alerts.js";
import { isRunning, JUDGES, RECOVERIES, type Sight, type TroubleKind } from "./verdicts.js";

/** A pipeline that goes on parking rows is told of again no sooner than this. */
const REPEAT_MS = 3_600_000;
/** A leader that was held up for longer saw nothing in that time. */
const MAX_STEP_MS = 2000;

const TRIGGERS: Readonly<Record<TroubleKind, Trigger>> = {
  stopped: Trigger.STOPPED,
  silent: Trigger.SILENT,
  idle: Trigger.SILENT,
  lagging: Trigger.LAGGING,
  parked: Trigger.PARKED,
};

interface Trouble {
  readonly kind: TroubleKind;
  readonly pipeline: string;
  text: string;
  /** Parked rows, or the rows that an idle pipeline had written. */
  count: number;
  /** In all, so that short spells with short gaps add up. */
  badMs: number;
  /** Since it was last bad. */
  wellMs: number;
  state: "brewing" | "firing" | "over";
  told?: { readonly count: number; readonly at: number };
}

/** An event, and what to note once it has been sent. */
export interface News extends AlertEvent {
  settle(): void;
}

/** By id, the pipelines that an alert watches. One that is not meant to run has no sight. */
export type Sights = ReadonlyMap<string, Omit<Sight, "quiet"> | undefined>;

/**
 * The troubles of one alert's pipelines. News is the difference between them and what was told, so
 * there is no queue to grow or to lose. It does no I/O, and reads no clock.
 */
export class Troubles {
  /** By kind/pipeline. */
  private readonly all = new Map<string, Trouble>();
  private readonly writes = new Map<string, { rows?: number; at: number; hasWritten: boolean }>();

  /** `inherited` is what `told` gave in an earlier term. */
  constructor(
    inherited: Readonly<Record<string, number>>,
    private now: number,
  ) {
    for (const [key, count] of Object.entries(inherited)) {
      const [kind, pipeline = ""] = key.split("/") as [TroubleKind, string?];
      if (!Object.hasOwn(TRIGGERS, kind)) continue;
      this.all.set(key, { ...newTrouble(kind, pipeline), count, state: "firing", told: { count, at: now } });
      if (kind === "idle") this.writes.set(pipeline, { rows: count, at: now, hasWritten: false });
    }
  }

  /** With `isLast` there will be no later look, so a stop, and a pipeline that has caught up, count at once. */
  observe(alert: Alert, sights: Sights, { now, isLast = false }: { now: number; isLast?: boolean }): void {
    const stepMs = Math.min(now - this.now, MAX_STEP_MS);
    this.now = now;
    const timing = timingOf(alert);
    const kinds = (Object.keys(TRIGGERS) as TroubleKind[]).filter(
      (kind) => tellsOf(alert, TRIGGERS[kind]) && (kind !== "idle" || alert.idle),
    );
    for (const [key, { kind, pipeline, told }] of this.all) {
      // What was told of a paused pipeline is kept, so that its recovery is told when it is resumed.
      const isKept = told ? sights.has(pipeline) : sights.get(pipeline) !== undefined;
      if (!isKept || !kinds.includes(kind)) this.all.delete(key);
    }
    for (const pipeline of this.writes.keys()) if (!sights.get(pipeline)) this.writes.delete(pipeline);
    for (const [pipeline, seen] of sights) {
      const sight = seen && { ...seen, quiet: this.quiet(pipeline, seen) };
      for (const kind of kinds) this.judge({ kind, pipeline }, sight, { timing, stepMs, isLast });
    }
  }

  news(): News[] {
    return [...this.all].flatMap(([key, trouble]) => {
      const { kind: event, pipeline, text, count, state, told } = trouble;
      const news: News[] = [];
      // Fewer than were told of are new ones, after a purge.
      const hasMore =
        event === "parked" &&
        told &&
        (count < told.count || (count > told.count && this.now - told.at >= REPEAT_MS));
      if (state !== "brewing" && (!told || (hasMore && state === "firing" && text !== ""))) {
        const settle = (): void => void (trouble.told = { count, at: this.now });
        news.push({ event, state: "firing", pipeline, text: `pipeline ${pipeline} ${text}`, settle });
      }
      if (state === "over") {
        const settle = (): void => void this.all.delete(key);
        news.push({
          event,
          state: "recovered",
          pipeline,
          text: `pipeline ${pipeline} ${RECOVERIES[event]}`,
          settle,
        });
      }
      return news;
    });
  }

  firing(): string[] {
    return [...this.all.values()].flatMap(({ kind, pipeline, state }) =>
      state === "firing" ? `${pipeline} ${kind}` : [],
    );
  }

  told(): Record<string, number> {
    return Object.fromEntries([...this.all].flatMap(([key, { told }]) => (told ? [[key, told.count]] : [])));
  }

  private judge(
    { kind, pipeline }: Pick<Trouble, "kind" | "pipeline">,
    sight: Sight | undefined,
    { timing, stepMs, isLast }: { timing: Timing; stepMs: number; isLast: boolean },
  ): void {
    const key = `${kind}/${pipeline}`;
    const known = this.all.get(key);
    const verdict = sight && JUDGES[kind](sight, timing);
    if (verdict?.isBad) {
      const trouble = known ?? newTrouble(kind, pipeline);
      if (known) known.badMs += stepMs;
      this.all.set(key, Object.assign(trouble, { text: verdict.text, count: verdict.count ?? 0, wellMs: 0 }));
      const isDue = trouble.badMs >= verdict.waitMs || (isLast && kind === "stopped");
      if (isDue || trouble.state === "over") trouble.state = "firing";
    } else if (known && verdict) {
      known.wellMs += stepMs;
      if (known.wellMs < verdict.waitMs && !(isLast && sight?.lane.caughtUp)) return;
      if (known.state === "brewing") this.all.delete(key);
      else known.state = "over";
    } else if (known) {
      known.wellMs = 0;
      // A paused pipeline has nothing to say.
      if (!sight) Object.assign(known, { state: "firing", text: "" });
    }
  }

  /** A lane's count starts again at 0 with the lane. */
  private quiet(pipeline: string, { lane }: Pick<Sight, "lane">): Sight["quiet"] {
    const last = this.writes.get(pipeline) ?? { at: this.now, hasWritten: false };
    this.writes.set(pipeline, last);
    if (isRunning(lane)) {
      const rows = Number(lane.rowsWritten);
      if (rows > 0 && rows !== last.rows) Object.assign(last, { at: this.now, hasWritten: true });
      last.rows = rows;
    }
    return { ms: this.now - last.at, hasWritten: last.hasWritten };
  }
}

function newTrouble(kind: TroubleKind, pipeline: string): Trouble {
  return { kind, pipeline, text: "", count: 0, badMs: 0, wellMs: 0, state: "brewing" };
}
