import { execFileSync } from "node:child_process";
import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { createConnection, type Connection } from "mysql2/promise";
import { Child, freePort, scratchFolder } from "./process.js";
import { cached, condaProgram, program, type CondaSuite, type Program } from "./programs.js";

export type Flavor = "mariadb" | (CondaSuite & `mysql-${string}`);

/** MariaDB, and the builds of MySQL that ROWBRIDGE_TEST_FLAVORS lists. */
export const FLAVORS = [
  "mariadb",
  ...(process.env.ROWBRIDGE_TEST_FLAVORS?.match(/[^, ]+/g) ?? []),
] as Flavor[];

/** For slow suites in which 5.7 adds little to a later MySQL. It runs them where it is the only MySQL. */
export const MAIN_FLAVORS = FLAVORS.filter((flavor) => flavor !== "mysql-5.7" || FLAVORS.length === 2);

export interface MysqlServer {
  /** For an account with every privilege, with no database. */
  readonly url: string;
  /** Values come as exact text, bytes as buffers, and one call may hold many statements. */
  connect(): Promise<Connection>;
  /** Ends the server and removes its files, if it is ours. */
  close(): Promise<void>;
}

export interface OwnMysqlServer extends MysqlServer {
  readonly port: number;
  readonly dataFolder: string;
  stop(signal?: NodeJS.Signals): Promise<void>;
  /** Starts it again on the same port and files. */
  start(): Promise<void>;
}

export interface MysqlOptions {
  readonly flavor?: Flavor;
  /** These come last, so they override the settings below. */
  readonly args?: readonly string[];
}

const asRoot = process.getuid?.() === 0 ? ["--user=root"] : [];
const SMALL_REDO_LOG = "--innodb-log-file-size=16M";

/** For work that neither stops the server nor changes its settings: ROWBRIDGE_TEST_MYSQL_URL stands in for MariaDB. */
export async function mysqlServer(flavor: Flavor = "mariadb"): Promise<MysqlServer> {
  const url = process.env.ROWBRIDGE_TEST_MYSQL_URL;
  if (!url || flavor !== "mariadb") return startMysql({ flavor });
  return { url, connect: () => connect(url), close: async () => {} };
}

/** Starts a server with a row log, that waits for no disk, and otherwise has its default settings. */
export async function startMysql({
  flavor = "mariadb",
  args = [],
}: MysqlOptions = {}): Promise<OwnMysqlServer> {
  const daemon = daemonOf(flavor);
  const folder = scratchFolder(flavor);
  const dataFolder = join(folder, "data");
  cpSync(emptyDataFolder(flavor), dataFolder, { recursive: true });
  const port = await freePort();
  const url = `mysql://root@127.0.0.1:${port}`;
  const settings = [
    ...baseArguments(flavor, daemon),
    `--datadir=${dataFolder}`,
    `--tmpdir=${folder}`,
    `--socket=${join(folder, "socket")}`,
    `--port=${port}`,
    `--server-id=${port}`,
    "--bind-address=127.0.0.1",
    "--log-bin=binlog",
    "--binlog-format=ROW",
    "--innodb-flush-log-at-trx-commit=2",
    "--sync-binlog=0",
    ...(flavor === "mariadb" || flavor === "mysql-5.7" ? [SMALL_REDO_LOG] : ["--mysqlx=OFF"]),
    ...args,
  ];
  let child: Child;
  const start = async (): Promise<void> => {
    child = new Child(daemon, settings);
    await child.ready(async () => (await connect(url)).end());
  };
  const stop = async (signal?: NodeJS.Signals): Promise<void> => void (await child.stop(signal));
  const close = async (): Promise<void> => {
    await stop();
    rmSync(folder, { recursive: true, force: true });
  };
  await start();
  return { url, port, dataFolder, connect: () => connect(url), start, stop, close };
}

/** Fetches and initialises what `startMysql` needs, so that parallel tests don't each do it. */
export function emptyDataFolder(flavor: Flavor): string {
  const daemon = daemonOf(flavor);
  const version = /\d+\.\d+\.\d+/.exec(String(execFileSync(daemon.path, ["--version"], { env: daemon.env })));
  return cached(`empty-${flavor}-${version?.[0]}`, (folder) => {
    if (flavor === "mariadb") {
      const install = program("mariadb", "mariadb-install-db");
      const basedir = install.prefix ? [`--basedir=${install.prefix}`] : [];
      const accounts = ["--auth-root-authentication-method=normal", "--skip-test-db", "--skip-name-resolve"];
      const args = ["--no-defaults", ...basedir, `--datadir=${folder}`, ...accounts, SMALL_REDO_LOG];
      execFileSync(install.path, args, { env: install.env, stdio: "pipe" });
      return;
    }
    const redoLog = flavor === "mysql-5.7" ? [SMALL_REDO_LOG] : [];
    const args = [
      ...baseArguments(flavor, daemon),
      `--datadir=${folder}`,
      "--initialize-insecure",
      ...redoLog,
    ];
    execFileSync(daemon.path, args, { stdio: "pipe" });
    // Each copy must make a server UUID of its own.
    rmSync(join(folder, "auto.cnf"));
  });
}

function daemonOf(flavor: Flavor): Program {
  return flavor === "mariadb" ? program("mariadb", "mariadbd") : condaProgram(flavor, "mysqld");
}

function baseArguments(flavor: Flavor, { prefix }: Program): string[] {
  const args = ["--no-defaults", ...asRoot];
  if (prefix) args.push(`--basedir=${prefix}`, `--lc-messages-dir=${join(prefix, "share/mysql")}`);
  // These builds can't start without a character set.
  if (flavor === "mysql-8.4" || flavor === "mysql-9") args.push("--character-set-server=utf8mb4");
  return args;
}

async function connect(url: string): Promise<Connection> {
  const connection = await createConnection({
    uri: url,
    charset: "UTF8MB4_GENERAL_CI",
    multipleStatements: true,
    supportBigNumbers: true,
    bigNumberStrings: true,
    dateStrings: true,
    jsonStrings: true,
    allowPublicKeyRetrieval: true,
  });
  // A server that a test stops would otherwise end the test's process. Queries still fail.
  connection.on("error", () => {});
  await connection.query("SET time_zone = '+00:00'");
  return connection;
}
