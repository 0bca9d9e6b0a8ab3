import { createHash } from "node:crypto";
import type { Kysely } from "kysely";
import { RowbridgeError } from "../../../lib/errors.js";
import { ParkedRow } from "../../../lib/gen/rowbridge/config/v1/config.js";
import { idOf, namespaceOf } from "../../../lib/resource-names.js";
import { withinPageBytes } from "../paging.js";
import { lockNamespace } from "./resource-store.js";
import type { Tables } from "./tables.js";

export const MAX_PARKED_ROWS = 10_000;
const ROWS_PER_INSERT = 200;

export class ParkedStore {
  constructor(private readonly db: Kysely<Tables>) {}

  /** Stores the rows whose ids are new: all of them, or none. */
  async add(pipeline: string, rows: readonly ParkedRow[]): Promise<void> {
    await this.db.transaction().execute(async (transaction) => {
      await lockNamespace(transaction, namespaceOf(pipeline));
      for (let start = 0; start < rows.length; start += ROWS_PER_INSERT) {
        const part = new Map(rows.slice(start, start + ROWS_PER_INSERT).map((row) => [hashOf(row.id), row]));
        const own = transaction.selectFrom("parked_rows").where("pipeline", "=", pipeline);
        const stored = await own
          .select("id_hash")
          .where("id_hash", "in", [...part.keys()])
          .execute();
        for (const { id_hash } of stored) part.delete(id_hash);
        if (part.size === 0) continue;
        const { count } = await own.select(({ fn }) => fn.countAll().as("count")).executeTakeFirstOrThrow();
        if (Number(count) + part.size > MAX_PARKED_ROWS) throw tooMany(idOf(pipeline));
        const values = [...part].map(([id_hash, row]) => {
          const body = JSON.stringify(ParkedRow.toJSON(row));
          return { pipeline, id_hash, size: Buffer.byteLength(body), body };
        });
        await transaction.insertInto("parked_rows").values(values).execute();
      }
    });
  }

  /** The oldest rows past a position, and the position to go on from if there are more. */
  async list(pipeline: string, after: number, limit: number): Promise<{ rows: ParkedRow[]; next?: number }> {
    const rest = this.db
      .selectFrom("parked_rows")
      .where("pipeline", "=", pipeline)
      .where("position", ">", after)
      .orderBy("position");
    const sizes = await rest
      .select(["position", "size"])
      .limit(limit + 1)
      .execute();
    const page = withinPageBytes(sizes.slice(0, limit));
    const last = page.at(-1)?.position ?? after;
    const bodies = await rest.select("body").where("position", "<=", last).execute();
    const rows = bodies.map(({ body }) => ParkedRow.fromJSON(JSON.parse(body)));
    return page.length < sizes.length ? { rows, next: last } : { rows };
  }

  /** By pipeline name. */
  async counts(namespace: string): Promise<Map<string, number>> {
    const rows = await this.db
      .selectFrom("parked_rows")
      .select(({ fn }) => ["pipeline", fn.countAll().as("count")])
      // "0" follows "/".
      .where("pipeline", ">", `${namespace}/`)
      .where("pipeline", "<", `${namespace}0`)
      .groupBy("pipeline")
      .execute();
    return new Map(rows.map(({ pipeline, count }) => [pipeline, Number(count)]));
  }

  async purge(pipeline: string): Promise<number> {
    const result = await this.db
      .deleteFrom("parked_rows")
      .where("pipeline", "=", pipeline)
      .executeTakeFirst();
    return Number(result.numDeletedRows);
  }
}

function hashOf(id: string): string {
  return createHash("sha256").update(id).digest("hex");
}

function tooMany(id: string): RowbridgeError {
  return new RowbridgeError("conflict", `a pipeline may have at most ${MAX_PARKED_ROWS} parked rows`, {
    remedy: `Mend the cause that \`rowbridge parked ${id}\` shows, empty the list with --purge, and run \`rowbridge snapshot ${id}\`.`,
  });
}
