import { randomUUID } from "node:crypto";
import type { AlertEvent, AlertMessage } from "../../../lib/alerts/channel.js";
import { DEFAULT_NAMESPACE, idOf, namespaceOf } from "../../../lib/resource-names.js";

const MAX_LINE_LENGTH = 600;
/** Slack advises 4,000 characters at most. */
const MAX_TEXT_LENGTH = 3500;

const HEADLINES: Readonly<Record<AlertEvent["event"], string>> = {
  stopped: "stopped",
  silent: "went silent",
  idle: "went silent",
  lagging: "fell behind",
  parked: "parked rows",
  leader: "the leader changed",
  test: "a test message",
};

/** `alert` is its resource name. */
export function compose(
  alert: string,
  given: readonly AlertEvent[],
  id: string = randomUUID(),
): AlertMessage {
  const rank = ({ event, state }: AlertEvent): number =>
    state === "recovered" ? Infinity : Object.keys(HEADLINES).indexOf(event);
  // The worst come first, since the text may be cut.
  const events = given
    .map(({ event, state, pipeline, text }) => ({ event, state, pipeline, text: oneLine(text) }))
    .sort((a, b) => Number(rank(a) > rank(b)) - Number(rank(a) < rank(b)));
  const namespace = namespaceOf(alert);
  const place = namespace === DEFAULT_NAMESPACE ? "" : ` (${idOf(namespace)})`;
  return {
    id,
    namespace: idOf(namespace),
    alert: idOf(alert),
    time: new Date().toISOString(),
    title: `Rowbridge${place}: ${summaryOf(events)}`,
    text: textOf(events),
    events,
  };
}

/** A value in a row must not start a line of its own, or turn the text around. The end holds the remedy. */
export function oneLine(text: string): string {
  const half = MAX_LINE_LENGTH / 2;
  const cut = text.length > MAX_LINE_LENGTH ? `${text.slice(0, half)}…${text.slice(1 - half)}` : text;
  return cut.replace(/[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Bidi_Control}]+/gu, " ");
}

function summaryOf(events: readonly AlertEvent[]): string {
  const groups = new Map<string, Set<string | undefined>>();
  for (const { event, state, pipeline } of events) {
    const headline = state === "recovered" ? "recovered" : HEADLINES[event];
    groups.set(headline, (groups.get(headline) ?? new Set<string | undefined>()).add(pipeline));
  }
  const parts = [...groups].map(([headline, pipelines]) => {
    const [first] = pipelines;
    if (first === undefined) return headline;
    return `${pipelines.size === 1 ? `pipeline ${first}` : `${pipelines.size} pipelines`} ${headline}`;
  });
  return parts.join(", ");
}

function textOf(events: readonly AlertEvent[]): string {
  let length = 0;
  const lines = events
    .map(({ text }) => text)
    .filter((text) => (length += text.length + 1) <= MAX_TEXT_LENGTH);
  const rest = events.length - lines.length;
  return [...lines, ...(rest > 0 ? [`And ${rest} more; see \`rowbridge status\`.`] : [])].join("\n");
}
