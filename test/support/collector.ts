import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

export interface Collector {
  readonly url: string;
  /** Every byte that it was sent, by path. */
  readonly received: Record<string, string>;
  close(): Promise<void>;
}

/** Stands where an OTLP collector would. */
export async function startCollector(): Promise<Collector> {
  const received: Record<string, string> = { "/v1/traces": "", "/v1/metrics": "" };
  const server = createServer(async (request, response) => {
    const chunks = await request.toArray().catch(() => []);
    received[request.url!] += Buffer.concat(chunks).toString("latin1");
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { url, received, close: async () => void server.close().closeAllConnections() };
}
