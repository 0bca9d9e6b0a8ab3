import { createRequire } from "node:module";
import { gunzipSync } from "node:zlib";
import { Decompress } from "fzstd";

const require = createRequire(import.meta.url);
const snappy = require("snappyjs") as { uncompress(block: Buffer, maxLength: number): Buffer };

export const MAX_UNPACKED_BYTES = 128 << 20;
const XERIAL = Buffer.from("\x82SNAPPY\0", "latin1");
const XERIAL_HEADER_BYTES = 16;
/** No byte of an LZ4 block gives more than this many. */
const LZ4_RATIO = 255;

const CODECS = [(bytes: Buffer) => bytes, gunzip, unsnappy, unlz4, unzstd];

/** Takes the codec's number from a batch's attributes. */
export function unpack(codec: number, bytes: Buffer): Buffer {
  const known = CODECS[codec];
  if (!known) throw new Error(`it is compressed with the unknown codec ${codec}`);
  return known(bytes);
}

function tooLarge(): Error {
  return new Error(`it unpacks to more than ${MAX_UNPACKED_BYTES >> 20} MiB`);
}

function gunzip(bytes: Buffer): Buffer {
  return gunzipSync(bytes, { maxOutputLength: MAX_UNPACKED_BYTES });
}

/** Java's producer frames its blocks; librdkafka's writes one bare block. */
function unsnappy(bytes: Buffer): Buffer {
  if (!bytes.subarray(0, XERIAL.length).equals(XERIAL)) return snappy.uncompress(bytes, MAX_UNPACKED_BYTES);
  const blocks: Buffer[] = [];
  for (let at = XERIAL_HEADER_BYTES, room = MAX_UNPACKED_BYTES; at < bytes.length;) {
    const end = at + 4 + bytes.readUInt32BE(at);
    const block = snappy.uncompress(bytes.subarray(at + 4, end), room);
    blocks.push(block);
    room -= block.length;
    at = end;
  }
  return Buffer.concat(blocks);
}

/** The library sets no limit, so the frame's blocks are measured first. */
export function unlz4(bytes: Buffer): Buffer {
  const flags = bytes.readUInt8(4);
  const blockLimit = 1 << (8 + 2 * ((bytes.readUInt8(5) >> 4) & 7));
  let at = 7 + (flags & 0x08 ? 8 : 0) + (flags & 0x01 ? 4 : 0);
  for (let most = 0, size; (size = bytes.readUInt32LE(at) & 0x7fffffff) > 0;) {
    most += Math.min(blockLimit, size * LZ4_RATIO);
    if (most > MAX_UNPACKED_BYTES) throw tooLarge();
    at += 4 + size + (flags & 0x10 ? 4 : 0);
  }
  const frame = bytes.subarray(0, at + (flags & 0x04 ? 8 : 4));
  return (require("lz4-napi") as typeof import("lz4-napi")).decompressFrameSync(frame);
}

export function unzstd(bytes: Buffer): Buffer {
  if (zstdWindow(bytes) > MAX_UNPACKED_BYTES) throw tooLarge();
  const blocks: Buffer[] = [];
  let size = 0;
  new Decompress((block) => {
    if ((size += block.length) > MAX_UNPACKED_BYTES) throw tooLarge();
    blocks.push(Buffer.from(block));
  }).push(bytes, true);
  return Buffer.concat(blocks, size);
}

/** About what the decoder sets aside before it gives anything. */
function zstdWindow(frame: Buffer): number {
  const descriptor = frame.readUInt8(4);
  const isOneSegment = (descriptor & 0x20) !== 0;
  if (!isOneSegment) return 2 ** (10 + (frame.readUInt8(5) >> 3));
  const hasWideSize = descriptor >> 6 >= 2;
  return hasWideSize ? frame.readUInt32LE(5 + ((1 << (descriptor & 3)) >> 1)) : 0;
}
