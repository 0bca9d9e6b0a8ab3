import { connect, type Socket } from "node:net";
import { Kysely, MysqlDialect, type MysqlPool, type MysqlPoolConnection } from "kysely";
import { createPool, escapeId, type PoolConnection } from "mysql2/promise";
import { formatAddress, type Endpoint } from "./connection-url.js";
import { messageOf, RowbridgeError } from "./errors.js";

const CONNECTIONS = 8;
/** The server ends a connection that is silent for this long, so a frozen process can't hold its locks. */
const SILENCE_SECONDS = 8;
const UNKNOWN_DATABASE = 1049;
/** Too many connections, a shutdown, a lock timeout, a deadlock, a read-only server, or a killed call. */
const PASSING = new Set([1040, 1053, 1203, 1205, 1213, 1290, 1317, 1836, 1927, 4031]);
const DENIED = new Set([1044, 1045, 1142, 1143, 1227, 1698]);

export interface DatabaseOptions {
  /** How errors name it, such as "the store". */
  readonly role: string;
  /** For connecting, and for each statement. */
  readonly timeoutMs: number;
}

/**
 * A pool on the database that the URL names, if any, which is created if it is missing. An outage is
 * `unavailable`, and no call waits for ever. Integers past 2^53 come as text.
 */
export function mysqlDatabase<Tables>(endpoint: Endpoint, options: DatabaseOptions): Kysely<Tables> {
  const address = endpoint.addresses[0]!;
  const place = `${options.role} at ${formatAddress(address)}`;
  const sockets = new Set<Socket>();
  const pool = createPool({
    ...address,
    stream: (): Socket => {
      // mysql2 names no host to TLS for an IP address, and Node would then expect "localhost".
      const socket = Object.assign(connect({ ...address, noDelay: true }), { _host: address.host });
      sockets.add(socket.once("close", () => sockets.delete(socket)));
      return socket;
    },
    user: endpoint.user,
    password: endpoint.password,
    charset: "UTF8MB4_BIN",
    supportBigNumbers: true,
    allowPublicKeyRetrieval: true,
    flags: ["-LOCAL_FILES"],
    connectTimeout: options.timeoutMs,
    connectionLimit: CONNECTIONS,
    // The pool ends idle connections only if this is below the limit. It must do so before the server.
    maxIdle: CONNECTIONS - 1,
    idleTimeout: (SILENCE_SECONDS * 1000) / 2,
    ssl: endpoint.tls && {
      ca: endpoint.tls.ca || undefined,
      rejectUnauthorized: true,
      verifyIdentity: !endpoint.tls.anyHost,
    },
  });
  const packetLimits = new WeakMap<object, number>();

  const run = async (connection: PoolConnection, sql: string): Promise<unknown> => {
    const limit = packetLimits.get(connection.connection) ?? Infinity;
    if (Buffer.byteLength(sql) >= limit) {
      throw new RowbridgeError("misconfigured", `${place} takes statements of at most ${limit} bytes`, {
        remedy: "Raise its max_allowed_packet to 128M.",
      });
    }
    try {
      return (await connection.query({ sql, timeout: options.timeoutMs }))[0];
    } catch (error) {
      if (!isServerError(error)) abandon(connection);
      throw error;
    }
  };

  const use = async (connection: PoolConnection, database: string): Promise<void> => {
    await run(connection, `USE ${database}`).catch(async (error: unknown) => {
      if (errnoOf(error) !== UNKNOWN_DATABASE) throw error;
      await run(connection, `CREATE DATABASE IF NOT EXISTS ${database} CHARACTER SET utf8mb4`);
      await run(connection, `USE ${database}`);
    });
  };

  const prepare = async (connection: PoolConnection): Promise<void> => {
    // Parameters are escaped with backslashes, whatever the server's own mode is.
    await run(
      connection,
      `SET sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', autocommit = 1, completion_type = 0,
         wait_timeout = ${SILENCE_SECONDS}, net_read_timeout = ${SILENCE_SECONDS}`,
    );
    if (endpoint.path !== "") await use(connection, escapeId(endpoint.path, true));
    const [row] = (await run(connection, "SELECT @@max_allowed_packet AS bytes")) as { bytes: number }[];
    packetLimits.set(connection.connection, row!.bytes);
  };

  /** The pool itself would let a call queue behind every statement that a silent server holds up. */
  const borrow = (): Promise<PoolConnection> =>
    new Promise((resolve, reject) => {
      let isLate = false;
      const timer = setTimeout(() => {
        isLate = true;
        reject(new Error("no connection came in time"));
      }, options.timeoutMs);
      void pool
        .getConnection()
        .then((connection) => (isLate ? connection.release() : resolve(connection)), reject)
        .finally(() => clearTimeout(timer));
    });

  const acquire = async (): Promise<MysqlPoolConnection> => {
    const connection = await borrow();
    if (!packetLimits.has(connection.connection)) {
      await prepare(connection).catch((error: unknown) => {
        abandon(connection);
        throw error;
      });
    }
    const query = (sql: string, values: unknown[], done: (error: unknown, result?: unknown) => void): void =>
      void run(connection, connection.format(sql, values)).then(
        (result) => done(null, result),
        (error: unknown) => done(worded(error, place)),
      );
    return { query, release: () => connection.release() } as MysqlPoolConnection;
  };

  const adapter: MysqlPool = {
    getConnection: (done) =>
      void acquire().then(
        (connection) => done(null, connection),
        (error: unknown) => done(worded(error, place), undefined as never),
      ),
    // A polite end would wait for a silent server.
    end: (done) => {
      pool.end().catch(() => {});
      for (const socket of sockets) socket.destroy();
      done(null);
    },
  };
  return new Kysely<Tables>({ dialect: new MysqlDialect({ pool: adapter }) });
}

/** The library's own `destroy` only half-closes the socket, which a silent server never answers. */
function abandon(connection: PoolConnection): void {
  connection.destroy();
  (connection.connection as unknown as { stream: Socket }).stream.destroy();
}

function isServerError(error: unknown): error is Error & { errno: number } {
  return errnoOf(error) > 0;
}

/** The server's number for an error, or 0. */
export function errnoOf(error: unknown): number {
  return Math.max(0, (error as { errno?: number }).errno ?? 0);
}

/** No cause is attached, since the library's errors hold the statement. */
function worded(error: unknown, place: string): RowbridgeError {
  if (error instanceof RowbridgeError) return error;
  const { code = "" } = error as { code?: string };
  const message = messageOf(error) || code;
  if (!isServerError(error)) {
    return /SSL/.test(code) && !/ECONNRESET|disconnected|closed/i.test(message)
      ? new RowbridgeError("misconfigured", `TLS with ${place} failed: ${message}`)
      : new RowbridgeError("unavailable", `${place} can't be reached: ${message}`);
  }
  const kind = PASSING.has(error.errno)
    ? "unavailable"
    : DENIED.has(error.errno)
      ? "misconfigured"
      : "failed";
  return Object.assign(new RowbridgeError(kind, `${place} answered: ${message}`), { errno: error.errno });
}
