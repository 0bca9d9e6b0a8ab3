import { hasCode, RowbridgeError } from "../../../lib/errors.js";
import type { Row } from "../rows/row.js";
import { isSamePlan, planJoin, type Plan } from "./plan.js";
import type { Lookup, Search } from "./querier.js";
import { tupleOf, type Tuple } from "./tuple.js";

const PAGE_BYTES = 1 << 20;
const PAGE_KEYS = { first: 500, most: 4000 };

/** What some roots are now. Each map is by key. */
export interface Reading {
  readonly rows: Map<Tuple, Row>;
  /** Roots that the query fails on. */
  readonly faults: Map<Tuple, RowbridgeError>;
  /** The last keys, for whose rows there was no room. */
  readonly unread: Tuple[];
  bytes: number;
}

/** Reads one plan's roots by key. It knows nothing of the stream or the target. */
export class RootReader {
  /** As many keys as give a page of a good size. */
  pageKeys = PAGE_KEYS.first;

  private readonly keyInResult: readonly number[];
  private readonly byKey: Lookup;
  private readonly shapes = new Set<string>();

  constructor(private readonly plan: Plan) {
    const { identity, keyLength } = plan;
    this.keyInResult = identity.places.slice(0, keyLength);
    const seeded = identity.columns.slice(0, keyLength).map((column) => [0, column] as const);
    this.byKey = { tables: [], equalities: [], seeded };
  }

  /** Reads no further once it holds more than `mostBytes`. */
  async read(keys: readonly Tuple[], mostBytes = Infinity): Promise<Reading> {
    const reading: Reading = { rows: new Map(), faults: new Map(), unread: [], bytes: 0 };
    if (keys.length > 0) await this.readInto(reading, keys, mostBytes);
    if (reading.rows.size === 0) return reading;
    const fitting = Math.ceil((reading.rows.size * PAGE_BYTES) / reading.bytes);
    this.pageKeys = Math.min(fitting, 2 * this.pageKeys, PAGE_KEYS.most);
    return reading;
  }

  /**
   * The identities of the roots that exist and gave no row. The root's own table says how it spells each
   * key, which the table that named it may do otherwise.
   */
  async withoutResult(keys: readonly Tuple[], { rows, faults }: Reading): Promise<Tuple[]> {
    const seeds = keys.filter((key) => !rows.has(key) && !faults.has(key));
    if (seeds.length === 0) return [];
    const { querier, root, identity, keyLength } = this.plan;
    const found = await querier.find({
      root,
      columns: identity.columns,
      lookup: this.byKey,
      seeds,
      limit: 2 ** 31,
    });
    const places = [...identity.columns.keys()];
    return found.flatMap((row) =>
      rows.has(tupleOf(row, places.slice(0, keyLength))) ? [] : tupleOf(row, places),
    );
  }

  async findKeys(search: Omit<Search, "root" | "columns">): Promise<Tuple[]> {
    const { querier, root, identity, keyLength } = this.plan;
    const columns = identity.columns.slice(0, keyLength);
    const places = [...columns.keys()];
    return (await querier.find({ ...search, root, columns })).map((row) => tupleOf(row, places));
  }

  /** Halves the keys until their rows fit, and until each root at fault stands alone. */
  private async readInto(reading: Reading, keys: readonly Tuple[], mostBytes: number): Promise<void> {
    if (reading.bytes > mostBytes) return void reading.unread.push(...keys);
    try {
      const result = await this.plan.query.read(keys);
      if (result) {
        await this.confirmShape(result.shape);
        reading.bytes += result.bytes;
        return this.sort(result.rows, reading);
      }
    } catch (error) {
      if (!hasCode(error, "bad-row")) throw error;
      if (keys.length === 1) return void reading.faults.set(keys[0]!, error);
    }
    await this.readInto(reading, keys.slice(0, keys.length >> 1), mostBytes);
    await this.readInto(reading, keys.slice(keys.length >> 1), mostBytes);
  }

  private sort(rows: readonly Row[], reading: Reading): void {
    const seen = new Set<Tuple>();
    for (const row of rows) {
      const key = tupleOf(row, this.keyInResult);
      if (seen.size < seen.add(key).size) reading.rows.set(key, row);
      else if (reading.rows.delete(key)) reading.faults.set(key, severalRows());
    }
  }

  /** A read sees a schema change before the stream does. */
  private async confirmShape(shape: string): Promise<void> {
    if (this.shapes.has(shape)) return;
    if (!isSamePlan(await planRunning(this.plan), this.plan))
      throw new RowbridgeError(
        "unavailable",
        `the tables of ${this.plan.field}.query were altered, so it is worked out again`,
      );
    this.shapes.add(shape);
  }
}

/** A table may be missing for a moment, while it is dropped and created again. */
export function planRunning(join: Parameters<typeof planJoin>[0]): Promise<Plan> {
  return planJoin(join).catch((error: unknown) => {
    throw hasCode(error, "not-found") ? new RowbridgeError("unavailable", error.message) : error;
  });
}

function severalRows(): RowbridgeError {
  return new RowbridgeError("bad-row", "the query gives several rows for this root", {
    remedy: "Gather them with JSON_ARRAYAGG or json_agg, or make the table that has many rows the root.",
  });
}
