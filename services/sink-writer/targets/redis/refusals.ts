import { RowbridgeError } from "../../../../lib/errors.js";
import type { Bytes } from "../../redis/keys.js";
import { showKey } from "./entry.js";

/** A key that can't take the edits of one type. */
export interface Refusal {
  readonly key: Bytes;
  /** As in `KEY_TYPES`. */
  readonly wanted: string;
  /** What TYPE says of the key; or for a counter, `text` or `overflow`. */
  readonly found: string;
}

export function describeRefusal({ key, wanted, found }: Refusal): string {
  if (found === "text") return `the counter ${showKey(key)} holds text that is not a number`;
  if (found === "overflow") return `the counter ${showKey(key)} would overflow a 64-bit integer`;
  return `WRONGTYPE: the key ${showKey(key)} holds a ${found}, and the rule needs a ${wanted}`;
}

/** The refusals that one batch has met so far. */
export class Refusals {
  private readonly known = new Map<string, Refusal>();

  add(refusal: Refusal): void {
    this.known.set(`${refusal.wanted} ${refusal.key}`, refusal);
  }

  throwFor(wanted: string | undefined, key: Bytes): void {
    const refusal = this.known.get(`${wanted} ${key}`);
    if (!refusal) return;
    throw new RowbridgeError("bad-row", describeRefusal(refusal), {
      remedy: "Delete or rename that key, or give the rule another one.",
    });
  }
}
