import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { createSecureContext } from "node:tls";
import { messageOf, RowbridgeError } from "../lib/errors.js";
import type { TlsSettings } from "../lib/tls.js";

export interface TlsFlags {
  /** For clients. Any of the others implies it. */
  readonly tls?: boolean;
  readonly tlsCert?: string;
  readonly tlsKey?: string;
  readonly tlsCa?: string;
  readonly tlsServerName?: string;
  /** For servers. */
  readonly mutualTls?: boolean;
}

export function clientTls({
  tls,
  tlsCert,
  tlsKey,
  tlsCa,
  tlsServerName,
  mutualTls = false,
}: TlsFlags): TlsSettings | undefined {
  if (!(tls || tlsCert || tlsKey || tlsCa || tlsServerName || mutualTls)) return undefined;
  if (!tlsCert !== !tlsKey) throw new RowbridgeError("invalid-input", "--tls-cert and --tls-key go together");
  const identity =
    tlsCert && tlsKey
      ? { cert: readCertificate("--tls-cert", tlsCert), key: read("--tls-key", tlsKey) }
      : undefined;
  try {
    createSecureContext(identity);
  } catch (error) {
    throw new RowbridgeError(
      "invalid-input",
      `--tls-key ${tlsKey} is not the PEM key of ${tlsCert}: ${messageOf(error)}`,
    );
  }
  return {
    identity,
    ca: tlsCa ? readCertificate("--tls-ca", tlsCa) : undefined,
    mutual: mutualTls,
    serverName: tlsServerName,
  };
}

/** A service calls the others with the same settings. */
export function serverTls(flags: TlsFlags): TlsSettings | undefined {
  const tls = clientTls(flags);
  if (tls && !tls.identity)
    throw new RowbridgeError("invalid-input", "a service needs --tls-cert and --tls-key for TLS");
  if (tls?.mutual && !tls.ca) {
    throw new RowbridgeError(
      "invalid-input",
      "--mutual-tls needs --tls-ca, the authority that signs callers' certificates",
    );
  }
  return tls;
}

export function readCertificate(flag: string, path: string): Buffer {
  const pem = read(flag, path);
  try {
    // As text, since the constructor would also take DER, and TLS would not.
    new X509Certificate(pem.toString());
    return pem;
  } catch {
    throw new RowbridgeError("invalid-input", `${flag} ${path} is not a PEM certificate`);
  }
}

function read(flag: string, path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    throw new RowbridgeError("invalid-input", `can't read ${flag}: ${messageOf(error)}`);
  }
}
