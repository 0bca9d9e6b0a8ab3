import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { Changes } from "../changes.js";
import { Registration } from "../gen/rowbridge/coordinator/v1/coordinator.js";
import type { RegistryLink } from "./registry-link.js";
import type { Session } from "./session.js";

const FIRST_READ_MS = 2000;

/** Where each kind of node lies. A namespace is `namespaces/{namespace}`. */
export const PATHS = {
  config: ({ root }: Session): string => `${root}/config`,
  coordinators: ({ root }: Session, namespace: string): string => `${root}/${namespace}/coordinators`,
  workers: ({ root }: Session, namespace: string): string => `${root}/${namespace}/workers`,
  sequencers: ({ root }: Session, namespace: string): string => `${root}/${namespace}/sequencers`,
  marks: ({ root }: Session, namespace: string): string => `${root}/${namespace}/marks`,
  term: ({ root }: Session, namespace: string): string => `${root}/${namespace}/term`,
  assignments: ({ root }: Session, namespace: string): string => `${root}/${namespace}/assignments`,
  alerts: ({ root }: Session, namespace: string): string => `${root}/${namespace}/alerts`,
};

/** Unique to one run of one process. */
export function newMemberId(): string {
  return randomBytes(8).toString("hex");
}

export function registrationText(registration: Partial<Registration>): string {
  return JSON.stringify(Registration.toJSON(Registration.fromPartial(registration)));
}

/** Keeps an ephemeral node in a folder for as long as the session lasts. */
export class Membership {
  private readonly changes = new Changes();

  constructor(
    session: Session,
    { folder, id }: { folder: string; id: string },
    private registration: Partial<Registration>,
  ) {
    void session.onEachLink(async (link) => {
      await session.ensure(link, folder);
      const path = `${folder}/${id}`;
      const again = (): void => this.changes.notify();
      for await (const text of this.changes.follow(() => registrationText(this.registration), link.signal)) {
        const node = await link.read(path, again);
        if (!node) await link.create(path, { text, ephemeral: true });
        else if (!node.isOwn) await link.remove(path);
        else if (node.text !== text) await link.write(path, text);
      }
    });
  }

  update(fields: Partial<Registration>): void {
    const old = this.registration;
    this.registration = { ...old, ...fields };
    if (!isDeepStrictEqual(old, this.registration)) this.changes.notify();
  }
}

/** The processes that are registered in a folder. While ZooKeeper is away, its last word holds. */
export class Directory {
  /** By node name. */
  members: ReadonlyMap<string, Registration> = new Map();
  readonly changes = new Changes();
  private readonly firstRead = new AbortController();

  constructor(private readonly session: Session) {}

  static watch(session: Session, folder: string): Directory {
    const directory = new Directory(session);
    void session.onEachLink((link) => directory.follow(link, folder));
    return directory;
  }

  get isKnown(): boolean {
    return this.firstRead.signal.aborted;
  }

  /** Waits for the first reading, but not for long. */
  async known(): Promise<void> {
    if (this.isKnown) return;
    const { signal } = this.firstRead;
    await sleep(FIRST_READ_MS, undefined, { signal }).catch(() => {});
  }

  /** Members of an election, the leader first. */
  inQueueOrder(): [string, Registration][] {
    const place = (node: string): number => Number(node.slice(node.indexOf("_") + 1));
    return [...this.members].sort(([a], [b]) => place(a) - place(b));
  }

  /** Until the link is lost. */
  async follow(link: RegistryLink, folder: string): Promise<void> {
    await this.session.ensure(link, folder);
    const stale = new Changes();
    const onChildren = (): void => stale.notify();
    const fresh = new Map<string, Registration | undefined>();
    const read = async (node: string): Promise<void> => {
      if (fresh.has(node)) return;
      fresh.set(node, undefined);
      const found = await link.read(`${folder}/${node}`, () => {
        fresh.delete(node);
        stale.notify();
      });
      if (found && fresh.has(node)) fresh.set(node, parse(found.text));
    };
    for await (const nodes of stale.follow(() => link.children(folder, onChildren), link.signal)) {
      await Promise.all(nodes.map(read));
      this.members = new Map(
        nodes.flatMap((node): [string, Registration][] => {
          // A node that changed during this reading keeps its old text until the next.
          const registration = fresh.has(node) ? fresh.get(node) : this.members.get(node);
          return registration ? [[node, registration]] : [];
        }),
      );
      this.firstRead.abort();
      this.changes.notify();
    }
  }
}

/** Someone else's node in the folder is passed over. */
function parse(text: string): Registration | undefined {
  try {
    const registration = Registration.fromJSON(JSON.parse(text));
    return registration.address === "" ? undefined : registration;
  } catch {
    return undefined;
  }
}
