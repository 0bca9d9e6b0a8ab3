import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { dataPath, loadSakila, SAKILA_COUNTS } from "./public-data.js";

export type SakilaKind = "mysql" | "postgres";
/** Runs one or several statements, always on the same connection. */
type Run = (sql: string) => Promise<unknown>;

/** The tables that hold rows. PostgreSQL's also has six empty children of `payment`. */
export function sakilaTables(kind: SakilaKind): string[] {
  return Object.keys(SAKILA_COUNTS).filter((table) => kind === "mysql" || table !== "film_text");
}

/** Makes the database anew, and leaves the connection in it. */
export function loadMysqlSakila(run: Run, database: string): Promise<void> {
  return loadSakila(async (sql) => (await run(sql), []), database);
}

/** Fills the schema `public` of the connection's database, which must be empty. It takes a superuser. */
export async function loadPostgresSakila(run: Run): Promise<void> {
  const script = (name: string) =>
    readFileSync(dataPath(`sakila-postgres/postgres-sakila-${name}.sql`), "utf8")
      .replace(/^(ALTER .* OWNER|GRANT .*) TO postgres;/gm, "")
      .replace(/^SET standard_conforming_strings.*$/m, "");
  await run(script("schema"));
  await run(script("insert-data-using-copy").replace(/^COPY (.*) FROM stdin;\r?\n([^]*?)^\\\./gm, asInsert));
  // They have no key, so once they are published, every UPDATE of `payment` would fail.
  for (const month of [1, 2, 3, 4, 5, 6])
    await run(`ALTER TABLE payment_p2007_0${month} REPLICA IDENTITY FULL`);
}

function asInsert(_: string, table: string, lines: string): string {
  const literal = (field: string) => (field === "\\N" ? "NULL" : `E'${field.replaceAll("'", "''")}'`);
  const rows = lines.split(/\r?\n/).filter(Boolean);
  const values = rows.map((row) => `(${row.split("\t").map(literal).join()})`);
  return rows.length > 0 ? `INSERT INTO ${table} VALUES ${values.join()};` : "";
}

export interface SakilaOptions {
  readonly seed?: number;
  /** Also changes the keys of actors and films, which foreign keys pass on. Default: false. */
  readonly cascades?: boolean;
}

/** Seeded transactions, of which some roll back, with an ALTER after every few until each kind is done. */
export class SakilaWrites {
  transactions = 0;
  private readonly alters: string[];
  private running: Promise<void> | undefined;
  private isWriting = false;

  constructor(
    private readonly kind: SakilaKind,
    private readonly options: SakilaOptions = {},
  ) {
    this.alters = alters(kind);
  }

  start(run: Run, pauseMs = 5): void {
    this.isWriting = true;
    this.running = (async () => {
      for (; this.isWriting || this.alters.length > 0; await sleep(pauseMs)) await this.step(run);
    })();
    this.running.catch(() => {});
  }

  /** Waits for the last ALTER. Throws if any statement failed. */
  async stop(): Promise<void> {
    this.isWriting = false;
    await this.running;
  }

  private async step(run: Run): Promise<void> {
    const turn = ++this.transactions;
    const transaction = fc.record({
      statements: fc.array(statements(turn, this.options), { minLength: 1, maxLength: 5 }),
      end: fc.constantFrom("COMMIT", "COMMIT", "COMMIT", "COMMIT", "ROLLBACK"),
    });
    const seed = (this.options.seed ?? 1) * 100_000 + turn;
    const drawn = fc.sample(fc.noBias(transaction), { seed, numRuns: 1 })[0]!;
    await run("BEGIN");
    for (const sql of new Set(drawn.statements)) await run(sql);
    await run(drawn.end);
    if (turn % 8 === 0 && this.alters.length > 0) await run(this.alters.shift()!);
  }
}

/** Each is valid in both databases, before and after every ALTER, and breaks no constraint. */
function statements(turn: number, { cascades }: SakilaOptions): fc.Arbitrary<string> {
  const upTo = (max: number) => fc.integer({ min: 1, max });
  const words = ["O''BRIEN", "Zoë", "中文", "a\tb", 'say "hi"', "", "50%"];
  const word = fc.constantFrom(...words);
  const day = `2006-03-${10 + (turn % 19)} 12:00:00`;
  const moves = [
    upTo(200).map((id) => `UPDATE actor SET actor_id = ${id + 20_000} WHERE actor_id = ${id}`),
    upTo(1000).map((id) => `UPDATE film SET film_id = ${id + 20_000} WHERE film_id = ${id}`),
  ];
  return fc.oneof(
    // A generated id would follow a moved one, and be in the way of the next.
    fc.constant(
      `INSERT INTO actor (actor_id, first_name, last_name) VALUES (${21_000 + turn}, '${words[turn % words.length]}', 'NEW')`,
    ),
    fc
      .tuple(word, upTo(200))
      .map(([name, id]) => `UPDATE actor SET last_name = '${name}' WHERE actor_id = ${id}`),
    fc
      .tuple(word, upTo(1000))
      .map(([text, id]) => `UPDATE film SET description = '${text}', rating = 'R' WHERE film_id = ${id}`),
    upTo(599).map((id) => `UPDATE customer SET email = NULL WHERE customer_id = ${id}`),
    upTo(599).map((id) => `UPDATE payment SET amount = amount + 0.01 WHERE customer_id = ${id}`),
    upTo(599).map((id) => `DELETE FROM payment WHERE customer_id = ${id} AND amount < 1`),
    upTo(16_000).map(
      (id) => `INSERT INTO payment (customer_id, staff_id, rental_id, amount, payment_date)
               SELECT customer_id, staff_id, rental_id, 1.25, '${day}' FROM rental WHERE rental_id = ${id}`,
    ),
    upTo(16_000).map(
      (id) => `UPDATE rental SET return_date = '${day}' WHERE rental_id BETWEEN ${id} AND ${id + 9}`,
    ),
    upTo(1000).map((id) => `DELETE FROM film_actor WHERE film_id = ${id}`),
    upTo(1000).map(
      (id) => `UPDATE film_category SET category_id = 1 + category_id % 16 WHERE film_id = ${id}`,
    ),
    upTo(600).map((id) => `UPDATE address SET phone = '${turn}' WHERE address_id = ${id}`),
    ...(cascades ? moves : []),
  );
}

/** A source may learn of an ALTER only with the table's next change, so each has one after it. */
function alters(kind: SakilaKind): string[] {
  const isMysql = kind === "mysql";
  const retype = (column: string, type: string) =>
    isMysql ? `MODIFY ${column} ${type} NOT NULL` : `ALTER ${column} TYPE ${type}`;
  return [
    "ALTER TABLE actor ADD COLUMN fee DECIMAL(7,2) NOT NULL DEFAULT 12.50",
    "UPDATE actor SET fee = 99.99 WHERE actor_id % 7 = 0",
    "ALTER TABLE customer ADD COLUMN note VARCHAR(30)",
    "UPDATE customer SET note = first_name WHERE customer_id % 9 = 0",
    `ALTER TABLE address ${isMysql ? "CHANGE address2 floor VARCHAR(50)" : "RENAME address2 TO floor"}`,
    "UPDATE address SET floor = '3rd' WHERE address_id < 20",
    "ALTER TABLE rental DROP COLUMN last_update" + (isMysql ? "" : "; DROP TRIGGER last_updated ON rental"),
    "UPDATE rental SET return_date = NULL WHERE rental_id < 5",
    `ALTER TABLE address ${retype("district", "VARCHAR(60)")}`,
    "UPDATE address SET district = REPEAT('d', 60) WHERE address_id = 5",
    `ALTER TABLE film ${retype("replacement_cost", "DECIMAL(10,4)")}`,
    "UPDATE film SET replacement_cost = 1234.5678 WHERE film_id % 100 = 0",
  ];
}
