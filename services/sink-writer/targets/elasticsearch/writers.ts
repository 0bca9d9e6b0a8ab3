import { CHECKPOINT_FORMAT } from "../../lane/checkpoint.js";
import { CHECKPOINT_INDEX, digestOf, readRecord } from "./claim.js";
import type { Cluster } from "./cluster.js";
import { scan } from "./scan.js";
import { WRITERS } from "./versions.js";

/** One lane, as it writes to one destination. Its number is in the version of all that it writes there. */
export interface Writer {
  readonly lane: string;
  readonly destination: string;
  readonly pattern: string;
}

const ID_PREFIX = "writer-";

/** The search starts from a hash, so a writer whose record was lost all but surely gets its number back. */
export async function registerWriter(
  cluster: Cluster,
  { lane, destination, pattern }: Writer,
): Promise<number> {
  const record = { format: CHECKPOINT_FORMAT, lane, destination, place: digestOf(pattern) };
  const first = Number.parseInt(digestOf(JSON.stringify([lane, destination])).slice(0, 8), 16);
  for (let step = 0; step < WRITERS;) {
    // Zero is left to the versions that the server gives by itself.
    const number = 1 + ((first + step) % (WRITERS - 1));
    const id = ID_PREFIX + number;
    const found = (await readRecord<typeof record>(cluster, id)).body._source;
    if (found?.lane === lane && found.destination === destination) return number;
    if (found) {
      step++;
      continue;
    }
    const path = [CHECKPOINT_INDEX, "_create", id];
    if ((await cluster.call({ method: "PUT", path, body: record, allow: [409] })).status !== 409)
      return number;
  }
  throw cluster.refusal(400, {
    reason: `${CHECKPOINT_INDEX} lists ${WRITERS} writers, and has room for no more`,
  });
}

/** The lane of each writer that has ever written to the indexes, by its number. */
export async function writersOf(cluster: Cluster, pattern: string): Promise<Map<number, string>> {
  const lanes = new Map<number, string>();
  const search = { query: { match: { place: digestOf(pattern) } }, _source: ["lane"] };
  for await (const hits of scan<{ lane: string }>(cluster, CHECKPOINT_INDEX, search))
    for (const { _id, _source } of hits) lanes.set(Number(_id.slice(ID_PREFIX.length)), _source!.lane);
  return lanes;
}
