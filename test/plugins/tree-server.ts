import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/** What modules/registry.js talks to. A session lasts until it is ended. */
export async function startTree(password: string) {
  const nodes = new Map<string, { text: string; version: number; owner?: string }>();
  let queued = 0;
  const callsOf = (session: string) => {
    const calls = {
      create(path, { text = "", ephemeral = false } = {}) {
        if (nodes.has(path)) return false;
        nodes.set(path, { text, version: 0, owner: ephemeral ? session : undefined });
        return true;
      },
      enqueue: (prefix, text) => calls.create(`${prefix}${queued++}`, { text, ephemeral: true }),
      read(path) {
        const node = nodes.get(path);
        return node && { text: node.text, version: node.version, isOwn: node.owner === session };
      },
      children: (path) =>
        [...nodes.keys()]
          .filter((one) => one.slice(0, one.lastIndexOf("/")) === path)
          .map((one) => one.slice(path.length + 1)),
      write: (path, text) => ++Object.assign(nodes.get(path), { text }).version,
      remove: (path) => nodes.delete(path),
      editIf(guard, edits) {
        if (nodes.get(guard.path).version !== guard.version) return false;
        for (const { kind, path, text } of edits) calls[kind](path, kind === "create" ? { text } : text);
        return true;
      },
      endSession: () => nodes.forEach(({ owner }, path) => owner === session && nodes.delete(path)),
      each: (...asked) => asked.map(([name, ...args]) => calls[name](...args)),
    };
    return calls;
  };
  const server = createServer(async (request, response) => {
    const body = await json(request).catch(() => ({}));
    if (body.password !== password) return void response.writeHead(403).end();
    const [result] = callsOf(body.session).each(body.call);
    response.end(JSON.stringify({ result }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    address: `127.0.0.1:${server.address().port}`,
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}
