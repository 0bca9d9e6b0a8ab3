import { deepStrictEqual, strictEqual } from "node:assert";
import type { Redis } from "ioredis";
import { Rowbridge } from "../test/support/rowbridge.js";
import { digest, type Query } from "../test/support/tables.js";
import { drainRate, usageOf, type Measurement } from "./measure.js";
import { COLUMNS, DATABASE, SCHEMA, type Backlog } from "./workload.js";

export interface Bench {
  readonly urls: { readonly source: string; readonly target: string; readonly redis: string };
  readonly source: Query;
  readonly target: Query;
  readonly redis: Redis;
}

/** Takes its place at the log's end before the backlog is written, and gives the run that drains it. */
export type Contender = (bench: Bench, turn: number) => Promise<(backlog: Backlog) => Promise<Measurement>>;

/** Without `waitsForDisk` the replica may lose its last second in a power cut, and is several times faster. */
export function replica({ waitsForDisk }: { waitsForDisk: boolean }): Contender {
  return async (bench) => {
    const [status] = await bench.source("SHOW MASTER STATUS");
    return async (backlog) => {
      await bench.target(`${SCHEMA}; ${durability(waitsForDisk)};
        CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = ${new URL(bench.urls.source).port},
          MASTER_USER = 'root', MASTER_LOG_FILE = '${status!.File}', MASTER_LOG_POS = ${status!.Position};
        START SLAVE`);
      const changesPerSecond = await drainRate(backlog, hasRowIn(bench, DATABASE));
      await bench.target(`STOP SLAVE; RESET SLAVE ALL; ${durability(true)}`);
      await checkAndDrop(bench, DATABASE);
      return { changesPerSecond };
    };
  };
}

/** A server that is started with the first of these settings chooses the second to match. */
function durability(waitsForDisk: boolean): string {
  return `SET GLOBAL innodb_flush_log_at_trx_commit = ${waitsForDisk ? 1 : 2},
          GLOBAL innodb_log_file_buffering = ${waitsForDisk ? "OFF" : "ON"}`;
}

export const intoMariadb: Contender = async (bench, turn) => {
  const database = `copy_${turn}`;
  const drain = await pipelineTo(bench, `${bench.urls.target}/${database}`);
  return async (backlog) => {
    const measurement = await drain(backlog, hasRowIn(bench, database));
    await checkAndDrop(bench, database);
    return measurement;
  };
};

export const intoRedis: Contender = async (bench, turn) => {
  const { redis, source } = bench;
  const key = (id: unknown): string => `${DATABASE}:orders:${id}`;
  const drain = await pipelineTo(bench, `${bench.urls.redis}/${turn}`);
  return async (backlog) => {
    await redis.select(turn);
    const measurement = await drain(backlog, async (id) => (await redis.exists(key(id))) > 0);
    let rowCount = 0;
    for (let first = 0; first <= backlog.lastId; first += 10_000) {
      const rows = await source(
        `SELECT * FROM ${DATABASE}.orders WHERE id BETWEEN ${first} AND ${first + 9999}`,
      );
      const documents = await redis.mget(rows.map(({ id }) => key(id)));
      const expected = rows.map(documentOf);
      deepStrictEqual(
        documents.map((text) => JSON.parse(text!)),
        expected,
      );
      rowCount += rows.length;
    }
    strictEqual((await redis.keys(key("*"))).length, rowCount);
    await redis.flushdb();
    return measurement;
  };
};

/** A row of the backlog's table, as our documents hold it. */
export function documentOf(row: Readonly<Record<string, unknown>>): object {
  return {
    ...row,
    id: Number(row.id),
    customer_id: Number(row.customer_id),
    attributes: JSON.parse(row.attributes as string),
  };
}

export interface PipelineParts {
  readonly name: string;
  readonly urls: { readonly source: string; readonly target: string };
  readonly source?: object;
  readonly rule?: object;
}

/** The built command, with every setting at its default, which has run once to take its place at the source's end. */
export async function primed({ name, urls, source, rule }: PipelineParts): Promise<Rowbridge> {
  const rowbridge = new Rowbridge({
    connections: { source: { url: urls.source }, target: { url: urls.target } },
    pipelines: {
      [name.replaceAll("_", "-")]: {
        source: { connection: "source", ...source },
        target: { connection: "target" },
        rules: [{ from: `${DATABASE}.orders`, ...rule }],
      },
    },
  });
  const { code, stderr } = await rowbridge.runUntilCaughtUp();
  strictEqual(code, 0, stderr);
  return rowbridge;
}

export async function drainedBy(rowbridge: Rowbridge, rate: () => Promise<number>): Promise<Measurement> {
  const { process } = rowbridge.spawn().process;
  const changesPerSecond = await rate();
  const usage = usageOf(process.pid!);
  await rowbridge.terminate();
  return { changesPerSecond, ...usage };
}

async function pipelineTo({ urls }: Bench, target: string) {
  const rowbridge = await primed({ name: "bench", urls: { source: urls.source, target } });
  return (backlog: Backlog, hasRow: (id: number) => Promise<boolean>): Promise<Measurement> =>
    drainedBy(rowbridge, () => drainRate(backlog, hasRow));
}

export function hasRowIn({ target }: Bench, database: string): (id: number) => Promise<boolean> {
  return async (id) => (await target(`SELECT 1 FROM ${database}.orders WHERE id = ${id}`)).length > 0;
}

export async function checkAndDrop({ source, target }: Bench, database: string): Promise<void> {
  const expected = await digest(source, `${DATABASE}.orders`, COLUMNS);
  deepStrictEqual(await digest(target, `${database}.orders`, COLUMNS), expected);
  await target(`DROP DATABASE ${database}`);
}
