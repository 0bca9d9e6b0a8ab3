import type { Address } from "../connection-url.js";
import { RowbridgeError } from "../errors.js";
import { parseHostPort } from "../listener.js";

export const DEFAULT_ROOT = "/rowbridge";
const DEFAULT_PORT = 2181;

/** Reads `host:port,host:port/root`. */
export function parseZooKeeperAddress(text: string): { servers: Address[]; root: string } {
  const [hosts = "", ...parts] = text.trim().replace(/\/$/, "").split("/");
  const isPlain = (part: string): boolean => /^[\w.-]+$/.test(part) && !/^\.\.?$/.test(part);
  if (!parts.every(isPlain) || parts[0] === "zookeeper") {
    throw new RowbridgeError(
      "invalid-input",
      "--zookeeper takes HOST:PORT[,HOST:PORT][/ROOT], such as 127.0.0.1:2181/rowbridge",
    );
  }
  const servers = hosts.split(",").map((entry) => {
    const host = entry.trim();
    return parseHostPort(/^\d*$|:\d+$/.test(host) ? host : `${host}:${DEFAULT_PORT}`, "--zookeeper");
  });
  return { servers, root: parts.length > 0 ? `/${parts.join("/")}` : DEFAULT_ROOT };
}
