import type { Checkpoint, CheckpointUpdate, Claimant } from "../../lane/checkpoint.js";
import type { Bytes } from "../../redis/keys.js";
import type { CheckpointRecord } from "./checkpoint-record.js";
import { BUCKET_COUNT } from "./own-keys.js";
import type { Program } from "./program.js";
import type { Refusal } from "./refusals.js";

/** Makes programs and a checkpoint take effect together. */
export interface Store {
  readonly record: CheckpointRecord;
  claim(claimant: Claimant): Promise<Checkpoint>;
  /** If it gives refusals, the checkpoint has stayed, and what was written may be written again. */
  apply(programs: readonly Program[], update?: CheckpointUpdate): Promise<Refusal[]>;
  /** The buckets in which the table's ledger may have entries, in rising order. */
  buckets(table: Bytes): number[];
}

/** One server runs a batch and its checkpoint as one script. */
export function singleStore(record: CheckpointRecord): Store {
  return {
    record,
    claim: (claimant) => record.claim(claimant),
    apply: ([program], update) => record.write(program, update),
    buckets: () => [...Array(BUCKET_COUNT).keys()],
  };
}
