import { formatAddress, type Address } from "../lib/connection-url.js";
import { messageOf, RowbridgeError } from "../lib/errors.js";
import { isLoopback, parseHostPort } from "../lib/listener.js";
import type { Output } from "./output.js";

export interface ListenerChoice {
  readonly flag: string;
  readonly address: Address;
  /** The operator named none, so any free port will do. */
  readonly isDefault: boolean;
}

export function chooseListener(
  flag: string,
  { given, fallback, token }: { given: string | undefined; fallback: string; token: string | undefined },
): ListenerChoice {
  const address = parseHostPort(given ?? fallback, flag);
  if (token === undefined && !isLoopback(address.host)) {
    throw new RowbridgeError(
      "invalid-input",
      `${flag} ${given} is open to other machines, and there is no token`,
      {
        remedy: "Set ROWBRIDGE_TOKEN or --token, or listen on 127.0.0.1.",
      },
    );
  }
  return { flag, address, isDefault: given === undefined };
}

export async function bind(
  server: { listen(address: Address): Promise<number> },
  { flag, address, isDefault }: ListenerChoice,
  output: Output,
): Promise<Address> {
  try {
    return { ...address, port: await server.listen(address) };
  } catch (cause) {
    const taken = messageOf(cause).includes("EADDRINUSE");
    if (!taken || !isDefault) {
      const reason = taken ? "the address is in use" : messageOf(cause);
      throw new RowbridgeError("failed", `can't listen on ${formatAddress(address)}: ${reason}`, {
        remedy: `Give another address with ${flag}. Port 0 takes a free port.`,
      });
    }
    const free = { ...address, port: await server.listen({ ...address, port: 0 }) };
    output.notice(`${formatAddress(address)} is taken, so ${flag} is ${formatAddress(free)}`);
    return free;
  }
}

/** Where this process can reach its own listener. */
export function ownAddress({ host, port }: Address): string {
  return formatAddress({ host: host === "0.0.0.0" ? "127.0.0.1" : host === "::" ? "::1" : host, port });
}
