import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { mysqlServer, type MysqlServer } from "../../tools/servers/mysql.js";
import { startPostgres, type PostgresClient, type PostgresServer } from "../../tools/servers/postgres.js";
import { gist, history } from "../audit/timelines.js";
import { DATA } from "../support/public-data.js";
import { Rowbridge } from "../support/rowbridge.js";
import { loadMysqlSakila, loadPostgresSakila, sakilaTables, SakilaWrites } from "../support/sakila.js";
import { eventually, Scene } from "../support/scene.js";
import { contents, queryOn, type Query } from "../support/tables.js";

let mysql: MysqlServer;
let postgres: PostgresServer;

beforeAll(async () => {
  [mysql, postgres] = await Promise.all([mysqlServer(), startPostgres()]);
});
afterAll(() => Promise.all([mysql?.close(), postgres?.close()]));

/** Each pipeline as its source's URL, its target's and its rules. */
async function start(pipelines: Record<string, [string, string, object[]]>) {
  const entries = Object.entries(pipelines);
  const rowbridge = new Rowbridge({
    connections: Object.fromEntries(
      entries.flatMap(([id, [from, to]]) => [
        [`${id}-from`, { url: from }],
        [`${id}-to`, { url: to }],
      ]),
    ),
    pipelines: Object.fromEntries(
      entries.map(([id, [, , rules]]) => [
        id,
        { source: { connection: `${id}-from` }, target: { connection: `${id}-to` }, rules },
      ]),
    ),
  });
  onTestFinished(() => rowbridge.kill());
  return rowbridge.start();
}

async function untilEqual(rowbridge: Rowbridge, assertions: () => Promise<void>) {
  await eventually(assertions, 60_000).catch((error) => {
    error.message += `\n${rowbridge.output.slice(-3000)}`;
    throw error;
  });
}

/** Rows as lines of text in which the two servers agree: a time has no trailing zeros, and JSON no spaces. */
function lines(rows: readonly object[]): string[] {
  const text = (value: unknown) => {
    if (value === null) return null;
    if (/^\[.*\]$/s.test(`${value}`)) return JSON.stringify(JSON.parse(`${value}`));
    return `${value}`
      .replace(/(?<=^[\d-]{10} [\d:]{8})\.?0*(\+00)?$/, "")
      .replace(/(?<=:\d\d\.\d*[1-9])0+$/, "");
  };
  return rows
    .map((row) =>
      JSON.stringify(
        Object.entries(row)
          .map(([name, value]) => [name, text(value)])
          .sort(),
      ),
    )
    .sort();
}

async function postgresRows({ query }: PostgresClient, table: string) {
  const columns = await query(
    "SELECT column_name AS name, data_type AS type FROM information_schema.columns WHERE table_name = $1",
    [table],
  );
  const forms: Record<string, string> = {
    bytea: "upper(encode(@, 'hex'))",
    boolean: "@::int",
    ARRAY: "to_json(@)",
  };
  const list = columns.map(
    ({ name, type }) => `${(forms[type!] ?? "@").replace("@", `"${name}"`)} AS "${name}"`,
  );
  return query(`SELECT ${list.join()} FROM ONLY "${table}"`);
}

async function expectSame(table: string, client: PostgresClient, [query, database]: [Query, string]) {
  const [one, other] = [
    lines(await postgresRows(client, table)),
    lines(await contents(query, database, table)),
  ];
  const differing = one.flatMap((line, place) => (line === other[place] ? [] : [[line, other[place]]]));
  expect([one.length, differing[0]], table).toEqual([other.length, undefined]);
  expect(one.length, table).toBeGreaterThan(1);
}

describe.runIf(DATA)("Sakila", () => {
  test("each arrives equal in the other kind of database, under random writes and ALTERs", async () => {
    const [name, copyName] = [Scene.newName(), Scene.newName()];
    const connection = await mysql.connect();
    const query = queryOn(connection);
    onTestFinished(async () => {
      await query(`DROP DATABASE ${name}; DROP DATABASE ${copyName}`).finally(() => connection.destroy());
    });
    const [source, copy] = [await postgres.createDatabase("sakila"), await postgres.createDatabase("copy")];
    await Promise.all([loadMysqlSakila(query, name), loadPostgresSakila(source.query)]);
    const rowbridge = await start({
      "to-postgres": [mysql.url, postgres.url("copy"), [{ from: `${name}.*` }]],
      "to-mysql": [postgres.url("sakila"), `${mysql.url}/${copyName}`, [{ from: "public.*" }]],
    });
    const writes = [
      new SakilaWrites("mysql", { cascades: true }),
      new SakilaWrites("postgres", { cascades: true }),
    ];
    writes[0]!.start(query, 20);
    writes[1]!.start(source.query, 20);
    await Promise.all(writes.map((one) => one.stop()));
    await rowbridge.waitForCaughtUp();
    for (const table of sakilaTables("mysql"))
      await untilEqual(rowbridge, () => expectSame(table, copy, [query, name]));
    for (const table of sakilaTables("postgres"))
      await untilEqual(rowbridge, () => expectSame(table, source, [query, copyName]));
  }, 180_000);
});

test("PostgreSQL to PostgreSQL keeps types and odd values, with old rows that have only their key, and an audit trail", async () => {
  const [source, copy] = [await postgres.createDatabase("odd"), await postgres.createDatabase("odd_copy")];
  await source.query(`CREATE TYPE mood AS ENUM ('glad', 'sad');
    CREATE TABLE t (id int PRIMARY KEY, mail text UNIQUE, list int[], n numeric, f float8, at timestamptz, span interval,
      m mood, doc jsonb, raw bytea, pad char(4), flags bit(3), yes boolean, body text);
    ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
    CREATE TABLE logged (id int PRIMARY KEY, v int); ALTER TABLE logged REPLICA IDENTITY FULL`);
  const insert = (id: number) =>
    `INSERT INTO t VALUES (${id}, 'm${id}', '[2:3]={1,NULL}', 'NaN', '-Infinity', '0044-03-15 BC', '1 month 25:00', 'sad',
       '{"a": 1.10}', '\\x00ff', 'a', '101', true, repeat('x', 10000))`;
  await source.query(`${insert(1)}; ${insert(2)}`);
  const rules = [
    { from: "public.t" },
    { from: "public.t", table: { name: "strict", mode: "insert" } },
    { from: "public.logged", audit: {} },
  ];
  const rowbridge = await start({ mirror: [postgres.url("odd"), postgres.url("odd_copy"), rules] });
  await rowbridge.waitForCaughtUp();
  await source.query(`${insert(3)}; UPDATE t SET mail = NULL WHERE id = 1; UPDATE t SET mail = 'm1', id = 4 WHERE id = 2;
    DELETE FROM t WHERE id = 3; INSERT INTO logged VALUES (1, 1); UPDATE logged SET v = 2`);
  await source.query(
    "ALTER TABLE t ALTER list TYPE bigint[], ADD tags text[]; UPDATE t SET list = '{9999999999}', tags = '{a}' WHERE id = 1",
  );
  for (const table of ["t", "strict"]) {
    await untilEqual(rowbridge, async () => {
      expect(await copy.query(`SELECT * FROM ${table} ORDER BY id`)).toEqual(
        await source.query("SELECT * FROM t ORDER BY id"),
      );
    });
  }
  const types =
    "SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 't'::regclass AND attname <> 'm' ORDER BY attname";
  expect(await copy.query(types)).toEqual(await source.query(types));
  expect((await copy.query("SELECT * FROM logged_audit ORDER BY position")).map(gist)).toEqual([
    ["insert", { id: 1 }, null, { id: 1, v: 1 }],
    ["update", { id: 1 }, { v: 1 }, { v: 2 }],
  ]);
  expect(await history(rowbridge, "mirror", "public.logged", "1")).toHaveLength(2);
}, 120_000);
