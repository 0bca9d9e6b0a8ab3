import type { Peers } from "../../../lib/rpc/peers.js";
import type { ParkedRow } from "../lane/status.js";

const CALL_MS = 30_000;
const CALL_LENGTH = 1024 * 1024;

/** Has the config service store a pipeline's rows. */
export async function park(
  peers: Pick<Peers, "config">,
  parent: string,
  rows: readonly ParkedRow[],
): Promise<void> {
  for (const part of inParts(rows)) {
    await (await peers.config()).parkRows({ parent, rows: part }, { signal: AbortSignal.timeout(CALL_MS) });
  }
}

function* inParts(rows: readonly ParkedRow[]): Generator<ParkedRow[]> {
  let part: ParkedRow[] = [];
  let length = 0;
  for (const row of rows) {
    const rowLength = row.before.length + row.after.length + row.cause.length;
    if (part.length > 0 && length + rowLength > CALL_LENGTH) {
      yield part;
      [part, length] = [[], 0];
    }
    part.push(row);
    length += rowLength;
  }
  if (part.length > 0) yield part;
}
