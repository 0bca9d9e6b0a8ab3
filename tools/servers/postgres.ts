import { execFileSync } from "node:child_process";
import { chmodSync, chownSync, cpSync, existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { Child, freePort, scratchFolder } from "./process.js";
import { findOnPath, debianRoot, librariesIn, type Program } from "./programs.js";

const NOBODY = { uid: 65534, gid: 65534 };
const PASSWORD = "secret";

/** Every value is the server's own text. */
export type TextRow = Record<string, string | null>;

export interface PostgresClient {
  /** Runs statements parted by semicolons, and gives the rows of the last. */
  query(sql: string, values?: unknown[]): Promise<TextRow[]>;
  close(): Promise<void>;
}

export interface PostgresServer {
  readonly port: number;
  /** For the superuser. */
  url(database?: string): string;
  connect(database?: string): Promise<PostgresClient>;
  /** Makes a database, and connects to it. */
  createDatabase(name: string): Promise<PostgresClient>;
  /** SIGINT is a clean stop, and SIGQUIT a crash. */
  stop(signal?: "SIGINT" | "SIGQUIT"): Promise<void>;
  /** Starts it again on the same port and files. */
  start(): Promise<void>;
  /** Closes the clients from `connect`, and ends the server. */
  close(): Promise<void>;
}

let found: { bin: string; env: NodeJS.ProcessEnv } | undefined;

/** The machine's own, or else Debian's, unpacked into the cache. As root, it runs as nobody, since it refuses root. */
export function postgresProgram(name: string): Program {
  found ??= findPrograms();
  return {
    path: join(found.bin, name),
    env: found.env,
    ...(process.getuid?.() === 0 && { account: NOBODY }),
  };
}

function findPrograms(): { bin: string; env: NodeJS.ProcessEnv } {
  const binIn = (root: string): string | undefined => {
    const versions = join(root, "usr/lib/postgresql");
    const bins = existsSync(versions)
      ? readdirSync(versions).map((version) => join(versions, version, "bin"))
      : [];
    return bins.findLast((bin) => existsSync(join(bin, "initdb")));
  };
  const onPath = findOnPath("initdb");
  const own = onPath ? join(onPath, "..") : binIn("/");
  if (own) return { bin: own, env: process.env };
  let root = debianRoot("postgres", "initdb");
  if (process.getuid?.() === 0) {
    // The cache is in a home that only root may enter.
    const copy = scratchFolder("postgres-programs");
    cpSync(root, copy, { recursive: true, verbatimSymlinks: true });
    chmodSync(copy, 0o755);
    root = copy;
  }
  return { bin: binIn(root)!, env: { ...process.env, LD_LIBRARY_PATH: librariesIn(root) } };
}

function ownFolder(): string {
  const folder = scratchFolder("postgres");
  const { account } = postgresProgram("postgres");
  if (account) chownSync(folder, account.uid, account.gid);
  return folder;
}

function initialize(): string {
  const folder = ownFolder();
  const { path, env, account } = postgresProgram("initdb");
  writeFileSync(join(folder, "password"), PASSWORD, { mode: 0o644 });
  const options = ["-U", "postgres", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--locale=C"];
  execFileSync(path, ["-D", "data", "--no-sync", ...options], { ...account, env, cwd: folder });
  return join(folder, "data");
}

/** `settings` are such as `max_wal_senders=4`. `files` are put in the data folder, such as a certificate. */
export async function startPostgres(
  settings: readonly string[] = [],
  files: Readonly<Record<string, string | Buffer>> = {},
): Promise<PostgresServer> {
  const port = await freePort();
  const program = postgresProgram("postgres");
  const data = initialize();
  for (const [name, content] of Object.entries(files)) {
    writeFileSync(join(data, name), content, { mode: 0o600 });
    if (program.account) chownSync(join(data, name), program.account.uid, program.account.gid);
  }
  const all = [
    ...[`port=${port}`, "listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", "jit=off"],
    ...["wal_level=logical", "max_replication_slots=60", "max_wal_senders=60", "max_connections=300"],
    ...settings,
  ];
  const url = (database = "postgres"): string =>
    `postgres://postgres:${PASSWORD}@127.0.0.1:${port}/${database}`;
  const clients: PostgresClient[] = [];
  const connect = async (database?: string): Promise<PostgresClient> => {
    const client = await connectTo(url(database));
    clients.push(client);
    return client;
  };
  let child: Child;
  const start = async (): Promise<void> => {
    child = new Child(program, ["-D", data, ...all.flatMap((setting) => ["-c", setting])], data);
    await child.ready(async () => (await connectTo(url())).close());
  };
  const stop = async (signal: NodeJS.Signals = "SIGINT"): Promise<void> => void (await child.stop(signal));
  await start();
  return {
    port,
    url,
    connect,
    start,
    stop,
    async createDatabase(name) {
      const admin = await connectTo(url());
      await admin.query(`CREATE DATABASE ${pg.escapeIdentifier(name)}`).finally(() => admin.close());
      return connect(name);
    },
    async close() {
      await stop("SIGQUIT");
      await Promise.all(clients.map((client) => client.close()));
    },
  };
}

async function connectTo(connectionString: string): Promise<PostgresClient> {
  const types = { getTypeParser: () => String } as pg.CustomTypesConfig;
  const options = "-c TimeZone=UTC";
  // A server that a test stops would otherwise end the test's process. Queries still fail.
  const client = new pg.Client({ connectionString, types, options, ssl: false }).on("error", () => {});
  await client.connect();
  return {
    query: async (sql, values) => [await client.query<TextRow>(sql, values)].flat().at(-1)!.rows,
    close: () => client.end(),
  };
}
