import { once } from "node:events";
import { connect, createServer } from "node:net";
import { onTestFinished } from "vitest";
import { encodeFrame, FrameReader } from "../../services/sink-writer/sources/rocketmq/frame.js";
import { freePort } from "../../tools/servers/process.js";

export interface Route {
  brokerDatas: { brokerName: string; brokerAddrs: Record<string, string> }[];
  queueDatas: { brokerName: string }[];
}

/** Stands in front of a real name server, and changes the routes that it gives. Gives its own URL. */
export async function withRoutes(url: string, edit: (route: Route) => void): Promise<string> {
  const { hostname, port } = new URL(url);
  const listener = createServer((client) => {
    const [server, reader] = [connect(Number(port), hostname), new FrameReader()];
    client.pipe(server);
    server.on("data", (chunk: Buffer) => {
      for (const frame of reader.push(chunk)) {
        const route = frame.body.includes("queueDatas") ? JSON.parse(`${frame.body}`) : undefined;
        if (route) edit(route);
        client.write(encodeFrame(route ? { ...frame, body: Buffer.from(JSON.stringify(route)) } : frame));
      }
    });
    for (const socket of [client, server])
      socket.on("error", () => {}).on("close", () => [client, server].forEach((one) => one.destroy()));
  });
  const own = await freePort();
  await once(listener.listen(own, "127.0.0.1"), "listening");
  onTestFinished(() => void listener.close());
  return Object.assign(new URL(url), { port: own }).href;
}
