import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startSearch, type SearchServer } from "../../tools/servers/search.js";
import { DATA, loadSakila } from "../support/public-data.js";
import { Rowbridge } from "../support/rowbridge.js";
import { Scene, useServers, type Sketch } from "../support/scene.js";
import { expectResult, joined, plain, sketchOf } from "./results.js";

const servers = useServers();
let search: SearchServer;
beforeAll(async () => void (search = await startSearch()));
afterAll(() => search.close());

async function start(scene: Scene, rules: object[], sketch: Sketch = {}): Promise<void> {
  const { connections, pipelines } = scene.file(sketch) as Record<string, object>;
  const pipeline = { source: { connection: "source" }, target: { connection: "search" }, rules };
  scene.rowbridge = await new Rowbridge({
    connections: { ...connections, search: { url: search.url } },
    pipelines: { ...pipelines, [`search-${scene.db.slice(3)}`]: pipeline },
  }).start();
  await scene.rowbridge.waitForCaughtUp();
}

test("E2: a moved tag rebuilds both posts, a chain is filled in any order, and a routed root moves", async () => {
  const scene = await Scene.open(
    servers,
    `CREATE TABLE post (id INT PRIMARY KEY, tenant INT); CREATE TABLE tag (id INT PRIMARY KEY, post_id INT, name TEXT);
     CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b (id INT PRIMARY KEY, a_id INT, c_id INT, v TEXT);
     CREATE TABLE c (id INT PRIMARY KEY, w TEXT);
     INSERT INTO post VALUES (1, 1), (2, 1); INSERT INTO tag VALUES (1, 1, 'red')`,
  );
  const { db } = scene;
  await start(scene, [
    {
      from: `${db}.post`,
      query: `SELECT post.*, JSON_ARRAYAGG(JSON_OBJECT('name', tag.name)) AS tags
              FROM post LEFT JOIN tag ON tag.post_id = post.id GROUP BY post.id`,
      index: { name: `${db}-posts-\${tenant}`, routing: "${tenant}" },
    },
    {
      from: `${db}.a`,
      query: `SELECT a.id, b.v, c.w FROM ${db}.a LEFT JOIN ${db}.b ON b.a_id = a.id LEFT JOIN ${db}.c ON c.id = b.c_id`,
      index: { name: `${db}-chain`, id: "${id}" },
    },
  ]);
  const step = async (sql: string, index: string, documents: object[]) => {
    await scene.source(sql);
    await scene.eventually(async () => {
      const hits = await search.hits(`${db}-${index}`);
      expect(
        hits.sort((a, b) => a._id.localeCompare(b._id)).map(({ _source }) => _source),
        sql,
      ).toEqual(documents);
    });
  };
  const post = (id: number, tenant: number, ...names: string[]) => ({
    id,
    tenant,
    tags: names.map((name) => ({ name })),
  });
  await step("DO 0", "posts-*", [post(1, 1, "red"), post(2, 1)]);
  await step("UPDATE tag SET post_id = 2", "posts-*", [post(1, 1), post(2, 1, "red")]);
  await step("DELETE FROM tag", "posts-*", [post(1, 1), post(2, 1)]);
  await step("UPDATE post SET tenant = 7 WHERE id = 2", "posts-*", [post(1, 1), post(2, 7)]);
  await step("UPDATE post SET tenant = 8 WHERE id = 2; DELETE FROM post WHERE id = 2", "posts-*", [
    post(1, 1),
  ]);

  await step("INSERT INTO c VALUES (3, 'c'); INSERT INTO a VALUES (1)", "chain", [
    { id: 1, v: null, w: null },
  ]);
  await step("INSERT INTO b VALUES (2, 1, 3, 'b')", "chain", [{ id: 1, v: "b", w: "c" }]);
  await step("UPDATE c SET w = 'new'", "chain", [{ id: 1, v: "b", w: "new" }]);
  await step("BEGIN; DELETE FROM c; DELETE FROM b; COMMIT", "chain", [{ id: 1, v: null, w: null }]);
});

test("JSON that a query builds can be searched, and free JSON in or beside it never meets a mapping", async () => {
  const scene = await Scene.open(
    servers,
    `SET sql_mode = ''; CREATE TABLE film (id INT PRIMARY KEY, extra JSON);
     CREATE TABLE actor (id BIGINT UNSIGNED PRIMARY KEY, film_id INT, name TEXT, born DATETIME, fee DECIMAL(5,2), free JSON);
     INSERT INTO film VALUES (1, '{"a":1}'), (2, '{"a":{"b":[]}}'), (3, '7');
     INSERT INTO actor VALUES (18446744073709551615, 1, 'Grace', '1980-02-03 04:05:06', 9.5, '{"a":1}'),
       (18446744073709551614, 2, 'Ed', '0000-00-00', 10.5, '{"a":{"b":2}}'), (3, 2, NULL, NULL, NULL, '"text"')`,
  );
  const index = `${scene.db}-cast`;
  const gathered = (element: string) =>
    `(SELECT JSON_ARRAYAGG(${element} ORDER BY a.id) FROM actor a WHERE a.film_id = f.id)`;
  const members = `'id', a.id, 'name', CONCAT(a.name, ' X'), 'born', a.born, 'pay', JSON_OBJECT('twice', a.fee * 2),
    'free', a.free, 'either', IF(a.id = 3, a.name, a.free), 'spelt', CONCAT(a.free), 'trimmed', TRIM(a.free)`;
  const query = `SELECT f.id, f.extra, ${gathered(`JSON_OBJECT(${members})`)} AS actors,
    COALESCE(${gathered("a.name")}, JSON_ARRAY()) AS names, ${gathered("a.free")} AS frees,
    ${gathered("JSON_OBJECT('a', 1, 'a.b', a.name)")} AS dotted,
    IF(f.id = 1, JSON_OBJECT('a', f.id), f.extra) AS mixed FROM film f`;
  await start(scene, [{ from: `${scene.db}.film`, query, index }]);
  expect(await search.hits(index)).toHaveLength(3);
  const searches = {
    "actors.name:grace": ["1"],
    "actors.id:18446744073709551614": ["2"],
    "actors.born:[1980-01-01 TO 1981-01-01]": ["1"],
    "actors.pay.twice:>20": ["2"],
    "names:ed": ["2"],
    "actors.free.a:1": [],
  };
  for (const [words, ids] of Object.entries(searches)) {
    const path = `${index}/_search?q=${encodeURIComponent(words)}`;
    const { hits } = await search.call<{ hits: { hits: { _id: string }[] } }>("GET", path);
    expect(
      hits.hits.map(({ _id }) => _id),
      words,
    ).toEqual(ids);
  }
});

const FILMS = `
  SELECT f.film_id AS id, f.title, f.rental_rate, f.rating, l.name AS language,
    (SELECT JSON_ARRAYAGG(c.name ORDER BY c.category_id)
     FROM film_category fc JOIN category c USING (category_id) WHERE fc.film_id = f.film_id) AS categories,
    (SELECT JSON_ARRAYAGG(JSON_OBJECT('id', a.actor_id, 'name', CONCAT(a.first_name, ' ', a.last_name)) ORDER BY a.actor_id)
     FROM film_actor fa JOIN actor a ON a.actor_id = fa.actor_id WHERE fa.film_id = f.film_id) AS actors
  FROM film f JOIN language l ON l.language_id = f.language_id`;

const BREAKS_A_KEY = "23000";
const SAKILA_WRITE = fc
  .record({
    kind: fc.nat(1000),
    film: fc.integer({ min: 1, max: 1030 }),
    other: fc.integer({ min: 1, max: 1030 }),
    actor: fc.integer({ min: 1, max: 220 }),
    small: fc.integer({ min: 1, max: 20 }),
  })
  .map(({ kind, film, other, actor, small }) => {
    const language = 1 + (small % 8);
    const writes = [
      `INSERT INTO film (film_id, title, language_id) VALUES (${1000 + small}, 'NEW 茶', ${language})`,
      `UPDATE film SET title = 'T${other}', language_id = ${language} WHERE film_id = ${film}`,
      `UPDATE film SET film_id = ${other + 2000} WHERE film_id = ${film}`,
      ["inventory", "film_actor", "film_category", "film"]
        .map((table) => `DELETE FROM ${table} WHERE film_id = ${film}`)
        .join(";"),
      `INSERT INTO language (language_id, name) VALUES (${language}, 'L${other}')`,
      `UPDATE language SET name = 'L${other}' WHERE language_id = ${language}`,
      `UPDATE language SET language_id = ${1 + (other % 8)} WHERE language_id = ${language}`,
      `DELETE FROM language WHERE language_id = ${language}`,
      `INSERT INTO category (category_id, name) VALUES (${small}, 'C${other}')`,
      `UPDATE category SET name = 'C${other}' WHERE category_id = ${small}`,
      `UPDATE category SET category_id = ${1 + (other % 20)} WHERE category_id = ${small}`,
      `DELETE FROM film_category WHERE category_id = ${small} AND ${other} < 200; DELETE FROM category WHERE category_id = ${small}`,
      `INSERT INTO actor (actor_id, first_name, last_name) VALUES (${actor}, 'A', 'O''${other}')`,
      `UPDATE actor SET last_name = 'N${other}' WHERE actor_id = ${actor}`,
      `UPDATE actor SET actor_id = ${200 + small} WHERE actor_id = ${actor}`,
      `DELETE FROM film_actor WHERE actor_id = ${actor}; DELETE FROM actor WHERE actor_id = ${actor}`,
      `INSERT INTO film_actor (actor_id, film_id) VALUES (${actor}, ${film})`,
      `UPDATE film_actor SET film_id = ${other} WHERE film_id = ${film} ORDER BY actor_id LIMIT 2`,
      `DELETE FROM film_actor WHERE film_id = ${film}`,
      `INSERT INTO film_category (film_id, category_id) VALUES (${film}, ${small})`,
      `UPDATE film_category SET category_id = ${small}, film_id = ${other} WHERE film_id = ${film}`,
      `DELETE FROM film_category WHERE film_id = ${film}`,
    ];
    return writes[kind % writes.length]!;
  });

test.runIf(DATA)(
  "Sakila's films stay equal to their query in all three targets, under random writes to six tables",
  async () => {
    const scene = await Scene.open(servers);
    await loadSakila(scene.source, scene.db);
    const index = `${scene.db}-films`;
    const sketch = sketchOf([joined(scene, "films", { root: "film", query: FILMS })]);
    await start(scene, [{ from: `${scene.db}.film`, query: FILMS, index }], sketch);
    const expected = FILMS.replaceAll("(SELECT", "IFNULL((SELECT").replaceAll(
      "f.film_id) AS",
      "f.film_id), '[]') AS",
    );
    for (let seed = 0; seed < 12; seed++) {
      // A renamed language refreshes nearly every film, which would hide a miss, so most rounds are short.
      const isLong = seed % 6 === 5;
      const restarted = isLong ? sleep(100).then(() => scene.rowbridge.restart()) : undefined;
      for (const sql of fc.sample(SAKILA_WRITE, { seed, numRuns: isLong ? 300 : 10, unbiased: true }))
        await scene.source(sql).catch(({ sqlState }) => expect(sqlState, sql).toBe(BREAKS_A_KEY));
      await restarted;
      await expectResult(scene, "films", expected);
      await scene.eventually(async () => {
        expect(plain(Object.values(await search.documents(index)))).toEqual(
          plain(await scene.source(expected)),
        );
      });
    }
    expect((await scene.target("SELECT id FROM films WHERE JSON_LENGTH(actors) > 0")).length).toBeGreaterThan(
      800,
    );
  },
);
