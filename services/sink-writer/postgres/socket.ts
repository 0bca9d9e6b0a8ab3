import type { Socket } from "node:net";
import pg from "pg";
import { formatAddress, type Endpoint } from "../../../lib/connection-url.js";
import { RowbridgeError } from "../../../lib/errors.js";
import { serverError } from "./server-error.js";

const CONNECT_TIMEOUT_MS = 10_000;

export interface SignInOptions {
  /** The connection may also stream a slot. */
  readonly replication?: boolean;
  /** Shown in `pg_stat_activity`. Default: rowbridge. */
  readonly name?: string;
}

/** Lets pg negotiate TLS and sign in, then takes the socket from it: its rows are strings, and ours must stay bytes. */
export async function signIn(
  endpoint: Endpoint,
  signal: AbortSignal,
  options: SignInOptions,
): Promise<Socket> {
  const { tls, user, path } = endpoint;
  const address = endpoint.addresses[0]!;
  // What is left out or empty, pg takes from the PG variables and ~/.pgpass.
  const settings = {
    ...address,
    user,
    password: () => endpoint.password,
    database: path,
    application_name: options.name ?? "rowbridge",
    options: " ",
    replication: options.replication ? "database" : "false",
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
    ssl: tls !== undefined && {
      host: address.host,
      ca: tls.ca || undefined,
      rejectUnauthorized: true,
      ...(tls.anyHost && { checkServerIdentity: () => undefined }),
    },
  };
  const client = new pg.Client(settings).on("error", () => {});
  const abort = (): void => void client.connection.stream.destroy(new Error("the connection was closed"));
  signal.addEventListener("abort", abort);
  try {
    const connected = client.connect();
    if (signal.aborted) abort();
    await connected;
  } catch (error) {
    client.connection.stream.destroy();
    throw signInError(error as Error, formatAddress(address));
  } finally {
    signal.removeEventListener("abort", abort);
  }
  return client.connection.stream.removeAllListeners("data") as Socket;
}

function signInError(error: Error & { code?: string }, server: string): RowbridgeError {
  const { code = "", message } = error;
  if (error instanceof pg.DatabaseError) return serverError(server, { state: code, text: message });
  if (/SSL|TLS|CERT|SIGNATURE/.test(`${code} ${message}`) && !/ECONNRESET|disconnected/.test(message)) {
    return new RowbridgeError("misconfigured", `TLS with PostgreSQL at ${server} failed: ${message.trim()}`, {
      remedy: "Turn TLS on in the server, and give its authority in the connection's `tls.ca`.",
      cause: error,
    });
  }
  if (message.startsWith("SASL")) {
    return new RowbridgeError("misconfigured", `Signing in to PostgreSQL at ${server} failed: ${message}`, {
      remedy: "Give the user's password in the connection's URL.",
    });
  }
  return new RowbridgeError("unavailable", `PostgreSQL at ${server} can't be reached: ${message || code}`, {
    cause: error,
  });
}
