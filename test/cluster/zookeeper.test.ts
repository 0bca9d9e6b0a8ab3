import { pino } from "pino";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { parseZooKeeperAddress } from "../../lib/zookeeper/address.js";
import { Directory, Membership } from "../../lib/zookeeper/registry.js";
import { Session } from "../../lib/zookeeper/session.js";
import { Election } from "../../services/coordinator/election.js";
import { startZooKeeper } from "../../tools/servers/zookeeper.js";
import { eventually, proxyTo } from "../support/scene.js";
import { linkTo, nodesUnder } from "../support/zookeeper.js";

let server;
beforeAll(async () => void (server = await startZooKeeper()));
afterAll(() => server.close());

function session(address, more = {}) {
  const opened = new Session(
    { ...parseZooKeeperAddress(address), sessionMs: 10_000, ...more },
    pino({ level: "silent" }),
  );
  onTestFinished(() => opened.close());
  return opened;
}

async function proxied(root, more) {
  const proxy = await proxyTo(`tcp://${server.address}`);
  return { proxy, own: session(`${new URL(proxy.url).host}${root}`, more) };
}

const holds = (assertion) => eventually(async () => assertion());

test.each([
  ["zk", [["zk", 2181]], "/rowbridge"],
  [
    "a:1, [::1]:2/x/y/",
    [
      ["a", 1],
      ["::1", 2],
    ],
    "/x/y",
  ],
])("--zookeeper %s", (text, servers, root) => {
  expect(parseZooKeeperAddress(text)).toEqual({
    servers: servers.map(([host, port]) => ({ host, port })),
    root,
  });
});

test.each(["", "zk:1,", "zk:1/a//b", "zk:1/..", "zk:1/zookeeper", "zk://zk:1"])(
  "--zookeeper %j is refused",
  (text) => {
    expect(() => parseZooKeeperAddress(text)).toThrow("--zookeeper takes");
  },
);

test("an edit on condition of version 0 is refused once the guard has changed", async () => {
  const link = await linkTo(server);
  await link.create("/guard");
  const edit = (path) => link.editIf({ path: "/guard", version: 0 }, [{ kind: "create", path, text: "é" }]);
  expect(await edit("/early")).toBe(true);
  await link.write("/guard", "");
  expect(await edit("/late")).toBe(false);
  expect([(await link.read("/early")).text, await link.read("/late")]).toEqual(["é", undefined]);
});

test("a watch on a missing node tells of its creation", async () => {
  const link = await linkTo(server);
  let calls = 0;
  expect(await link.read("/later", () => calls++)).toBeUndefined();
  await link.create("/later");
  await holds(() => expect(calls).toBe(1));
});

test("a member whose link goes silent expires, and joins again with its latest word", async () => {
  const { proxy, own } = await proxied("/silent", { sessionMs: 1500 });
  const membership = new Membership(own, { folder: "/silent/all", id: "a" }, { address: "a:1" });
  const directory = Directory.watch(session(`${server.address}/silent`), "/silent/all");
  await holds(() => expect([...directory.members.keys()]).toEqual(["a"]));
  await (await linkTo(server)).create("/silent/all/stray", { text: "not ours" });
  proxy.refusing = true;
  proxy.silence();
  await holds(() => expect([own.isConnected, directory.members.size]).toEqual([false, 0]));
  proxy.refusing = false;
  await holds(() => expect(directory.members.size).toBe(1));
  membership.update({ cluster: "eu" });
  await holds(() => expect(directory.members.get("a")?.cluster).toBe("eu"));
});

test("a candidate whose place in the queue was made with no reply takes that place, and no second", async () => {
  const { proxy, own } = await proxied("/lost");
  let lost = 0;
  proxy.loseReplyTo = (request) => request.includes('"address"') && lost++ === 0;
  const terms = [];
  const lead = async (term) => void terms.push(term);
  void new Election(own, {
    namespace: "namespaces/n",
    registration: { name: "one", address: "a:1" },
    lead,
  }).run();
  await holds(() =>
    expect(terms.map((term) => term.leadership())).toEqual([{ leader: "one", term: 1, standbys: [] }]),
  );

  proxy.cut();
  await holds(() => expect(terms.map(({ signal }) => signal.aborted)).toEqual([true, false]));
  expect(terms[1].leadership()).toEqual({ leader: "one", term: 2, standbys: [] });
});

test("with credentials, the root is closed to others even if it was open, and its neighbours are not", async () => {
  const stranger = await linkTo(server);
  for (const path of ["/shared", "/shared/ours"]) await stranger.create(path);
  const own = session(`${server.address}/shared/ours`, { auth: "rowbridge:secret" });
  new Membership(own, { folder: "/shared/ours/all", id: "a" }, { address: "a:1" });
  const friend = await linkTo(server, "rowbridge:secret");
  await eventually(async () =>
    expect(await nodesUnder(friend, "/shared/ours")).toHaveProperty(["/shared/ours/all/a"]),
  );
  for (const attempt of [
    () => stranger.read("/shared/ours/all/a"),
    () => stranger.create("/shared/ours/x"),
  ]) {
    await expect(attempt()).rejects.toMatchObject({ code: "misconfigured" });
  }
  expect(await stranger.create("/shared/theirs")).toBe(true);

  const wrong = session(`${server.address}/shared/ours`, { auth: "rowbridge:guess" });
  Directory.watch(wrong, "/shared/ours/all");
  await expect(wrong.refused).rejects.toThrow("refuses access to /shared/ours");
});

test("a session closes at any moment of connecting", async () => {
  const sessions = Array.from({ length: 30 }, () => session(server.address));
  for (const one of sessions) {
    await one.close();
    expect(one.isConnected).toBe(false);
  }
});
