import { RowbridgeError, type Finding } from "../errors.js";
import type { ChannelSettings } from "./channel.js";

/** A fault for each of these fields that is set. */
export function unusedFields(
  settings: ChannelSettings,
  kind: string,
  fields: readonly ("secret" | "from" | "to" | "options")[],
): Finding[] {
  return fields
    .filter((field) => Object.keys(settings[field]).length > 0)
    .map((field) => ({ field, message: `an alert of kind ${kind} has no use for it` }));
}

/** Gives only the error's code, since its message may quote a secret or what a server said. */
export function unreachable(server: string, error: unknown): RowbridgeError {
  const { code = "no answer" } = error as NodeJS.ErrnoException;
  const isTrust = /CERT|SELF_SIGNED|UNABLE_TO_VERIFY/.test(code);
  return new RowbridgeError("unavailable", `can't reach ${server} (${code})`, {
    remedy: isTrust ? "Give the authority that signed its certificate in tls.ca." : undefined,
  });
}
