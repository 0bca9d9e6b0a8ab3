import type { ConnectionKind } from "../../lib/connection-url.js";
import { invalidField } from "../../lib/errors.js";
import type { Connectors } from "./lane/connector.js";

type Loaders<Open> = Partial<Record<ConnectionKind, () => Promise<Open>>>;

const redisTarget = async (): Promise<Connectors["openTarget"]> =>
  (await import("./targets/redis/redis-target.js")).openRedisTarget;

const SOURCES: Loaders<Connectors["openSource"]> = {
  mysql: async () => (await import("./sources/mysql/mysql-source.js")).openMysqlSource,
  file: async () => {
    const { BinlogFileSource } = await import("./sources/mysql/binlog-file-source.js");
    return (spec, signal) => Promise.resolve(new BinlogFileSource(spec, signal));
  },
};

const TARGETS: Loaders<Connectors["openTarget"]> = {
  mysql: async () => (await import("./targets/sql/mysql-target.js")).openMysqlTarget,
  redis: redisTarget,
  "redis+sentinel": redisTarget,
  "redis+cluster": redisTarget,
};

/** Each connector is imported when a pipeline first uses it, so a worker pays only for those. */
export const connectors: Connectors = {
  async load(end, kind) {
    await (end === "source" ? SOURCES : TARGETS)[kind]?.();
  },

  async openSource(spec, signal) {
    const load = SOURCES[spec.source.kind];
    if (!load) throw invalidField("source.connection", `a ${spec.source.kind} connection can't be a source`);
    return (await load())(spec, signal);
  },

  async openTarget(spec, context) {
    const load = TARGETS[spec.target.kind];
    if (!load)
      throw invalidField("target.connection", `a ${spec.target.kind} connection can only be a source`);
    return (await load())(spec, context);
  },
};
