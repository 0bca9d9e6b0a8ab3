import type { BulkBody, Item } from "./bulk-body.js";
import type { Claim } from "./claim.js";
import { describeFault, isPassing, type Cluster, type Fault } from "./cluster.js";
import { canPass, stampOf } from "./versions.js";

/** Well below what a server takes by default, and above an ordinary batch. */
const MOST_REQUEST_BYTES = 10 << 20;
/** A shard gives each request one thread, so this many items go in two at once. */
const ITEMS_TO_HALVE = 1000;
/** The last such words count, since the document's id comes before them. */
const CONFLICT = /^.*version conflict, current version \[(\d+)\]/s;
const NO_SCRIPTS = /^(script_lang not supported|cannot execute \[inline\] scripts)/;
/** Lanes that keep passing each other on one document pause after this many turns. */
const QUICK_TURNS = 3;

interface Result {
  readonly status: number;
  readonly error?: Fault;
}

/** An item that the server will never take. */
export interface Refused<Tag> {
  readonly item: Item<Tag>;
  readonly reason: string;
}

/** Sends items until each is done or refused for good. The order among them is not kept. */
export class BulkSender {
  private mostBytes = MOST_REQUEST_BYTES;

  constructor(
    private readonly cluster: Cluster,
    private readonly claim: Claim,
  ) {}

  async send<Tag>(body: BulkBody, items: readonly Item<Tag>[]): Promise<Refused<Tag>[]> {
    const refused: Refused<Tag>[] = [];
    for (let from = 0; from < items.length;) {
      let to = from + 1;
      for (let bytes = sizeOf(items[from]!); to < items.length; to++)
        if ((bytes += sizeOf(items[to]!)) > this.mostBytes) break;
      await this.settle(body, items.slice(from, to), refused);
      from = to;
    }
    return refused;
  }

  private async settle<Tag>(
    body: BulkBody,
    items: readonly Item<Tag>[],
    refused: Refused<Tag>[],
  ): Promise<void> {
    const { cluster, claim } = this;
    for (let pending = items, stalls = 0, turns = 0; pending.length > 0; turns++) {
      // This confirms the claim, so a conflict is with another lane, and never with a successor.
      const results = await this.postAll(body, pending, await claim.takeTick());
      if (!results) {
        const size = pending.reduce((sum, item) => sum + sizeOf(item), 0);
        if (pending.length === 1) return void refused.push({ item: pending[0]!, reason: tooLarge(size) });
        this.mostBytes = size >> 1;
        for (const one of await this.send(body, pending)) refused.push(one);
        return;
      }
      let busy: Result | undefined;
      const again = pending.filter((item, place) => {
        const result = results[place]!;
        const outcome = this.judge(item, result);
        if (outcome === "busy") busy = result;
        if (outcome === "refused") refused.push({ item, reason: describeFault(result.error) });
        return outcome === "busy" || outcome === "passed";
      });
      if (again.length < pending.length) stalls = 0;
      if (busy || (again.length > 0 && turns >= QUICK_TURNS)) await cluster.backOff(stalls++, busy?.error);
      pending = again;
    }
  }

  /** Gives nothing if a request is too large. */
  private async postAll(body: BulkBody, items: readonly Item[], tick: number): Promise<Result[] | undefined> {
    const half = items.length >> 1;
    const parts = items.length < ITEMS_TO_HALVE ? [items] : [items.slice(0, half), items.slice(half)];
    const results = await Promise.all(parts.map((part) => this.post(body.bytesOf(part, tick), part.length)));
    return results.every((one) => one !== undefined) ? results.flat() : undefined;
  }

  private async post(body: Buffer, count: number): Promise<Result[] | undefined> {
    const reply = await this.cluster.call<{ items?: Record<string, Result>[] }>({
      method: "POST",
      path: ["_bulk"],
      query: { filter_path: "error,items.*.status,items.*.error" },
      body,
      allow: [413],
      isSlow: true,
    });
    if (reply.status === 413) return undefined;
    const { items = [] } = reply.body;
    if (items.length !== count)
      throw this.cluster.refusal(502, { reason: `${items.length} results for ${count} items` });
    return items.map((item) => (item.index ?? item.delete ?? item.update)!);
  }

  private judge(item: Item, { status, error }: Result): "done" | "busy" | "passed" | "refused" {
    if (status < 300 || (status === 404 && (!error || error.type === "document_missing_exception")))
      return "done";
    if (status === 429) return "busy";
    // A sweep's delete meets a conflict when the document was written again.
    if (status === 409 && item.versionAt === undefined) return "done";
    const isScript = error?.caused_by?.type === "script_exception";
    const found = status === 409 || isScript ? CONFLICT.exec(describeFault(error))?.[1] : undefined;
    if (found !== undefined) {
      const { tick } = stampOf(found);
      if (!canPass(tick)) return "refused";
      this.claim.pass(tick);
      return "passed";
    }
    if (status === 409) return "busy";
    const lacksScripts = NO_SCRIPTS.test(error?.caused_by?.reason ?? "");
    if (status !== 400 || lacksScripts || isPassing(status, error)) throw this.cluster.refusal(status, error);
    return "refused";
  }
}

function sizeOf({ start, end }: Item): number {
  return end - start;
}

function tooLarge(size: number): string {
  return `its ${size} bytes are more than the server takes in one request`;
}
