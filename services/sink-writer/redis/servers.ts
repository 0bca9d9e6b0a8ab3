import { formatAddress, type Address, type Endpoint } from "../../../lib/connection-url.js";
import { hasCode, RowbridgeError } from "../../../lib/errors.js";
import { Connection, replyText, type Reply } from "./connection.js";
import { bytesOf, SLOT_COUNT, slotOf } from "./keys.js";
import type { Command } from "./ready-calls.js";

const SENTINEL_POLL_MS = 2_000;

export interface Request {
  /** Picks the node of a Cluster, and means nothing elsewhere. */
  readonly slot: number;
  readonly command: Command;
}

/** The masters behind a URL, as they were when it was opened. A change among them is `unavailable`. */
export class Servers {
  readonly masters: Connection[] = [];
  private readonly opened = new Set<Connection>();
  private readonly owners: Connection[] = [];
  private watch: NodeJS.Timeout | undefined;
  private closed = false;

  private constructor(
    private readonly endpoint: Endpoint,
    private readonly signal: AbortSignal,
    private readonly replyMs: number | undefined,
  ) {}

  static async open(endpoint: Endpoint, signal: AbortSignal, replyMs?: number): Promise<Servers> {
    const servers = new Servers(endpoint, signal, replyMs);
    signal.addEventListener("abort", servers.close);
    try {
      if (endpoint.kind === "redis+cluster") await servers.findCluster();
      else if (endpoint.kind === "redis+sentinel") await servers.findThroughSentinel();
      else await servers.addMaster(endpoint.addresses[0]!, databaseOf(endpoint.path));
      return servers;
    } catch (error) {
      servers.close();
      throw error;
    }
  }

  get isCluster(): boolean {
    return this.endpoint.kind === "redis+cluster";
  }

  /** Sends one pipeline to each node, and gives the replies in the order of the requests. */
  async send(requests: readonly Request[]): Promise<Reply[]> {
    const replies = new Array<Reply>(requests.length);
    const pipelines = this.masters.map(async (master) => {
      const places = [...requests.keys()].filter(
        (at) => (this.owners[requests[at]!.slot] ?? master) === master,
      );
      if (places.length === 0) return;
      const answers = await master.callAll(places.map((at) => requests[at]!.command));
      places.forEach((at, place) => (replies[at] = answers[place]!));
    });
    await Promise.all(pipelines);
    return replies;
  }

  /** Sends one pipeline to the node that has the key. */
  at(key: string, ...commands: Command[]): Promise<Reply[]> {
    return (this.owners[slotOf(bytesOf(key))] ?? this.masters[0]!).callAll(commands);
  }

  readonly close = (): void => {
    this.closed = true;
    clearTimeout(this.watch);
    this.signal.removeEventListener("abort", this.close);
    for (const connection of this.opened) connection.close();
  };

  private track(address: Address): Connection {
    if (this.closed || this.signal.aborted) {
      throw new RowbridgeError("unavailable", "the connection to Redis was closed");
    }
    const connection = new Connection(address, this.endpoint, this.replyMs);
    this.opened.add(connection);
    return connection;
  }

  private async addMaster(address: Address, database: string): Promise<Connection> {
    const master = this.track(address);
    await master.connect();
    await master.signIn();
    const hello = ((await master.setUp(["HELLO", "2"])) as Reply[]).map(replyText);
    const mode = hello[hello.indexOf("mode") + 1];
    if (!this.isCluster && (mode === "cluster" || mode === "sentinel")) {
      throw new RowbridgeError("misconfigured", `${master.name} runs in ${mode} mode`, {
        remedy: `Use a redis+${mode} URL.`,
      });
    }
    if (database !== "0") await master.setUp(["SELECT", database]);
    this.masters.push(master);
    return master;
  }

  /** Tries the URL's hosts in turn, and hangs up on each afterwards. */
  private async askAnyHost<T>(ask: (host: Connection) => Promise<T>): Promise<T> {
    const errors: unknown[] = [];
    for (const address of this.endpoint.addresses) {
      let host: Connection | undefined;
      try {
        host = this.track(address);
        await host.connect();
        return await ask(host);
      } catch (error) {
        errors.push(error);
      } finally {
        host?.close();
        if (host) this.opened.delete(host);
      }
    }
    throw errors.find((error) => !hasCode(error, "unavailable")) ?? errors[0];
  }

  private async findCluster(): Promise<void> {
    if (databaseOf(this.endpoint.path) !== "0") throw invalidUrl("a Redis Cluster has only database 0");
    const ranges = await this.askAnyHost(async (seed) => {
      await seed.signIn();
      const slots = (await seed.setUp(["CLUSTER", "SLOTS"])) as [number, number, [Reply, number]][];
      if (slots.reduce((sum, [first, last]) => sum + last - first + 1, 0) < SLOT_COUNT) {
        throw new RowbridgeError("unavailable", `${seed.name} knows no node for some of the cluster's slots`);
      }
      return slots.map(([first, last, [host, port]]) => ({
        first,
        last,
        address: { host: replyText(host) || seed.address.host, port },
      }));
    });
    this.owners.length = SLOT_COUNT;
    for (const { first, last, address } of ranges) {
      const known = this.masters.find((master) => formatAddress(master.address) === formatAddress(address));
      this.owners.fill(known ?? (await this.addMaster(address, "0")), first, last + 1);
    }
  }

  private async findThroughSentinel(): Promise<void> {
    const [name = "", ...rest] = this.endpoint.path.split("/");
    if (name === "") throw invalidUrl("a Sentinel URL names its master: redis+sentinel://host1,host2/MASTER");
    const database = databaseOf(rest.join("/"));
    const locate = (): Promise<Address> => this.askAnyHost((sentinel) => masterAddress(sentinel, name));
    const master = await this.addMaster(await locate(), database);
    // A master that the Sentinels have lost sight of may still take writes, which nobody would read.
    const poll = async (): Promise<void> => {
      const present = formatAddress(await locate().catch(() => master.address));
      if (present !== formatAddress(master.address)) master.close(`the master is now ${present}`);
      else if (!this.closed) this.watch = setTimeout(() => void poll(), SENTINEL_POLL_MS).unref();
    };
    this.watch = setTimeout(() => void poll(), SENTINEL_POLL_MS).unref();
  }
}

/** A Sentinel is given the URL's password only if it asks for one. */
async function masterAddress(sentinel: Connection, name: string): Promise<Address> {
  const ask = (): Promise<Reply> => sentinel.setUp(["SENTINEL", "GET-MASTER-ADDR-BY-NAME", name]);
  const reply = await ask().catch(async (error: Error) => {
    if (!error.message.includes("NOAUTH")) throw error;
    await sentinel.signIn();
    return ask();
  });
  if (!Array.isArray(reply)) {
    throw new RowbridgeError("misconfigured", `${sentinel.name} watches no master named "${name}"`, {
      remedy: "Put the name from `sentinel monitor` in the URL's path.",
    });
  }
  return { host: replyText(reply[0]), port: Number(replyText(reply[1])) };
}

function databaseOf(path: string): string {
  const digits = /^(\d{0,9})\/?$/.exec(path)?.[1];
  if (digits === undefined) throw invalidUrl("a Redis database is a number, as in redis://host:6379/0");
  return `${Number(digits)}`;
}

function invalidUrl(message: string): RowbridgeError {
  return new RowbridgeError("invalid-input", message);
}
