import type { Records } from "../lane/state.js";
import type { Tuple } from "./tuple.js";

/** Above this much text of waiting seeds, the stream waits for the refresher. */
const PAUSE_CHARACTERS = 256 << 10;
/** It can't wait within a transaction, which no SELECT sees before its end. Above this, every root is read instead. */
const MOST_CHARACTERS = 4 << 20;
const MOST_FAN_OUTS = 100;
/** A part must fit one message of a queue. */
const PART_CHARACTERS = 128 << 10;

/** The trigger whose seeds are root keys. */
export const ROOT_KEYS = 0;

/** By the place of their trigger. */
export type Seeds = Map<number, Set<Tuple>>;

/** More roots than one step should read. With no trigger, it is every root. */
export interface FanOut {
  readonly trigger?: number;
  readonly seeds: readonly Tuple[];
  /** The last key that was written. Null from when the first is being read. */
  cursor?: Tuple | null;
}

interface Stored {
  readonly signature: string;
  readonly seeds: [number, Tuple[]][];
  readonly fanOuts: FanOut[];
  readonly unsettled: Tuple[];
  readonly owes?: Backlog["owes"];
}

/** What one join has yet to refresh. It is saved with each position that passes a change which it still holds. */
export class Backlog {
  /** The present round's. They were noted before it made sure that their changes are visible. */
  taken: Seeds = new Map();
  fanOuts: FanOut[] = [];
  /** The identities that were written, and that another lane may have raced for. */
  unsettled: readonly Tuple[] = [];
  /** What is to start once no copy or sweep is under way. */
  owes: "copy" | "rescan" | undefined;

  private waiting: Seeds = new Map();
  private characters = 0;

  constructor(
    private readonly signature: string,
    text = "",
  ) {
    if (text === "") return;
    const stored = JSON.parse(text) as Stored;
    this.owes = stored.owes;
    if (stored.signature !== signature) {
      this.rescan();
      return;
    }
    ({ fanOuts: this.fanOuts, unsettled: this.unsettled } = stored);
    for (const [trigger, seeds] of stored.seeds) for (const seed of seeds) this.add(trigger, seed);
  }

  get hasSeeds(): boolean {
    return this.waiting.size + this.taken.size + this.unsettled.length > 0;
  }

  get isFull(): boolean {
    return this.characters > PAUSE_CHARACTERS;
  }

  add(trigger: number, seed: Tuple): void {
    const seeds = seedsOf(this.waiting, trigger);
    if (seeds.size === seeds.add(seed).size) return;
    this.characters += seed.length + 3;
    if (this.characters > MOST_CHARACTERS) this.rescan();
  }

  /** Starts a round. */
  take(): void {
    this.taken = this.waiting;
    this.waiting = new Map();
    this.characters = 0;
  }

  fanOut(trigger: number, seeds: readonly Tuple[]): void {
    const ahead = this.fanOuts.filter(({ cursor }) => cursor === undefined);
    if (ahead.some((job) => job.trigger === undefined)) return;
    const planned = new Set(ahead.flatMap((job) => (job.trigger === trigger ? job.seeds : [])));
    const rest = seeds.filter((seed) => !planned.has(seed));
    if (this.fanOuts.length >= MOST_FAN_OUTS) this.rescan();
    else if (rest.length > 0) this.fanOuts.push({ trigger, seeds: rest });
  }

  /** One that is under way is finished first, so that constant causes can't keep the last roots waiting for ever. */
  rescan(): void {
    this.fanOuts = [...this.fanOuts.filter(({ cursor }) => cursor !== undefined), { seeds: [] }];
    if (this.characters <= MOST_CHARACTERS) return;
    this.waiting = new Map();
    this.characters = 0;
  }

  /** Empty if nothing is left. */
  toText(): string {
    const { signature, fanOuts, owes } = this;
    if (!this.hasSeeds && fanOuts.length === 0 && !owes) return "";
    const seeds = [...this.taken, ...this.waiting].map(([trigger, set]): [number, Tuple[]] => [
      trigger,
      [...set],
    ]);
    return JSON.stringify({
      signature,
      seeds,
      fanOuts,
      unsettled: [...this.unsettled],
      owes,
    } satisfies Stored);
  }
}

export function seedsOf(all: Seeds, trigger: number): Set<Tuple> {
  let seeds = all.get(trigger);
  if (!seeds) all.set(trigger, (seeds = new Set()));
  return seeds;
}

export function loadText(records: Records<string>, id: string): string {
  let text = "";
  for (let piece = 0; records.get(`${piece}/${id}`); piece++) text += records.get(`${piece}/${id}`)!;
  return text;
}

/** Makes the records hold these texts, and nothing else. Only the pieces that differ are written. */
export function saveTexts(
  records: Records<string>,
  texts: readonly (readonly [id: string, text: string])[],
): void {
  const pieces = new Map<string, string>();
  for (const [id, text] of texts) {
    for (let at = 0; at < text.length; at += PART_CHARACTERS)
      pieces.set(`${at / PART_CHARACTERS}/${id}`, text.slice(at, at + PART_CHARACTERS));
  }
  for (const name of records.all.keys()) if (!pieces.has(name)) records.delete(name);
  for (const [name, piece] of pieces) if (records.get(name) !== piece) records.set(name, piece);
}
