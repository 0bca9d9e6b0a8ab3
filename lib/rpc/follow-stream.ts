import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { messageOf, RowbridgeError } from "../errors.js";

const RETRY_MS = 200;

interface Subscription<T> {
  /** The service's name, for the log. */
  readonly peer: string;
  /** The signal ends this one attempt. */
  open(signal: AbortSignal): Promise<AsyncIterable<T>>;
  receive(message: T): void;
  /** An attempt has ended. */
  lost?(): void;
}

/** Reads a stream until the signal ends it, and opens it again whenever it breaks. Never rejects. */
export async function followStream<T>(
  stream: Subscription<T>,
  signal: AbortSignal,
  log: Logger,
): Promise<void> {
  let reported: string | undefined;
  while (!signal.aborted) {
    const attempt = new AbortController();
    const end = (): void => attempt.abort();
    signal.addEventListener("abort", end);
    try {
      for await (const message of await stream.open(attempt.signal)) {
        if (reported !== undefined) log.info(`reached the ${stream.peer} service`);
        reported = undefined;
        stream.receive(message);
      }
    } catch (error) {
      const cause = messageOf(error);
      // An outage is told once, but a refusal is news even after one.
      const kind = error instanceof RowbridgeError ? error.code : "failed";
      if (kind !== reported && !signal.aborted) log.warn({ cause }, `waiting for the ${stream.peer} service`);
      reported = kind;
    }
    signal.removeEventListener("abort", end);
    end();
    stream.lost?.();
    await sleep(RETRY_MS, undefined, { signal }).catch(() => {});
  }
}
