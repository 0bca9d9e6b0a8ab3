import { RowbridgeError } from "../../lib/errors.js";
import type { Counter, Store } from "./store.js";
import type { Mark, Witness } from "./witness.js";

/** What a sequence is, apart from who may call it and how calls are routed. */
export interface Layout {
  /** Names its rows in the stores. */
  readonly name: string;
  /** Each has the offset of its place, from 1, and their number is the stride. */
  readonly stores: readonly Store[];
  readonly start: bigint;
  readonly max: bigint;
  /** Tables in each store, whose IDs an older service has given out. */
  readonly adopts: readonly string[];
}

/** A store's counter, nothing if it has none, or why that is not known. */
export type Reading = Counter | undefined | Error;

/** What the stores and the witnesses say of a sequence, at about one moment. */
export interface Survey {
  readonly readings: readonly Reading[];
  /** Of those that answered. */
  readonly marks: ReadonlyMap<Witness, readonly Mark[]>;
  /** The highest ID in the adopted tables that could be read. */
  readonly adopted: bigint;
  /** That under which IDs have been given, as far as is known. Zero for a new sequence. */
  readonly stride: number;
  /** No ID that anyone here knows of is higher. */
  readonly high: bigint;
}

/** Writes nothing, and never rejects. */
export async function survey(
  { name, stores, adopts }: Layout,
  outside: Witness | undefined,
): Promise<Survey> {
  let adopted = 0n;
  const marks = new Map<Witness, readonly Mark[]>();
  const ask = async (witness: Witness): Promise<void> => void marks.set(witness, await witness.marks(name));
  const absent = new Map<Store, string>();
  const adopt = async (store: Store, table: string): Promise<void> => {
    const high = await store.highestIn(table);
    if (high === undefined) absent.set(store, table);
    else adopted = highest([adopted, high]);
  };
  const read = async (store: Store): Promise<Reading> => {
    const tables = adopts.map((table) => adopt(store, table));
    return (await Promise.all([store.counter(name), ask(store), ...tables]))[0];
  };
  const [readings] = await Promise.all([
    Promise.all(stores.map((store) => read(store).catch((error: Error) => error))),
    outside && ask(outside).catch(() => {}),
  ]);
  const known = [...readings.filter(isCounter), ...[...marks.values()].flat()];
  const stride = Math.max(0, ...known.map((mark) => mark.stride));
  // Once a sequence has begun, its old tables may be dropped.
  if (stride === 0)
    for (const [store, table] of absent) readings[stores.indexOf(store)] = store.lacking(table);
  return { readings, marks, adopted, stride, high: highest([adopted, ...known.map(({ high }) => high)]) };
}

export function isCounter(reading: Reading): reading is Counter {
  return reading !== undefined && !(reading instanceof Error);
}

export function highest(values: readonly bigint[]): bigint {
  return values.reduce((most, value) => (value > most ? value : most), 0n);
}

/** Why a store's counter can never serve in this place. One with a smaller stride can, once it has grown. */
export function misfit(
  { name, stores }: Layout,
  place: number,
  counter: Counter,
): RowbridgeError | undefined {
  const { offset, stride, nextStride } = counter;
  if (offset === place + 1 && offset <= stride && stride <= nextStride && nextStride <= stores.length)
    return undefined;
  const recorded = `store ${offset} of ${Math.max(stride, nextStride)} for sequence ${name}`;
  const message = `${stores[place]!.place} is recorded as ${recorded}, and is listed as ${place + 1} of ${stores.length}`;
  return new RowbridgeError("misconfigured", message, {
    remedy:
      "List each store once, and keep their order. A store may be added at the end, or replaced by an empty one.",
  });
}

/** Why the counters that are missing, or have a smaller stride, can't be opened now. */
export function obstacle(layout: Layout, { readings, stride }: Survey): Error | undefined {
  const { name, stores } = layout;
  const misfits = readings.map((reading, place) =>
    isCounter(reading) ? misfit(layout, place, reading) : undefined,
  );
  if (misfits.some(Boolean)) return misfits.find(Boolean);
  if (stride > stores.length) {
    return new RowbridgeError(
      "misconfigured",
      `sequence ${name} has had ${stride} stores, and now lists ${stores.length}`,
      {
        remedy: "List as many again. An empty store can take the place of one that is lost.",
      },
    );
  }
  if (stride === stores.length) return undefined;
  // Only the stores themselves know how far they have gone under another stride, or that they never have.
  const unread = readings.slice(0, stride || stores.length).find((reading) => reading instanceof Error);
  if (!unread) return undefined;
  const step = stride > 0 ? "take another store" : "begin";
  return new RowbridgeError(
    unread instanceof RowbridgeError ? unread.code : "failed",
    `sequence ${name} can't ${step} yet: ${unread.message}`,
  );
}
