import { once } from "node:events";
import { channelSettings } from "../../../lib/alerts/alert-settings.js";
import type { AlertChannel, AlertMessage, ChannelSettings } from "../../../lib/alerts/channel.js";
import { ALERT_CHANNELS } from "../../../lib/alerts/channels.js";
import { openAlert } from "../../../lib/alerts/seal.js";
import { messageOf, RowbridgeError } from "../../../lib/errors.js";
import type { SealedAlert } from "../../../lib/gen/rowbridge/config/v1/alerts.js";
import { idOf } from "../../../lib/resource-names.js";
import type { SecretKey } from "../../../lib/secret-key.js";
import { compose, oneLine } from "./message.js";

const ATTEMPT_SECONDS = 10;

export interface Route {
  readonly channel: AlertChannel;
  readonly settings: ChannelSettings;
}

/** Gives the error where this process can't send for the alert. */
export function routeOf(sealed: SealedAlert, key: SecretKey): Route | RowbridgeError {
  const alert = openAlert(key, sealed);
  if (!alert) {
    return new RowbridgeError("misconfigured", "the coordinator's secret key does not open this alert", {
      remedy: "Give coordinators the config services' ROWBRIDGE_SECRET_KEY, or apply the alert again.",
    });
  }
  const channel = ALERT_CHANNELS.get(alert.kind);
  if (channel) return { channel, settings: channelSettings(alert) };
  return new RowbridgeError("misconfigured", `the coordinator has no channel of kind ${alert.kind}`, {
    remedy: "Start it with the plugin that adds that kind.",
  });
}

/** One attempt. It ends in time and shows no secret, whatever a plugin's channel does. */
export async function deliver(
  route: Route | RowbridgeError,
  message: AlertMessage,
  signal: AbortSignal,
): Promise<void> {
  if (route instanceof RowbridgeError) throw route;
  signal.throwIfAborted();
  const { channel, settings } = route;
  const attempt = new AbortController();
  const end = (): void => attempt.abort();
  const timer = setTimeout(end, ATTEMPT_SECONDS * 1000);
  signal.addEventListener("abort", end);
  try {
    const ended = once(attempt.signal, "abort").then(() => attempt.signal.throwIfAborted());
    await Promise.race([ended, channel.send(message, settings, attempt.signal)]);
  } catch (error) {
    if (attempt.signal.aborted) throw new RowbridgeError("unavailable", "the channel did not answer in time");
    const { code = "failed", remedy } = error instanceof RowbridgeError ? error : {};
    throw new RowbridgeError(code, redact(messageOf(error), settings), {
      remedy: remedy && redact(remedy, settings),
    });
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", end);
  }
}

export function sendTest(sealed: SealedAlert, key: SecretKey, signal: AbortSignal): Promise<void> {
  const { name } = sealed.alert!;
  const text = `Someone asked for a test of alert ${idOf(name)}. Nothing needs doing.`;
  return deliver(routeOf(sealed, key), compose(name, [{ event: "test", state: "notice", text }]), signal);
}

function redact(text: string, { url, secret }: ChannelSettings): string {
  const { href = "", password = "", pathname = "", search = "" } = URL.canParse(url) ? new URL(url) : {};
  const secrets = [url, href, secret, password, pathname, search].filter((part) => part.length > 3);
  return oneLine(secrets.reduce((rest, part) => rest.replaceAll(part, "***"), text));
}
