import { expect, test } from "vitest";
import { Cluster } from "../../tools/servers/cluster.js";
import { startZooKeeper } from "../../tools/servers/zookeeper.js";
import { Rowbridge } from "../support/rowbridge.js";
import { forThisTest, Scene, useServers } from "../support/scene.js";
import { expectFreshCopies } from "./fresh-copies.js";

const servers = useServers();
const T = `CREATE TABLE t (id BIGINT PRIMARY KEY, v VARCHAR(20), price DECIMAL(12,2));
  INSERT INTO t SELECT seq, CONCAT('row ', seq), seq / 4 FROM seq_1_to_300`;

function throughStreams(scene: Scene, partitions: number, reader: object = {}): object {
  const [from, format] = [`${scene.db}.t`, "canal-json"];
  const topic = { name: scene.db, format, partitions, max_length: 10 };
  const source = { connection: "redis", topic: `${scene.db}*`, format };
  return {
    ...scene.file({}),
    pipelines: {
      [scene.cache]: {
        source: { connection: "source" },
        target: { connection: "redis" },
        rules: [{ from, topic }],
      },
      [scene.mirror]: { source, target: { connection: "copy" }, rules: [{ from }], ...reader },
    },
  };
}

test("a table goes through three streams to a table, with a key change, a crash and a TRUNCATE", async () => {
  const scene = await Scene.open(servers, T);
  scene.rowbridge = await new Rowbridge(throughStreams(scene, 3)).start();
  await scene.expectMirrored();
  await scene.source(
    "UPDATE t SET id = id + 1000 WHERE id < 50; DELETE FROM t WHERE id % 7 = 0; UPDATE t SET v = NULL WHERE id % 3 = 0",
  );
  await scene.rowbridge.restart();
  await scene.expectMirrored();
  await scene.source("TRUNCATE t; INSERT INTO t SELECT seq, 'after', 1 FROM seq_290_to_320");
  await scene.expectMirrored();
  for (const place of [0, 1, 2]) {
    await scene.eventually(async () => {
      const [group] = (await scene.redis.xinfo("GROUPS", `${scene.db}#${place}`)) as string[][];
      expect([group![1], group!.at(-2), group!.at(-1)]).toEqual([
        `rowbridge-default-${scene.mirror}`,
        "lag",
        "0",
      ]);
    });
  }
});

test("a fresh copy removes unseen rows, and none of another publisher's", async () => {
  await expectFreshCopies(await Scene.open(servers), servers.redis.url);
});

test("two workers share the partitions, and one takes all when the other is killed", async () => {
  const scene = await Scene.open(servers, T);
  const zookeeper = await forThisTest(startZooKeeper());
  const store = `${servers.target.url}/${scene.copyDb}`;
  const cluster = new Cluster({
    zookeeper: zookeeper.address,
    store,
    env: { ROWBRIDGE_SESSION_TIMEOUT: "4s" },
  });
  await (await forThisTest(Promise.resolve(cluster))).start({ workers: 2 });
  await cluster.apply(throughStreams(scene, 4, { instances: 2 }));
  const sharedAs = (workers: string) =>
    cluster.waitFor(({ pipelines }) => {
      const lanes = pipelines.find(({ pipeline }) => pipeline === scene.mirror)?.partitions ?? [];
      return (
        lanes
          .filter(({ state }) => state === "streaming")
          .map(({ worker }) => worker.at(-1))
          .sort()
          .join("") === workers
      );
    });
  await sharedAs("1122");
  await scene.expectMirrored();
  await scene.source("UPDATE t SET price = price + 1");
  await cluster.named("worker-1").stop();
  await scene.source("UPDATE t SET price = price * 2; DELETE FROM t WHERE id % 5 = 0");
  await sharedAs("2222");
  await scene.expectMirrored();
});
