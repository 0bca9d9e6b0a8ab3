import { EVERY_PARTITION, type Message } from "../../lane/queue.js";
import { formatCursor, type StreamCursor } from "./stream-state.js";

export type Entry = [id: Buffer, fields: Buffer[]];

const [KEY, VALUE, EVERY] = [Buffer.from("key"), Buffer.from("value"), Buffer.from(EVERY_PARTITION)];

/** The entry at one place in a page, which was read from the cursor. */
export class StreamEntry implements Message {
  readonly key: Buffer | undefined;
  readonly value: Buffer | undefined;
  readonly isInEveryPartition: boolean = false;
  readonly fault: string | undefined;

  constructor(
    private readonly page: readonly Entry[],
    private readonly place: number,
    private readonly from: StreamCursor,
  ) {
    const fields = page[place]![1];
    let value = fields.length === 2 ? fields[1] : undefined;
    let isAmbiguous = false;
    for (let at = 0; fields.length > 2 && at < fields.length; at += 2) {
      const name = fields[at]!;
      const content = fields[at + 1]!;
      if (name.equals(KEY)) this.key = content.length > 0 ? content : undefined;
      else if (name.equals(EVERY)) this.isInEveryPartition = true;
      else if (name.equals(VALUE)) {
        isAmbiguous ||= value !== undefined;
        value = content;
      }
    }
    if (value === undefined || isAmbiguous) {
      this.fault = "an entry needs a single field, or exactly one that is named value";
      value = Buffer.from(JSON.stringify(fields.map(String)));
    }
    this.value = value.length > 0 ? value : undefined;
  }

  get time(): number {
    return parseInt(this.idAt(this.place));
  }

  where(): string {
    return `entry ${this.idAt(this.place)}`;
  }

  cursor(): string {
    const { from, place } = this;
    return formatCursor({
      ...from,
      id: place > 0 ? this.idAt(place - 1) : from.id,
      passed: from.passed + place,
    });
  }

  private idAt(place: number): string {
    return this.page[place]![0].toString("latin1");
  }
}
