import { describe, expect, test } from "vitest";
import { MAIN_FLAVORS } from "../../tools/servers/mysql.js";
import { DATA, loadSakila, SAKILA_COUNTS } from "../support/public-data.js";
import { Scene, useServers } from "../support/scene.js";

describe.runIf(DATA).each(MAIN_FLAVORS)("Sakila on %s", (flavor) => {
  const servers = useServers(flavor);

  test("it arrives equal, loaded before the start and again during the stream", async () => {
    const scene = await Scene.open(servers);
    const expectEqual = async () => {
      for (const [table, count] of Object.entries(SAKILA_COUNTS)) {
        await scene.expectMirrored(table);
        expect(await scene.redis.keys(`${scene.db}:${table}:*`), table).toHaveLength(count);
      }
      expect(await scene.target("SELECT SUM(amount) AS total FROM payment")).toEqual([{ total: "67416.51" }]);
    };
    const rules = [{ from: `${scene.db}.*` }];
    await loadSakila(scene.source, scene.db);
    const rowbridge = await scene.start({ mirror: rules, cache: rules });
    await expectEqual();
    const copied = await scene.cachedText("film");

    await scene.source(
      "INSERT INTO actor (first_name, last_name) VALUES ('GONE', 'SOON'); DELETE FROM payment",
    );
    await scene.expectMirrored("payment");
    await loadSakila(scene.source, scene.db);
    await scene.expectMirrored("store");
    expect(await rowbridge.terminate()).toBe(0);
    await scene.catchUp();
    await expectEqual();
    expect(await scene.cachedText("film")).toEqual(copied);
  }, 300_000);
});
