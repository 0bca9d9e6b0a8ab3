import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { SMTPServer, type SMTPServerOptions } from "smtp-server";
import { onTestFinished } from "vitest";
import type { AlertMessage } from "../../lib/alerts/channel.js";

export interface Hook {
  url: string;
  readonly requests: { url: string; headers: IncomingHttpHeaders; body: string }[];
  answer(response: ServerResponse): void;
  messages(): AlertMessage[];
  /** Such as "orders stopped firing", for each event so far. */
  events(): string[];
}

/** An HTTP listener on loopback, until the test ends. */
export async function listenForHooks(answer: Hook["answer"] = (response) => response.end()): Promise<Hook> {
  const hook: Hook = {
    url: "",
    requests: [],
    answer,
    messages: () => hook.requests.map(({ body }) => JSON.parse(body)),
    events: () =>
      hook
        .messages()
        .flatMap(({ events }) =>
          events.map(({ pipeline, event, state }) => [pipeline, event, state].join(" ").trim()),
        ),
  };
  const server = createServer(async (request, response) => {
    hook.requests.push({ url: request.url!, headers: request.headers, body: await text(request) });
    hook.answer(response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  hook.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return hook;
}

export interface Mailbox {
  /** As host:port. */
  readonly address: string;
  readonly mails: { to: string[]; isSecure: boolean; user: unknown; headers: string; body: string }[];
}

/** An SMTP listener on loopback, until the test ends. */
export async function listenForMail(options: SMTPServerOptions = {}): Promise<Mailbox> {
  const mails: Mailbox["mails"] = [];
  const server = new SMTPServer({
    disableReverseLookup: true,
    closeTimeout: 10,
    ...(!options.key && { disabledCommands: ["STARTTLS"] }),
    authOptional: !options.onAuth,
    ...options,
    async onData(stream, { envelope, secure, user }, done) {
      const [headers = "", ...body] = (await text(stream)).split("\r\n\r\n");
      const to = envelope.rcptTo.map(({ address }) => address);
      mails.push({
        to,
        isSecure: secure,
        user,
        headers,
        body: body.join("\r\n\r\n").replaceAll("=\r\n", ""),
      });
      done();
    },
  }).on("error", () => {});
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => new Promise<void>((resolve) => server.close(resolve)));
  return { address: `127.0.0.1:${(server.server.address() as AddressInfo).port}`, mails };
}
