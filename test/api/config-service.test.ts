import { describe, expect, test } from "vitest";
import { pages } from "../../cli/api-client.js";
import { Action } from "../../lib/gen/rowbridge/config/v1/config.js";
import { OnError, State } from "../../lib/gen/rowbridge/config/v1/resources.js";
import { STORES, useConfigServices } from "../support/config-services.js";

// Drafts are not checked against servers, so these tests need none.
const parent = "namespaces/default";
const URL = "mysql://u@127.0.0.1:1";
const draft = (connection = "db") => ({
  source: { connection },
  target: { connection },
  rules: [{ from: ["a.b"] }],
  state: State.DRAFT,
});

describe.each(STORES)("the config service on %s", (store) => {
  const { config } = useConfigServices(store, {
    connections: [{ name: `${parent}/connections/db`, url: URL }],
  });
  const createPipeline = (pipelineId, pipeline = draft()) =>
    config.createPipeline({ parent, pipelineId, pipeline });
  const createConnection = (connectionId, url) =>
    config.createConnection({ parent, connectionId, connection: { url } });
  const failure = (call) =>
    call.then(
      () => expect.fail("it was accepted"),
      (error) => error,
    );

  test("a pipeline is created, read, updated under its etag, and deleted", async () => {
    const created = await createPipeline("life", { ...draft(), paused: true });
    const { name, etag } = created;
    expect(created).toMatchObject({ name: `${parent}/pipelines/life`, paused: false });
    expect(await config.getPipeline({ name })).toEqual(created);
    expect(await failure(createPipeline("life"))).toMatchObject({ code: "already-exists" });
    expect((await config.updatePipeline({ pipeline: created })).etag).toBe(etag);

    const pipeline = { name, etag, onError: OnError.PARK, state: State.PUBLISHED };
    const updated = await config.updatePipeline({ pipeline, updateMask: ["on_error"] });
    expect(updated).toMatchObject({ onError: OnError.PARK, state: State.DRAFT, rules: created.rules });
    expect(await failure(config.updatePipeline({ pipeline }))).toMatchObject({
      code: "conflict",
      remedy: expect.stringContaining("etag"),
    });
    expect(await failure(config.deletePipeline({ name, etag }))).toMatchObject({ code: "conflict" });
    await config.deletePipeline({ name, etag: updated.etag });
    expect(await failure(config.getPipeline({ name }))).toMatchObject({ code: "not-found" });
  });

  test("of many updates under one etag, one wins", async () => {
    const { name, etag } = await createPipeline("race");
    const update = (table) =>
      config.updatePipeline({ pipeline: { name, etag, rules: [{ from: [`a.${table}`] }] } });
    const results = await Promise.allSettled([..."cdefg"].map(update));
    expect(results.filter(({ status }) => status === "fulfilled")).toHaveLength(1);
  });

  test("validate_only stores nothing", async () => {
    const { name } = await config.createPipeline({
      parent,
      pipelineId: "dry",
      pipeline: draft(),
      validateOnly: true,
    });
    expect(await failure(config.getPipeline({ name }))).toMatchObject({ code: "not-found" });
  });

  test("a connection in use can't be deleted", async () => {
    const { name } = await createConnection("used", URL);
    const user = await createPipeline("user", draft("used"));
    expect((await failure(config.deleteConnection({ name }))).message).toBe(
      "connection used is in use by pipeline user",
    );
    await config.deletePipeline(user);
    await config.deleteConnection({ name });
  });

  test("a password stays with its URL, and never follows a change of host", async () => {
    const connection = await createConnection("secret", "mysqls://u:pw@127.0.0.1:1");
    expect(connection).toMatchObject({ url: "mysqls://u@127.0.0.1:1", hasPassword: true });
    const update = (fields) => config.updateConnection({ connection: { name: connection.name, ...fields } });
    expect(await update({ url: connection.url, tls: { anyHost: true } })).toMatchObject({
      hasPassword: true,
    });
    expect(await update({ url: "mysqls://u@127.0.0.1:2" })).toMatchObject({ hasPassword: false });
  });

  test.each([
    ["connection.url", "only in a file", () => createConnection("a", "mysql://u:${env:HOME}@127.0.0.1:1")],
    ["connection.url", "may name only a path", () => createConnection("a", "file:///etc/hostname")],
    ["connection_id", "a name is", () => createConnection("a/b", URL)],
    ["pipeline.source.connection", 'did you mean "db"', () => createPipeline("a", draft("dbs"))],
    ["pipeline", "99", () => createPipeline("a", { ...draft(), onError: 99 })],
    [
      "update_mask",
      "can't be updated",
      () =>
        config.updateConnection({ connection: { name: `${parent}/connections/db` }, updateMask: ["etag"] }),
    ],
    ["pipeline.cluster", 'no cluster "eu"', () => createPipeline("a", { ...draft(), cluster: "eu" })],
    ["pipeline.instances", "from 1 to", () => createPipeline("a", { ...draft(), instances: -1 })],
    ["pipeline.checkpoint", "namespace/pipeline", () => createPipeline("a", { ...draft(), checkpoint: "x" })],
    [
      "pipeline",
      "at most 1 MiB",
      () => createPipeline("a", { ...draft(), rules: [{ where: "1".repeat(2 ** 20) }] }),
    ],
    ["filter", 'did you mean "state"', () => config.listPipelines({ parent, filter: "stat = draft" })],
    ["filter", 'at "name = a OR', () => config.listPipelines({ parent, filter: "name = a OR name = b" })],
    [
      "pipelines[0].name",
      "not in",
      () => config.apply({ parent, pipelines: [{ ...draft(), name: "namespaces/other/pipelines/a" }] }),
    ],
    ["page_token", "earlier reply", () => config.listPipelines({ parent, pageToken: "x" })],
    ["parent", "expected namespaces/ID", () => config.listPipelines({})],
  ])("an error names the field %s: %s", async (field, message, call) => {
    const { code, findings } = await failure(call());
    expect(code).toBe("invalid-input");
    expect(findings[0]).toEqual({ field, message: expect.stringContaining(message) });
  });

  test("pages skip nothing while earlier entries are deleted", async () => {
    const names = Array.from({ length: 7 }, (_, index) => `${parent}/connections/page-${index}`);
    await config.apply({ parent, connections: names.map((name) => ({ name, url: URL })) });
    const seen = [];
    for await (const page of pages((pageToken) =>
      config.listConnections({ parent, pageSize: 2, pageToken }),
    )) {
      expect(page.connections.length).toBeLessThanOrEqual(2);
      for (const { name } of page.connections.filter(({ name }) => names.includes(name))) {
        seen.push(name);
        await config.deleteConnection({ name });
      }
    }
    expect(seen).toEqual(names);
  });

  test("Apply is all or nothing, and an owner's resources go when they are left out", async () => {
    const connections = [{ name: `${parent}/connections/owned`, url: URL }];
    const good = { ...draft("owned"), name: `${parent}/pipelines/owned` };
    const bad = { ...draft("none"), name: `${parent}/pipelines/bad` };
    const { findings } = await failure(config.apply({ parent, connections, pipelines: [good, bad] }));
    expect(findings.map(({ field }) => field)).toEqual([
      "pipelines[1].source.connection",
      "pipelines[1].target.connection",
    ]);
    expect(await failure(config.getConnection(connections[0]))).toMatchObject({ code: "not-found" });

    await config.apply({ parent, connections, pipelines: [good], owner: "me" });
    await createPipeline("borrower", draft("owned"));
    const { changes, warnings } = await config.apply({ parent, owner: "me" });
    expect(changes).toEqual([{ name: good.name, action: Action.DELETE, fields: [] }]);
    expect(warnings[0].message).toBe("connection owned stays, because pipeline borrower uses it");
  });

  test("pause, resume and snapshot reach a watch, and outlast an update", async () => {
    const { name } = await createPipeline("watched");
    const end = new AbortController();
    const watch = config.watch({ parent }, { signal: end.signal })[Symbol.asyncIterator]();
    const next = async () => (await watch.next()).value.pipelines.find((pipeline) => pipeline.name === name);
    expect(await next()).toMatchObject({ paused: false });
    await config.resumePipeline({ name });
    expect(await next()).toMatchObject({ resumes: 1 });
    await config.pausePipeline({ name });
    expect(await next()).toMatchObject({ paused: true });
    await watch.return();
    end.abort();

    const [first] = (await config.snapshotPipeline({ name, table: "a.b" })).snapshots;
    await config.snapshotPipeline({ name });
    await config.snapshotPipeline({ name, table: "a.b" });
    expect((await failure(config.snapshotPipeline({ name, table: "a.c" }))).message).toContain("no rule");
    const after = await config.updatePipeline({
      pipeline: { ...draft(), name, onError: OnError.PARK },
      updateMask: ["*"],
    });
    expect(after).toMatchObject({ paused: true, resumes: 1, snapshots: [{ table: "" }, { table: "a.b" }] });
    expect(after.snapshots[1].id).not.toBe(first.id);
  });

  test("parked rows are stored once, paged, and outlive their pipeline", async () => {
    const { name } = await createPipeline("parker");
    const rows = [..."abc"].map((id) => ({ id, after: id.repeat(id === "b" ? 6_000_000 : 1) }));
    await config.parkRows({ parent: name, rows: rows.slice(0, 2) });
    await config.parkRows({ parent: name, rows });
    await config.deletePipeline({ name });
    const listed = [];
    for await (const page of pages((pageToken) => config.listParkedRows({ parent: name, pageToken }))) {
      listed.push(...page.parkedRows.map(({ id, after }) => `${id}${after.length}`));
    }
    expect(listed).toEqual(["a1", "b6000000", "c1"]);
  });

  test("names differ by case, and any text comes back as it went", async () => {
    const where = `a == '\\\\' || b == "?\\0" || c == '😀\0 '`;
    for (const id of ["case", "CASE"])
      await createPipeline(id, { ...draft(), rules: [{ from: [`a.${id}`], where }] });
    for (const id of ["case", "CASE"]) {
      expect((await config.getPipeline({ name: `${parent}/pipelines/${id}` })).rules).toMatchObject([
        { from: [`a.${id}`], where },
      ]);
    }
  });

  test("namespaces hold the same names apart, and only an empty one can be deleted", async () => {
    const { name: dev } = await config.createNamespace({ namespaceId: "dev" });
    expect(await failure(config.createNamespace({ namespaceId: "dev" }))).toMatchObject({
      code: "already-exists",
    });
    expect((await failure(config.listPipelines({ parent: "namespaces/dew" }))).message).toBe(
      'there is no namespace "dew"',
    );
    expect(
      (await failure(config.createPipeline({ parent: dev, pipelineId: "p", pipeline: draft() }))).message,
    ).toContain('no connection "db"');
    const own = await config.createConnection({
      parent: dev,
      connectionId: "db",
      connection: { url: `${URL}0` },
    });
    expect((await config.getConnection({ name: `${parent}/connections/db` })).url).toBe(URL);
    expect((await config.listConnections({ parent: dev })).connections).toEqual([own]);
    await config.updateNamespace({ namespace: { name: dev, description: "for trials" } });
    expect((await config.listNamespaces({ filter: "description:TRIAL" })).namespaces).toMatchObject([
      { name: dev },
    ]);

    expect((await failure(config.deleteNamespace({ name: dev }))).message).toBe(
      "namespace dev still holds connection db",
    );
    await config.deleteConnection(own);
    await config.parkRows({ parent: `${dev}/pipelines/gone`, rows: [{ id: "1" }] });
    expect((await failure(config.deleteNamespace({ name: dev }))).message).toContain(
      "parked rows of pipeline gone",
    );
    await config.purgeParkedRows({ parent: `${dev}/pipelines/gone` });
    await config.deleteNamespace({ name: dev, validateOnly: true });
    await config.deleteNamespace({ name: dev });
    await config.createNamespace({ namespaceId: "dev" });
    expect(await failure(config.listRevisions({ parent: own.name }))).toMatchObject({ code: "not-found" });
    expect(await failure(config.deleteNamespace({ name: parent }))).toMatchObject({ code: "conflict" });
  });

  test("a cluster in use, and the default one, can't be deleted", async () => {
    const cluster = await config.createCluster({ parent, clusterId: "eu" });
    const user = await createPipeline("european", { ...draft(), cluster: "eu" });
    expect((await failure(config.deleteCluster(cluster))).message).toBe(
      "cluster eu is in use by pipeline european",
    );
    await config.deletePipeline(user);
    await config.deleteCluster(cluster);
    const { clusters } = await config.listClusters({ parent });
    expect(clusters).toMatchObject([{ name: `${parent}/clusters/default` }]);
    expect((await failure(config.deleteCluster(clusters[0]))).message).toContain("default cluster");
  });

  test("two pipelines can't share a checkpoint", async () => {
    await createPipeline("holder");
    const { findings } = await failure(
      createPipeline("intruder", { ...draft(), checkpoint: "default/holder" }),
    );
    expect(findings).toEqual([
      { field: "pipeline.checkpoint", message: "pipeline holder has the checkpoint default/holder too" },
    ]);
  });

  test("filters choose before paging", async () => {
    for (const id of [1, 2, 3, 4, 5]) {
      await createPipeline(`f-${id}`, {
        ...draft(),
        state: id % 2 ? State.DISABLED : State.DRAFT,
        rules: [{ from: [`a.Table ${id}`] }],
      });
    }
    const ids = async (filter) => {
      const found = [];
      for await (const page of pages((pageToken) =>
        config.listPipelines({ parent, filter, pageSize: 2, pageToken }),
      )) {
        found.push(page.pipelines.map(({ name }) => name.at(-1)).join(""));
      }
      return found;
    };
    expect(await ids("name:f- AND state = disabled")).toEqual(["13", "5"]);
    expect(await ids('rules.from:"table " AND state!=disabled AND target.kind = mysql')).toEqual(["24"]);
  });

  test("revisions tell who changed what, and a rollback brings back even a deleted pipeline", async () => {
    const rules = ["a", "b", "c"].map((table) => ({ from: [`a.${table}`] }));
    const { name } = await createPipeline("history", { ...draft(), rules });
    await config.pausePipeline({ name });
    await config.updatePipeline({ pipeline: { name, rules: [rules[0], rules[2]], onError: OnError.PARK } });
    await config.updatePipeline({ pipeline: { name, rules: [{ ...rules[0], where: "v > 1" }, rules[2]] } });
    await config.deletePipeline({ name });
    expect((await failure(config.rollbackPipeline({ name, revision: 4 }))).message).toContain(
      "deleted the pipeline",
    );
    expect(await failure(config.rollbackPipeline({ name, revision: 9 }))).toMatchObject({
      code: "not-found",
    });
    expect(await config.rollbackPipeline({ name, revision: 1 })).toMatchObject({
      rules,
      onError: OnError.UNSPECIFIED,
    });
    expect(await failure(config.rollbackPipeline({ name, revision: 2, etag: "old" }))).toMatchObject({
      code: "conflict",
    });

    const revisions = [];
    for await (const page of pages((pageToken) =>
      config.listRevisions({ parent: name, pageSize: 2, pageToken }),
    )) {
      revisions.push(...page.revisions);
    }
    expect(revisions.map(({ number, action, author }) => `${number} ${Action[action]} ${author}`)).toEqual(
      ["5 CREATE", "4 DELETE", "3 UPDATE", "2 UPDATE", "1 CREATE"].map((text) => `${text} 作者`),
    );
    expect(revisions[2].differences).toEqual([{ field: "rules[0].where", before: "", after: '"v > 1"' }]);
    expect(revisions[3].differences).toEqual([
      { field: "rules[1]", before: '{"from":["a.b"]}', after: "" },
      { field: "on_error", before: "", after: '"ON_ERROR_PARK"' },
    ]);
  });

  test("a revision shows that a password changed, and only the newest 100 are kept", async () => {
    const { name } = await createConnection("rotated", "mysql://u:pw0@127.0.0.1:1");
    for (let turn = 1; turn <= 101; turn++)
      await config.updateConnection({ connection: { name, url: `mysql://u:pw${turn}@127.0.0.1:1` } });
    const { revisions, nextPageToken } = await config.listRevisions({ parent: name, pageSize: 1000 });
    expect([revisions.length, revisions.at(-1).number, nextPageToken]).toEqual([100, 3, ""]);
    expect(revisions[0].differences).toEqual([{ field: "password", before: "", after: "" }]);
  });
});
