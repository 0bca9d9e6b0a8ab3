import { describe, expect, test } from "vitest";
import { mysqlServer } from "../../tools/servers/mysql.js";
import { redisServer } from "../../tools/servers/redis.js";
import { Rowbridge } from "../support/rowbridge.js";
import { forThisTest, Scene } from "../support/scene.js";
import { expectFreshCopies } from "./fresh-copies.js";
import type { Broker } from "./kafka-setup.js";

export function describePipelines(broker: Broker): void {
  describe("pipelines through Kafka", () => {
    test("a fresh copy removes unseen rows, and none of another publisher's", async () => {
      const [mysql, redis] = await Promise.all([forThisTest(mysqlServer()), forThisTest(redisServer())]);
      await expectFreshCopies(await Scene.open({ source: mysql, target: mysql, redis }), broker.server.url);
    });

    test("MariaDB reaches MariaDB and Redis through a topic, which then gains a partition and is deleted", async () => {
      const [mysql, redis] = await Promise.all([forThisTest(mysqlServer()), forThisTest(redisServer())]);
      const scene = await Scene.open(
        { source: mysql, target: mysql, redis },
        `CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20));
         INSERT INTO t SELECT seq, CONCAT('é', seq) FROM seq_1_to_500`,
      );
      const { admin } = broker.server;
      const [topic, from] = [`${scene.db}.t`, `${scene.db}.t`];
      const source = { connection: "bus", topic: [`${scene.db}.*`], format: "canal-json" };
      const rowbridge = (scene.rowbridge = new Rowbridge({
        connections: {
          shop: { url: mysql.url },
          bus: { url: broker.server.url },
          copy: { url: `${mysql.url}/${scene.copyDb}` },
          redis: { url: redis.url },
        },
        pipelines: {
          publish: {
            source: { connection: "shop" },
            target: { connection: "bus" },
            rules: [{ from, topic: { format: "canal-json", partitions: 3 } }],
          },
          [scene.mirror]: { source, target: { connection: "copy" }, rules: [{ from }] },
          [scene.cache]: {
            source,
            target: { connection: "redis" },
            rules: [{ from, redis: { key: `${scene.db}:t:\${id}` } }],
          },
        },
      }));
      const expectBoth = () =>
        scene.eventually(async () => {
          const rows = await scene.source("SELECT * FROM t ORDER BY id");
          expect(await scene.target("SELECT * FROM t ORDER BY id")).toEqual(rows);
          expect(await scene.cached()).toEqual(Object.fromEntries(rows.map((row) => [row.id, row])));
        });
      await rowbridge.start();
      await expectBoth();
      await scene.source("UPDATE t SET id = id + 1000 WHERE id <= 100; DELETE FROM t WHERE id % 7 = 0");
      broker.proxy.cut();
      await scene.source("UPDATE t SET v = NULL WHERE id % 3 = 0");
      await expectBoth();
      await scene.eventually(async () => {
        const [stored] = await admin.fetchOffsets({
          groupId: `rowbridge-default-${scene.mirror}`,
          topics: [topic],
        });
        const offsets = (partitions: { offset: string }[]) => partitions.map(({ offset }) => offset).sort();
        expect(stored!.partitions).toHaveLength(3);
        expect(offsets(stored!.partitions)).toEqual(offsets(await admin.fetchTopicOffsets(topic)));
      });

      await admin.createPartitions({ topicPartitions: [{ topic, count: 4 }] });
      const { error } = await rowbridge.waitForState(scene.mirror, "stopped");
      expect(error).toMatchObject({
        message: expect.stringContaining("had 3 partitions and now has 4"),
        remedy: expect.stringContaining(`rowbridge snapshot ${scene.mirror}`),
      });
      await rowbridge.waitForState(scene.cache, "stopped");

      // These changes go with the topic, so the readers get them only from its refill.
      await scene.source("UPDATE t SET v = 'lost with the topic' WHERE id % 5 = 0");
      await scene.eventually(async () => {
        expect((await broker.server.consume(topic)).some(({ value }) => value?.includes("lost with"))).toBe(
          true,
        );
      });
      await admin.deleteTopics({ topics: [topic] });
      await scene.eventually(async () => {
        expect(
          (await admin.fetchTopicMetadata()).topics.find(({ name }) => name === topic)?.partitions,
        ).toHaveLength(3);
      });
      const outcomes = await Promise.all(
        [scene.mirror, scene.cache].map((id) => rowbridge.command("snapshot", id)),
      );
      expect(outcomes).toMatchObject([{ code: 0 }, { code: 0 }]);
      await expectBoth();
      expect(await rowbridge.terminate()).toBe(0);
    });
  });
}
