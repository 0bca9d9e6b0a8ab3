import { unreadable } from "../reading/fields.js";

const VARINT = 0;
const DELIMITED = 2;
const FIXED_BYTES: Record<number, number | undefined> = { 1: 8, 5: 4 };
const LONGEST_VARINT = 10;

/** A protobuf message where it lies. Unlike a library's decoder, it gives the place of a value and no copy. */
export class Wire {
  /** For each field: its tag, its value or its start, and its end. */
  private lazyFields: number[] | undefined;
  private at = 0;

  constructor(
    readonly bytes: Buffer,
    readonly start: number,
    readonly end: number,
  ) {}

  number(field: number): number | undefined {
    const place = this.last(8 * field + VARINT);
    return place < 0 ? undefined : this.fields[place + 1];
  }

  one(field: number): Wire | undefined {
    const place = this.last(8 * field + DELIMITED);
    return place < 0 ? undefined : this.inner(place);
  }

  all(field: number): Wire[] {
    const { fields } = this;
    const all: Wire[] = [];
    for (let place = 0; place < fields.length; place += 3) {
      if (fields[place] === 8 * field + DELIMITED) all.push(this.inner(place));
    }
    return all;
  }

  text(field: number): string {
    const found = this.one(field);
    return found ? this.bytes.toString("utf8", found.start, found.end) : "";
  }

  private inner(place: number): Wire {
    return new Wire(this.bytes, this.fields[place + 1]!, this.fields[place + 2]!);
  }

  private last(tag: number): number {
    const { fields } = this;
    let place = fields.length - 3;
    while (place >= 0 && fields[place] !== tag) place -= 3;
    return place;
  }

  private get fields(): number[] {
    if (this.lazyFields) return this.lazyFields;
    const fields: number[] = [];
    for (this.at = this.start; this.at < this.end;) {
      const tag = this.varint();
      if (tag % 8 === VARINT) {
        fields.push(tag, this.varint(), 0);
        continue;
      }
      const size = tag % 8 === DELIMITED ? this.varint() : FIXED_BYTES[tag % 8];
      if (size === undefined || size > this.end - this.at) throw this.malformed();
      fields.push(tag, this.at, (this.at += size));
    }
    return (this.lazyFields = fields);
  }

  /** Exact below 2^53, as every number that is used is. */
  private varint(): number {
    const end = Math.min(this.end, this.at + LONGEST_VARINT);
    for (let value = 0, unit = 1; this.at < end; unit *= 128) {
      const byte = this.bytes[this.at++]!;
      value += (byte & 0x7f) * unit;
      if (byte < 0x80) return value;
    }
    throw this.malformed();
  }

  private malformed(): Error {
    return unreadable(`it is not valid protobuf at byte ${this.at}`);
  }
}
