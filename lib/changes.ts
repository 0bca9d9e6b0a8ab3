import { setMaxListeners } from "node:events";

/** Tells followers that something has changed. Changes made while one is busy come to it as one. */
export class Changes {
  private readonly followers = new Set<() => void>();

  notify(): void {
    for (const wake of this.followers) wake();
  }

  /** Calls the listener after each change, until the signal. */
  listen(listener: () => void, signal: AbortSignal): void {
    if (signal.aborted) return;
    this.followers.add(listener);
    signal.addEventListener("abort", () => this.followers.delete(listener));
  }

  /** Resolves when the condition holds. Rejects with the signal's reason. */
  async until(holds: () => boolean, signal: AbortSignal): Promise<void> {
    for await (const isMet of this.follow(holds, signal)) if (isMet) return;
    signal.throwIfAborted();
  }

  /** Yields what `read` gives: at once, and after each change, until the signal ends it. */
  async *follow<T>(read: () => T | Promise<T>, signal: AbortSignal): AsyncGenerator<T> {
    let changed = (): void => {};
    const wake = (): void => changed();
    this.followers.add(wake);
    // Many may follow under one signal, and each takes its listener away.
    setMaxListeners(0, signal);
    signal.addEventListener("abort", wake);
    try {
      while (!signal.aborted) {
        const next = new Promise<void>((resolve) => (changed = resolve));
        yield await read();
        await next;
      }
    } finally {
      this.followers.delete(wake);
      signal.removeEventListener("abort", wake);
    }
  }
}
