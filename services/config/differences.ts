import { isDeepStrictEqual } from "node:util";
import type { Difference } from "../../lib/gen/rowbridge/config/v1/config.js";

/** Where two messages in protobuf's JSON form differ, by their proto field names. */
export function differences(before: unknown, after: unknown, field = ""): Difference[] {
  if (isDeepStrictEqual(before, after)) return [];
  if (Array.isArray(before) && Array.isArray(after)) return listDifferences(before, after, field);
  if (!isMessage(before) || !isMessage(after)) {
    return [{ field, before: JSON.stringify(before) ?? "", after: JSON.stringify(after) ?? "" }];
  }
  return [...new Set([...Object.keys(before), ...Object.keys(after)])].flatMap((key) => {
    const name = key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
    return differences(before[key], after[key], field === "" ? name : `${field}.${name}`);
  });
}

/** The equal end is set aside, so that one inserted or removed item is one difference. */
function listDifferences(before: unknown[], after: unknown[], field: string): Difference[] {
  let tail = 0;
  const shorter = Math.min(before.length, after.length);
  while (tail < shorter && isDeepStrictEqual(before.at(-1 - tail), after.at(-1 - tail))) tail++;
  const [old, now] = [before.slice(0, before.length - tail), after.slice(0, after.length - tail)];
  const longer = old.length > now.length ? old : now;
  return longer.flatMap((_, place) => differences(old[place], now[place], `${field}[${place}]`));
}

function isMessage(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null;
}
