import { replyText, type Reply } from "../../redis/connection.js";
import { bufferOf, OWN_KEY_PREFIX, type Bytes } from "../../redis/keys.js";
import type { Command } from "../../redis/ready-calls.js";
import type { Servers } from "../../redis/servers.js";
import type { TableName } from "../../rows/schema.js";
import { fixedPieces } from "../../rules/expressions/template.js";
import type { Route } from "../../rules/route.js";
import { defaultKeyPrefix } from "./default-key.js";
import { entryId, KEY_TYPES, Kind, showKey, type Entry } from "./entry.js";
import { writeOptionsOf } from "./options.js";
import { LEDGERS, type OwnKeys } from "./own-keys.js";

const PAGE = "1000";
/** For the kinds whose entries are parts of a key. `step` is the number of replies for each part. */
const PARTS: Partial<Record<Kind, { scan: string; step: number; probe: string }>> = {
  [Kind.field]: { scan: "HSCAN", step: 2, probe: "HEXISTS" },
  [Kind.member]: { scan: "SSCAN", step: 1, probe: "SISMEMBER" },
  [Kind.scored]: { scan: "ZSCAN", step: 2, probe: "ZSCORE" },
};

/** Looks for an entry that a rule could have written, and that is in no lane's ledger. It only reads. */
export class StraySearch {
  private readonly owners = new Set<Bytes>();

  constructor(
    private readonly servers: Servers,
    private readonly keys: OwnKeys,
  ) {}

  async find(source: TableName, rule: Pick<Route, "rule" | "field">): Promise<string | undefined> {
    const { options, kind, invalidates } = writeOptionsOf(rule);
    if (invalidates || kind === Kind.counter) return undefined;
    const pieces = options.key ? fixedPieces(options.key, source) : [defaultKeyPrefix({ source }), ""];
    const glob = pieces.map((piece) => piece.replace(/[\\*?[\]]/g, "\\$&")).join("*");
    for await (const entries of this.entries(glob, kind)) {
      const suspects = await this.unlisted(entries);
      if (suspects.length === 0) continue;
      // Other lanes go on writing and sweeping, and may have begun a ledger since the last look.
      await this.findLedgers();
      const [stray] = await this.unlisted(await this.present(await this.unlisted(suspects)));
      if (stray) return `Redis, at keys such as ${showKey(stray.key)},`;
    }
    return undefined;
  }

  private async *entries(glob: string, kind: Kind): AsyncGenerator<Entry[]> {
    const parts = PARTS[kind];
    for await (const page of this.matching(glob)) {
      const found = page.filter((key) => !key.startsWith(OWN_KEY_PREFIX));
      const types = await this.ask(found, (key) => [key, ["TYPE", bufferOf(key)]]);
      const keys = found.filter((_, place) => replyText(types[place]) === KEY_TYPES[kind]);
      if (!parts) {
        yield keys.map((key) => ({ kind, key, part: undefined }));
        continue;
      }
      for (let open = keys.map((key) => ({ key, cursor: "0" })); open.length > 0;) {
        const replies = await this.ask(open, ({ key, cursor }) => [key, [parts.scan, bufferOf(key), cursor]]);
        const pages = open.map(({ key }, place) => ({ key, ...scanned(replies[place]!) }));
        yield pages.flatMap(({ key, items }) =>
          items.filter((_, place) => place % parts.step === 0).map((part) => ({ kind, key, part })),
        );
        open = pages.filter(({ cursor }) => cursor !== "0");
      }
    }
  }

  private async *matching(glob: string): AsyncGenerator<Bytes[]> {
    for (const master of this.servers.masters) {
      let cursor = "0";
      do {
        const page = scanned(await master.call(["SCAN", cursor, "MATCH", glob, "COUNT", PAGE]));
        yield page.items;
        cursor = page.cursor;
      } while (cursor !== "0");
    }
  }

  private async findLedgers(): Promise<void> {
    for await (const page of this.matching(LEDGERS.glob)) {
      for (const key of page) {
        const owner = LEDGERS.owner.exec(key)?.[1];
        if (owner !== undefined) this.owners.add(owner);
      }
    }
  }

  private async unlisted(entries: Entry[]): Promise<Entry[]> {
    let left = entries;
    for (const owner of this.owners) {
      const listed = await this.ask(left, (entry) => {
        const ledger = this.keys.anyLedger(owner, this.keys.bucketOf(entry.key));
        return [entry.key, ["HEXISTS", bufferOf(ledger), bufferOf(entryId(entry))]];
      });
      left = left.filter((_, place) => !listed[place]);
    }
    return left;
  }

  private async present(entries: Entry[]): Promise<Entry[]> {
    const replies = await this.ask(entries, ({ kind, key, part }) => [
      key,
      part === undefined ? ["EXISTS", bufferOf(key)] : [PARTS[kind]!.probe, bufferOf(key), bufferOf(part)],
    ]);
    return entries.filter((_, place) => replies[place]);
  }

  /** Sends each command to the node that has the key beside it. */
  private ask<T>(items: readonly T[], request: (item: T) => [Bytes, Command]): Promise<Reply[]> {
    return this.servers.send(
      items.map(request).map(([key, command]) => ({ slot: this.keys.bucketOf(key), command })),
    );
  }
}

function scanned(reply: Reply): { cursor: string; items: Bytes[] } {
  const [cursor, items] = reply as [Buffer, Buffer[]];
  return { cursor: replyText(cursor), items: items.map((item) => item.toString("latin1")) };
}
