import type { Logger } from "pino";
import { Changes } from "../../lib/changes.js";
import type { Endpoint } from "../../lib/connection-url.js";
import { messageOf, RowbridgeError } from "../../lib/errors.js";
import { observe, observeTotal } from "../../lib/gauges.js";
import type { SequenceStatus } from "../../lib/gen/rowbridge/config/v1/status.js";
import { idOf, resourceName } from "../../lib/resource-names.js";
import { tokenDigest } from "../../lib/sequences.js";
import { Allocator } from "./allocator.js";
import { Dispenser } from "./dispenser.js";
import { router, type Routing } from "./routing.js";
import { Store } from "./store.js";
import type { Layout } from "./survey.js";
import type { Witness } from "./witness.js";

const TICK_MS = 250;
/** For leases that are under way on a store which is no longer wanted. */
const LINGER_MS = 5000;

/** A sequence, wherever it was configured. */
export interface Definition extends Omit<Layout, "stores">, Routing {
  readonly digests: readonly string[];
  /** Throws if they can't be used. */
  readonly stores: () => { readonly id: string; readonly endpoint: Endpoint }[];
}

/** The sequence changed under a waiting call, which is to be made again. */
export const REPLACED = new RowbridgeError("unavailable", "the sequence was changed during the call");

type Entry = { readonly name: string } & (
  | { readonly dispenser: Dispenser; readonly key: string }
  | { readonly dispenser?: undefined; readonly fault: Error }
);

/** The sequences that an instance serves. While their source is away, its last word holds. */
export class Catalog {
  readonly news = new Changes();
  isConfigured = false;
  private entries = new Map<string, Entry>();
  private byDigest = new Map<string, Entry>();
  /** Only right tokens are kept, so that no call pays for a digest. */
  private readonly byToken = new Map<string, Entry>();
  private stores = new Map<string, Store>();
  private timer: NodeJS.Timeout | undefined;

  constructor(
    readonly namespace: string,
    private readonly witness: Witness,
    private readonly log: Logger,
  ) {
    const each = <T>(read: (dispenser: Dispenser, labels: { sequence: string }) => T[]): T[] =>
      [...this.entries.values()].flatMap(({ name, dispenser }) =>
        dispenser ? read(dispenser, { sequence: `${idOf(namespace)}/${name}` }) : [],
      );
    observeTotal("rowbridge.ids", "IDs handed out", () => each(({ issued }, labels) => [[issued, labels]]));
    observe("rowbridge.sequence_store_up", "1 while a store yields blocks", () =>
      each((dispenser, labels) =>
        dispenser
          .status()
          .map(({ connection: store, error }) => [Number(error === ""), { ...labels, store }]),
      ),
    );
  }

  /** A sequence keeps its stock unless its stores or its bounds change. */
  define(definitions: readonly Definition[]): void {
    const [old, oldStores] = [this.entries, this.stores];
    this.stores = new Map();
    this.entries = new Map(
      definitions.map((one) => [one.name, this.entryFor(one, old.get(one.name), oldStores)]),
    );
    this.byDigest = new Map(
      definitions.flatMap(({ name, digests }) => digests.map((digest) => [digest, this.entries.get(name)!])),
    );
    this.byToken.clear();
    for (const [name, { dispenser }] of old)
      if (this.entries.get(name)?.dispenser !== dispenser) dispenser?.close(REPLACED);
    for (const [key, store] of oldStores) {
      if (!this.stores.has(key)) setTimeout(() => void store.disconnect(), LINGER_MS).unref();
    }
    clearInterval(this.timer);
    if (definitions.length > 0)
      this.timer = setInterval(() => this.entries.forEach(({ dispenser }) => dispenser?.tick()), TICK_MS);
    this.isConfigured = true;
    this.news.notify();
  }

  unlock(access: { token: string; sequence: string; namespace: string; tokenDigest?: string }): Dispenser {
    const { token, sequence, namespace } = access;
    if (namespace !== "" && namespace !== idOf(this.namespace)) {
      throw new RowbridgeError("not-found", `this instance serves namespace ${idOf(this.namespace)}`);
    }
    if (!this.isConfigured)
      throw new RowbridgeError("unavailable", "this instance has not yet been told of any sequence");
    let entry = token === "" ? this.byDigest.get(access.tokenDigest ?? "") : this.byToken.get(token);
    if (!entry && token !== "" && (entry = this.byDigest.get(tokenDigest(token))))
      this.byToken.set(token, entry);
    if (!entry || (sequence !== "" && sequence !== entry.name)) {
      throw new RowbridgeError("unauthenticated", "the sequence's token is missing or wrong");
    }
    if (!entry.dispenser) throw entry.fault;
    return entry.dispenser;
  }

  statuses(): SequenceStatus[] {
    return [...this.entries.values()].map((entry) => {
      const stores = entry.dispenser?.status() ?? [];
      const isDry = stores.every(({ error }) => error !== "");
      const error = entry.dispenser ? (isDry ? "no store yields IDs" : "") : entry.fault.message;
      const warning = entry.dispenser?.witnessTrouble() ?? "";
      return { sequence: resourceName(this.namespace, "sequences", entry.name), stores, error, warning };
    });
  }

  close(): void {
    const stores = [...this.stores.values()];
    this.define([]);
    this.isConfigured = false;
    for (const store of stores) void store.disconnect();
  }

  private entryFor(
    definition: Definition,
    old: Entry | undefined,
    oldStores: ReadonlyMap<string, Store>,
  ): Entry {
    const { name, start, max, adopts } = definition;
    const log = this.log.child({ sequence: name });
    try {
      const given = definition.stores();
      const stores = given.map((one) => {
        const key = JSON.stringify(one);
        if (!this.stores.has(key))
          this.stores.set(key, oldStores.get(key) ?? new Store(one.id, one.endpoint));
        return this.stores.get(key)!;
      });
      const key = `${JSON.stringify([given, adopts])} ${start} ${max}`;
      if (old?.dispenser && old.key === key) {
        old.dispenser.route = router(definition);
        return old;
      }
      const allocator = new Allocator({ name, stores, start, max, adopts }, this.witness);
      return { name, key, dispenser: new Dispenser(allocator, router(definition), log) };
    } catch (error) {
      log.error({ cause: messageOf(error) }, "the sequence can't be served");
      return {
        name,
        fault: new RowbridgeError("misconfigured", `sequence ${name} can't be served: ${messageOf(error)}`),
      };
    }
  }
}
