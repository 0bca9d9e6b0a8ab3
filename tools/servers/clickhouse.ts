import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Child, freePort, scratchFolder } from "./process.js";
import { cached, program, type Program } from "./programs.js";

const CHDB_VERSION = "26.9.0";
const FRONT = fileURLToPath(new URL("chdb-front.py", import.meta.url));
export const ENGINES = [
  "ReplacingMergeTree",
  "CollapsingMergeTree",
  "VersionedCollapsingMergeTree",
  "MergeTree",
];
export const CLUSTER = "pair";
/** Besides `default`, which has none, the old server has this user. */
export const ACCOUNT = { user: "loader", password: "s3cret/pass" };

export interface ClickHouseServer {
  /** With no database. */
  readonly url: string;
  /** Gives the rows, if the statement has any. 64-bit integers come as text. */
  query<Row = Record<string, unknown>>(sql: string): Promise<Row[]>;
  stop(): Promise<void>;
  /** Starts it again on the same port and files. */
  start(): Promise<void>;
  close(): Promise<void>;
}

export function oldClickHouse(): Program {
  return program("clickhouse", "clickhouse-server");
}

/** Python, with ClickHouse's own embedded build on its path. */
export function chdb(): Program {
  const python = program("python", "python3");
  const folder = cached(`chdb-core-${CHDB_VERSION}`, (target) => {
    const install = ["install", "--quiet", "--no-deps", "--target", target, `chdb-core==${CHDB_VERSION}`];
    execFileSync(python.path, ["-m", "pip", ...install], { env: python.env, stdio: "pipe" });
  });
  return { ...python, env: { ...python.env, PYTHONPATH: folder } };
}

/** The current engine. It has no Replicated tables, and no users. */
export async function startCurrentClickHouse(): Promise<ClickHouseServer> {
  const [port, folder] = [await freePort(), scratchFolder("chdb")];
  return serve(port, () => new Child(chdb(), [FRONT, String(port), folder], folder));
}

/** Debian's server. */
export async function startClickHouse(): Promise<ClickHouseServer> {
  return startNode(await freePort(), "");
}

/** The cluster `CLUSTER`: two shards, of one replica each. */
export async function startClickHouseCluster(zooKeeperPort: number): Promise<ClickHouseServer[]> {
  const ports = [await freePort(), await freePort()];
  const address = (port: number): string => `<host>127.0.0.1</host><port>${port}</port>`;
  const shards = ports.map(
    (port) =>
      `<shard><internal_replication>true</internal_replication><replica>${address(port)}</replica></shard>`,
  );
  const nodes: ClickHouseServer[] = [];
  for (const [shard, port] of ports.entries()) {
    const settings = `
      <interserver_http_host>127.0.0.1</interserver_http_host>
      <interserver_http_port>${await freePort()}</interserver_http_port>
      <remote_servers><${CLUSTER}>${shards.join("")}</${CLUSTER}></remote_servers>
      <zookeeper><node>${address(zooKeeperPort)}</node></zookeeper>
      <macros><shard>${shard}</shard><replica>only</replica></macros>
      <distributed_ddl><path>/clickhouse/ddl</path></distributed_ddl>`;
    nodes.push(await startNode(port, settings));
  }
  return nodes;
}

async function startNode(nativePort: number, settings: string): Promise<ClickHouseServer> {
  const [port, folder] = [await freePort(), scratchFolder("clickhouse")];
  const user = (name: string, password: string): string =>
    `<${name}><password>${password}</password><networks><ip>127.0.0.1</ip></networks>
     <profile>default</profile><quota>default</quota></${name}>`;
  const config = join(folder, "config.xml");
  // Its zone is not UTC, so that a time which is read in the server's zone shows.
  writeFileSync(
    config,
    `<yandex>
      <logger><level>warning</level><console>1</console></logger>
      <listen_host>127.0.0.1</listen_host><http_port>${port}</http_port><tcp_port>${nativePort}</tcp_port>
      <path>${folder}/</path><mark_cache_size>268435456</mark_cache_size><timezone>Asia/Tokyo</timezone>
      <users_config>config.xml</users_config>
      <profiles><default/></profiles><quotas><default/></quotas>
      <users>${user("default", "")}${user(ACCOUNT.user, ACCOUNT.password)}</users>
      ${settings}
    </yandex>`,
  );
  return serve(port, () => new Child(oldClickHouse(), [`--config-file=${config}`], folder));
}

async function serve(port: number, spawn: () => Child): Promise<ClickHouseServer> {
  let child: Child;
  const query = async <Row>(sql: string): Promise<Row[]> => {
    const parameters = "default_format=JSONEachRow&output_format_json_quote_64bit_integers=1";
    const reply = await fetch(`http://127.0.0.1:${port}/?${parameters}`, { method: "POST", body: sql });
    const text = await reply.text();
    if (!reply.ok) throw new Error(`${sql}: ${text}`);
    return text.split("\n").flatMap((line) => (line ? (JSON.parse(line) as Row) : []));
  };
  const start = async (): Promise<void> => {
    child = spawn();
    await child.ready(() => query("SELECT 1"));
  };
  const stop = async (): Promise<void> => void (await child.stop());
  await start();
  return { url: `clickhouse://127.0.0.1:${port}`, query, start, stop, close: stop };
}
