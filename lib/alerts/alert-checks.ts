import { didYouMean, type Finding } from "../errors.js";
import { Trigger, type Alert } from "../gen/rowbridge/config/v1/alerts.js";
import { LOAD_IT } from "../plugins.js";
import { ID } from "../resource-names.js";
import { matches } from "../wildcard.js";
import { channelSettings, tellsOf, timingOf } from "./alert-settings.js";
import { ALERT_CHANNELS } from "./channels.js";

export const MAX_ALERTS = 100;
const MAX_PATTERNS = 200;
const MAX_SECRET_LENGTH = 8192;
const YEAR_MS = 365 * 86_400_000;

/** What is wrong with an alert that holds its URL and secret. No message quotes either. */
export function alertFaults(alert: Alert): Finding[] {
  const { kind, pipelines, events } = alert;
  const faults: Finding[] = [];
  const fault = (field: string, message: string): void => void faults.push({ field, message });
  for (const field of ["url", "secret"] as const) {
    if (alert[field].length > MAX_SECRET_LENGTH)
      fault(field, `it has at most ${MAX_SECRET_LENGTH} characters`);
    else if (alert[field].includes("${env:"))
      fault(field, "${env:…} is honoured only in a file that is passed to the command");
  }
  const channel = ALERT_CHANNELS.get(kind);
  if (!channel) {
    const kinds = [...ALERT_CHANNELS.keys()];
    fault(
      "kind",
      `expected one of ${kinds.join(", ")}${ID.test(kind) ? didYouMean(kind, kinds) : ""} (${LOAD_IT})`,
    );
  } else if (faults.length === 0) faults.push(...channel.check(channelSettings(alert)));

  if (pipelines.length > MAX_PATTERNS)
    fault("pipelines", `it has at most ${MAX_PATTERNS} names; * is a wildcard`);
  for (const [place, pattern] of pipelines.slice(0, MAX_PATTERNS).entries()) {
    if (!/^[\w*-]{1,63}$/.test(pattern))
      fault(`pipelines[${place}]`, "expected a pipeline's name; * is a wildcard");
  }
  if (events.includes(Trigger.UNSPECIFIED)) fault("events", "an event is unspecified");
  const timing = timingOf(alert);
  for (const field of ["lag", "idle", "after", "interval"] as const) {
    if (alert[field] && (timing[field] < 1000 || timing[field] > YEAR_MS))
      fault(field, "must be from 1s to 365d");
  }
  if (alert.lag && !tellsOf(alert, Trigger.LAGGING)) fault("lag", 'it needs "lagging" among the events');
  if (alert.idle && !tellsOf(alert, Trigger.SILENT)) fault("idle", 'it needs "silent" among the events');
  return faults;
}

/** Only warnings, since a pipeline may be added later. */
export function unmatchedPipelines({ pipelines }: Alert, ids: readonly string[]): Finding[] {
  return pipelines.flatMap((pattern, place) => {
    if (ids.some((id) => matches(pattern, id))) return [];
    const message = `no pipeline matches "${pattern}"${didYouMean(pattern, ids)}`;
    return { field: `pipelines[${place}]`, message, warning: true };
  });
}
