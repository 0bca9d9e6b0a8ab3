import { logVerbosity, setLogVerbosity } from "@grpc/grpc-js";
import {
  ClientError,
  createChannel,
  createClientFactory,
  Metadata,
  Status,
  type Channel,
  type Client,
  type ClientMiddleware,
  type CompatServiceDefinition,
} from "nice-grpc";
import { HealthDefinition } from "nice-grpc-server-health";
import { RowbridgeError } from "../errors.js";
import { channelCredentials, type TlsSettings } from "../tls.js";
import { AUTHOR_HEADER } from "./caller.js";
import { decodeError } from "./rich-errors.js";

/** Room for a parked row with both images of a 20 MB value. */
export const MAX_MESSAGE_BYTES = 64 * 1024 * 1024;
const HEALTH_MS = 2000;
const SERVING = 1;

// The library would print errors that it also throws, and not as JSON.
if (!process.env.GRPC_VERBOSITY) setLogVerbosity(logVerbosity.NONE);

export interface PeerOptions {
  readonly token?: string;
  readonly tls?: TlsSettings;
  readonly author?: string;
  readonly tracing?: ClientMiddleware;
  /** Calls fail once the peer has been silent for about this long. */
  readonly silenceMs?: number;
  /** What to do about a peer that can't be reached. */
  readonly remedy?: string;
}

/** A channel to one process. Its clients throw `RowbridgeError`. */
export class Peer {
  private readonly channel: Channel;
  private readonly clients = new Map<CompatServiceDefinition, unknown>();
  private readonly calls = new Set<AbortController>();
  private isClosed = false;

  constructor(
    private readonly address: string,
    private readonly options: PeerOptions,
  ) {
    const { tls, silenceMs } = options;
    this.channel = createChannel(address, channelCredentials(tls), {
      "grpc.max_receive_message_length": MAX_MESSAGE_BYTES,
      "grpc.initial_reconnect_backoff_ms": 200,
      "grpc.max_reconnect_backoff_ms": 1000,
      // Passwords must not go to a proxy that the environment names for other programs.
      "grpc.enable_http_proxy": 0,
      "grpc.enable_channelz": 0,
      // Retries would keep a copy of all that a stream has sent.
      "grpc.enable_retries": 0,
      // A process that comes back at the same address must not inherit the old one's back-off.
      "grpc.use_local_subchannel_pool": 1,
      ...(tls?.serverName && { "grpc.ssl_target_name_override": tls.serverName }),
      ...(silenceMs && { "grpc.keepalive_time_ms": 1000, "grpc.keepalive_timeout_ms": silenceMs }),
    });
  }

  client<Service extends CompatServiceDefinition>(service: Service): Client<Service> {
    if (!this.clients.has(service)) {
      const { token, author, tracing } = this.options;
      const factory = tracing ? createClientFactory().use(tracing) : createClientFactory();
      const metadata = Metadata({
        ...(token !== undefined && { authorization: `Bearer ${token}` }),
        ...(author && { [AUTHOR_HEADER]: encodeURIComponent(author) }),
      });
      this.clients.set(
        service,
        factory.use(this.supervision()).create(service, this.channel, { "*": { metadata } }),
      );
    }
    return this.clients.get(service) as Client<Service>;
  }

  async serves({ fullName }: { fullName: string }): Promise<boolean> {
    const check = this.client(HealthDefinition).check(
      { service: fullName },
      { signal: AbortSignal.timeout(HEALTH_MS) },
    );
    return check.then(
      ({ status }) => (status as number) === SERVING,
      () => false,
    );
  }

  /** Calls under way fail as `unavailable`. */
  close(): void {
    this.isClosed = true;
    for (const call of this.calls) call.abort();
    this.channel.close();
  }

  /** Ends calls with the peer, which closing a channel does not, and words their errors. */
  private supervision(): ClientMiddleware {
    const { address, calls, options: settings } = this;
    const isClosed = (): boolean => this.isClosed;
    return async function* (call, options) {
      const own = new AbortController();
      const abort = (): void => own.abort();
      options.signal?.addEventListener("abort", abort);
      if (options.signal?.aborted || isClosed()) abort();
      calls.add(own);
      let trailer: Metadata | undefined;
      const onTrailer = (received: Metadata): void => void (trailer = received);
      try {
        return yield* call.next(call.request, { ...options, signal: own.signal, onTrailer });
      } catch (cause) {
        const reason: unknown = options.signal?.reason;
        if (reason instanceof DOMException && reason.name === "TimeoutError") {
          throw new RowbridgeError("unavailable", `Rowbridge at ${address} did not answer in time`, {
            cause,
          });
        }
        if (isClosed())
          throw new RowbridgeError("unavailable", `Rowbridge at ${address} has gone`, { cause });
        if (!(cause instanceof ClientError)) throw cause;
        throw decodeError(trailer) ?? transportError(cause, address, settings.remedy);
      } finally {
        calls.delete(own);
        options.signal?.removeEventListener("abort", abort);
      }
    };
  }
}

/** If none of the others serves, it gives the last, whose call will say why. */
export async function firstServing<Service extends CompatServiceDefinition & { fullName: string }>(
  service: Service,
  candidates: readonly (() => Peer)[],
): Promise<Client<Service>> {
  for (const open of candidates.slice(0, -1)) {
    const peer = open();
    if (await peer.serves(service)) return peer.client(service);
  }
  return candidates.at(-1)!().client(service);
}

function transportError(cause: ClientError, address: string, remedy: string | undefined): RowbridgeError {
  if (cause.code === Status.RESOURCE_EXHAUSTED || cause.code === Status.UNIMPLEMENTED) {
    return new RowbridgeError("failed", `Rowbridge at ${address} refused the call: ${cause.details}`, {
      remedy: cause.code === Status.UNIMPLEMENTED ? remedy : undefined,
      cause,
    });
  }
  const reason = cause.details.replace(/^No connection established.*?Error: |\. Resolution note:.*$/gs, "");
  return new RowbridgeError("unavailable", `can't reach Rowbridge at ${address}: ${reason}`, {
    remedy,
    cause,
  });
}
