import { crc32c } from "@node-rs/crc32";
import { EVERY_PARTITION } from "../lane/queue.js";
import type { ByteWriter } from "../rows/byte-writer.js";
import { AT, ATTRIBUTE, MAGIC } from "./batch-layout.js";

/** A count of one, the name's length and the name, and an empty value. */
const EVERY_PARTITION_HEADERS = Buffer.from([
  2,
  2 * EVERY_PARTITION.length,
  ...Buffer.from(EVERY_PARTITION),
  0,
]);
/** The most that a batch of one record holds beside its key and value. */
export const BATCH_OVERHEAD = AT.records + 22 + EVERY_PARTITION_HEADERS.length;

/** The key runs from `start` to `keyEnd`, and the value from there to `end`. An empty one is absent. */
export interface RecordRange {
  readonly start: number;
  readonly keyEnd: number;
  readonly end: number;
  readonly isInEveryPartition: boolean;
}

/**
 * Adds the records to `out` as batches of at most `limit` bytes, apart from a single record that is
 * larger. Gives where each batch ends. They are not valid until `seal` has been called on them.
 */
export function writeBatches(
  out: ByteWriter,
  { bytes, records, limit }: { bytes: Buffer; records: readonly RecordRange[]; limit: number },
): number[] {
  const ends: number[] = [];
  for (let next = 0; next < records.length; ends.push(out.length)) {
    const start = out.length;
    out.reserve(AT.records);
    out.length += AT.records;
    let count = 0;
    for (; next < records.length; next++, count++) {
      const record = records[next]!;
      const size = sizeOf(record, count);
      if (count > 0 && out.length - start + varintBytes(size) + size > limit) break;
      out.reserve(size + 5);
      writeVarint(out, size);
      // No attributes, and the batch's own time.
      out.bytes[out.length++] = 0;
      out.bytes[out.length++] = 0;
      writeVarint(out, count);
      writeField(out, bytes, record.start, record.keyEnd);
      writeField(out, bytes, record.keyEnd, record.end);
      if (record.isInEveryPartition) out.append(EVERY_PARTITION_HEADERS);
      else out.bytes[out.length++] = 0;
    }
    const header = out.view(start, start + AT.records).fill(0);
    header.writeInt32BE(out.length - start - AT.leaderEpoch, AT.length);
    header.writeInt32BE(-1, AT.leaderEpoch);
    header[AT.magic] = MAGIC;
    header.writeInt16BE(ATTRIBUTE.transactional, AT.attributes);
    header.writeInt32BE(count - 1, AT.lastOffsetDelta);
    header.writeInt32BE(count, AT.count);
  }
  return ends;
}

/** Fills in what is known only when the batch is sent. Gives the sequence number of the partition's next batch. */
export function seal(
  batch: Buffer,
  stamp: { producerId: bigint; producerEpoch: number; sequence: number; time: number },
): number {
  batch.writeBigInt64BE(BigInt(stamp.time), AT.baseTime);
  batch.writeBigInt64BE(BigInt(stamp.time), AT.maxTime);
  batch.writeBigInt64BE(stamp.producerId, AT.producerId);
  batch.writeInt16BE(stamp.producerEpoch, AT.producerEpoch);
  batch.writeInt32BE(stamp.sequence, AT.baseSequence);
  batch.writeUInt32BE(crc32c(batch.subarray(AT.attributes)), AT.crc);
  return (stamp.sequence + batch.readInt32BE(AT.count)) % 2 ** 31;
}

function sizeOf({ start, keyEnd, end, isInEveryPartition }: RecordRange, place: number): number {
  const lengths = varintBytes(place) + varintBytes(keyEnd - start) + varintBytes(end - keyEnd);
  return 2 + lengths + end - start + (isInEveryPartition ? EVERY_PARTITION_HEADERS.length : 1);
}

function writeField(out: ByteWriter, bytes: Buffer, start: number, end: number): void {
  writeVarint(out, start === end ? -1 : end - start);
  out.append(bytes, start, end);
}

/** For a value that is not negative. */
function varintBytes(value: number): number {
  return (((32 - Math.clz32(value)) / 7) | 0) + 1;
}

function writeVarint(out: ByteWriter, value: number): void {
  let zigzag = ((value << 1) ^ (value >> 31)) >>> 0;
  for (; zigzag > 0x7f; zigzag >>>= 7) out.bytes[out.length++] = zigzag | 0x80;
  out.bytes[out.length++] = zigzag;
}
