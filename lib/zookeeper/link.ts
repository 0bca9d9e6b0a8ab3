import type { Socket } from "node:net";
import zookeeper, { type ACL, type Client, type Exception, type Stat } from "node-zookeeper-client";
import { formatAddress, type Address } from "../connection-url.js";
import { RowbridgeError } from "../errors.js";
import type { RegistryEdit, RegistryLink, RegistryNode } from "./registry-link.js";

const { CreateMode, Exception: Codes, Permission } = zookeeper;
const PRESETS = zookeeper.ACL as unknown as Record<"OPEN_ACL_UNSAFE" | "CREATOR_ALL_ACL", ACL[]>;
/** A link is dropped after half of the session's timeout, which leaves time to try another server. */
const BEATS = { inTimeout: 6, silent: 3 };

/** What resumes a session on another link. */
export interface SessionKey {
  readonly sessionId: Buffer;
  readonly sessionPassword: Buffer;
}

export interface LinkSettings {
  readonly server: Address;
  readonly sessionMs: number;
  /** `user:password`. With it, only that user may read or change the nodes that the link creates. */
  readonly auth: string | undefined;
  readonly resume: SessionKey | undefined;
}

type Callback<T> = (error: Error | Exception | null, result: T) => void;

/**
 * One connection to one ZooKeeper server, and the only user of the client library. The library's own
 * reconnection is turned off, since it loses calls, keeps stale bytes and hides an expiry. So a call
 * either is answered or fails with the link, and no watch outlives the link.
 */
export class Link implements RegistryLink<SessionKey> {
  /** The server said that the session which this link was to resume has ended. */
  expired = false;
  private readonly client: Client;
  private readonly internals: { socket?: Socket; connect(): void };
  private readonly ended = new AbortController();
  private readonly pending = new Set<(error: Error) => void>();
  private readonly acl: ACL[];
  private beat: NodeJS.Timeout | undefined;

  constructor(private readonly settings: LinkSettings) {
    const { server, sessionMs, auth, resume } = settings;
    this.client = zookeeper.createClient("unused", { sessionTimeout: sessionMs, ...resume });
    const { connectionManager } = this.client as unknown as { connectionManager: Link["internals"] };
    // Its parser takes no IPv6 address.
    this.internals = Object.assign(connectionManager, { servers: [server] });
    this.acl = auth ? PRESETS.CREATOR_ALL_ACL : PRESETS.OPEN_ACL_UNSAFE;
    if (auth) this.client.addAuthInfo("digest", Buffer.from(auth));
  }

  get signal(): AbortSignal {
    return this.ended.signal;
  }

  get sessionKey(): SessionKey {
    return { sessionId: this.client.getSessionId(), sessionPassword: this.client.getSessionPassword() };
  }

  /** The server may have granted more or less than was asked. */
  get sessionMs(): number {
    return this.client.getSessionTimeout();
  }

  async open(): Promise<void> {
    const { client, internals } = this;
    client.on("expired", () => {
      this.expired = true;
      this.drop("the session has expired");
    });
    client.on("disconnected", () => this.drop("the connection was refused or closed"));
    client.on("authenticationFailed", () => this.drop("it refused the credentials"));
    const connected = this.call((done) => client.once("connected", () => done(null, undefined)));
    client.connect();
    internals.connect = () => {};
    this.watchSilence(0, 0);
    // The socket is made on the next tick. A failed first attempt changes no state, so it has no event.
    process.nextTick(() => {
      internals.socket?.once("close", () => this.drop("the connection was refused or closed"));
      if (this.signal.aborted) internals.socket?.destroy();
    });
    await connected;
  }

  drop(reason: string): void {
    if (this.signal.aborted) return;
    const error = new RowbridgeError("unavailable", `${this.place} can't be reached: ${reason}`);
    clearTimeout(this.beat);
    this.ended.abort(error);
    for (const fail of this.pending) fail(error);
    this.internals.socket?.destroy();
  }

  /** Ends the session, so that its ephemeral nodes go at once. Only for a link that has opened. */
  async endSession(): Promise<void> {
    await this.call(() => this.client.close()).catch(() => {});
  }

  async create(
    path: string,
    options: { text?: string; ephemeral?: true; open?: true } = {},
  ): Promise<boolean> {
    const mode = options.ephemeral ? CreateMode.EPHEMERAL : CreateMode.PERSISTENT;
    const acl = options.open ? PRESETS.OPEN_ACL_UNSAFE : this.acl;
    const data = Buffer.from(options.text ?? "");
    const created = this.call<string>((done) => this.client.create(path, data, acl, mode, done));
    return (await this.unless(Codes.NODE_EXISTS, path, created)) !== undefined;
  }

  async enqueue(prefix: string, text: string): Promise<void> {
    const mode = CreateMode.EPHEMERAL_SEQUENTIAL;
    const created = this.call((done) => this.client.create(prefix, Buffer.from(text), this.acl, mode, done));
    await this.unless(Codes.OK, prefix, created);
  }

  /** Takes away what everyone may do to a node that was made before there were credentials. */
  async protect(path: string): Promise<void> {
    if (!this.settings.auth) return;
    const reading = this.call<ACL[]>((done) => this.client.getACL(path, done));
    const entries = (await this.unless(Codes.OK, path, reading)) as unknown as ({
      permission: number;
    } & ACL)[];
    if (entries.some(({ id, permission }) => id.scheme === "world" && permission !== Permission.READ)) {
      const writing = this.call((done) => this.client.setACL(path, this.acl, -1, done));
      await this.unless(Codes.OK, path, writing);
    }
  }

  async read(path: string, onChange?: () => void): Promise<RegistryNode | undefined> {
    const reading = this.call<RegistryNode>((done) => {
      const answer = (error: Error | Exception | null, data: Buffer | undefined, stat: Stat): void =>
        done(error, {
          text: data?.toString() ?? "",
          version: stat?.version,
          isOwn: stat?.ephemeralOwner.equals(this.client.getSessionId()),
        });
      if (onChange) this.client.getData(path, onChange, answer);
      else this.client.getData(path, answer);
    });
    const node = await this.unless(Codes.NO_NODE, path, reading);
    if (node || !onChange) return node;
    // Reading a missing node sets no watch.
    const probe = this.call<Stat | null>((done) => this.client.exists(path, onChange, done));
    return (await this.unless(Codes.OK, path, probe)) ? this.read(path, onChange) : undefined;
  }

  async children(path: string, onChange?: () => void): Promise<string[]> {
    const listing = this.call<string[]>((done) =>
      onChange ? this.client.getChildren(path, onChange, done) : this.client.getChildren(path, done),
    );
    return (await this.unless(Codes.OK, path, listing))!;
  }

  async write(path: string, text: string): Promise<number> {
    const writing = this.call<Stat>((done) => this.client.setData(path, Buffer.from(text), -1, done));
    return (await this.unless(Codes.OK, path, writing))!.version;
  }

  async remove(path: string): Promise<void> {
    await this.unless(
      Codes.NO_NODE,
      path,
      this.call((done) => this.client.remove(path, -1, (error) => done(error, undefined))),
    );
  }

  async editIf(guard: { path: string; version: number }, edits: readonly RegistryEdit[]): Promise<boolean> {
    const transaction = this.client.transaction().check(guard.path, guard.version);
    // The library turns version 0 into "any version".
    (transaction as unknown as { ops: { version: number }[] }).ops[0]!.version = guard.version;
    for (const edit of edits) {
      if (edit.kind === "remove") transaction.remove(edit.path);
      else if (edit.kind === "write") transaction.setData(edit.path, Buffer.from(edit.text));
      else transaction.create(edit.path, Buffer.from(edit.text), this.acl, CreateMode.PERSISTENT);
    }
    const committing = this.call((done) => transaction.commit((error) => done(error, true)));
    return (await this.unless(Codes.BAD_VERSION, edits[0]?.path ?? guard.path, committing)) !== undefined;
  }

  private get place(): string {
    return `ZooKeeper at ${formatAddress(this.settings.server)}`;
  }

  /** The library never notices a silent link, and has no timeout for the handshake. */
  private watchSilence(lastRead: number, silentBeats: number): void {
    const check = (): void => {
      if (this.signal.aborted) return;
      const read = this.internals.socket?.bytesRead ?? 0;
      const silent = read === lastRead ? silentBeats + 1 : 0;
      if (silent >= BEATS.silent) return this.drop("it is silent");
      this.client.exists("/", () => {});
      this.watchSilence(read, silent);
    };
    this.beat = setTimeout(check, this.sessionMs / BEATS.inTimeout);
  }

  private call<T>(start: (done: Callback<T>) => void): Promise<T> {
    return new Promise((resolve, reject) => {
      this.signal.throwIfAborted();
      this.pending.add(reject);
      start((error, result) => {
        this.pending.delete(reject);
        // The library's Exception extends Error, which its types leave out.
        if (error instanceof Error) reject(error);
        else resolve(result);
      });
    });
  }

  /** Gives nothing if the call fails with the expected code, and words any other failure. */
  private async unless<T>(expected: number, path: string, call: Promise<T>): Promise<T | undefined> {
    try {
      return await call;
    } catch (error) {
      if (error instanceof RowbridgeError) throw error;
      const { code, name } = error as Exception;
      if (code === expected) return undefined;
      if (code === Codes.NO_AUTH) {
        throw new RowbridgeError("misconfigured", `${this.place} refuses access to ${path}`, {
          remedy: "Give every service the same user and password, in ROWBRIDGE_ZOOKEEPER_AUTH.",
        });
      }
      const what = code === Codes.CONNECTION_LOSS ? "closed the connection" : `answered ${name} for ${path}`;
      throw new RowbridgeError("unavailable", `${this.place} ${what}`, { cause: error });
    }
  }
}
