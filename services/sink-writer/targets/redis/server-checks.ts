import { hasCode, type Finding } from "../../../../lib/errors.js";
import { replyText, type Connection } from "../../redis/connection.js";
import { bufferOf, slotOf } from "../../redis/keys.js";
import type { Servers } from "../../redis/servers.js";
import type { OwnKeys } from "./own-keys.js";

const FIELD = "target.connection";

/** Finds the settings and privileges that would keep a lane from working. Writes nothing. */
export async function checkServers(servers: Servers, keys: OwnKeys): Promise<Finding[]> {
  const findings = (await Promise.all(servers.masters.map(checkSettings))).flat();
  try {
    const script = "return redis.call('EXISTS', KEYS[1])";
    await servers.send([
      { slot: slotOf(keys.checkpoint), command: ["EVAL", script, "1", bufferOf(keys.checkpoint)] },
    ]);
  } catch (error) {
    if (!hasCode(error, "misconfigured")) throw error;
    const fix = "ACL SETUSER <user> ~_rowbridge:* +@read +@write +@scripting +@connection";
    findings.push({ field: FIELD, server: true, message: `${error.message}. Run: ${fix}` });
  }
  return findings;
}

async function checkSettings(master: Connection): Promise<Finding[]> {
  let info: string;
  try {
    info = replyText(await master.call(["INFO"]));
  } catch (error) {
    // Many users may not run INFO, and a lane doesn't need it.
    if (hasCode(error, "unavailable")) throw error;
    return [];
  }
  const setting = (name: string): string => new RegExp(`^${name}:(.*?)\\r?$`, "m").exec(info)?.[1] ?? "";
  const findings: Finding[] = [];
  const warn = (message: string): number =>
    findings.push({ field: FIELD, server: true, warning: true, message: `${master.name} ${message}` });
  const policy = setting("maxmemory_policy");
  if (Number(setting("maxmemory")) > 0 && policy.startsWith("allkeys")) {
    warn(
      `has maxmemory-policy ${policy}, which may evict the checkpoint and the ledgers, and so cause a fresh copy ` +
        "or leave old keys behind. Run: CONFIG SET maxmemory-policy volatile-lru, and give the rules a ttl",
    );
  }
  if (setting("role") === "slave") warn("is a replica, and the pipeline will wait until it is a master");
  return findings;
}
