import pLimit from "p-limit";
import type { Endpoint } from "../../../../../lib/connection-url.js";
import { RowbridgeError } from "../../../../../lib/errors.js";
import { Session, type ServerFacts, type TextRecord } from "../../../mysql/session.js";

/** The longest that these timeouts can be. We read slowly on purpose while a target is behind. */
const A_YEAR = 31_536_000;

/** The connections to one source server. All of them close with the signal. */
export class Sessions {
  readonly facts: ServerFacts;
  readonly identity: string;
  readonly server: string;

  private readonly inTurn = pLimit(1);

  private constructor(
    private readonly control: Session,
    private readonly endpoint: Endpoint,
    readonly signal: AbortSignal,
  ) {
    ({ facts: this.facts, identity: this.identity, server: this.server } = control);
  }

  static async open(endpoint: Endpoint, timeoutMs: number, signal: AbortSignal): Promise<Sessions> {
    const control = await Session.open(endpoint, signal);
    control.timeoutMs = timeoutMs;
    await control.run(`SET SESSION wait_timeout = ${A_YEAR}`);
    return new Sessions(control, endpoint, signal);
  }

  /** Runs a short query on the shared connection. */
  select(sql: string): Promise<TextRecord[]> {
    return this.shared((session) => session.select(sql));
  }

  shared<T>(use: (session: Session) => Promise<T>): Promise<T> {
    return this.inTurn(() => use(this.control));
  }

  /** A connection of its own, for a long read. */
  async another(): Promise<Session> {
    const session = await Session.open(this.endpoint, this.signal);
    if (session.identity !== this.identity) {
      session.close();
      throw new RowbridgeError("unavailable", `another server now answers at ${this.server}`);
    }
    await session.run(
      `SET SESSION net_write_timeout = ${A_YEAR}, wait_timeout = ${A_YEAR}, lock_wait_timeout = 30;
       SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ`,
    );
    return session;
  }

  async briefly<T>(use: (session: Session) => Promise<T>): Promise<T> {
    const session = await this.another();
    try {
      return await use(session);
    } finally {
      session.close();
    }
  }
}
