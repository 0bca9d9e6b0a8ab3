import { RowbridgeError, type Finding } from "../../../lib/errors.js";
import { replyText, type Reply } from "./connection.js";
import { bytesOf, OWN_KEY_PREFIX, slotOf } from "./keys.js";
import type { Servers } from "./servers.js";

/** A hash from each published topic to its number of partitions. A stream that it doesn't cover is a topic of one. */
export const TOPICS = `${OWN_KEY_PREFIX}topics`;
export const MOST_PARTITIONS = 1024;
export const PARTITION_SUFFIX = /#\d+$/;

export function streamsOf(topic: string, partitions: number): string[] {
  return partitions === 1 ? [topic] : Array.from({ length: partitions }, (_, place) => `${topic}#${place}`);
}

export function partitionCount(topic: string, stored: string): number {
  if (/^[1-9]\d*$/.test(stored) && Number(stored) <= MOST_PARTITIONS) return Number(stored);
  const message = `the hash ${TOPICS} gives topic ${topic} no number of partitions from 1 to ${MOST_PARTITIONS}`;
  throw new RowbridgeError("misconfigured", message, { remedy: "Correct that field with HSET." });
}

/** What TYPE says of each key. */
export async function typesOf(servers: Servers, keys: readonly string[]): Promise<string[]> {
  const requests = keys.map((key) => ({ slot: slotOf(bytesOf(key)), command: ["TYPE", key] as const }));
  return (await servers.send(requests)).map(replyText);
}

/** Before 7, a stream doesn't count what was removed from it, so a reader could miss entries and never know. */
export async function versionFindings(servers: Servers, field: string): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const master of servers.masters) {
    const hello = ((await master.call(["HELLO", "2"])) as Reply[]).map(replyText);
    const version = hello[hello.indexOf("version") + 1]!;
    const message = `${master.name} is version ${version}, and streams need Redis 7 or later`;
    if (parseInt(version) < 7) findings.push({ field, server: true, message });
  }
  return findings;
}
