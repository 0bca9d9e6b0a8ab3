import { describe, expect, test } from "vitest";
import { IndexMode, OnDelete } from "../../lib/gen/rowbridge/config/v1/resources.js";
import { JsonText } from "../../services/sink-writer/rows/value.js";
import type { Hit } from "../../tools/servers/search.js";
import type { SearchSetup } from "./search-setup.js";
import { INTEGER, TestTable, TEXT, uniqueName } from "../../plugin/testing/test-lane.js";

const assignments = (entries: Record<string, string>) =>
  Object.entries(entries).map(([name, value]) => ({ name, value }));

/** What needs neither scripts nor joins. */
export function describeDocuments(search: SearchSetup): void {
  describe("documents", () => {
    test("E3: composite ids stay apart, and a changed routing leaves one copy", async () => {
      const table = new TestTable({ a: INTEGER, b: INTEGER, tenant: TEXT });
      await search.server.call("PUT", table.name, { settings: { number_of_shards: 3 } });
      const lane = await search.start([[table, { key: ["a", "b"], index: { routing: "${tenant}" } }]]);
      const places = async () =>
        (await search.server.hits(table.name)).map((hit) => `${hit._id}@${hit._routing}`).sort();
      await lane.commit([table.insert([1, 23, "t0"]), table.insert([12, 3, "t0"])]);
      // Among five values, some share a shard and some don't.
      for (let step = 1; step < 5; step++) {
        await lane.commit([table.update([1, 23, `t${step - 1}`], [1, 23, `t${step}`])]);
        expect(await places()).toEqual(["12:3@t0", `1:23@t${step}`]);
      }
      await lane.commit([table.delete([1, 23, "t4"])]);
      expect(await places()).toEqual(["12:3@t0"]);
      lane.nextGeneration();
      await lane.sweep();
      expect(await places()).toEqual([]);
    });

    test("a row's text stays text in an id, and names no index but its rule's", async () => {
      const table = new TestTable({ a: TEXT, b: TEXT, part: TEXT });
      const lane = await search.start([
        [table, { key: ["a", "b"], index: { name: `${table.name}-\${part}` } }],
      ]);
      const odd = '"}}\n{"delete":{}}\n\\é😀/?#';
      const good = [
        ["p:q", "r", "x"],
        ["p", "q:r", "x"],
        [odd, "", "é%2f"],
      ];
      const bad = [..."*,/ \nA"].map((part) => ["a", "b", part]);
      lane.parks = true;
      await lane.commit([...good, ...bad, ["a", "b", null], ["a", "é".repeat(256), "x"]].map(table.insert));
      const hits = await search.server.hits(`${table.name}-*`);
      expect(hits.map(({ _source }) => Object.values(_source)).sort()).toEqual(good.sort());
      expect(lane.rejected.map(({ message }) => message)).toEqual([
        ...bad.map(() => expect.stringContaining("its index would be")),
        "its index name is made from a NULL",
        "its id has 514 bytes, and must have 1 to 512",
      ]);
      await lane.commit([...good.map(table.delete), table.update(bad[0]!, ["a", "b", "x"])]);
      expect(Object.keys(await search.server.documents(`${table.name}-*`))).toEqual(["a:b"]);
    });

    test("a row moves between dated indexes, and a sweep spares a copy under a like name", async () => {
      const table = new TestTable();
      const { name } = table;
      const lane = await search.start([[table, { index: { name: `${name}-\${v}` } }]]);
      const places = async () =>
        (await search.server.hits(`${name}-*`))
          .map((hit) => `${hit._index.slice(name.length)}/${hit._id}`)
          .sort();
      await lane.commit([
        table.insert([1, 2025, "a"]),
        table.insert([2, 2025, "b"]),
        table.delete([3, 1999, "c"]),
      ]);
      await lane.commit([table.update([1, 2025, "a"], [1, 2026, "a"])]);
      expect(await places()).toEqual(["-2025/2", "-2026/1"]);
      await expect(search.server.call("GET", `${name}-1999`)).rejects.toThrow("404");

      const reply = await fetch(`http://127.0.0.1:${search.server.port}/${name}-2025/_doc/2`, {
        headers: search.server.headers,
      });
      const version = /"_version":(\d+)/.exec(await reply.text())![1];
      await search.server.call("PUT", `${name}-backup/_doc/2?version_type=external&version=${version}`, {
        id: 2,
      });
      lane.nextGeneration();
      await lane.sweep();
      expect(await places()).toEqual(["-backup/2"]);
    });

    test("B10: fields are converted and skipped, and can be searched as their types", async () => {
      const texts = {
        year: TEXT,
        price: TEXT,
        day: TEXT,
        tags: TEXT,
        sizes: TEXT,
        actors: TEXT,
        secret: TEXT,
      };
      const table = new TestTable({
        id: { ...INTEGER, unsigned: true } as typeof INTEGER,
        ...texts,
        any: { kind: "json" },
      });
      const fields = assignments({
        year: "int",
        price: "decimal",
        day: "date",
        tags: "array by |",
        sizes: "array of int by .",
        actors: "json",
      });
      const lane = await search.start([
        [table, { index: { fields, skip: ["secret"], zone: "Asia/Shanghai" } }],
      ]);
      const row = [
        2n ** 64n - 1n,
        "2024",
        "9.50",
        "2024/12/30 10:00",
        "a|b c",
        "1.20",
        '[{"name":"Ann"}]',
        "s",
      ];
      const anything = ['[{"a":1},{"a":{"b":"c"}}]', '"text"', "[1,[true]]"];
      await lane.commit([
        table.insert([...row, null]),
        ...anything.map((json, id) =>
          table.insert([id, ...Object.keys(texts).map(() => ""), new JsonText(json)]),
        ),
      ]);
      const documents = await search.server.documents(table.name);
      expect(documents["18446744073709551615"]).toEqual({
        ...{ id: "18446744073709551615", year: 2024, price: "9.50", day: "2024-12-30T02:00:00Z" },
        ...{ tags: ["a", "b c"], sizes: [1, 20], actors: [{ name: "Ann" }], any: null },
      });
      expect(anything.map((_, id) => JSON.stringify(documents[id]!.any))).toEqual(anything);
      const filter = [
        { range: { price: { lt: 10 } } },
        { range: { day: { gte: "2024-12-30", lt: "2025-01-01" } } },
        { match: { "actors.name": "ann" } },
        { term: { id: "18446744073709551615" } },
      ];
      expect(
        await search.server.call("POST", `${table.name}/_count`, { query: { bool: { filter } } }),
      ).toMatchObject({ count: 1 });
      await expect(lane.commit([table.insert([9, "1.5"])])).rejects.toThrow('column "year" holds "1.5"');
    });

    test("an index template's fields win, and an alias is written through", async () => {
      const table = new TestTable();
      const { name } = table;
      const template = { mappings: { properties: { note: { type: "keyword" } } } };
      await search.server.call("PUT", `_index_template/${name}`, { index_patterns: [`${name}*`], template });
      await search.start([[table, {}]]);
      expect(await search.server.call("GET", name)).toMatchObject({
        [name]: {
          mappings: { properties: { note: { type: "keyword" }, v: { type: "long" } } },
          settings: { index: { gc_deletes: "10m" } },
        },
      });
      const alias = uniqueName("alias");
      await search.server.call("PUT", `${name}/_alias/${alias}`);
      const lane = await search.start([[table, { index: { name: alias } }]]);
      await lane.commit([table.insert([1, 1, "a"]), table.insert([2, 2, "b"])]);
      lane.nextGeneration();
      await lane.commit([table.copy([2, 2, "b"])]);
      await lane.sweep();
      expect(await search.server.documents(name)).toEqual({ 2: { id: 2, v: 2, note: "b" } });
    });

    test("lanes write one document in turn, whichever has the higher epoch, and it is the last one's to sweep", async () => {
      const table = new TestTable();
      const [low, high] = [
        await search.start([[table, {}]]),
        await search.open({ lane: "default/high" + table.name }),
      ];
      const { epoch } = await high.start([[table, {}]], { heldEpoch: 2 ** 30 });
      expect(epoch).toBeGreaterThan(2 ** 30);
      const notes = async () =>
        Object.values(await search.server.documents(table.name)).map(({ note }) => note);
      await high.commit([table.insert([1, 1, "high"]), table.delete([2, 2, "gone"])]);
      await low.commit([table.insert([1, 1, "low"]), table.insert([2, 2, "low"])]);
      expect(await notes()).toEqual(["low", "low"]);
      await high.commit([table.insert([1, 1, "high"])]);
      const next = await search.start([[table, {}]]);
      next.nextGeneration();
      await next.sweep();
      expect(await notes()).toEqual(["high"]);
    });

    test("a document that no lane wrote is a stray, and outlasts a sweep", async () => {
      const table = new TestTable();
      const lane = await search.start([[table, {}]]);
      await lane.commit([table.insert([1, 1, "a"])]);
      const findStrays = () => lane.target.findStrays!(table.schema, table.route({}));
      expect(await findStrays()).toBeUndefined();
      await search.server.call("PUT", `${table.name}/_doc/theirs`, { id: 7 });
      await search.server.call("POST", `${table.name}/_update/1`, { doc: { v: 2 } });
      expect(await findStrays()).toBe(`the index ${table.name}`);
      lane.nextGeneration();
      await lane.sweep();
      expect(await search.server.documents(table.name)).toEqual({ theirs: { id: 7 } });
    });
  });
}

export function describeSharedDocuments(search: SearchSetup): void {
  describe("shared documents", () => {
    const patch = (name: string, index = {}) => ({ index: { name, mode: IndexMode.PATCH, ...index } });
    const fieldsOf = async (name: string) =>
      (await search.server.hits(name))
        .map(({ _source }) => ({ ..._source, id: _source.id, _rowbridge: undefined }))
        .sort((a, b) => Number(a.id) - Number(b.id));

    test("each rule owns its fields, clears them when its row goes, and leaves no empty document", async () => {
      const [users, cities] = [
        new TestTable({ id: INTEGER, name: TEXT }),
        new TestTable({ key: INTEGER, id: INTEGER, city: TEXT }),
      ];
      const { name } = users;
      const lane = await search.start([
        [users, patch(name, { onDelete: OnDelete.DELETE })],
        [cities, patch(name, { id: "${id}", skip: ["key"] })],
      ]);
      await lane.commit([
        cities.insert([7, 1, "Oslo"]),
        users.insert([1, "Ann"]),
        users.insert([2, "Bo"]),
        cities.insert([8, null, "Rome"]),
      ]);
      await search.server.call("POST", `${name}/_update/1`, { doc: { theirs: 2 ** 40 } });
      await lane.commit([cities.update([7, 1, "Oslo"], [7, 2, "Oslo"]), cities.insert([9, 3, "Bern"])]);
      expect(await fieldsOf(name)).toEqual([
        { id: 1, name: "Ann", city: null, theirs: 2 ** 40 },
        { id: 2, name: "Bo", city: "Oslo" },
        { id: 3, city: "Bern" },
      ]);
      await lane.commit([
        users.delete([2, "Bo"]),
        cities.delete([7, 2, "Oslo"]),
        cities.delete([9, 3, "Bern"]),
      ]);
      expect(await fieldsOf(name)).toMatchObject([{ id: 1 }]);
    });

    test("a sweep clears only this lane's stale fields, and lanes take turns on one field", async () => {
      const [users, cities] = [
        new TestTable({ id: INTEGER, name: TEXT }),
        new TestTable({ id: INTEGER, city: TEXT }),
      ];
      const { name } = users;
      const [ours, theirs] = [
        await search.start([[cities, patch(name)]]),
        await search.open({ lane: `default/${name}` }),
      ];
      await theirs.start(
        [
          [users, patch(name, { onDelete: OnDelete.DELETE })],
          [cities, patch(name)],
        ],
        { heldEpoch: 2 ** 30 },
      );
      await theirs.commit([users.insert([1, "Ann"]), users.insert([2, "Bo"]), cities.insert([1, "theirs"])]);
      await ours.commit([1, 2, 3].map((id) => cities.insert([id, "ours"])));
      ours.nextGeneration();
      await ours.commit([cities.copy([1, "again"])]);
      await ours.sweep();
      expect(await fieldsOf(name)).toEqual([
        { id: 1, name: "Ann", city: "again" },
        { id: 2, name: "Bo", city: null },
      ]);
      theirs.nextGeneration();
      await theirs.commit([users.copy([2, "Bo"])]);
      await theirs.sweep();
      expect(await fieldsOf(name)).toEqual([{ id: 2, name: "Bo", city: null }]);
    });

    test("children lie with their parents, follow a new one, and can come from another lane", async () => {
      const [orders, items] = [
        new TestTable({ id: INTEGER }),
        new TestTable({ id: INTEGER, order_id: INTEGER }),
      ];
      const { name } = orders;
      await search.server.call("PUT", name, { settings: { number_of_shards: 3 } });
      const parents = await search.start([
        [orders, { index: { name, relation: { field: "family", name: "order" } } }],
      ]);
      await parents.commit([1, 2, 3].map((id) => orders.insert([id])));
      const relation = { field: "family", name: "item", parent: "order", parentId: "${order_id}" };
      const children = await search.start([[items, { index: { name, id: "item:${id}", relation } }]], {
        lane: `default/${name}`,
      });
      const withChildren = async () => {
        await search.server.call("POST", `${name}/_refresh`);
        const query = { has_child: { type: "item", query: { match_all: {} } } };
        const reply = await search.server.call<{ hits: { hits: Hit[] } }>("POST", `${name}/_search`, {
          query,
          sort: ["id"],
        });
        return reply.hits.hits.map((hit) => hit._id);
      };
      await children.commit([items.insert([1, 1]), items.insert([2, 2])]);
      expect(await withChildren()).toEqual(["1", "2"]);
      await children.commit([items.update([1, 1], [1, 3]), items.delete([2, 2])]);
      expect(await withChildren()).toEqual(["3"]);
      expect((await search.server.documents(name))["item:1"]).toEqual({
        id: 1,
        order_id: 3,
        family: { name: "item", parent: "3" },
      });
    });
  });
}
