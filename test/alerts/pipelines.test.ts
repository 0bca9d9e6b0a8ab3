import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { Cluster } from "../../tools/servers/cluster.js";
import { startMysql } from "../../tools/servers/mysql.js";
import { startZooKeeper } from "../../tools/servers/zookeeper.js";
import { listenForHooks, listenForMail } from "../support/alert-listeners.js";
import { Rowbridge } from "../support/rowbridge.js";
import { eventually, proxyTo, Scene } from "../support/scene.js";
import { queryOn } from "../support/tables.js";

const MARK = "Planted7Secret";
const QUICK = { after: "1s", interval: "1s" };
let mysql, zookeeper;

beforeAll(async () => void ([mysql, zookeeper] = await Promise.all([startMysql(), startZooKeeper()])));
afterAll(() => Promise.all([mysql?.close(), zookeeper?.close()]));

/** A pipeline for each name, from a table of that name to a copy whose column is too narrow for a long title. */
async function narrowCopies(pipelines: Record<string, object>) {
  const db = Scene.newName();
  const connection = await mysql.connect();
  onTestFinished(() => connection.destroy());
  const sql = queryOn(connection);
  await sql(`CREATE DATABASE ${db}; CREATE DATABASE ${db}_copy; USE ${db}`);
  const file = {
    connections: { shop: { url: mysql.url }, copy: { url: `${mysql.url}/${db}_copy` } },
    pipelines: {},
  };
  for (const [id, more] of Object.entries(pipelines)) {
    await sql(`CREATE TABLE ${id} (id INT PRIMARY KEY, title VARCHAR(99));
               CREATE TABLE ${db}_copy.${id} (id INT PRIMARY KEY, title VARCHAR(5))`);
    const ends = { source: { connection: "shop" }, target: { connection: "copy" } };
    file.pipelines[id] = { ...ends, rules: [{ from: `${db}.${id}` }], ...more };
  }
  return {
    file,
    overflow: (id) => sql(`INSERT INTO ${id} VALUES (41, 'far too long')`),
    widen: (id) => sql(`ALTER TABLE ${db}_copy.${id} MODIFY title VARCHAR(99)`),
  };
}

test("S8: under run, stops, parked rows and outages are told with their recoveries, past a dead channel", async () => {
  const { file, overflow, widen } = await narrowCopies({
    a: {},
    b: { on_error: "park" },
    c: { source: { connection: "far" } },
  });
  const [hook, dead, mailbox] = [
    await listenForHooks(),
    await listenForHooks((reply) => reply.writeHead(503).end(MARK)),
    await listenForMail(),
  ];
  const proxy = await proxyTo(mysql.url);
  const rowbridge = new Rowbridge({ ...file, connections: { ...file.connections, far: { url: proxy.url } } });
  onTestFinished(() => rowbridge.kill());
  await (await rowbridge.start()).waitForCaughtUp();
  await rowbridge.reload({
    ...file,
    connections: { ...file.connections, far: { url: proxy.url } },
    alerts: {
      hook: { ...QUICK, kind: "webhook", url: `${hook.url}/${MARK}`, secret: MARK },
      dead: { ...QUICK, kind: "slack", url: `${dead.url}/${MARK}` },
      mail: {
        ...QUICK,
        kind: "email",
        url: `smtp://${mailbox.address}`,
        from: "r@example.com",
        to: "o@example.com",
        pipelines: "a",
        events: "stopped",
      },
    },
  });

  proxy.refusing = true;
  proxy.cut();
  await overflow("a");
  await overflow("b");
  // On a busy machine, a restart can take long enough to count as silence.
  const events = () => hook.events().filter((one) => !one.startsWith("a silent"));
  const troubles = ["a stopped", "b parked", "c silent"];
  await eventually(async () => expect(events().sort()).toEqual(troubles.map((one) => `${one} firing`)));
  await eventually(async () => expect(mailbox.mails[0].body).toMatch(/^pipeline a stopped: .*"title"/));

  proxy.refusing = false;
  await widen("a");
  const outcomes = await Promise.all(
    [
      ["resume", "a"],
      ["parked", "b", "--purge"],
      ["status"],
      ["test-alert", "dead"],
      ["test-alert", "hook"],
      ["export"],
    ].map((args) => rowbridge.command(...args)),
  );
  expect(outcomes.map(({ code }) => code)).toEqual([0, 0, 0, 3, 0, 0]);
  expect(outcomes[2].stdout).toMatch(/^dead .* the webhook answered with HTTP status 503$/m);
  expect(outcomes[5].stdout).toContain("url: ${env:HOOK_ALERT_URL}");
  await eventually(async () =>
    expect(events().slice(3).sort()).toEqual([...troubles.map((one) => `${one} recovered`), "test notice"]),
  );
  await eventually(async () =>
    expect(mailbox.mails.map(({ headers }) => /Subject: (.*)/.exec(headers)[1])).toEqual([
      "Rowbridge: pipeline a stopped",
      "Rowbridge: pipeline a recovered",
    ]),
  );
  expect(await rowbridge.terminate()).toBe(0);
  expect(rowbridge.output).toMatch(/"alert":"dead".*status 503.*an alert was not sent/);
  const stored = readdirSync(rowbridge.dataFolder).map((name) =>
    readFileSync(join(rowbridge.dataFolder, name), "latin1"),
  );
  for (const text of [rowbridge.output, JSON.stringify(outcomes), ...stored])
    expect(text).not.toContain(MARK);
});

test("--until-caught-up tells of a stop before it exits, once, and a later run of the recovery", async () => {
  const { file, overflow, widen } = await narrowCopies({ a: {} });
  const hook = await listenForHooks();
  const rowbridge = new Rowbridge({ ...file, alerts: { hook: { kind: "webhook", url: hook.url } } });
  await overflow("a");
  for (let turn = 0; turn < 2; turn++) {
    expect([(await rowbridge.runUntilCaughtUp()).code, hook.events()]).toEqual([1, ["a stopped firing"]]);
  }
  await widen("a");
  expect([(await rowbridge.runUntilCaughtUp()).code, hook.events().slice(1)]).toEqual([
    0,
    ["a stopped recovered"],
  ]);
});

test("R4: in a cluster one coordinator sends, and the next repeats nothing and loses no recovery", async () => {
  const { file, overflow, widen } = await narrowCopies({ a: {} });
  const [hook, other] = [await listenForHooks(), await listenForHooks()];
  const store = `${mysql.url}/${Scene.newName()}`;
  const cluster = new Cluster({
    zookeeper: zookeeper.address,
    store,
    env: { ROWBRIDGE_SESSION_TIMEOUT: "30s" },
  });
  onTestFinished(() => cluster.close());
  await cluster.start({ coordinators: 2 });
  await cluster.apply(file);
  await cluster.settled();
  await cluster.apply({
    ...file,
    alerts: {
      hook: { ...QUICK, kind: "webhook", url: hook.url, events: ["stopped", "leader"] },
      other: { ...QUICK, kind: "webhook", url: other.url, events: "silent" },
    },
  });
  await overflow("a");
  await cluster.waitFor(({ alerts }) => alerts[0].last_sent);

  await (await cluster.leader()).stop("SIGTERM");
  await widen("a");
  await cluster.config.resumePipeline({ name: "namespaces/default/pipelines/a" });
  const told = ["a stopped firing", "leader notice", "a stopped recovered"];
  await eventually(async () => expect(hook.events()).toEqual(told));

  await cluster.waitFor(({ alerts }) => alerts[1].firing.length + alerts[1].waiting === 0);
  await cluster.named("config-1").stop();
  await cluster.named("worker-1").stop();
  await eventually(async () => expect(other.events().at(-1)).toBe("a silent firing"));
  expect(hook.events()).toEqual(told);
});
