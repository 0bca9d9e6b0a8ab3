import { RowbridgeError } from "../../../../lib/errors.js";
import type { Checkpoint, CheckpointUpdate, Claimant } from "../../lane/checkpoint.js";
import type { Reply } from "../../redis/connection.js";
import { bufferOf, SLOT_COUNT, slotOf, type Bytes } from "../../redis/keys.js";
import type { CheckpointRecord, WriteCall } from "./checkpoint-record.js";
import { groupBy, type Increment, type Program } from "./program.js";
import { describeRefusal, type Refusal } from "./refusals.js";
import { RAISE_GUARD } from "./scripts.js";
import type { Store } from "./store.js";

/** A guard has a field of this name for each table with a ledger in its slot. */
const LEDGER_FIELD = "ledger:";
const SLOTS_AT_ONCE = 2_048;

/** Increments that are committed with a checkpoint. A slot's guard notes the token of the last that it applied. */
interface Pending {
  readonly token: string;
  readonly increments: readonly Increment[];
}

/**
 * A script reaches one slot, so a batch takes three steps: every edit, which a replay may safely
 * repeat; then the checkpoint, with the increments; then the increments, once in each slot.
 */
export class ClusterStore implements Store {
  private readonly ledgerSlots = new Map<Bytes, Set<number>>();

  constructor(readonly record: CheckpointRecord) {}

  async claim(claimant: Claimant): Promise<Checkpoint> {
    const { record } = this;
    for (let above = 0; ;) {
      const checkpoint = await record.claim(
        { ...claimant, heldEpoch: above ? record.epoch : claimant.heldEpoch },
        above,
      );
      const started = checkpoint.position !== "" || checkpoint.parts.size > 0;
      const { missing, highest } = await this.raiseGuards(!started);
      // Guards are ahead of a checkpoint that was lost, or went back. If a newer owner raised them, claiming is refused.
      if (highest > 0) above = highest;
      else if (missing) {
        // A node has lost its data. Its guards stay missing until the checkpoint is gone too.
        await record.forget(checkpoint);
        above = record.epoch;
      } else {
        if (record.pending) await this.count(JSON.parse(record.pending) as Pending);
        return checkpoint;
      }
    }
  }

  async apply(programs: readonly Program[], update?: CheckpointUpdate): Promise<Refusal[]> {
    const { record } = this;
    const calls = programs.map((program) => this.editing(program));
    const refusals = await record.run(calls);
    if (refusals.length > 0) return refusals;
    for (const { slot, tables } of programs) for (const table of tables) this.slotsOf(table).add(slot);
    const increments = programs.flatMap((program) => program.increments);
    const pending = { token: `${record.epoch}.${record.batch + 1}`, increments };
    await record.write(undefined, update, increments.length > 0 ? JSON.stringify(pending) : "");
    await this.count(pending);
    return [];
  }

  buckets(table: Bytes): number[] {
    const slots = this.slotsOf(table);
    return [...slots].sort((a, b) => a - b);
  }

  private editing(program: Program): WriteCall {
    const { slot } = program;
    const unlisted = program.tables.filter((table) => !this.slotsOf(table).has(slot));
    const closing = unlisted.map((table) => ["HSET", this.record.keys.guard(slot), LEDGER_FIELD + table, ""]);
    return {
      ...this.guarded(slot),
      counting: "check",
      program,
      closing: closing.length > 0 ? closing : undefined,
    };
  }

  private async count({ token, increments }: Pending): Promise<void> {
    const calls = [...groupBy(increments, ([key]) => slotOf(key))].map(([slot, ofSlot]) => ({
      ...this.guarded(slot),
      counting: token,
      program: { increments: ofSlot },
    }));
    const [refusal] = await this.record.run(calls);
    if (!refusal) return;
    throw new RowbridgeError(
      "failed",
      `another client changed a counter during a batch: ${describeRefusal(refusal)}`,
      {
        remedy: "Delete or correct that key, and resume the pipeline. The increment is kept until then.",
      },
    );
  }

  private guarded(slot: number): WriteCall {
    const { keys } = this.record;
    return { slot, keys: [keys.guard(slot), keys.absent(slot)] };
  }

  /** Gives whether a guard is missing, and the highest epoch among those that could not be raised. */
  private async raiseGuards(create: boolean): Promise<{ missing: boolean; highest: number }> {
    const { servers, keys, epoch } = this.record;
    const found = { missing: false, highest: 0 };
    const note = (reply: Reply, slot: number): void => {
      if (reply === null) found.missing = true;
      else if (typeof reply === "number") found.highest = Math.max(found.highest, reply);
      else {
        for (const name of (reply as Buffer[]).map((field) => field.toString("latin1"))) {
          if (name.startsWith(LEDGER_FIELD)) this.slotsOf(name.slice(LEDGER_FIELD.length)).add(slot);
        }
      }
    };
    for (let first = 0; first < SLOT_COUNT; first += SLOTS_AT_ONCE) {
      const requests = Array.from({ length: SLOTS_AT_ONCE }, (_, place) => {
        const slot = first + place;
        const args = [bufferOf(keys.guard(slot)), `${epoch}`, create ? "create" : ""];
        return { slot, command: ["EVALSHA", RAISE_GUARD.sha, "1", ...args] as const };
      });
      (await servers.send(requests)).forEach((reply, place) => note(reply, first + place));
    }
    return found;
  }

  private slotsOf(table: Bytes): Set<number> {
    let slots = this.ledgerSlots.get(table);
    if (!slots) this.ledgerSlots.set(table, (slots = new Set()));
    return slots;
  }
}
