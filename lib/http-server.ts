import { once } from "node:events";
import { createServer, type IncomingMessage, type RequestListener, type Server } from "node:http";
import { createServer as createSecureServer } from "node:https";
import type { AddressInfo } from "node:net";
import type { TLSSocket } from "node:tls";
import type { Address } from "./connection-url.js";
import { messageOf } from "./errors.js";
import { answerSeq, type DrawIds } from "./http-seq.js";
import { isAuthorized, isLoopback } from "./listener.js";
import type { TlsSettings } from "./tls.js";

export interface HttpRoutes {
  readonly token: string | undefined;
  readonly tls: TlsSettings | undefined;
  metricsText(): Promise<string>;
  /** A caller without the token learns only `healthy`. */
  health(): Promise<{ readonly healthy: boolean }>;
  /** Serves /seq. */
  readonly drawIds?: DrawIds;
}

export interface Reply {
  readonly status: number;
  readonly body: string;
  readonly headers?: Record<string, string>;
}

/** Serves /metrics, /healthz and /seq. */
export class HttpServer {
  private readonly server: Server;
  private onLoopback = true;

  constructor(private readonly routes: HttpRoutes) {
    const respond: RequestListener = (request, response) => {
      void this.answer(request)
        .catch((error): Reply => ({ status: 503, body: `${messageOf(error)}\n` }))
        .then(({ status, body, headers }) => {
          const defaults = {
            "content-type": "text/plain; charset=utf-8",
            "x-content-type-options": "nosniff",
          };
          response.writeHead(status, { ...defaults, "cache-control": "no-store", ...headers }).end(body);
        });
    };
    const { tls } = routes;
    // A probe has no certificate, so one is asked for here and required by the routes.
    const clients = { ca: tls?.ca, requestCert: tls?.mutual, rejectUnauthorized: false };
    this.server = tls?.identity
      ? createSecureServer({ ...tls.identity, ...clients }, respond)
      : createServer(respond);
  }

  /** Gives the port. It may be called again after a failure. */
  async listen({ host, port }: Address): Promise<number> {
    this.onLoopback = isLoopback(host);
    await once(this.server.listen(port, host), "listening");
    return (this.server.address() as AddressInfo).port;
  }

  close(): void {
    this.server.close().closeAllConnections();
  }

  private async answer(request: IncomingMessage): Promise<Reply> {
    const { host = "", origin, authorization } = request.headers;
    // A web page can point its own name at 127.0.0.1. On other addresses the token keeps it out.
    const hostName = host.replace(/:\d+$/, "").replace(/^\[(.*)\]$/, "$1");
    if (this.onLoopback && !isLoopback(hostName.toLowerCase())) {
      return { status: 403, body: "the Host header must name a loopback address\n" };
    }
    if (origin !== undefined && origin.replace(/^https?:\/\//, "") !== host) {
      return { status: 403, body: "requests from other origins are refused\n" };
    }
    const isCertified = !this.routes.tls?.mutual || (request.socket as TLSSocket).authorized;
    const [path, query] = (request.url ?? "").split(/\?(.*)/s);
    if (path === "/seq" && this.routes.drawIds) {
      if (!isCertified) return { status: 401, body: "the client certificate is missing or wrong\n" };
      return answerSeq({ method: request.method, query, authorization }, this.routes.drawIds);
    }
    if (request.method !== "GET" && request.method !== "HEAD") {
      return { status: 405, body: "use GET\n", headers: { allow: "GET, HEAD" } };
    }
    const authorized = isCertified && isAuthorized(authorization, this.routes.token);
    switch (path) {
      case "/healthz": {
        const report = await this.routes.health();
        const body = `${JSON.stringify(authorized ? report : { healthy: report.healthy })}\n`;
        return { status: report.healthy ? 200 : 503, body, headers: { "content-type": "application/json" } };
      }
      case "/metrics":
        return authorized
          ? { status: 200, body: await this.routes.metricsText() }
          : {
              status: 401,
              body: `the ${isCertified ? "token" : "client certificate"} is missing or wrong\n`,
              headers: { "www-authenticate": "Bearer" },
            };
      default:
        return {
          status: 404,
          body: `there are /metrics${this.routes.drawIds ? ", /seq" : ""} and /healthz\n`,
        };
    }
  }
}
