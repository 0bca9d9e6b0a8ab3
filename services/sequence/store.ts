import { sql, type Kysely, type RawBuilder } from "kysely";
import { formatAddress, type Endpoint } from "../../lib/connection-url.js";
import { hasCode, RowbridgeError } from "../../lib/errors.js";
import { errnoOf, mysqlDatabase } from "../../lib/mysql-database.js";
import {
  refuses,
  requireKnownFormat,
  SEQUENCE_FORMAT,
  type Block,
  type Mark,
  type Witness,
} from "./witness.js";

const STATEMENT_MS = 2000;
const DEFAULT_DATABASE = "rowbridge";
const MISSING = [1049, 1146];
const COLUMNS = `name VARBINARY(255) NOT NULL, format INT NOT NULL, id_offset INT NOT NULL, stride INT NOT NULL,
  high BIGINT NOT NULL`;

/** A store's own row for a sequence. */
export interface Counter extends Mark {
  /** Above `stride` while the sequence is being given more stores. The row then yields nothing. */
  readonly nextStride: number;
  /** Differs after a restart of the server, and on another server. */
  readonly incarnation: string;
}

interface Row {
  format: number;
  id_offset: number;
  stride: number;
  high: string;
  next_stride: number;
  incarnation: string;
}

/** One MySQL database, which keeps its own counters and is a witness of the other stores'. Every write is one conditional statement. */
export class Store implements Witness {
  isDown = false;
  readonly place: string;
  private readonly db: Kysely<object>;
  private readonly database: string;
  private readonly counters: RawBuilder<unknown>;
  private readonly others: RawBuilder<unknown>;

  constructor(
    readonly id: string,
    endpoint: Endpoint,
  ) {
    if (endpoint.kind !== "mysql")
      throw new RowbridgeError("invalid-input", `a ${endpoint.kind} connection can't be a store`);
    this.place = `store ${id} at ${formatAddress(endpoint.addresses[0]!)}`;
    this.db = mysqlDatabase({ ...endpoint, path: "" }, { role: `store ${id}`, timeoutMs: STATEMENT_MS });
    this.database = endpoint.path || DEFAULT_DATABASE;
    this.counters = sql.id(this.database, "_rowbridge_sequences");
    this.others = sql.id(this.database, "_rowbridge_sequence_marks");
  }

  /** Equal for two stores only if they are the same database, under whatever address. */
  async identity(): Promise<string> {
    const [row] = await this.select<{ server: string }>(
      sql`SELECT CONCAT_WS(' ', @@hostname, @@port, @@server_id, @@datadir) AS server`,
    );
    return `${row!.server} ${this.database}`;
  }

  async counter(sequence: string): Promise<Counter | undefined> {
    // The upper bits of UUID_SHORT are the server's id and the time of its start.
    const [row] = await this.select<Row>(sql`
      SELECT format, id_offset, stride, next_stride, CAST(high AS CHAR) AS high, CAST(UUID_SHORT() >> 24 AS CHAR) AS incarnation
      FROM ${this.counters} WHERE name = ${sequence}`);
    return row && { ...this.markOf(row), nextStride: row.next_stride, incarnation: row.incarnation };
  }

  /** Gives false if another instance was first, or the counter is not as the block assumes. */
  advance(sequence: string, { offset, stride, start, high }: Block): Promise<boolean> {
    return this.change(sql`
      UPDATE ${this.counters} SET high = ${high} WHERE name = ${sequence} AND high <= ${start}
      AND id_offset = ${offset} AND stride = ${stride} AND next_stride = ${stride}`);
  }

  /** Stops the counter for good under any smaller stride. */
  async close(sequence: string, stride: number): Promise<void> {
    await this.change(
      sql`UPDATE ${this.counters} SET next_stride = ${stride} WHERE name = ${sequence} AND next_stride < ${stride}`,
    );
  }

  /** Makes the counter, or gives it a larger stride. It goes on above `high`. */
  async open(sequence: string, { offset, stride, high }: Mark): Promise<void> {
    await this.change(sql`
      INSERT INTO ${this.counters} VALUES (${sequence}, ${SEQUENCE_FORMAT}, ${offset}, ${stride}, ${high}, ${stride})
      ON DUPLICATE KEY UPDATE name = name`);
    await this.change(sql`
      UPDATE ${this.counters} SET stride = ${stride}, next_stride = ${stride}, high = GREATEST(high, ${high})
      WHERE name = ${sequence} AND id_offset = ${offset} AND stride < ${stride} AND next_stride <= ${stride}`);
  }

  async marks(sequence: string): Promise<Mark[]> {
    const rows = await this.select<Row>(
      sql`SELECT format, id_offset, stride, CAST(high AS CHAR) AS high FROM ${this.others} WHERE name = ${sequence}`,
    );
    return rows.map((row) => this.markOf(row));
  }

  async accept(sequence: string, block: Block): Promise<Mark | undefined> {
    const { offset, stride, start, high } = block;
    const move = sql`
      UPDATE ${this.others} SET high = ${high}, stride = ${stride} WHERE name = ${sequence} AND id_offset = ${offset}
      AND high <= ${start} AND stride <= ${stride} AND format = ${SEQUENCE_FORMAT}`;
    while (!(await this.change(move))) {
      const mark = (await this.marks(sequence)).find((one) => one.offset === offset);
      if (refuses(mark, block)) return mark;
      await this.change(sql`
        INSERT INTO ${this.others} VALUES (${sequence}, ${SEQUENCE_FORMAT}, ${offset}, ${stride}, 0)
        ON DUPLICATE KEY UPDATE name = name`);
    }
    return undefined;
  }

  /** The highest `id` that a table of the service that this one replaces has given, if the table exists. */
  async highestIn(table: string): Promise<bigint | undefined> {
    const name = sql.id(this.database, table);
    const [row] = await this.select<{ high: string }>(
      sql`SELECT CAST(IFNULL(MAX(id), 0) AS CHAR) AS high FROM ${name}`,
    );
    // Its rows may have been deleted. The catalog's own figure is cached, on MySQL 8.
    const [shown] = await this.select<{ "Create Table"?: string }>(sql`SHOW CREATE TABLE ${name}`);
    if (!row) return undefined;
    const next = BigInt(/^\).*? AUTO_INCREMENT=(\d+)/m.exec(shown?.["Create Table"] ?? "")?.[1] ?? 0);
    return next > BigInt(row.high) ? next - 1n : BigInt(row.high);
  }

  lacking(table: string): RowbridgeError {
    const message = `${this.place} has no table ${this.database}.${table} to carry on from`;
    return new RowbridgeError("misconfigured", message, {
      remedy: "End the store's URL with the old service's database.",
    });
  }

  disconnect(): Promise<void> {
    return this.db.destroy();
  }

  private markOf({ format, id_offset: offset, stride, high }: Row): Mark {
    requireKnownFormat(format, this.place);
    return { offset, stride, high: BigInt(high) };
  }

  /** A missing table has no rows. */
  private async select<R>(query: RawBuilder<unknown>): Promise<R[]> {
    try {
      return (await this.run(query)).rows as R[];
    } catch (error) {
      if (MISSING.includes(errnoOf(error))) return [];
      throw error;
    }
  }

  /** Tells whether a row matched. Tables are made only when they are missed, so an account needs CREATE only once. */
  private async change(statement: RawBuilder<unknown>): Promise<boolean> {
    const result = await this.run(statement).catch(async (error: unknown) => {
      if (!MISSING.includes(errnoOf(error))) throw error;
      const [known] = await this.select(
        sql`SELECT 1 FROM information_schema.schemata WHERE schema_name = ${this.database}`,
      );
      if (!known) await this.run(sql`CREATE DATABASE IF NOT EXISTS ${sql.id(this.database)}`);
      const columns = sql.raw(COLUMNS);
      await this.run(
        sql`CREATE TABLE IF NOT EXISTS ${this.counters} (${columns}, next_stride INT NOT NULL, PRIMARY KEY (name)) ENGINE=InnoDB`,
      );
      await this.run(
        sql`CREATE TABLE IF NOT EXISTS ${this.others} (${columns}, PRIMARY KEY (name, id_offset)) ENGINE=InnoDB`,
      );
      return this.run(statement);
    });
    // A store that answers reads may still hold up every write.
    this.isDown = false;
    return Boolean(result.numAffectedRows);
  }

  private async run(statement: RawBuilder<unknown>): Promise<{ rows: unknown[]; numAffectedRows?: bigint }> {
    try {
      return await statement.execute(this.db);
    } catch (error) {
      this.isDown ||= hasCode(error, "unavailable");
      throw error;
    }
  }
}
