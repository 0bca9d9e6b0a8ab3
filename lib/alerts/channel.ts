import type { Finding } from "../errors.js";

export type AlertEventKind = "stopped" | "lagging" | "parked" | "silent" | "idle" | "leader" | "test";

/** One thing that has happened. */
export interface AlertEvent {
  readonly event: AlertEventKind;
  /** A `notice` has no recovery. */
  readonly state: "firing" | "recovered" | "notice";
  /** Its id. Absent for `leader` and `test`. */
  readonly pipeline?: string;
  /** One line, which may hold values from users' rows. */
  readonly text: string;
}

/** All that one alert has to say at one time. */
export interface AlertMessage {
  /** The same for each attempt to send this message. */
  readonly id: string;
  readonly namespace: string;
  readonly alert: string;
  /** ISO 8601, in UTC. */
  readonly time: string;
  /** One line, with no values from rows. */
  readonly title: string;
  /** The events as plain text, cut to fit a chat message. A channel must not let it act as markup. */
  readonly text: string;
  readonly events: readonly AlertEvent[];
}

/** The fields of an alert that are its channel's to read. Those that were left out are empty. */
export interface ChannelSettings {
  /** `url` and `secret` are sealed in the store, and belong in no finding or error. */
  readonly url: string;
  readonly secret: string;
  readonly from: string;
  readonly to: readonly string[];
  readonly tls: { readonly ca: string; readonly anyHost: boolean } | undefined;
  /** For channels that are not built in. They are stored and shown in the clear. */
  readonly options: Readonly<Record<string, string>>;
}

/** One way to reach people. Grouping, rate limits and retries are the caller's. */
export interface AlertChannel {
  /** What is wrong with the settings, by their field names. It does no I/O. */
  check(settings: ChannelSettings): Finding[];
  /**
   * Makes one attempt, and rejects unless the message was accepted. The error is shown to users.
   * After a `RowbridgeError` with the code `invalid-input`, the message is not tried again.
   */
  send(message: AlertMessage, settings: ChannelSettings, signal: AbortSignal): Promise<void>;
}
