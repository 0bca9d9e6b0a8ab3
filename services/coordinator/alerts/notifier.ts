import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { tellsOf, timingOf } from "../../../lib/alerts/alert-settings.js";
import { hasCode, messageOf, RowbridgeError } from "../../../lib/errors.js";
import { Trigger, type Alert, type AlertStatus } from "../../../lib/gen/rowbridge/config/v1/alerts.js";
import type { Leadership } from "../../../lib/gen/rowbridge/config/v1/status.js";
import { idOf } from "../../../lib/resource-names.js";
import { deliver, type Route } from "./delivery.js";
import type { Memories } from "./memory.js";
import { compose } from "./message.js";
import { Troubles, type News, type Sights } from "./troubles.js";

/** The first news waits for this long, so that what fails with it goes in the same message. */
const GATHER_MS = 5000;
/** The waits after failures in a row. The last is repeated. */
const RETRY_MS = [1000, 4000, 15_000, 60_000, 300_000];
/** A channel may act on a message and still report a failure, so after this many it is tried seldom. */
const EAGER_ATTEMPTS = 10;
const SELDOM_MS = 3_600_000;
const LAST_ATTEMPTS = 3;

export interface Setup {
  readonly alert: Alert;
  readonly route: Route | RowbridgeError;
}

interface Context {
  readonly leadership: Leadership;
  readonly memories: Memories;
  readonly log: Logger;
}

/** Decides when one alert speaks, for one term. At most one of its messages is under way. */
export class Notifier {
  private readonly troubles: Troubles;
  private readonly closing = new AbortController();
  /** The last that was told of, or that needed no telling. */
  private leadership: Leadership;
  private sendTime: number;
  private newsSince: number | undefined;
  private sending: Promise<void> | undefined;
  /** The message that has yet to get through. Other events make it another message. */
  private unsent: { events: string; id: string; attempts: number; retryAt: number } | undefined;
  private failure: { text: string; count: number; retryAt: number } | undefined;

  constructor(
    public setup: Setup,
    private readonly context: Context,
  ) {
    const { told, sendTime, leadership } = context.memories.read(idOf(setup.alert.name));
    this.troubles = new Troubles(told, clock());
    // The earlier leader's clock may be ahead.
    this.sendTime = Math.min(sendTime, clock());
    this.leadership = leadership ?? context.leadership;
    this.configure(setup);
  }

  /** A changed alert gets a fresh try. */
  configure(setup: Setup): void {
    this.setup = setup;
    this.unsent = this.failure = undefined;
    if (!tellsOf(setup.alert, Trigger.LEADER)) this.leadership = this.context.leadership;
    if (setup.route instanceof RowbridgeError)
      this.context.log.warn({ cause: errorText(setup.route) }, "an alert can't be sent");
    this.remember();
  }

  /** Never waits for the channel. */
  step(sights: Sights): void {
    const now = clock();
    const { alert } = this.setup;
    this.troubles.observe(alert, sights, { now });
    this.remember();
    if (this.sending) return;
    const news = this.news();
    this.newsSince = news.length === 0 ? undefined : (this.newsSince ?? now);
    if (this.newsSince === undefined) return void (this.unsent = undefined);
    const { interval } = timingOf(alert);
    const gathered = this.newsSince + Math.min(GATHER_MS, interval);
    if (now >= Math.max(gathered, this.sendTime + interval, this.failure?.retryAt ?? 0)) this.send(news);
  }

  /** Sends what there is to tell, with no regard for the interval. Never rejects. */
  async flush(sights: Sights): Promise<void> {
    const { signal } = this.closing;
    this.troubles.observe(this.setup.alert, sights, { now: clock(), isLast: true });
    await this.sending;
    for (let attempt = 0; attempt < LAST_ATTEMPTS && this.news().length > 0; attempt++) {
      if (attempt > 0) await sleep(RETRY_MS[0], undefined, { signal }).catch(() => {});
      if (signal.aborted) break;
      this.send(this.news());
      await this.sending;
    }
    const events = this.news().length;
    if (events > 0) this.context.log.error({ events }, "exiting with an alert unsent");
  }

  status(): AlertStatus {
    const { alert, route } = this.setup;
    return {
      alert: alert.name,
      firing: this.troubles.firing(),
      waiting: this.news().length,
      sendTime: this.sendTime > 0 ? new Date(this.sendTime) : undefined,
      error: this.failure?.text ?? (route instanceof RowbridgeError ? errorText(route) : ""),
    };
  }

  close(): void {
    this.closing.abort();
  }

  private news(): News[] {
    const [old, now] = [this.leadership, this.context.leadership];
    if (old.term === now.term) return this.troubles.news();
    const text = `coordinator ${now.leader} leads in term ${now.term}; ${old.leader} led in term ${old.term}.`;
    const settle = (): void => void (this.leadership = now);
    return [...this.troubles.news(), { event: "leader", state: "notice", text, settle }];
  }

  private send(news: readonly News[]): void {
    const events = news.map(({ event, state, pipeline }) => `${event} ${state} ${pipeline}`).join();
    if (this.unsent?.events !== events) this.unsent = { events, id: randomUUID(), attempts: 0, retryAt: 0 };
    if (clock() < this.unsent.retryAt) return;
    this.sending = this.attempt(news, this.unsent).finally(() => (this.sending = undefined));
  }

  private async attempt(
    news: readonly News[],
    unsent: { id: string; attempts: number; retryAt: number },
  ): Promise<void> {
    const { setup, context, closing } = this;
    if (!(await context.memories.isInTerm(idOf(setup.alert.name)))) return;
    const attempts = ++unsent.attempts;
    const message = compose(setup.alert.name, news, unsent.id);
    try {
      await deliver(setup.route, message, closing.signal);
      this.failure = undefined;
      context.log.info({ title: message.title }, "sent an alert");
    } catch (error) {
      // The failure of a channel that has since been replaced says nothing of the new one.
      if (closing.signal.aborted || setup !== this.setup) return;
      const [cause, count] = [errorText(error), this.failure?.count ?? 0];
      if (attempts >= EAGER_ATTEMPTS) unsent.retryAt = clock() + SELDOM_MS;
      this.failure = {
        text: cause,
        count: count + 1,
        retryAt: clock() + RETRY_MS[Math.min(count, RETRY_MS.length - 1)]!,
      };
      context.log.warn({ title: message.title, attempts, cause }, "an alert was not sent");
      if (!hasCode(error, "invalid-input")) return;
      this.failure = { text: cause, count: 0, retryAt: 0 };
    }
    for (const one of news) one.settle();
    this.sendTime = Math.floor(clock());
    this.unsent = this.newsSince = undefined;
    this.remember();
  }

  private remember(): void {
    if (this.closing.signal.aborted) return;
    this.context.memories.keep(idOf(this.setup.alert.name), {
      told: this.troubles.told(),
      sendTime: this.sendTime,
      leadership: { ...this.leadership, standbys: [] },
    });
  }
}

/** Milliseconds since 1970, which never step back. */
function clock(): number {
  return performance.timeOrigin + performance.now();
}

function errorText(error: unknown): string {
  return [messageOf(error), error instanceof RowbridgeError && error.remedy].filter(Boolean).join(". ");
}
