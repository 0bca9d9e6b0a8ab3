import type { Duration } from "../gen/google/protobuf/duration.js";
import type { Alert, Trigger } from "../gen/rowbridge/config/v1/alerts.js";
import { matches } from "../wildcard.js";
import type { ChannelSettings } from "./channel.js";

/** In milliseconds. */
export type Timing = Readonly<Record<"lag" | "idle" | "after" | "interval", number>>;

export function timingOf({ lag, idle, after, interval }: Alert): Timing {
  const ms = (duration: Duration | undefined, usual: number): number =>
    duration ? Number(duration.seconds) * 1000 + duration.nanos / 1e6 : usual;
  return {
    lag: ms(lag, 300_000),
    idle: ms(idle, Infinity),
    after: ms(after, 60_000),
    interval: ms(interval, 60_000),
  };
}

export function tellsOf({ events }: Alert, trigger: Trigger): boolean {
  return events.length === 0 || events.includes(trigger);
}

export function watches({ pipelines }: Alert, id: string): boolean {
  return pipelines.length === 0 || pipelines.some((pattern) => matches(pattern, id));
}

/** The alert must hold its URL and secret. */
export function channelSettings({ url, secret, from, to, tls, options }: Alert): ChannelSettings {
  return {
    url,
    secret,
    from,
    to,
    tls,
    options: Object.fromEntries(options.map(({ name, value }) => [name, value])),
  };
}
