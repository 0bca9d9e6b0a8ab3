import { hasCode } from "../errors.js";

/** Longer than an instance waits for a silent store. */
const CALL_MS = 5000;

/** Makes a call that is safe to repeat on each client in turn, until one is not `unavailable`. */
export async function firstAnswer<Client, Reply>(
  clients: readonly Client[],
  call: (client: Client, options: { signal: AbortSignal }) => Promise<Reply>,
): Promise<Reply> {
  for (let place = 0; ; place++) {
    try {
      return await call(clients[place]!, { signal: AbortSignal.timeout(CALL_MS) });
    } catch (error) {
      if (place === clients.length - 1 || !hasCode(error, "unavailable")) throw error;
    }
  }
}
