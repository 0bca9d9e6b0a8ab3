import { RowbridgeError } from "../../lib/errors.js";
import { Assignment, type Registration } from "../../lib/gen/rowbridge/coordinator/v1/coordinator.js";
import type { RegistryEdit, RegistryLink } from "../../lib/zookeeper/registry-link.js";
import { Directory, newMemberId, PATHS, registrationText } from "../../lib/zookeeper/registry.js";
import type { Session } from "../../lib/zookeeper/session.js";
import type { Term, TermFolder } from "./term.js";

export interface Candidate {
  readonly namespace: string;
  readonly registration: Partial<Registration>;
  /** Resolves when the term's signal aborts. */
  lead(term: Term): Promise<void>;
}

/**
 * Queues for the leadership of a namespace. A term lasts no longer than its link to ZooKeeper, since
 * a process that is cut off never learns that its session has expired.
 */
export class Election {
  private readonly id = newMemberId();

  constructor(
    private readonly session: Session,
    private readonly candidate: Candidate,
  ) {}

  /** Until the session closes. Never rejects. */
  run(): Promise<void> {
    return this.session.onEachLink(async (link) => {
      const { session, candidate } = this;
      const folder = PATHS.coordinators(session, candidate.namespace);
      const node = await this.enter(link, folder);
      const [queue, workers] = [new Directory(session), new Directory(session)];
      await Promise.all([
        queue.follow(link, folder),
        workers.follow(link, PATHS.workers(session, candidate.namespace)),
        this.holdPlace(link, queue, node),
        this.leadWhenFirst(link, { queue, workers }, node),
      ]);
    });
  }

  /** Gives the name of its node. One that it made on an earlier link is found by its id. */
  private async enter(link: RegistryLink, folder: string): Promise<string> {
    await this.session.ensure(link, folder);
    for (;;) {
      for (const node of await link.children(folder)) {
        if (!node.startsWith(this.id)) continue;
        if ((await link.read(`${folder}/${node}`))?.isOwn) return node;
        await link.remove(`${folder}/${node}`);
      }
      await link.enqueue(`${folder}/${this.id}_`, registrationText(this.candidate.registration));
    }
  }

  private async holdPlace(link: RegistryLink, queue: Directory, node: string): Promise<void> {
    for await (const members of queue.changes.follow(() => queue.members, link.signal)) {
      if (queue.isKnown && !members.has(node)) throw deposed("its node in the election was removed");
    }
  }

  private async leadWhenFirst(
    link: RegistryLink,
    { queue, workers }: Record<"queue" | "workers", Directory>,
    node: string,
  ): Promise<void> {
    await queue.changes.until(() => queue.inQueueOrder()[0]?.[0] === node, link.signal);
    await workers.changes.until(() => workers.isKnown, link.signal);
    const { session, candidate } = this;
    const folder = PATHS.assignments(session, candidate.namespace);
    const path = PATHS.term(session, candidate.namespace);
    const alertFolder = PATHS.alerts(session, candidate.namespace);
    for (const one of [folder, alertFolder, path]) await session.ensure(link, one);
    // The term is raised first, so that what is read next is the last that any earlier leader can store.
    const term = { path, version: await link.write(path, registrationText(candidate.registration)) };
    const [assignments, alerts] = await Promise.all([
      fencedFolder(link, folder, term),
      fencedFolder(link, alertFolder, term),
    ]);
    await candidate.lead({
      signal: link.signal,
      isEmbedded: false,
      silenceMs: link.sessionMs,
      inherited: new Map([...assignments.inherited].map(([id, text]) => [id, readAssignment(text)])),
      alerts,
      workers,
      leadership() {
        const [leader = "", ...standbys] = queue.inQueueOrder().map(([, { name }]) => name);
        return { leader, term: term.version, standbys };
      },
      resign: () =>
        void link.remove(`${PATHS.coordinators(session, candidate.namespace)}/${node}`).catch(() => {}),
      save: (worker, assignment) =>
        assignments.save(worker, assignment && JSON.stringify(Assignment.toJSON(assignment))),
    });
  }
}

/** Reads a folder's nodes, and writes them on condition of the term. */
async function fencedFolder(
  link: RegistryLink,
  folder: string,
  term: { path: string; version: number },
): Promise<TermFolder> {
  const read = async (name: string): Promise<[string, string]> => [
    name,
    (await link.read(`${folder}/${name}`))?.text ?? "",
  ];
  const inherited = new Map(await Promise.all((await link.children(folder)).map(read)));
  const stored = new Set(inherited.keys());
  return {
    inherited,
    async save(name, text) {
      if (text === undefined && !stored.has(name)) return;
      const path = `${folder}/${name}`;
      const edit: RegistryEdit =
        text === undefined
          ? { path, kind: "remove" }
          : { path, kind: stored.has(name) ? "write" : "create", text };
      if (!(await link.editIf(term, [edit]))) throw deposed("a later term has begun");
      stored[text === undefined ? "delete" : "add"](name);
    },
  };
}

function readAssignment(text: string): Assignment {
  try {
    return Assignment.fromJSON(JSON.parse(text));
  } catch {
    // Checkpoints keep the targets right, so a damaged assignment costs only a fresh placement.
    return Assignment.create();
  }
}

function deposed(reason: string): RowbridgeError {
  return new RowbridgeError("fenced", `this coordinator stands for election again, since ${reason}`);
}
