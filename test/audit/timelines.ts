import { expect } from "vitest";
import type { Rowbridge } from "../support/rowbridge.js";

/** What `rowbridge history --json` prints. */
export async function history(rowbridge: Rowbridge, ...args: string[]) {
  const { code, stdout, stderr } = await rowbridge.command("history", ...args, "--json");
  expect(code, stderr).toBe(0);
  return stdout.split("\n").flatMap((line) => (line ? [JSON.parse(line)] : []));
}

/** A stored record's operation, key, old values and new ones. */
export function gist(record: Record<string, unknown>): unknown[] {
  return [
    record.operation,
    ...[record.key, record.old, record.new].map((json) => JSON.parse(`${json ?? null}`)),
  ];
}
