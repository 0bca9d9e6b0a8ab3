import { randomInt } from "node:crypto";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { Changes } from "../changes.js";
import type { Address } from "../connection-url.js";
import { hasCode, messageOf, RowbridgeError } from "../errors.js";
import { Link, type SessionKey } from "./link.js";

const RETRY_MS = 200;

export interface ZooKeeperSettings {
  readonly servers: readonly Address[];
  /** The path under which all of Rowbridge's nodes lie. */
  readonly root: string;
  readonly auth: string | undefined;
  readonly sessionMs: number;
}

/** Keeps a process connected to ZooKeeper: it resumes its session where it can, and otherwise starts another. */
export class Session {
  /** Rejects when ZooKeeper refuses this process, which no retry mends. */
  readonly refused: Promise<never>;
  private refuse!: (error: unknown) => void;
  private link: Link | undefined;
  private readonly links = new Changes();
  private readonly closing = new AbortController();
  private readonly running: Promise<void>;

  constructor(
    private readonly settings: ZooKeeperSettings,
    private readonly log: Logger,
  ) {
    this.refused = new Promise((_, reject) => (this.refuse = reject));
    this.refused.catch(() => {});
    this.running = this.keepLinked();
  }

  get root(): string {
    return this.settings.root;
  }

  get isConnected(): boolean {
    return this.link?.signal.aborted === false;
  }

  /** For a call that can't wait for the next link. */
  requireLink(): Link {
    if (this.isConnected) return this.link!;
    throw new RowbridgeError("unavailable", "ZooKeeper can't be reached");
  }

  /**
   * Calls `work` for each link, until the signal. It may leave watches that outlast it. If it fails,
   * the link is dropped, so that all work starts afresh on the next. Never rejects.
   */
  async onEachLink(work: (link: Link) => Promise<void>, signal = this.closing.signal): Promise<void> {
    let last: Link | undefined;
    for await (const link of this.links.follow(() => this.link, signal)) {
      if (!link || link === last || link.signal.aborted) continue;
      last = link;
      await work(link).catch((error: unknown) => {
        if (hasCode(error, "misconfigured")) this.refuse(error);
        else if (!link.signal.aborted && !this.closing.signal.aborted) this.log.warn(messageOf(error));
        link.drop("this process starts afresh");
      });
    }
  }

  /** Makes sure of a path under the root, and of each node that leads to it. */
  async ensure(link: Link, path: string): Promise<void> {
    let made = "";
    for (const part of path.split("/").slice(1)) {
      made += `/${part}`;
      // What lies above the root may be shared with others, who may not let this process create in it.
      if (made.length < this.root.length) {
        if (!(await link.read(made))) await link.create(made, { open: true });
      } else if ((await link.read(made)) || !(await link.create(made))) {
        await link.protect(made);
      }
    }
  }

  /** Ends the session, so that the other services learn at once that this one has gone. */
  async close(): Promise<void> {
    this.closing.abort();
    await this.running;
  }

  private async keepLinked(): Promise<void> {
    const { servers, auth, sessionMs } = this.settings;
    const { signal } = this.closing;
    const closed = once(signal, "abort");
    let resume: SessionKey | undefined;
    let isReported = false;
    for (let turn = randomInt(servers.length); !signal.aborted; turn++) {
      const link = new Link({ server: servers[turn % servers.length]!, sessionMs, auth, resume });
      const abandon = (): void => link.drop("this process is stopping");
      signal.addEventListener("abort", abandon);
      const isOpen = await link.open().then(
        () => true,
        () => false,
      );
      signal.removeEventListener("abort", abandon);
      if (isOpen) {
        this.log.info(
          { session_ms: link.sessionMs, resumed: resume !== undefined },
          "connected to ZooKeeper",
        );
        [resume, isReported, this.link] = [link.sessionKey, false, link];
        this.links.notify();
        if (!link.signal.aborted) await Promise.race([once(link.signal, "abort"), closed]);
        if (signal.aborted) return link.endSession();
      }
      if (signal.aborted) return;
      if (!isReported || link.expired) this.log.warn(messageOf(link.signal.reason));
      isReported = true;
      if (link.expired) resume = undefined;
      else await sleep(RETRY_MS, undefined, { signal }).catch(() => {});
    }
  }
}
