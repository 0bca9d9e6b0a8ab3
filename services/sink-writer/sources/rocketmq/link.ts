import { connect, isIP, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import { formatAddress, type Address, type Endpoint } from "../../../../lib/connection-url.js";
import { messageOf, RowbridgeError } from "../../../../lib/errors.js";
import { encodeFrame, FrameReader, signed, type Fields, type Frame } from "./frame.js";

export const Request = {
  pull: 11,
  groupOffset: 14,
  saveGroupOffset: 15,
  highestOffset: 30,
  lowestOffset: 31,
  route: 105,
  topics: 206,
  serverTopics: 304,
} as const;

export const Answer = {
  done: 0,
  noPermission: 16,
  noTopic: 17,
  nothingNew: 19,
  passedOver: 20,
  outOfRange: 21,
  noOffset: 22,
  noGroup: 26,
} as const;

const NO_BODY = Buffer.alloc(0);
/** A link that carries less than this in the time allowed for a reply counts as silent. */
const SLOWEST_BYTES = 64 * 1024;
const BAD_CERTIFICATE = /CERT|SELF_SIGNED|UNABLE_TO_|ERR_SSL_/;

export interface LinkSettings {
  readonly endpoint: Endpoint;
  readonly silenceMs: number;
  /** Closes the link. */
  readonly signal: AbortSignal;
}

export interface CallOptions {
  readonly body?: Buffer;
  /** Answers that the caller deals with, beside `done`. */
  readonly expected?: readonly number[];
  /** How long the server may hold the request on purpose. */
  readonly heldMs?: number;
}

/** One socket to a name server or a broker, with any number of calls under way. It never reconnects. */
export class Link {
  readonly name: string;
  failure: RowbridgeError | undefined;
  private readonly socket: Socket;
  private readonly calls = new Map<number, (outcome: Frame | RowbridgeError) => void>();
  private lastOpaque = 0;

  constructor(
    address: Address,
    private readonly settings: LinkSettings,
  ) {
    const { endpoint, signal } = settings;
    const { tls } = endpoint;
    this.name = `RocketMQ at ${formatAddress(address)}`;
    this.socket = tls
      ? connectTls({
          ...address,
          servername: isIP(address.host) ? undefined : address.host,
          ca: tls.ca || undefined,
          ...(tls.anyHost && { checkServerIdentity: () => undefined }),
        })
      : connect(address);
    const reader = new FrameReader();
    this.socket.setNoDelay();
    this.socket.on("data", (chunk: Buffer) => this.receive(reader, chunk));
    this.socket.on("error", (error) => this.fail(this.explain(error)));
    this.socket.on("close", this.close);
    if (signal.aborted) this.close();
    else signal.addEventListener("abort", this.close);
  }

  async call(code: number, given: Fields, options: CallOptions = {}): Promise<Frame> {
    if (this.failure) throw this.failure;
    const { body = NO_BODY, expected = [], heldMs = 0 } = options;
    const { endpoint, silenceMs } = this.settings;
    const fields = endpoint.user ? signed(given, body, endpoint) : given;
    const opaque = (this.lastOpaque = (this.lastOpaque + 1) | 0);
    this.socket.write(encodeFrame({ code, opaque, isReply: false, remark: "", fields, body }));
    let received = this.socket.bytesRead;
    const timer = setInterval(() => {
      // On a slow link, large replies may still be coming in ahead of this one.
      if (this.socket.bytesRead - received > SLOWEST_BYTES) received = this.socket.bytesRead;
      else this.fail(this.unreachable(`no reply in ${Math.round((silenceMs + heldMs) / 1000)}s`));
    }, silenceMs + heldMs);
    const reply = await new Promise<Frame | RowbridgeError>((resolve) => this.calls.set(opaque, resolve));
    clearInterval(timer);
    this.calls.delete(opaque);
    if (reply instanceof RowbridgeError) throw reply;
    if (reply.code !== Answer.done && !expected.includes(reply.code)) throw this.refusal(reply);
    return reply;
  }

  readonly close = (): void => this.fail(this.unreachable("the connection was closed"));

  private receive(reader: FrameReader, chunk: Buffer): void {
    try {
      for (const frame of reader.push(chunk)) if (frame.isReply) this.calls.get(frame.opaque)?.(frame);
    } catch (error) {
      this.fail(
        this.unreachable(`what answers there does not speak its remoting protocol: ${messageOf(error)}`),
      );
    }
  }

  private fail(failure: RowbridgeError): void {
    this.failure ??= failure;
    this.settings.signal.removeEventListener("abort", this.close);
    this.socket.destroy();
    for (const settle of this.calls.values()) settle(this.failure);
  }

  private unreachable(cause: string): RowbridgeError {
    return new RowbridgeError("unavailable", `${this.name} can't be reached: ${cause}`);
  }

  private explain({ code = "", message }: NodeJS.ErrnoException): RowbridgeError {
    if (!BAD_CERTIFICATE.test(code)) return this.unreachable(message || code);
    return new RowbridgeError("misconfigured", `TLS with ${this.name} failed: ${message}`, {
      remedy:
        "Turn TLS on in the name servers and the brokers, and give their authority in the connection's `tls.ca`.",
    });
  }

  private refusal({ code, remark }: Frame): RowbridgeError {
    const words = remark.replace(/\n.*|, org\.apache\..*/s, "").slice(0, 300);
    const message = `${this.name} answered ${code}: ${words}`;
    if (code === Answer.noGroup) {
      return new RowbridgeError("misconfigured", message, {
        remedy: "Create the group with `mqadmin updateSubGroup`, or name another in `source.group`.",
      });
    }
    // Operators close a broker to readers for a while, and 4.x reports its ACL's refusals as its own faults.
    const isDenied =
      code === Answer.noPermission ? !/pulling message is forbidden/.test(words) : /AclException/.test(words);
    if (!isDenied) return new RowbridgeError("unavailable", message);
    return new RowbridgeError("misconfigured", message, {
      remedy:
        "Give the access key and its secret as the URL's user and password, and let it subscribe to the topics and the group.",
    });
  }
}

/** Opens links as they are needed, and again after a failure. */
export class Links {
  private readonly open = new Map<string, Link>();

  constructor(private readonly settings: LinkSettings) {}

  to(address: Address): Link {
    const name = formatAddress(address);
    let link = this.open.get(name);
    if (!link || link.failure) this.open.set(name, (link = new Link(address, this.settings)));
    return link;
  }
}
