import { createHash } from "node:crypto";

/** The name of a lane's replication slot, and of its publication. Slots of all databases share one set of names. */
export function slotName(checkpoint: string, database: string): string {
  const digest = createHash("sha256")
    .update(JSON.stringify([checkpoint, database]))
    .digest("hex");
  const readable = checkpoint.toLowerCase().replace(/[^a-z0-9]+/g, "_");
  return `rowbridge_${readable.slice(0, 40)}_${digest.slice(0, 10)}`;
}

export function removalSql(slot: string): string {
  return `SELECT pg_drop_replication_slot('${slot}'); DROP PUBLICATION IF EXISTS ${slot};`;
}
