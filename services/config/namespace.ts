import { randomBytes } from "node:crypto";
import { didYouMean, RowbridgeError } from "../../lib/errors.js";
import { SealedAlert } from "../../lib/gen/rowbridge/config/v1/alerts.js";
import { SealedConnection, type Revision } from "../../lib/gen/rowbridge/config/v1/config.js";
import {
  Cluster,
  Pipeline,
  Sequence,
  Token,
  type Namespace as NamespaceResource,
} from "../../lib/gen/rowbridge/config/v1/resources.js";
import { clusterOf, connectionNames } from "../../lib/pipelines.js";
import {
  collectionOf,
  DEFAULT_CLUSTER,
  idOf,
  resourceName,
  type Collection,
} from "../../lib/resource-names.js";
import { storeNames } from "../../lib/sequences.js";

/** `owner` is that of the last Apply that gave one, or empty. */
export type Owned<Resource> = Readonly<Resource> & { readonly owner: string };

interface Codec {
  fromJSON(json: unknown): object;
  toJSON(resource: object): unknown;
}

/** How each collection's entries are stored. */
export const CODECS: Readonly<Record<Collection, Codec>> = {
  alerts: SealedAlert,
  clusters: Cluster,
  connections: SealedConnection,
  pipelines: Pipeline,
  sequences: Sequence,
  tokens: Token,
};

/** One namespace's resources, by name. An entry is replaced, never changed, so identity tells what is new. */
export class Namespace {
  readonly alerts = new Map<string, Owned<SealedAlert>>();
  readonly clusters = new Map<string, Owned<Cluster>>();
  readonly connections = new Map<string, Owned<SealedConnection>>();
  readonly pipelines = new Map<string, Owned<Pipeline>>();
  /** Each has its `tokenDigest`, and no `token`. */
  readonly sequences = new Map<string, Owned<Sequence>>();
  /** Each `secret` is only a digest. */
  readonly tokens = new Map<string, Owned<Token>>();
  /** The revisions that a draft's changes have made. */
  readonly journal: Revision[] = [];

  private constructor(
    public resource: NamespaceResource,
    readonly version: string,
  ) {}

  /** Each collection is in the order of its names. */
  static of(
    { resource, version }: Pick<Namespace, "resource" | "version">,
    entries: readonly { name: string; collection: string; entry: Owned<object> }[],
  ): Namespace {
    const namespace = new Namespace(resource, version);
    const name = resourceName(resource.name, "clusters", DEFAULT_CLUSTER);
    const entry = { ...Cluster.create({ name, etag: "first" }), owner: "" };
    const all = [{ name, collection: "clusters", entry }, ...entries];
    for (const { name, collection, entry } of all.sort(
      (a, b) => Number(a.name > b.name) - Number(a.name < b.name),
    )) {
      namespace.entries(collection as Collection).set(name, entry);
    }
    return namespace;
  }

  copy(): Namespace {
    const copy = new Namespace(this.resource, this.version);
    for (const collection of Object.keys(CODECS) as Collection[]) {
      for (const [name, entry] of this[collection]) copy.entries(collection).set(name, entry);
    }
    return copy;
  }

  entries(collection: Collection): Map<string, Owned<object>> {
    return this[collection];
  }

  connection(name: string): Owned<SealedConnection> {
    return existing(this.connections, name);
  }

  pipeline(name: string): Owned<Pipeline> {
    return existing(this.pipelines, name);
  }

  /** What keeps the resource from being deleted, such as "pipeline orders". */
  userOf(name: string): string | undefined {
    const named = (collection: Collection, id: string): string =>
      resourceName(this.resource.name, collection, id);
    const needs = (pipeline: Pipeline): string[] => [
      named("clusters", clusterOf(pipeline)),
      ...connectionNames(pipeline),
      ...pipeline.rules.flatMap(({ table }) =>
        table?.sequence ? named("sequences", table.sequence.name) : [],
      ),
    ];
    const user =
      [...this.pipelines.values()].find((pipeline) => needs(pipeline).includes(name)) ??
      [...this.sequences.values()].find((sequence) => storeNames(sequence).includes(name));
    return user && labelOf(user.name);
  }
}

/** Such as "pipeline orders". */
export function labelOf(name: string): string {
  return `${kindOf(name)} ${idOf(name)}`;
}

export function newEtag(): string {
  return randomBytes(9).toString("base64url");
}

/** An empty etag matches any. */
export function requireEtag(name: string, given: string, stored: string | undefined): void {
  if (given === "" || given === stored) return;
  throw new RowbridgeError("conflict", `${name} has changed since it was read`, {
    remedy: "Read it again, and repeat the change with the new etag.",
  });
}

export function existing<T>(entries: ReadonlyMap<string, T>, name: string): T {
  const entry = entries.get(name);
  if (entry) return entry;
  const hint = didYouMean(idOf(name), [...entries.keys()].map(idOf));
  throw new RowbridgeError("not-found", `there is no ${kindOf(name)} "${idOf(name)}"${hint}`);
}

function kindOf(name: string): string {
  return collectionOf(name).replace(/s$/, "");
}
