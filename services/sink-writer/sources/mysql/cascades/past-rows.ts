import { tupleOf, valuesOf, type Tuple } from "../../../joins/tuple.js";
import { quoteName, quoteTable } from "../../../mysql/quoting.js";
import type { Session } from "../../../mysql/session.js";
import type { Change, Row } from "../../../rows/row.js";
import { findColumn, identityColumns, type ColumnType, type TableSchema } from "../../../rows/schema.js";
import { encoded, isAmong, literal } from "../query/key-sql.js";
import { TextRowReader } from "../values/text-row.js";
import type { Link } from "./key-graph.js";

const KEYS_TO_A_READ = 500;
/** What a row costs in memory beside its bytes. */
export const ROW_BYTES = 300;

export interface PastHost {
  /** In a snapshot. */
  readonly session: Session;
  /** Throws once too much is held. */
  charge(bytes: number): void;
}

/** A child table's rows by the values in one foreign key. */
interface KeyIndex {
  readonly places: readonly number[];
  readonly types: readonly ColumnType[];
  /** For text: what each tuple is to the server's collations. */
  readonly weights: Map<Tuple, string> | undefined;
  /** The rows that have had a key. Some may since have left it. */
  readonly members: Map<string, Set<Tuple>>;
  /** The rows that `members` has yet to hear of. */
  waiting: Tuple[];
  /** The keys whose rows were read from the snapshot. */
  readonly loaded: Set<string>;
}

/** One table as it stands at the stream's position: a snapshot, under the stream's last word on each row since. */
export class PastRows {
  private readonly identity: readonly number[];
  private readonly reader: TextRowReader;
  /** By identity. A row that is gone stays, as undefined, since the snapshot may still have it. */
  private readonly rows = new Map<Tuple, Row | undefined>();
  private readonly indexes = new Map<Link, KeyIndex>();

  constructor(
    private readonly table: TableSchema,
    private readonly host: PastHost,
  ) {
    this.identity = identityColumns(table);
    this.reader = new TextRowReader(table);
  }

  apply({ before, after }: Change): void {
    if (before) this.rows.set(tupleOf(before, this.identity), undefined);
    if (after) this.put(tupleOf(after, this.identity), after);
  }

  /** Reads the snapshot's rows under those keys that it has not read yet. Gives the rows that were new to it. */
  async load(link: Link, keys: readonly Tuple[]): Promise<Row[]> {
    const index = this.indexOf(link);
    await this.weigh(index, keys);
    const missing = [...new Set(keys)].filter((key) => !index.loaded.has(weightOf(index, key)));
    const { session } = this.host;
    const added: Row[] = [];
    for (let at = 0; at < missing.length; at += KEYS_TO_A_READ) {
      const some = missing.slice(at, at + KEYS_TO_A_READ);
      const condition = isAmong(link.columns.map(quoteName), some);
      const sql = `SELECT ${this.reader.selectList} FROM ${quoteTable(this.table)} WHERE ${condition}`;
      for await (const group of session.stream(Buffer.from(sql))) {
        for (const raw of group) {
          this.host.charge(raw.end - raw.start + ROW_BYTES);
          const row = this.reader.row(raw);
          const id = tupleOf(row, this.identity);
          if (this.rows.has(id)) continue;
          this.put(id, row);
          added.push(row);
        }
      }
      for (const key of some) index.loaded.add(weightOf(index, key));
    }
    return added;
  }

  /** The rows that refer to the key. The caller may change any row between two of them, and one that then has left is passed over. */
  async *referring(link: Link, key: Tuple): AsyncGenerator<Row> {
    await this.load(link, [key]);
    const index = this.indexOf(link);
    await this.catchUp(index);
    const weight = weightOf(index, key);
    const members = index.members.get(weight) ?? [];
    index.members.delete(weight);
    for (const id of members) {
      const row = this.rows.get(id);
      if (row && weightOf(index, tupleOf(row, index.places)) === weight) yield row;
    }
  }

  private put(id: Tuple, row: Row): void {
    this.rows.set(id, row);
    for (const { waiting } of this.indexes.values()) waiting.push(id);
  }

  private indexOf(link: Link): KeyIndex {
    let index = this.indexes.get(link);
    if (index) return index;
    const places = link.columns.map((name) => findColumn(this.table.columns, name));
    const types = places.map((place) => this.table.columns[place]!.type);
    const weights = types.some(({ kind }) => kind === "text") ? new Map<Tuple, string>() : undefined;
    index = { places, types, weights, members: new Map(), waiting: [...this.rows.keys()], loaded: new Set() };
    this.indexes.set(link, index);
    return index;
  }

  private async catchUp(index: KeyIndex): Promise<void> {
    const ids = index.waiting.filter((id) => this.rows.get(id));
    const keys = ids.map((id) => tupleOf(this.rows.get(id)!, index.places));
    await this.weigh(index, keys);
    index.waiting = [];
    for (const [place, id] of ids.entries()) {
      const weight = weightOf(index, keys[place]!);
      index.members.set(weight, (index.members.get(weight) ?? new Set<Tuple>()).add(id));
    }
  }

  /** Only the server knows which texts a collation holds equal. */
  private async weigh({ weights, types }: KeyIndex, keys: readonly Tuple[]): Promise<void> {
    if (!weights) return;
    const missing = [...new Set(keys)].filter((key) => !weights.has(key));
    for (let at = 0; at < missing.length; at += KEYS_TO_A_READ) {
      const some = missing.slice(at, at + KEYS_TO_A_READ);
      const list = some.map((key, place) => `${weightSql(key, types)} AS w${place}`);
      const [row] = await this.host.session.select(`SELECT ${list.join()}`);
      for (const [place, key] of some.entries()) weights.set(key, row![`w${place}`]!);
    }
  }
}

function weightOf({ weights }: KeyIndex, key: Tuple): string {
  return weights?.get(key) ?? key;
}

function weightSql(key: Tuple, types: readonly ColumnType[]): string {
  const parts = valuesOf(key).map((value, place) => {
    const type = types[place]!;
    // No HEX gives this, so no text weighs the same.
    if (value === null) return "'-'";
    if (type.kind !== "text") return `HEX(${literal(literal(value))})`;
    const text = /nopad|0900/.test(type.collation ?? "") ? literal(value) : `RTRIM(${literal(value)})`;
    return `HEX(WEIGHT_STRING(${encoded(text, type)}))`;
  });
  return `CONCAT_WS(',', '', ${parts.join()})`;
}
