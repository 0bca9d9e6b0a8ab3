import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { freePort } from "./process.js";

interface Link {
  readonly client: Socket;
  readonly server: Socket;
  silent: boolean;
}

/** A TCP relay on loopback that can misbehave as a network does. */
export class FaultProxy {
  /** While true, new connections are dropped at once. */
  refusing = false;
  /** Sees what a client sends. If it gives true, the bytes pass, and the link is cut when the reply comes. */
  loseReplyTo: ((request: Buffer) => boolean) | undefined;
  /** Sees what a client sends. The bytes wait for the promise that it gives, if any. */
  delay: ((request: Buffer) => Promise<void> | undefined) | undefined;
  /** The upstream's URL with this proxy's address. */
  url = "";

  private readonly links = new Set<Link>();
  private readonly listener = createServer({ noDelay: true }, (client) => this.accept(client));

  /** `upstream` may be changed, to put another server behind the same address. */
  private constructor(public upstream: string) {}

  static async start(upstream: string): Promise<FaultProxy> {
    const proxy = new FaultProxy(upstream);
    const port = await freePort();
    await once(proxy.listener.listen(port, "127.0.0.1"), "listening");
    proxy.url = Object.assign(new URL(upstream), { host: `127.0.0.1:${port}` }).href;
    return proxy;
  }

  /** The open links pass nothing more, and stay open. */
  silence(): void {
    for (const link of this.links) link.silent = true;
  }

  get linkCount(): number {
    return this.links.size;
  }

  cut(isChosen: (clientPort: number) => boolean = () => true): void {
    for (const link of this.links) if (isChosen(link.client.remotePort!)) this.drop(link);
  }

  async close(): Promise<void> {
    this.cut();
    await new Promise((resolve) => this.listener.close(resolve));
  }

  private accept(client: Socket): void {
    if (this.refusing) return void client.destroy();
    const { hostname, port } = new URL(this.upstream);
    const server = connect({ host: hostname, port: Number(port), noDelay: true });
    const link: Link = { client, server, silent: false };
    this.links.add(link);
    let doomed = false;
    client.on("data", async (request: Buffer) => {
      doomed ||= this.loseReplyTo?.(request) ?? false;
      const delay = this.delay?.(request);
      if (delay) {
        client.pause();
        await delay;
        client.resume();
      }
      if (!link.silent) server.write(request);
    });
    server.on("data", (reply: Buffer) => {
      if (doomed) this.drop(link);
      else if (!link.silent && !client.write(reply)) server.pause();
    });
    client.on("drain", () => server.resume());
    // Ending, not destroying, lets the last bytes through. A close follows every error.
    client.on("error", () => {}).on("close", () => link.silent || this.drop(link));
    server.on("error", () => {}).on("close", () => link.silent || client.end());
  }

  private drop(link: Link): void {
    link.client.destroy();
    link.server.destroy();
    this.links.delete(link);
  }
}
