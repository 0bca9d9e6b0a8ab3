import { once } from "node:events";
import { request as plainRequest, type IncomingMessage } from "node:http";
import { request as tlsRequest } from "node:https";
import { RowbridgeError } from "../errors.js";
import { unreachable } from "./channel-faults.js";
import type { ChannelSettings } from "./channel.js";
import { tlsOptions } from "./tls-options.js";

const MAX_REPLY_BYTES = 64 * 1024;

interface Post {
  readonly json: string;
  readonly headers?: Readonly<Record<string, string>>;
  readonly signal: AbortSignal;
}

/**
 * Gives the start of a 2xx reply, which must never be shown, and follows no redirect: whoever
 * writes an alert must not be able to read the network through it.
 */
export async function post(settings: ChannelSettings, { json, headers, signal }: Post): Promise<string> {
  const url = new URL(settings.url);
  const request = (url.protocol === "https:" ? tlsRequest : plainRequest)(url, {
    ...tlsOptions(settings),
    method: "POST",
    headers: { "content-type": "application/json; charset=utf-8", "user-agent": "rowbridge", ...headers },
    agent: false,
    signal,
  });
  try {
    // An error after the reply has begun also ends the reply's stream.
    request.on("error", () => {}).end(json);
    const [reply] = (await once(request, "response", { signal })) as [IncomingMessage];
    const { statusCode = 0 } = reply;
    if (statusCode >= 300) throw refusal(statusCode);
    let body = Buffer.alloc(0);
    for await (const chunk of reply) {
      body = Buffer.concat([body, chunk as Buffer]);
      if (body.length > MAX_REPLY_BYTES) break;
    }
    return body.toString();
  } catch (error) {
    throw error instanceof RowbridgeError ? error : unreachable("the webhook", error);
  } finally {
    request.destroy();
  }
}

function refusal(status: number): RowbridgeError {
  return new RowbridgeError("unavailable", `the webhook answered with HTTP status ${status}`, {
    remedy: status < 400 ? "Redirects are not followed, so give the URL that it leads to." : undefined,
  });
}
