import { describe, expect, onTestFinished, test } from "vitest";
import { startClickHouse, startCurrentClickHouse } from "../../tools/servers/clickhouse.js";
import { mysqlServer } from "../../tools/servers/mysql.js";
import { startPostgres } from "../../tools/servers/postgres.js";
import { comparable, expectAsInMysql, viewRows } from "../support/clickhouse.js";
import { DATA } from "../support/public-data.js";
import { Rowbridge } from "../support/rowbridge.js";
import { loadMysqlSakila, loadPostgresSakila, sakilaTables, SakilaWrites } from "../support/sakila.js";
import { forThisTest, Scene } from "../support/scene.js";
import { queryOn } from "../support/tables.js";

interface Mirror {
  readonly urls: { readonly source: string; readonly target: string };
  readonly from: string;
  readonly writes: SakilaWrites;
  readonly run: (sql: string) => Promise<unknown>;
  readonly tables: readonly string[];
  expectEqual(table: string): Promise<void>;
}

/** The writes and ALTERs start with the copy. */
async function mirror({ urls, from, writes, run, tables, expectEqual }: Mirror): Promise<void> {
  const rowbridge = new Rowbridge({
    connections: { source: { url: urls.source }, olap: { url: `${urls.target}/olap` } },
    pipelines: {
      sakila: { source: { connection: "source" }, target: { connection: "olap" }, rules: [{ from }] },
    },
  });
  onTestFinished(() => rowbridge.kill());
  await (
    await rowbridge.start()
  ).waitFor("sakila", ({ state }) => state === "copying" || state === "streaming");
  writes.start(run);
  await rowbridge.waitForCaughtUp();
  await writes.stop();
  await rowbridge.terminate();
  const { code, stderr } = await rowbridge.runUntilCaughtUp();
  expect(code, stderr).toBe(0);
  for (const table of tables) await expectEqual(table);
}

describe.runIf(DATA)("under random writes and ALTERs,", () => {
  test("MySQL's Sakila arrives equal in the old ClickHouse", async () => {
    const [source, target] = await Promise.all([forThisTest(mysqlServer()), forThisTest(startClickHouse())]);
    const [query, database] = [queryOn(await source.connect()), Scene.newName()];
    await loadMysqlSakila(query, database);
    await mirror({
      urls: { source: source.url, target: target.url },
      from: `${database}.*`,
      writes: new SakilaWrites("mysql", { cascades: true }),
      run: query,
      tables: sakilaTables("mysql"),
      expectEqual: (table) => expectAsInMysql(target, `olap.${table}_live`, { query, database, table }),
    });
  });

  test("PostgreSQL's Sakila arrives equal in the current ClickHouse", async () => {
    const [source, target] = await Promise.all([
      forThisTest(startPostgres()),
      forThisTest(startCurrentClickHouse()),
    ]);
    const client = await source.createDatabase("sakila");
    await loadPostgresSakila(client.query);
    const expectEqual = async (table: string) => {
      const columns = await client.query(
        `SELECT column_name AS name, data_type AS type FROM information_schema.columns
         WHERE table_schema = 'public' AND table_name = '${table}'`,
      );
      const named = (type: string) =>
        columns.filter((column) => column.type === type).map(({ name }) => name!);
      const texts: Record<string, (name: string) => string> = {
        bytea: (name) => `upper(encode(${name}, 'hex'))`,
        ARRAY: (name) => `to_json(${name})`,
        boolean: (name) => `${name}::text`,
      };
      const list = columns.map(
        ({ name, type }) => `${texts[type!]?.(`"${name}"`) ?? `"${name}"`} AS "${name}"`,
      );
      const rows = await client.query(`SELECT ${list.join()} FROM ONLY ${table}`);
      expect(comparable(await viewRows(target, `olap.${table}_live`, named("bytea"))), table).toEqual(
        comparable(rows),
      );
    };
    await mirror({
      urls: { source: source.url("sakila"), target: target.url },
      from: "public.*",
      writes: new SakilaWrites("postgres", { cascades: true }),
      run: client.query,
      tables: sakilaTables("postgres"),
      expectEqual,
    });
  });
});
