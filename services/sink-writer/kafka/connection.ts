import { connect, isIP, type Socket } from "node:net";
import { connect as connectTls, TLSSocket } from "node:tls";
import { formatAddress, type Address, type Endpoint } from "../../../lib/connection-url.js";
import { messageOf, RowbridgeError } from "../../../lib/errors.js";
import { Sasl } from "../../../lib/gen/rowbridge/config/v1/resources.js";
import { API_KEYS, authenticate, exchangeFor, type Calls, type Exchange, type Versions } from "./kafkajs.js";
import { Refusal } from "./refusal.js";

const CLIENT_ID = "rowbridge";
const MAX_REPLY_BYTES = 256 << 20;
const MECHANISMS: Partial<Record<Sasl, string>> = {
  [Sasl.SCRAM_SHA_256]: "SCRAM-SHA-256",
  [Sasl.SCRAM_SHA_512]: "SCRAM-SHA-512",
};
/** The part of a SASL session's lifetime after which it is renewed. */
const RENEW_AT = 0.7;

export interface RawRequest {
  readonly apiKey: number;
  readonly version: number;
  /** Written as they are, so they must not change before the reply. */
  readonly body: readonly Buffer[];
  /** How long the broker may rightly hold its reply back. */
  readonly waitMs?: number;
}

interface Pending {
  readonly id: number;
  readonly waitMs: number;
  resolve(body: Buffer): void;
  reject(error: Error): void;
}

/** One socket to one broker, which answers in order. Its first failure is final. */
export class Connection {
  failure: RowbridgeError | undefined;
  private readonly socket: Socket;
  private readonly name: string;
  private readonly pending: Pending[] = [];
  private readonly versions: Versions = {};
  private ready: Promise<void>;
  private renewAt = Infinity;
  private lastId = 0;
  private silence: NodeJS.Timeout | undefined;
  private chunks: Buffer[] = [];
  private buffered = 0;
  private needed = 4;

  constructor(
    readonly address: Address,
    private readonly endpoint: Endpoint,
    private readonly timeoutMs: number,
  ) {
    const { tls } = endpoint;
    this.name = `Kafka at ${formatAddress(address)}`;
    this.socket = tls
      ? connectTls({
          ...address,
          ca: tls.ca || undefined,
          servername: isIP(address.host) ? undefined : address.host,
          ...(tls.anyHost && { checkServerIdentity: () => undefined }),
        })
      : connect(address);
    this.socket.setNoDelay(true);
    this.socket.on("data", (chunk: Buffer) => this.receive(chunk));
    this.socket.on("error", (error) => this.fail(this.explain(error)));
    this.socket.on("close", () => this.fail(this.explain(new Error("it closed the connection"))));
    this.ready = this.greet();
    this.ready.catch(() => {});
  }

  async supports(api: keyof typeof API_KEYS, version: number): Promise<boolean> {
    await this.ready;
    return (this.versions[API_KEYS[api]]?.maxVersion ?? -1) >= version;
  }

  /** `doing` completes "Kafka refused to". */
  async call<Name extends keyof Calls>(
    name: Name,
    args: Calls[Name][0],
    doing: string,
  ): Promise<Calls[Name][1]> {
    await this.ready;
    const waitMs = "rebalanceTimeout" in args ? Number(args.rebalanceTimeout) : 0;
    const send = (request: RawRequest): Promise<Buffer> => this.send({ ...request, waitMs });
    return this.exchange(exchangeFor(name, args, this.versions), doing, send);
  }

  /** Requests are written in the order of the calls, and never amid a login, where a broker refuses them. */
  async send(request: RawRequest): Promise<Buffer> {
    await this.session();
    return this.write(request);
  }

  close(): void {
    this.fail(new RowbridgeError("unavailable", `the connection to ${this.name} was closed`));
  }

  private session(): Promise<void> {
    if (Date.now() >= this.renewAt) this.ready = this.logIn();
    return this.ready;
  }

  private async greet(): Promise<void> {
    const reply = await this.exchange(exchangeFor("ApiVersions", {}, {}), "list its versions");
    for (const api of (reply as Calls["ApiVersions"][1]).apiVersions) this.versions[api.apiKey] = api;
    if ((this.versions[API_KEYS.JoinGroup]?.maxVersion ?? 0) < 6)
      throw this.fail(new Refusal("UNSUPPORTED_VERSION", "speak a recent protocol"));
    if (this.endpoint.user !== "") await this.logIn();
  }

  private async logIn(): Promise<void> {
    const { user: username, password, sasl = Sasl.PLAIN } = this.endpoint;
    const mechanism = MECHANISMS[sasl] ?? "PLAIN";
    const doing = `log in ${username} with ${mechanism}`;
    this.renewAt = Infinity;
    // kafkajs wraps whatever goes wrong, so the true cause is kept as the connection's failure.
    const send = (exchange: Exchange): Promise<unknown> =>
      this.exchange(exchange, doing).catch((error: RowbridgeError) => Promise.reject(this.fail(error)));
    const link = { ...this.address, sasl: { mechanism, username, password }, send };
    const lifetime = await authenticate(link, this.versions).catch(() =>
      Promise.reject(this.fail(new Refusal("SASL_AUTHENTICATION_FAILED", doing))),
    );
    if (lifetime > 0) this.renewAt = Date.now() + RENEW_AT * lifetime;
  }

  private async exchange(
    { request, response }: Exchange,
    doing: string,
    send = (raw: RawRequest): Promise<Buffer> => this.write(raw),
  ): Promise<unknown> {
    const body = [(await request.encode()).buffer];
    const reply = await send({ apiKey: request.apiKey, version: request.apiVersion, body });
    try {
      return await response.parse(await response.decode(reply));
    } catch (thrown) {
      const error = thrown as { type?: string; memberId?: string; errors?: { type?: string }[] };
      const type = error.type ?? error.errors?.[0]?.type;
      throw type ? new Refusal(type, doing, error.memberId) : this.fail(this.strangeReply());
    }
  }

  private write({ apiKey, version, body, waitMs = 0 }: RawRequest): Promise<Buffer> {
    if (this.failure) return Promise.reject(this.failure);
    const id = (this.lastId = (this.lastId + 1) | 0);
    const head = Buffer.allocUnsafe(14 + CLIENT_ID.length);
    head.writeInt32BE(body.reduce((sum, part) => sum + part.length, head.length - 4));
    head.writeInt16BE(apiKey, 4);
    head.writeInt16BE(version, 6);
    head.writeInt32BE(id, 8);
    head.writeInt16BE(CLIENT_ID.length, 12);
    head.write(CLIENT_ID, 14);
    this.socket.cork();
    for (const part of [head, ...body]) this.socket.write(part);
    this.socket.uncork();
    return new Promise((resolve, reject) => {
      if (this.pending.push({ id, waitMs, resolve, reject }) === 1) this.watch();
    });
  }

  private watch(): void {
    clearTimeout(this.silence);
    const [first] = this.pending;
    const expire = (): void =>
      void this.fail(new RowbridgeError("unavailable", `${this.name} does not answer`));
    this.silence = first && setTimeout(expire, this.timeoutMs + first.waitMs);
  }

  private receive(chunk: Buffer): void {
    this.silence?.refresh();
    this.chunks.push(chunk);
    this.buffered += chunk.length;
    while (this.buffered >= this.needed) {
      const bytes = this.chunks.length === 1 ? this.chunks[0]! : Buffer.concat(this.chunks, this.buffered);
      const end = 4 + bytes.readInt32BE(0);
      if (end < 8 || end > MAX_REPLY_BYTES) return void this.fail(this.strangeReply());
      if (bytes.length < end) {
        this.chunks = [bytes];
        this.needed = end;
        return;
      }
      if (this.pending[0]?.id !== bytes.readInt32BE(4)) return void this.fail(this.strangeReply());
      this.pending.shift()!.resolve(bytes.subarray(8, end));
      this.chunks = end < bytes.length ? [bytes.subarray(end)] : [];
      this.buffered -= end;
      this.needed = 4;
      this.watch();
    }
  }

  private strangeReply(): RowbridgeError {
    return new RowbridgeError("misconfigured", `the reply of ${this.name} is not in Kafka's protocol`, {
      remedy: "Check the port, and use kafkas:// for a listener with TLS.",
    });
  }

  private explain(error: Error): RowbridgeError {
    if (this.socket instanceof TLSSocket && this.socket.authorizationError) {
      return new RowbridgeError("misconfigured", `${this.name} is not trusted: ${messageOf(error)}`, {
        remedy: "Give the connection `tls.ca`, and a host name that the certificate holds.",
      });
    }
    // A listener with SASL answers the greeting, and hangs up on the next request.
    const mayWantLogin = this.lastId === 2 && this.endpoint.user === "";
    return new RowbridgeError("unavailable", `${this.name}: ${messageOf(error) || "it can't be reached"}`, {
      remedy: mayWantLogin ? "If the listener has SASL, put a user and a password in the URL." : undefined,
    });
  }

  private fail(error: RowbridgeError): RowbridgeError {
    this.failure ??= error;
    this.socket.destroy();
    clearTimeout(this.silence);
    for (const request of this.pending.splice(0)) request.reject(this.failure);
    return this.failure;
  }
}
