import type { ByteWriter } from "../rows/byte-writer.js";
import type { ValueSink } from "../rows/row.js";
import type { TableName } from "../rows/schema.js";
import { writeSqlTemporal, type TemporalFields } from "../rows/temporal.js";
import { hasByte, sharedView, WORD_WISE_BYTES } from "../rows/words.js";

const QUOTE = 0x27;
/** Above this, searching for quotes natively beats looking at each byte. */
const LONG_VALUE = 256;

export function quoteName(name: string): string {
  return `\`${name.replaceAll("`", "``")}\``;
}

export function quoteTable(table: TableName): string {
  return `${quoteName(table.database)}.${quoteName(table.name)}`;
}

/** Right only under NO_BACKSLASH_ESCAPES, which every `Session` sets. */
export function quoteText(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}

/** For a session that has left NO_BACKSLASH_ESCAPES, to run a user's own SQL as it was written. */
export function quoteEscapedText(text: string): string {
  return quoteText(text.replaceAll("\\", "\\\\"));
}

/** Appends values as SQL literals, under NO_BACKSLASH_ESCAPES. */
export class LiteralWriter implements ValueSink {
  constructor(public out: ByteWriter) {}

  null(): void {
    this.out.ascii("NULL");
  }
  boolean(value: boolean): void {
    this.out.byte(value ? 0x31 : 0x30);
  }
  integer(value: number): void {
    this.out.integer(value);
  }
  bigInteger(value: bigint): void {
    this.out.ascii(value.toString());
  }
  decimal(bytes: Buffer, start: number, end: number): void {
    this.out.append(bytes, start, end);
  }
  float(value: number): void {
    this.double(value);
  }
  double(value: number): void {
    // Without an exponent, the server would read the digits as a DECIMAL.
    const text = Object.is(value, -0) ? "-0" : String(value);
    this.out.ascii(text);
    if (!text.includes("e")) this.out.ascii("e0");
  }
  text(bytes: Buffer, start: number, end: number): void {
    const { out } = this;
    if (end - start > LONG_VALUE) return this.longText(bytes.subarray(start, end));
    out.reserve(2 * (end - start) + 2);
    const target = out.bytes;
    let at = out.length;
    target[at++] = QUOTE;
    let i = start;
    if (end - start >= WORD_WISE_BYTES) {
      const from = sharedView(bytes);
      for (const to = out.words; i + 4 <= end; i += 4, at += 4) {
        const word = from.getInt32(i, true);
        if (hasByte(word, QUOTE)) break;
        to.setInt32(at, word, true);
      }
    }
    for (; i < end; i++) {
      const byte = bytes[i]!;
      target[at++] = byte;
      if (byte === QUOTE) target[at++] = QUOTE;
    }
    target[at++] = QUOTE;
    out.length = at;
  }
  bytes(bytes: Buffer, start: number, end: number): void {
    this.out.ascii("_binary");
    this.text(bytes, start, end);
  }
  json(bytes: Buffer, start: number, end: number): void {
    this.text(bytes, start, end);
  }
  temporal(fields: TemporalFields): void {
    this.out.byte(QUOTE);
    writeSqlTemporal(this.out, fields);
    this.out.byte(QUOTE);
  }

  private longText(value: Buffer): void {
    const { out } = this;
    out.reserve(value.length + (value.length >> 6) + 2);
    out.byte(QUOTE);
    let from = 0;
    for (let quote = value.indexOf(QUOTE); quote >= 0; quote = value.indexOf(QUOTE, from)) {
      out.append(value, from, quote + 1);
      out.byte(QUOTE);
      from = quote + 1;
    }
    out.append(value, from);
    out.byte(QUOTE);
  }
}
