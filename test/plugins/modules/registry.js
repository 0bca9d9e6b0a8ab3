// A registry whose tree is in the test's own process, behind HTTP. Its watches are polls.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { RowbridgeError } from "rowbridge/plugin";

const POLL_MS = 100;

function tree({ url, sessionMs, resume: sessionKey = randomUUID() }) {
  const { host, password } = new URL(url);
  const ended = new AbortController();
  const { signal } = ended;
  const drop = (reason) => ended.abort(new RowbridgeError("unavailable", reason));
  const ask = async (...call) => {
    signal.throwIfAborted();
    const body = JSON.stringify({ password, session: sessionKey, call });
    const response = await fetch(`http://${host}`, { method: "POST", body });
    if (!response.ok) throw new RowbridgeError("misconfigured", `the tree refuses ${password}`);
    return (await response.json()).result;
  };
  const watches = new Set();
  const watched = (name) => async (path, onChange) => {
    const result = await ask(name, path);
    if (onChange) watches.add({ call: [name, path], seen: JSON.stringify(result), onChange });
    return result;
  };
  const poll = async () => {
    for (; ; await sleep(POLL_MS)) {
      const asked = [...watches];
      const results = await ask("each", ...asked.map(({ call }) => call));
      for (const [place, watch] of asked.entries()) {
        if (JSON.stringify(results[place] ?? undefined) !== watch.seen && watches.delete(watch))
          watch.onChange();
      }
    }
  };
  const plain = ["create", "enqueue", "write", "remove", "editIf", "endSession"];
  return {
    ...Object.fromEntries(plain.map((name) => [name, (...args) => ask(name, ...args)])),
    signal,
    sessionMs,
    sessionKey,
    drop,
    read: watched("read"),
    children: watched("children"),
    async open() {
      await ask("each");
      poll().catch((error) => drop(error.message));
    },
  };
}

export default { name: "tree", registries: { tree } };
