import type { ConnectionOptions } from "node:tls";
import type { Endpoint } from "./connection-url.js";

/** The codes of Node's errors for a handshake that trying again won't mend. */
export const BAD_CERTIFICATE = /CERT|SELF_SIGNED|UNABLE_TO_|ERR_SSL_/;

export function tlsOptionsOf({ tls }: Endpoint): ConnectionOptions | undefined {
  return tls && { ca: tls.ca || undefined, ...(tls.anyHost && { checkServerIdentity: () => undefined }) };
}
