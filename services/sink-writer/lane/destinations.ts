import { tableId } from "../rows/schema.js";
import type { CopyMark } from "./copy-mark.js";
import type { Outbox } from "./outbox.js";
import type { DestinationRecord, LaneState } from "./state.js";
import type { Binding, Target } from "./target.js";

/** The routes that write to one destination, and so are copied afresh and swept together. */
export interface Group {
  current: DestinationRecord;
  readonly bindings: Binding[];
}

export function feeders(group: Group): Set<string> {
  return new Set(group.bindings.map(({ route }) => tableId(route.source)));
}

/** Only a rule that follows every change keeps the target equal, so only its leftovers may be removed. */
export function isSweepable(group: Group): boolean {
  return group.bindings.every(({ sweepable, route }) => sweepable && route.takesAllChanges);
}

/** Where nothing can be taken back, the readers may be told enough to sweep for themselves. */
export function announcesCopies({ bindings }: Group): boolean {
  return (
    bindings.length > 0 &&
    bindings.every(({ announcesCopy, route }) => announcesCopy && route.takesAllChanges)
  );
}

export function isRenewable(group: Group): boolean {
  return isSweepable(group) || announcesCopies(group);
}

/** Removes what the source no longer has, by marking all that is written in a new generation and sweeping the rest. */
export class Destinations {
  private groups = new Map<string, Group>();

  constructor(
    private readonly lane: { state: LaneState; outbox: Outbox; target: Target; signal: AbortSignal },
  ) {}

  of(binding: Binding): Group {
    return this.groups.get(binding.destination)!;
  }

  /** Gives the groups that the checkpoint did not know. `isUnrouted` tells a table that only a query reads. */
  regroup(bindings: readonly Binding[], isUnrouted: (table: string) => boolean): Group[] {
    const records = this.lane.state.destinations;
    const added: Group[] = [];
    this.groups = new Map();
    for (const binding of bindings) {
      const name = binding.destination;
      if (!this.groups.has(name)) {
        const known = records.get(name);
        const table = binding.outlivesTable ? tableId(binding.route.source) : undefined;
        const isNew = !known || known.orphaned;
        const current = isNew ? { name, generation: known?.generation ?? 0, marking: false, table } : known;
        this.groups.set(name, { current, bindings: [] });
        if (isNew) added.push(this.of(binding));
      }
      this.of(binding).bindings.push(binding);
    }
    for (const record of records.all.values()) {
      if (this.groups.has(record.name)) continue;
      if (record.table !== undefined && isUnrouted(record.table)) records.delete(record.name);
      else this.keepIfOrphan(record);
    }
    for (const group of added) this.renew(group, false);
    // A rule that was changed to keep rows must not lose them to a sweep that was planned before.
    for (const group of this.groups.values()) if (!isRenewable(group)) this.stopMarking(group);
    return added;
  }

  /** Plans the removal of what tables that are gone have left. */
  renewOrphans(): void {
    for (const group of this.groups.values()) if (group.current.orphaned) this.renew(group);
  }

  /** Starts a generation. It follows the clock, so it also differs from any that a lost checkpoint knew. */
  renew(group: Group, marking = true): void {
    const generation = Math.max(group.current.generation + 1, Date.now());
    this.update(group, { ...group.current, generation, marking, awaitsCopy: undefined });
    if (marking) this.announce(group, "copy-start");
  }

  /** Starts a generation that is built in a new place, as is any that cuts it short. Otherwise says why it can't. */
  async rebuild(group: Group): Promise<string | undefined> {
    const { outbox, target } = this.lane;
    if (!target.findRebuildObstacle) return "this kind of target has no way to swap it";
    if (!isSweepable(group)) return "a rule keeps rows there that a copy would not bring back";
    const obstacle = await outbox.task(() => target.findRebuildObstacle!(group.current.name));
    if (obstacle) return obstacle;
    this.renew(group);
    this.update(group, { ...group.current, rebuilds: true });
    return undefined;
  }

  /** Starts a generation whose copy comes in the log. It is swept only after `endAwaited`. */
  renewFromLog(group: Group): void {
    this.renew(group);
    this.update(group, { ...group.current, awaitsCopy: true });
  }

  endAwaited(group: Group): void {
    if (group.current.awaitsCopy) this.update(group, { ...group.current, awaitsCopy: undefined });
  }

  /** The log is taken up elsewhere, so a sweep could take rows whose copy was passed over. Call it before `regroup`. */
  abandonAwaited(): void {
    const { destinations } = this.lane.state;
    for (const [name, { awaitsCopy, ...record }] of destinations.all) {
      if (awaitsCopy) destinations.set(name, { ...record, marking: false });
    }
  }

  announce(group: Group, kind: CopyMark): void {
    if (announcesCopies(group)) this.lane.outbox.open.notices.push({ kind, binding: group.bindings[0]! });
  }

  /** A group whose copies are done, and whose sweep is not. */
  nextToSweep(): Group | undefined {
    const { copies } = this.lane.state;
    const isCopying = (group: Group): boolean => [...feeders(group)].some((id) => copies.get(id));
    return [...this.groups.values()].find(
      (group) => group.current.marking && !group.current.awaitsCopy && !isCopying(group),
    );
  }

  /** Other writes go on between its pages. It gives up if a newer generation starts. */
  async sweep({ current }: Group, inTurn: <T>(step: () => Promise<T>) => Promise<T>): Promise<void> {
    const { outbox, target, signal } = this.lane;
    let cursor: string | undefined;
    const page = async (): Promise<boolean> => {
      const group = this.groups.get(current.name);
      if (group?.current !== current) return false;
      cursor = await outbox.task(() => target.sweep(current, cursor));
      if (cursor !== undefined) return true;
      this.stopMarking(group);
      this.announce(group, "copy-end");
      return false;
    };
    while (await inTurn(page)) signal.throwIfAborted();
    outbox.send();
  }

  /** Removes all that the lane wrote there. Nothing else may write meanwhile. */
  clear(group: Group): Promise<void> {
    this.renew(group);
    return this.sweep(group, (step) => step());
  }

  /** What a rule that was removed has written is left for good, since another pipeline may have taken it over. */
  private keepIfOrphan(record: DestinationRecord): void {
    const { destinations, tables } = this.lane.state;
    if (record.table === undefined || !tables.get(record.table)) return destinations.delete(record.name);
    const group: Group = { current: record, bindings: [] };
    this.groups.set(record.name, group);
    if (!record.orphaned) this.update(group, { ...record, marking: false, orphaned: true });
  }

  private stopMarking(group: Group): void {
    if (group.current.marking)
      this.update(group, { ...group.current, marking: false, awaitsCopy: undefined, rebuilds: undefined });
  }

  private update(group: Group, destination: DestinationRecord): void {
    group.current = destination;
    this.lane.state.destinations.set(destination.name, destination);
  }
}
