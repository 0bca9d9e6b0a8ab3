import type { ConnectionOptions } from "node:tls";
import type { Endpoint } from "./connection-url.js";

export function tlsOptionsOf({ tls }: Endpoint): ConnectionOptions | undefined {
  return tls && { ca: tls.ca || undefined, ...(tls.anyHost && { checkServerIdentity: () => undefined }) };
}
