import type { ConnectionOptions } from "node:tls";
import type { ChannelSettings } from "./channel.js";

export function tlsOptions({ tls }: ChannelSettings): ConnectionOptions {
  return { ...(tls?.ca && { ca: tls.ca }), ...(tls?.anyHost && { checkServerIdentity: () => undefined }) };
}
