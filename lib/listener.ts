import { createHash, timingSafeEqual } from "node:crypto";
import { isIPv4 } from "node:net";
import type { Address } from "./connection-url.js";
import { RowbridgeError } from "./errors.js";

/** Reads `host:port`, `[::1]:port`, or a port alone, which is on loopback. */
export function parseHostPort(text: string, flag: string): Address {
  const parts = /^(?:(?:\[(?<v6>[0-9a-f:.]+)\]|(?<name>[\w.-]*)):)?(?<port>\d{1,5})$/i.exec(text)?.groups;
  const port = Number(parts?.port);
  if (!parts || port > 65535) {
    throw new RowbridgeError("invalid-input", `${flag} takes HOST:PORT, such as 127.0.0.1:7650`);
  }
  return { host: parts.v6 ?? (parts.name || "127.0.0.1"), port };
}

export function isLoopback(host: string): boolean {
  return host === "localhost" || host === "::1" || (isIPv4(host) && host.startsWith("127."));
}

/** Whether an Authorization header carries the token, if there is one. Takes constant time. */
export function isAuthorized(header: string | undefined, token: string | undefined): boolean {
  if (token === undefined) return true;
  const digest = (text: string): Buffer => createHash("sha256").update(text).digest();
  return timingSafeEqual(digest(bearerOf(header)), digest(token));
}

export function bearerOf(header: string | undefined): string {
  return /^Bearer +(.*)$/i.exec(header ?? "")?.[1] ?? "";
}
