import type { ByteWriter } from "../../rows/byte-writer.js";

/** A number below 16, and a value. A function appends a nested message. */
type Field = readonly [number, number | string | (() => void) | undefined];

const LENGTH_DELIMITED = 2;

/** Protobuf, straight into the batch's buffer: a library's writer allocates for each nested message. */
export function fields(out: ByteWriter, ...list: Field[]): void {
  for (const [number, value] of list) {
    if (value === undefined) continue;
    out.byte((number << 3) | (typeof value === "number" ? 0 : LENGTH_DELIMITED));
    if (typeof value === "number") {
      varint(out, value);
    } else if (typeof value === "string") {
      varint(out, Buffer.byteLength(value));
      out.utf8(value);
    } else {
      const start = out.length;
      value();
      const size = out.length - start;
      out.reserve(varintSize(size));
      out.bytes.copyWithin(start + varintSize(size), start, out.length);
      out.length = start;
      varint(out, size);
      out.length += size;
    }
  }
}

/** A negative value takes all ten bytes. */
export function varint(out: ByteWriter, value: number): void {
  let rest = value;
  for (let count = 1; count < 10 && (rest < 0 || rest >= 0x80); count++) {
    out.byte(0x80 | (rest & 0x7f));
    rest = Math.floor(rest / 0x80);
  }
  out.byte(rest < 0 ? 1 : rest);
}

/** For a length. */
export function varintSize(value: number): number {
  return Math.ceil((32 - Math.clz32(value | 1)) / 7);
}
