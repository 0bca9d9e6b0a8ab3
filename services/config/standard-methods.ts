import { invalidField, RowbridgeError } from "../../lib/errors.js";
import { requireName, requireNamespace, resourceName, type Collection } from "../../lib/resource-names.js";
import type { Edit, Origin } from "./edit.js";
import { compileFilter, type FilterFields } from "./filter.js";
import { existing, requireEtag, type Namespace } from "./namespace.js";
import { pageOf, type PageRequest } from "./paging.js";
import type { Call, Resources } from "./resources.js";
import { applyMask } from "./update-mask.js";

interface Resource {
  name: string;
  etag: string;
}

/** What is particular to one kind of resource. */
export interface Kind<R extends Resource> {
  readonly collection: Collection;
  /** The fields that a caller sets, from their proto names to their properties. */
  readonly fields: Readonly<Record<string, keyof R>>;
  /** By name, in order. */
  all(namespace: Namespace): ReadonlyMap<string, R>;
  filters(namespace: Namespace): FilterFields<R>;
  put(edit: Edit, resource: R, origin: Origin & { stored?: R }): void;
}

/** Get, List, Create, Update and Delete, for one kind of resource. */
export class StandardMethods<R extends Resource> {
  /** The request's field that holds the resource. */
  private readonly field: string;

  constructor(
    private readonly kind: Kind<R>,
    private readonly resources: Resources,
  ) {
    this.field = kind.collection.replace(/s$/, "");
  }

  async get({ name }: { name: string }, call: Call): Promise<R> {
    return this.find(await this.resources.read(call, requireName(name, this.kind.collection)), name);
  }

  async list(
    request: PageRequest & { filter: string },
    call: Call,
  ): Promise<{ items: R[]; nextPageToken: string }> {
    const namespace = await this.resources.read(call, requireNamespace(request.parent));
    return pageOf(
      this.kind.all(namespace),
      request,
      compileFilter(request.filter, this.kind.filters(namespace)),
    );
  }

  async create(
    { parent, validateOnly }: { parent: string; validateOnly: boolean },
    { id, given }: { id: string; given: R | undefined },
    call: Call,
  ): Promise<R> {
    const { kind, field } = this;
    const name = resourceName(requireNamespace(parent), kind.collection, id);
    const namespace = requireName(name, kind.collection, `${field}_id`);
    if (!given) throw invalidField(field, "it is required");
    const { edit } = await this.resources.write(call, { namespace, validateOnly }, (edit) => {
      if (edit.draft[kind.collection].has(name)) throw new RowbridgeError("already-exists", `${name} exists`);
      kind.put(edit, { ...given, name, etag: "" }, { field });
    });
    return this.find(edit.draft, name);
  }

  async update(
    { updateMask, validateOnly }: { updateMask: string[] | undefined; validateOnly: boolean },
    given: R | undefined,
    call: Call,
  ): Promise<R> {
    const { kind, field } = this;
    if (!given) throw invalidField(field, "it is required");
    const namespace = requireName(given.name, kind.collection, `${field}.name`);
    const { edit } = await this.resources.write(call, { namespace, validateOnly }, (edit) => {
      const stored = this.find(edit.draft, given.name);
      kind.put(edit, applyMask({ stored, given }, kind.fields, updateMask), { field, stored });
    });
    return this.find(edit.draft, given.name);
  }

  async delete(
    { name, etag, validateOnly }: Resource & { validateOnly: boolean },
    call: Call,
  ): Promise<object> {
    const namespace = requireName(name, this.kind.collection);
    const { warnings } = await this.resources.write(call, { namespace, validateOnly }, (edit) => {
      requireEtag(name, etag, this.find(edit.draft, name).etag);
      edit.delete(name);
    });
    // The reply has no room for a warning, and a slot that stays fills its server's disk.
    if (warnings[0]) throw new RowbridgeError("failed", `${name} is deleted, but ${warnings[0].message}`);
    return {};
  }

  private find(namespace: Namespace, name: string): R {
    return existing(this.kind.all(namespace), name);
  }
}
