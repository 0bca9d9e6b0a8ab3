import { Redis } from "ioredis";
import { formatAddress, type Address, type Endpoint } from "../../../lib/connection-url.js";
import { messageOf, RowbridgeError } from "../../../lib/errors.js";
import { tlsOptionsOf } from "../../../lib/server-tls.js";
import { readyCalls, type Command } from "./ready-calls.js";
import { returnBuffer } from "./spare-buffers.js";

/** Text and numbers both arrive as bytes, apart from Redis's integer replies. */
export type Reply = Buffer | number | null | Reply[];

const CONNECT_TIMEOUT_MS = 5_000;
const REPLY_TIMEOUT_MS = 15_000;
/** A large request gets more time, as if the link carried only this much. */
const SLOWEST_BYTES_PER_MS = 1_000;

// Redis before 7 puts its own words in front of an error from inside a script.
const PASSING =
  /\b(LOADING|READONLY|CLUSTERDOWN|MOVED|ASK|TRYAGAIN|BUSY|OOM|MASTERDOWN|MISCONF|NOREPLICAS|NOSCRIPT)\b|non local key|cluster is down|max number of clients/;
const BAD_CERTIFICATE = /CERT|SELF_SIGNED|UNABLE_TO_|ERR_SSL_/;
const DENIED = /\b(NOAUTH|WRONGPASS|NOPERM|DENIED|ACL)\b|user executing the script/;

/** One socket to one server. It never reconnects, queues or sends again: the lane does that, by a new claim. */
export class Connection {
  private readonly client: Redis;
  private trouble: NodeJS.ErrnoException | undefined;

  constructor(
    readonly address: Address,
    private readonly endpoint: Endpoint,
    private readonly replyMs = REPLY_TIMEOUT_MS,
  ) {
    this.client = new Redis({
      ...address,
      tls: tlsOptionsOf(endpoint),
      protocol: 2,
      lazyConnect: true,
      retryStrategy: null,
      enableOfflineQueue: false,
      autoResendUnfulfilledCommands: false,
      enableReadyCheck: false,
      disableClientInfo: true,
      maintNotifications: "disabled",
      disconnectTimeout: 0,
    });
    this.client.on("error", (error: Error) => (this.trouble ??= error));
  }

  get name(): string {
    return `Redis at ${formatAddress(this.address)}`;
  }

  async connect(): Promise<void> {
    await this.within(CONNECT_TIMEOUT_MS, this.client.connect());
  }

  async signIn(): Promise<void> {
    const { user, password } = this.endpoint;
    if (user || password) await this.setUp(user ? ["AUTH", user, password] : ["AUTH", password]);
  }

  /** For a command that the URL asks for, so that a refusal is the URL's or the server's fault. */
  async setUp(command: Command): Promise<Reply> {
    try {
      return await this.call(command);
    } catch (error) {
      if (!(error instanceof RowbridgeError) || error.code !== "failed") throw error;
      throw new RowbridgeError("misconfigured", error.message, {
        remedy: "Check the connection's URL, and that the server is Redis 6 or later.",
      });
    }
  }

  async call(command: Command): Promise<Reply> {
    return (await this.callAll([command]))[0]!;
  }

  /** Sends one pipeline, and fails if any of its commands did. */
  async callAll(commands: readonly Command[]): Promise<Reply[]> {
    const { calls, out } = readyCalls(commands);
    this.client.stream.cork();
    const replies = Promise.all(calls.map((call) => this.client.sendCommand(call) as Promise<Reply>));
    this.client.stream.uncork();
    const answered = await this.within(this.replyMs + out.length / SLOWEST_BYTES_PER_MS, replies);
    returnBuffer(out.bytes);
    return answered;
  }

  close(reason = "the connection was closed"): void {
    this.trouble ??= new Error(reason);
    this.client.disconnect();
    this.client.stream?.destroy();
  }

  private async within<T>(milliseconds: number, work: Promise<T>): Promise<T> {
    const timer = setTimeout(
      () => this.close(`no reply in ${Math.round(milliseconds / 1000)}s`),
      milliseconds,
    );
    try {
      return await work;
    } catch (error) {
      throw this.explain(error);
    } finally {
      clearTimeout(timer);
    }
  }

  /** The cause is left off: ioredis attaches the command, with its password or its rows. */
  private explain(error: unknown): RowbridgeError {
    const refusal = [error, this.trouble].find((one) => one instanceof Error && one.name === "ReplyError");
    if (refusal) return this.explainReply(messageOf(refusal));
    const words = messageOf(this.trouble ?? error) || this.trouble?.code;
    if (!BAD_CERTIFICATE.test(this.trouble?.code ?? "")) {
      return new RowbridgeError("unavailable", `${this.name} can't be reached: ${words}`);
    }
    return new RowbridgeError("misconfigured", `TLS with ${this.name} failed: ${words}`, {
      remedy: "Turn TLS on in the server, and give its authority in the connection's `tls.ca`.",
    });
  }

  private explainReply(reply: string): RowbridgeError {
    const words = reply.replace(/,? with args beginning with.*| script: \w{40}.*/s, "");
    const message = `${this.name} answered: ${words}`;
    if (DENIED.test(words)) {
      return new RowbridgeError("misconfigured", message, {
        remedy:
          "Check the URL's user and password, and that the user may run scripts on the rules' keys and on _rowbridge:*.",
      });
    }
    return new RowbridgeError(PASSING.test(words) ? "unavailable" : "failed", message);
  }
}

export function replyText(reply: Reply | undefined): string {
  return Buffer.isBuffer(reply) || typeof reply === "number" ? reply.toString() : "";
}

/** A flat list of names and values, as HGETALL and HSCAN give. */
export function replyPairs(reply: Reply | undefined): [Buffer, string][] {
  const flat = reply as Buffer[];
  return Array.from({ length: flat.length / 2 }, (_, at) => [flat[2 * at]!, replyText(flat[2 * at + 1])]);
}
