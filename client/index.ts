import { Readable } from "node:stream";
import { Changes } from "../lib/changes.js";
import { RowbridgeError } from "../lib/errors.js";
import { SequenceServiceDefinition, type IdRange } from "../lib/gen/rowbridge/sequence/v1/sequence.js";
import { idsOf, IdSupply, MAX_LEASE } from "../lib/id-supply.js";
import { Peer } from "../lib/rpc/client.js";

const DEFAULT_TIMEOUT_MS = 5000;

export interface SequenceClientOptions {
  /** The gRPC addresses of sequence services, of config services or of `rowbridge run`, each as host:port. */
  readonly servers: readonly string[];
  /** The sequence's token. */
  readonly token: string;
  /** Needed only through a config service, for a namespace other than `default`. */
  readonly namespace?: string;
  /** Turns TLS on. Each is PEM text; `cert` and `key` are for mutual TLS. */
  readonly tls?: {
    readonly ca?: string;
    readonly cert?: string;
    readonly key?: string;
    readonly serverName?: string;
  };
  /** How long one server may take, before the next is tried. Default: 5000. */
  readonly timeoutMs?: number;
}

/** What the client's calls reject with. */
export interface SequenceError extends Error {
  /** `unauthenticated` for a wrong token, `exhausted`, `unavailable` when no server can serve, or another. */
  readonly code: string;
}

/**
 * Hands out a sequence's IDs from ranges that it leases ahead, so that a call seldom waits.
 * The IDs that it still holds when it is closed are never used.
 */
export class SequenceClient {
  private readonly options: SequenceClientOptions;
  private readonly peers: readonly Peer[];
  private readonly supply: IdSupply;
  private readonly changes: Changes = new Changes();
  private readonly closing: AbortController = new AbortController();
  private current: number;

  constructor(options: SequenceClientOptions) {
    const { servers, tls } = options;
    if (servers.length === 0) throw new RowbridgeError("invalid-input", "servers: give at least one");
    const identity =
      tls?.cert && tls.key ? { cert: Buffer.from(tls.cert), key: Buffer.from(tls.key) } : undefined;
    const ca = tls?.ca ? Buffer.from(tls.ca) : undefined;
    this.options = options;
    this.peers = servers.map(
      (server) =>
        new Peer(server, { tls: tls && { identity, ca, mutual: false, serverName: tls.serverName } }),
    );
    this.current = Math.floor(Math.random() * servers.length);
    this.supply = new IdSupply(
      (count) => this.lease(count),
      () => this.changes.notify(),
    );
  }

  async next(): Promise<bigint> {
    while (this.supply.available < 1) await this.stock(1);
    return this.supply.takeOne();
  }

  /** From 1 to 100,000,000 IDs: all of them, or none. */
  async take(count: number): Promise<BigInt64Array> {
    if (!Number.isInteger(count) || count < 1 || count > MAX_LEASE) {
      throw new RowbridgeError("invalid-input", `count: it must be a whole number from 1 to ${MAX_LEASE}`);
    }
    while (this.supply.available < count) await this.stock(count);
    return idsOf(this.supply.take(count));
  }

  close(): void {
    this.closing.abort(new RowbridgeError("failed", "the client has been closed"));
    this.supply.drop();
    for (const peer of this.peers) peer.close();
  }

  private async stock(count: number): Promise<void> {
    const { supply } = this;
    this.closing.signal.throwIfAborted();
    const isOver = (): boolean => supply.available >= count || supply.leasingSince === undefined;
    await supply.wanting(count, () => this.changes.until(isOver, this.closing.signal));
    if (supply.available < count && supply.failure) throw supply.failure;
  }

  /** Stays with a server for as long as it answers. */
  private async lease(count: number): Promise<IdRange[]> {
    const { token, namespace, timeoutMs = DEFAULT_TIMEOUT_MS } = this.options;
    const causes: string[] = [];
    let last: RowbridgeError | undefined;
    for (let tried = 0; tried < this.peers.length; tried++) {
      const service = this.peers[this.current]!.client(SequenceServiceDefinition);
      const signal = AbortSignal.timeout(timeoutMs);
      try {
        for await (const { ranges } of service.leaseRanges(Readable.from([{ token, namespace, count }]), {
          signal,
        }))
          return ranges;
      } catch (error) {
        // Another instance may have IDs left, or may have heard of a new token.
        if (!(error instanceof RowbridgeError)) throw error;
        if (error.code === "unavailable") causes.push(error.message);
        else last = error;
      }
      this.current = (this.current + 1) % this.peers.length;
    }
    throw last ?? new RowbridgeError("unavailable", `no server gave IDs: ${causes.join("; ")}`);
  }
}
