import { ChannelCredentials, ServerCredentials } from "@grpc/grpc-js";

/** Certificates and keys are PEM. */
export interface TlsSettings {
  /** What this process presents: as a server, and as a client that is asked. */
  readonly identity: { readonly cert: Buffer; readonly key: Buffer } | undefined;
  /** The authority that signed the others' certificates. Default: Node's own list. */
  readonly ca: Buffer | undefined;
  /** A caller must present a certificate that `ca` signed. */
  readonly mutual: boolean;
  /** The name that servers' certificates hold, where that is not the address which is dialled. */
  readonly serverName: string | undefined;
  /** The server is this very process, so there is nothing to verify. */
  readonly isSelf?: true;
}

export function serverCredentials(tls: TlsSettings | undefined): ServerCredentials {
  if (!tls?.identity) return ServerCredentials.createInsecure();
  const pair = { cert_chain: tls.identity.cert, private_key: tls.identity.key };
  return ServerCredentials.createSsl(tls.ca ?? null, [pair], tls.mutual);
}

export function channelCredentials(tls: TlsSettings | undefined): ChannelCredentials {
  if (!tls) return ChannelCredentials.createInsecure();
  const verification = tls.isSelf ? { rejectUnauthorized: false } : {};
  return ChannelCredentials.createSsl(tls.ca, tls.identity?.key, tls.identity?.cert, verification);
}
