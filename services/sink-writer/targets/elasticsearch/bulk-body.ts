import { ByteWriter } from "../../rows/byte-writer.js";
import type { Row } from "../../rows/row.js";
import type { Address } from "./addressing.js";
import type { Layout } from "./layout.js";
import { SCRIPT_OPENING, type Marks } from "./patch-script.js";
import { VERSION_DIGITS, versionOf } from "./versions.js";

const NEWLINE = 0x0a;
const VERSION_SPACE = Buffer.alloc(VERSION_DIGITS, " ");
const EXTERNAL_VERSION = Buffer.from(',"version_type":"external_gte","version":');
/** Updates of one document by several lanes take turns on the server. */
const UPDATE_RETRIES = 20;

/** One action, as a range of the body's bytes. */
export interface Item<Tag = unknown> {
  readonly address: Address;
  readonly tag: Tag;
  readonly start: number;
  readonly end: number;
  /** Where its version goes when it is sent. Absent if it has a fixed one. */
  readonly versionAt: number | undefined;
  readonly writer: number;
}

export interface Action<Tag> {
  readonly address: Address;
  /** What the index is written through. */
  readonly alias: string;
  readonly writer: number;
  readonly tag: Tag;
}

export interface Removal {
  readonly owned: readonly string[];
  readonly deletes: boolean;
  readonly expected?: Marks;
}

/** The lines of bulk requests. A batch is encoded before its version is known, so each item leaves room for that. */
export class BulkBody {
  private readonly out: ByteWriter;
  private readonly openings = new Map<string, Map<string, Buffer>>();

  constructor(capacity = 256) {
    this.out = new ByteWriter(capacity);
  }

  index<Tag>(action: Action<Tag>, layout: Layout, row: Row): Item<Tag> {
    const start = this.open("index", action);
    const versionAt = this.closeWithVersion();
    layout.writeFields(row, this.out);
    this.out.byte(NEWLINE);
    return this.item(action, start, versionAt);
  }

  /** With a version, it deletes only a document that has not been written since that one. */
  delete<Tag>(action: Action<Tag>, version?: string): Item<Tag> {
    const start = this.open("delete", action);
    const versionAt = this.closeWithVersion();
    if (version) this.out.bytes.write(version, versionAt, "latin1");
    return this.item(action, start, version ? undefined : versionAt);
  }

  patch<Tag>(action: Action<Tag>, layout: Layout, row: Row): Item<Tag> {
    const start = this.openUpdate(action);
    this.out.ascii(`"scripted_upsert":true,"upsert":{},`);
    this.out.utf8(`${SCRIPT_OPENING}"owned":${JSON.stringify(layout.owned)},"set":`);
    layout.writeFields(row, this.out);
    return this.item(action, start, this.closeUpdate());
  }

  unpatch<Tag>(action: Action<Tag>, removal: Removal): Item<Tag> {
    const start = this.openUpdate(action);
    this.out.utf8(SCRIPT_OPENING + JSON.stringify(removal).slice(1, -1));
    return this.item(action, start, this.closeUpdate());
  }

  /** The items' lines under the tick's versions. It may be a view that the next call changes. */
  bytesOf(items: readonly Item[], tick: number): Buffer {
    const { bytes } = this.out;
    const runs: Buffer[] = [];
    let [runStart, runEnd] = [items[0]!.start, items[0]!.start];
    let writer: number | undefined;
    let version = VERSION_SPACE;
    for (const item of items) {
      if (item.writer !== writer) {
        writer = item.writer;
        version = Buffer.from(versionOf({ tick, writer }).padStart(VERSION_DIGITS));
      }
      if (item.versionAt !== undefined) bytes.set(version, item.versionAt);
      if (item.start !== runEnd) {
        runs.push(bytes.subarray(runStart, runEnd));
        runStart = item.start;
      }
      runEnd = item.end;
    }
    const last = bytes.subarray(runStart, runEnd);
    return runs.length === 0 ? last : Buffer.concat([...runs, last]);
  }

  private open(verb: "index" | "delete" | "update", { alias, address }: Action<unknown>): number {
    const { out } = this;
    const start = out.length;
    let openings = this.openings.get(verb);
    if (!openings) this.openings.set(verb, (openings = new Map<string, Buffer>()));
    let opening = openings.get(alias);
    if (!opening)
      openings.set(alias, (opening = Buffer.from(`{"${verb}":{"_index":${JSON.stringify(alias)},"_id":`)));
    out.append(opening);
    this.string(address.id);
    if (address.routing !== undefined) {
      out.ascii(',"routing":');
      this.string(address.routing);
    }
    return start;
  }

  private string(text: string): void {
    const json = JSON.stringify(text);
    if (/^[ -~]*$/.test(json)) this.out.ascii(json);
    else this.out.utf8(json);
  }

  private closeWithVersion(): number {
    this.out.append(EXTERNAL_VERSION);
    return this.versionBefore("}}\n");
  }

  private openUpdate(action: Action<unknown>): number {
    const start = this.open("update", action);
    this.out.ascii(`,"retry_on_conflict":${UPDATE_RETRIES}}}\n{`);
    return start;
  }

  private closeUpdate(): number {
    this.out.ascii(',"version":');
    return this.versionBefore("}}}\n");
  }

  private versionBefore(closing: string): number {
    const at = this.out.length;
    this.out.append(VERSION_SPACE);
    this.out.ascii(closing);
    return at;
  }

  private item<Tag>(
    { address, tag, writer }: Action<Tag>,
    start: number,
    versionAt: number | undefined,
  ): Item<Tag> {
    return { address, tag, writer, start, end: this.out.length, versionAt };
  }
}
