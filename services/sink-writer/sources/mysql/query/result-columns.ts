import type { KnownOutput } from "../../../joins/querier.js";
import { ByteReader } from "../../../mysql/byte-reader.js";
import { LONG_CAPACITY } from "../../../mysql/syntax/column-type.js";
import type { ColumnType } from "../../../rows/schema.js";

const BINARY_COLLATION = 63;
const UNSIGNED = 0x20;
const BIT = 16;
const FIXED_BYTES = 12;
/** Of the connection's utf8mb4. */
const BYTES_PER_CHARACTER = 4;
/** Many longer ones would not fit in one row of a table. */
const LONGEST_VARYING = 512;

export interface ResultColumn {
  readonly name: string;
  readonly collation: number;
  readonly length: number;
  readonly code: number;
  readonly isUnsigned: boolean;
  readonly decimals: number;
}

export function parseColumn(definition: Buffer): ResultColumn {
  const packet = new ByteReader(definition);
  const [, , , , name] = Array.from({ length: 5 }, () => packet.text(packet.packed()));
  // MariaDB may put a field of its own before these.
  packet.skip(packet.left - FIXED_BYTES);
  return {
    name: name!,
    collation: packet.uint(2),
    length: packet.uint(4),
    code: packet.uint(1),
    isUnsigned: (packet.uint(2) & UNSIGNED) !== 0,
    decimals: packet.uint(1),
  };
}

/** A table's own column keeps its declared type, which says more than a result does. */
export function resultType(column: ResultColumn, known: KnownOutput | undefined): ColumnType {
  if (known?.type && (known.type.kind !== "bit" || column.code === BIT)) return known.type;
  return known?.document ? { kind: "json" } : describedType(column);
}

function describedType({ code, length, decimals, isUnsigned, collation }: ResultColumn): ColumnType {
  const precision = Math.min(decimals, 6);
  switch (code) {
    case 1:
    case 2:
    case 3:
    case 8:
    case 9:
      return { kind: "integer", bits: 64, unsigned: isUnsigned };
    case 0:
    case 246: {
      const digits = length - Number(decimals > 0) - Number(!isUnsigned);
      return { kind: "decimal", precision: Math.min(Math.max(digits, decimals, 1), 65), scale: decimals };
    }
    case 4:
      return { kind: "float" };
    case 5:
      return { kind: "double" };
    case 7:
      return { kind: "timestamp", precision };
    case 10:
    case 14:
      return { kind: "date" };
    case 11:
      return { kind: "time", precision };
    case 12:
      return { kind: "datetime", precision };
    case 13:
      return { kind: "year" };
    case BIT:
      return { kind: "bit", bits: Math.min(length, 64) };
    case 245:
      return { kind: "json" };
    case 255:
      return { kind: "geometry", shape: "geometry" };
    default: {
      const isBytes = collation === BINARY_COLLATION && code !== 6;
      const count = Math.max(1, Math.ceil(length / (isBytes ? 1 : BYTES_PER_CHARACTER)));
      const isShort = code === 253 && count <= LONGEST_VARYING;
      const size = isShort
        ? ({ storage: "varying", length: count } as const)
        : ({ storage: "large", length: LONG_CAPACITY } as const);
      return isBytes ? { kind: "bytes", ...size } : { kind: "text", ...size, charset: "utf8mb4" };
    }
  }
}
