import type { KeySchema } from "../lane/copy-mark.js";
import type { ByteWriter } from "../rows/byte-writer.js";
import type { ChangeKind, Origin, Row } from "../rows/row.js";

/** When a message was made. */
export interface Moment {
  /** Epoch milliseconds, the same for a whole batch. */
  readonly now: number;
  readonly batch: number;
}

/** A change as consumers see it. An update has both rows, and they have one key. */
export interface Published {
  readonly kind: ChangeKind;
  readonly before: Row | undefined;
  readonly after: Row | undefined;
  readonly origin: Origin | undefined;
  /** Its place among the published changes of its origin. */
  readonly place: number;
  readonly moment: Moment;
}

/** Writes one route's messages in one format. A row that it can't hold throws `bad-row`. */
export type MessageWriter = SingleWriter | BundleWriter;

interface Writer {
  /** The size of a schema that comes with every row. */
  readonly schemaBytes?: number;
  readonly keySchema?: KeySchema;
  /** Appends bytes that are equal for equal keys. Gives a number from 0, whose remainder is the partition. */
  key(row: Row, out: ByteWriter): number;
  /** Appends a message that empties the table. Absent where consumers could read none. */
  readonly truncate?: (moment: Moment, out: ByteWriter) => void;
}

/** One row to a message, which carries the bytes of `key`. */
export interface SingleWriter extends Writer {
  readonly bundles: false;
  readonly hasTombstones: boolean;
  value(change: Published, out: ByteWriter): void;
}

/** Several rows to a message, which has no key. */
export interface BundleWriter extends Writer {
  readonly bundles: true;
  /** At least what a message takes beside its pieces, and a byte before each part of one. */
  overhead(change: Published): number;
  /** Appends a row's piece of a message, in two parts. Gives the offset of the second. */
  piece(change: Published, out: ByteWriter): number;
  /** `bounds` has the start, the middle and the end of each piece in `pieces`. */
  wrap(first: Published, pieces: Buffer, bounds: readonly number[], out: ByteWriter): void;
}

/** Faster than `append` for a whole buffer that is not short. */
export function appendWhole(out: ByteWriter, bytes: Buffer): void {
  out.reserve(bytes.length);
  out.bytes.set(bytes, out.length);
  out.length += bytes.length;
}
