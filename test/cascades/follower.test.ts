import { expect, onTestFinished, test } from "vitest";
import { openMysqlSource } from "../../services/sink-writer/sources/mysql/mysql-source.js";
import { readValue } from "../../services/sink-writer/rows/value.js";
import type { SourceBatch } from "../../services/sink-writer/lane/source.js";
import { specOf } from "../formats/memory-topics.js";
import { eventually, Scene, useServers } from "../support/scene.js";

const servers = useServers();
const PAIR = `CREATE TABLE p (id INT PRIMARY KEY);
  CREATE TABLE t (id INT PRIMARY KEY, up INT, pad MEDIUMTEXT,
    CONSTRAINT fk FOREIGN KEY (up) REFERENCES p (id) ON DELETE CASCADE ON UPDATE CASCADE);
  INSERT INTO p VALUES (1), (2)`;

/** Reads table t from the source, after the batches of an earlier run if there are any. */
async function follow(scene: Scene, earlier: SourceBatch[] = []) {
  const abort = new AbortController();
  onTestFinished(() => abort.abort());
  const spec = specOf(servers.source.url, { source: {}, rules: [{ from: [`${scene.db}.t`] }] });
  const source = await openMysqlSource(spec, abort.signal);
  const parts = [...new Map(earlier.flatMap((batch) => [...batch.parts]))];
  const stored = new Map(parts.filter((part): part is [string, string] => part[1] !== undefined));
  const batches: SourceBatch[] = [];
  void (async () => {
    for await (const batch of source.read(earlier.at(-1)?.position ?? "", stored)) batches.push(batch);
  })().catch((error) => abort.signal.aborted || Promise.reject(error));
  const catchUp = async () => source.reach(await source.end());
  await catchUp();
  const seen = () => ({
    deleted: batches
      .flatMap(({ changes }) => changes)
      .flatMap(({ kind, before }) => (kind === "delete" ? [Number(readValue(before!, 0))] : [])),
    unseen: batches.flatMap(({ unseen }) => unseen ?? []).map(({ cause }) => cause),
  });
  /** Gives the batches that the SQL led to. */
  const after = async (sql: string) => {
    const first = batches.length;
    await scene.source(sql);
    await catchUp();
    return batches.slice(first);
  };
  return { batches, seen, after, stop: () => abort.abort() };
}

/** Waits until there is a snapshot to follow cascades with. */
async function withView(scene: Scene) {
  const run = await follow(scene);
  await eventually(async () => {
    const batches = await run.after("INSERT INTO p VALUES (99); DELETE FROM p WHERE id = '99'");
    expect(batches.filter(({ unseen }) => unseen)).toEqual([]);
  });
  run.batches.length = 0;
  return run;
}

test("a child whose key is NULL does not belong to the parent named 'null'", async () => {
  const code = "VARCHAR(9) CHARACTER SET latin1";
  const scene = await Scene.open(
    servers,
    `CREATE TABLE p (id ${code} PRIMARY KEY); INSERT INTO p VALUES ('null');
     CREATE TABLE t (id INT PRIMARY KEY, up ${code}, FOREIGN KEY (up) REFERENCES p (id) ON DELETE CASCADE)`,
  );
  const run = await withView(scene);
  await run.after("BEGIN; INSERT INTO t VALUES (1, NULL), (2, 'Null'); DELETE FROM p; COMMIT");
  expect(run.seen()).toEqual({ deleted: [2], unseen: [] });
});

test("a key that is dropped behind a comment deletes no more", async () => {
  const scene = await Scene.open(servers, `${PAIR}; INSERT INTO t VALUES (1, 1, '')`);
  const run = await withView(scene);
  await run.after("/* update the keys */ ALTER TABLE t DROP FOREIGN KEY fk");
  await run.after("DELETE FROM p");
  expect(run.seen()).toEqual({ deleted: [], unseen: [] });
});

test("a batch's size includes the children that were read for it", async () => {
  const scene = await Scene.open(servers, `${PAIR}; INSERT INTO t VALUES (1, 1, REPEAT('x', 1 << 20))`);
  const run = await withView(scene);
  const batches = await run.after("DELETE FROM p");
  expect(batches.find(({ changes }) => changes.length > 0)!.bytes).toBeGreaterThan(1 << 20);
});

test("a batch that changes the same children again and again is bounded", async () => {
  const scene = await Scene.open(
    servers,
    `${PAIR}; INSERT INTO t SELECT seq, 1, REPEAT('x', 1 << 20) FROM seq_1_to_31;
     INSERT INTO t SELECT seq, 1, '' FROM seq_32_to_200`,
  );
  const run = await withView(scene);
  await run.after(`BEGIN; ${"UPDATE p SET id = -id WHERE id IN (1, -1);".repeat(30)} COMMIT`);
  expect(run.seen().unseen).toEqual([expect.stringContaining("more than 32 MiB")]);
});

test("a resume within a transaction misses no parent, though the parent's table was altered since", async () => {
  const scene = await Scene.open(
    servers,
    `${PAIR}; ALTER TABLE p ADD pad TEXT; INSERT INTO p SELECT seq, REPEAT('x', 1000) FROM seq_100_to_2600;
     INSERT INTO t VALUES (1, 2600, '')`,
  );
  const first = await follow(scene);
  const settled = first.batches.length;
  await first.after("DELETE FROM p");
  first.stop();
  const piece = first.batches.findIndex(({ position }, at) => at >= settled && position.includes("applied"));
  expect(piece).toBeGreaterThan(0);
  await scene.source("ALTER TABLE p ADD more INT");
  const second = await follow(scene, first.batches.slice(0, piece + 1));
  expect(second.seen().unseen).not.toEqual([]);
});
