import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { onTestFinished } from "vitest";
import { freePort } from "../../tools/servers/process.js";
import type { SearchServer } from "../../tools/servers/search.js";

export interface Relayed {
  readonly status: number;
  readonly body: string;
}

/** `pass` sends a body on to the server, under the request's method and path. */
export type Interceptor = (
  request: { readonly path: string; readonly body: string; readonly authorization?: string },
  pass: (body?: string) => Promise<Relayed>,
) => Promise<Relayed> | undefined;

/** An HTTP relay in front of the server, for one test. It can hold, change or answer a request. */
export async function relayTo(server: SearchServer, certificate?: { cert: string; key: string }) {
  const port = await freePort();
  const relay = {
    url: `elasticsearch${certificate ? "s" : ""}://127.0.0.1:${port}`,
    intercept: undefined as Interceptor | undefined,
  };
  const serve = async (request: IncomingMessage, response: ServerResponse) => {
    const [path, sent] = [request.url!, Buffer.concat(await request.toArray()).toString()];
    const pass = async (body = sent): Promise<Relayed> => {
      const headers = { "content-type": "application/json" };
      const reply = await fetch(`http://127.0.0.1:${server.port}${path}`, {
        method: request.method,
        headers,
        body: body || undefined,
      });
      return { status: reply.status, body: await reply.text() };
    };
    const { status, body } = await (relay.intercept?.(
      { path, body: sent, authorization: request.headers.authorization },
      pass,
    ) ?? pass());
    response.writeHead(status, { "content-type": "application/json" }).end(body);
  };
  const handle = (request: IncomingMessage, response: ServerResponse) =>
    void serve(request, response).catch(() => response.destroy());
  const listener = certificate
    ? createTlsServer({ cert: readFileSync(certificate.cert), key: readFileSync(certificate.key) }, handle)
    : createServer(handle);
  await once(listener.listen(port, "127.0.0.1"), "listening");
  onTestFinished(() => {
    listener.close();
    listener.closeAllConnections();
  });
  return relay;
}

/** Answers the chosen items of each bulk request with 429, as a full queue on one shard does, and passes the rest. */
export function busyFor(isBusy: (item: string) => boolean): Interceptor {
  const error = { type: "es_rejected_execution_exception", reason: "rejected execution" };
  return ({ path, body }, pass) => {
    if (!path.startsWith("/_bulk")) return undefined;
    const items = body
      .split(/^(?=\{"(?:index|delete|update)":\{"_index")/m)
      .map((text) => ({ text, busy: isBusy(text) }));
    const rest = items.flatMap(({ text, busy }) => (busy ? [] : [text])).join("");
    return (rest ? pass(rest) : Promise.resolve({ body: '{"items":[]}' })).then((reply) => {
      const passed = JSON.parse(reply.body).items;
      const results = items.map(({ busy }) => (busy ? { index: { status: 429, error } } : passed.shift()));
      return { status: 200, body: JSON.stringify({ errors: true, items: results }) };
    });
  };
}
