import { crc32 } from "node:zlib";
import type { Query } from "../test/support/tables.js";

export const DATABASE = "bench";
export const COLUMNS = [
  ...["id", "customer_id", "quantity", "price", "weight", "sku"],
  ...["title", "note", "status", "created_at", "updated_at", "attributes"],
];

export const SCHEMA = `
  CREATE DATABASE ${DATABASE} CHARACTER SET utf8mb4;
  CREATE TABLE ${DATABASE}.orders (
    id BIGINT PRIMARY KEY, customer_id BIGINT NOT NULL, quantity INT NOT NULL, price DECIMAL(12,2) NOT NULL,
    weight DOUBLE NOT NULL, sku VARCHAR(32) NOT NULL, title VARCHAR(100) NOT NULL, note TEXT,
    status ENUM('new','paid','sent') NOT NULL, created_at DATETIME(6) NOT NULL, updated_at DATETIME(6) NOT NULL,
    attributes JSON)`;

export interface BacklogEnds {
  readonly changes: number;
  /** The rows of the first and the last change, which nothing else touches. */
  readonly firstId: number;
  readonly lastId: number;
}

export interface Backlog extends BacklogEnds {
  /** The row of each change, in order. */
  touches(): Iterable<{ readonly id: number; readonly deletes?: true }>;
}

/**
 * Writes one-row transactions, in rounds of six inserts, three updates and a delete. Updates pick
 * a row at random from all so far, and deletes come long after the insert, so little can be compacted.
 */
export async function writeBacklog(source: Query, changes: number): Promise<Backlog> {
  const rounds = Math.ceil(changes / 10);
  const insert = (id: string): string => `
    INSERT INTO orders VALUES (${id}, (${id}) * 7919 % 100003, 1 + (${id}) % 9, (${id}) % 50000 / 100, RAND(${id}) * 20,
      CONCAT('SKU-', ${id}), CONCAT('Order of the 茶 blend number ', ${id}), IF((${id}) % 4, MD5(${id}), NULL),
      'new', NOW(6), NOW(6), JSON_OBJECT('gift', (${id}) % 2, 'channel', 'web'));`;
  const update = `
    UPDATE orders SET status = 'paid', quantity = quantity + 1, updated_at = NOW(6)
    WHERE id = picked;`;
  await source(`USE ${DATABASE}; SET sql_log_bin = 0`);
  await source(`
    CREATE PROCEDURE fill() BEGIN
      DECLARE round, picked BIGINT DEFAULT 0;
      WHILE round < ${rounds} DO
        ${[0, 1, 2, 3, 4, 5].map((step) => insert(`6 * round + ${step}`)).join("")}
        ${[2, 3, 4].map((step) => `SET picked = 6 * (CRC32(round + ${step}) % (round + 1)) + ${step}; ${update}`).join("")}
        DELETE FROM orders WHERE id = 6 * (round DIV 2) + IF(round % 2, 5, 1);
        SET round = round + 1;
      END WHILE;
    END`);
  await source("SET sql_log_bin = 1; CALL fill()");
  await source(insert(`${6 * rounds}`));
  return { changes: 10 * rounds + 1, firstId: 0, lastId: 6 * rounds, touches: () => touches(rounds) };
}

/** Follows the procedure in `writeBacklog`. */
function* touches(rounds: number): ReturnType<Backlog["touches"]> {
  for (let round = 0; round < rounds; round++) {
    for (let step = 0; step < 6; step++) yield { id: 6 * round + step };
    for (const step of [2, 3, 4]) yield { id: 6 * (crc32(`${round + step}`) % (round + 1)) + step };
    yield { id: 6 * Math.floor(round / 2) + (round % 2 ? 5 : 1), deletes: true };
  }
  yield { id: 6 * rounds };
}
