import { expect } from "vitest";
import { Rowbridge } from "../support/rowbridge.js";
import type { Scene } from "../support/scene.js";

/** A fresh copy through a real queue removes unseen rows, unless another pipeline publishes that table there too. */
export async function expectFreshCopies(scene: Scene, url: string): Promise<void> {
  await scene.source(`CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t SELECT seq, 0 FROM seq_1_to_20;
    CREATE TABLE halves LIKE t; INSERT INTO halves SELECT * FROM t`);
  const topic = { name: `fresh-${scene.db}`, partitions: 2, schema: true };
  const publisher = (table: string, where = "") => ({
    source: { connection: "source" },
    target: { connection: "bus" },
    rules: [{ from: `${scene.db}.${table}`, where, topic }],
  });
  const [whole, odd, even] = ["whole", "odd", "even"].map((name) => `${scene.cache}-${name}`) as string[];
  const { connections } = scene.file({}) as { connections: object };
  const rowbridge = (scene.rowbridge = await new Rowbridge({
    connections: { ...connections, bus: { url } },
    pipelines: {
      [whole]: publisher("t"),
      [odd]: publisher("halves", "id % 2 == 1"),
      [even]: publisher("halves", "id % 2 == 0"),
      [scene.mirror]: {
        source: { connection: "bus", topic: topic.name, format: "debezium-json" },
        target: { connection: "copy" },
        rules: [{ from: `${scene.db}.*` }],
      },
    },
  }).start());
  const expectEqual = () =>
    scene.eventually(async () => {
      for (const select of ["t", "halves"].map((table) => `SELECT * FROM ${table} ORDER BY id`))
        expect(await scene.target(select)).toEqual(await scene.source(select));
    });
  await expectEqual();

  await scene.source(`SET sql_log_bin = 0; DELETE FROM t WHERE id < 9;
    UPDATE halves SET v = 1 WHERE id % 2 = 1; SET sql_log_bin = 1`);
  await Promise.all([whole, odd].map((id) => rowbridge.command("snapshot", id)));
  await expectEqual();
  // These follow any mark in both partitions, and touch none of the even rows.
  await rowbridge.waitForCaughtUp(odd);
  await scene.source("UPDATE halves SET v = 2 WHERE id % 2 = 1");
  await expectEqual();

  await scene.source("TRUNCATE halves");
  const { error } = await rowbridge.waitForState(odd, "stopped");
  expect(error!.message).toContain("was truncated");
  await rowbridge.terminate();
}
