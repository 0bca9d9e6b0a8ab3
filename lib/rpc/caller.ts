import { RowbridgeError } from "../errors.js";
import { idOf } from "../resource-names.js";

/** Names the author of a change, for callers who hold the services' own token. */
export const AUTHOR_HEADER = "rowbridge-author";

export interface Caller {
  /** The author of what it changes. */
  readonly name: string;
  /** Absent for the services' own token, which may do anything. */
  readonly grant?: { readonly namespace: string; readonly writes: boolean; readonly digest: string };
}

export interface CallerContext {
  readonly caller: Caller;
}

export function requireAdmin({ name, grant }: Caller): void {
  if (grant) throw denied(`${name} may not do this`, "It needs the token that the service was started with.");
}

export function requireRole({ name, grant }: Caller, role: "read" | "write", namespace: string): void {
  if (!grant) return;
  if (grant.namespace !== namespace) {
    const own = idOf(grant.namespace);
    throw denied(`${name} is for namespace ${own}, and not ${idOf(namespace)}`, `Give --namespace ${own}.`);
  }
  if (role === "write" && !grant.writes)
    throw denied(`${name} may only read`, "Use a token with the write role.");
}

function denied(message: string, remedy: string): RowbridgeError {
  return new RowbridgeError("permission-denied", message, { remedy });
}
