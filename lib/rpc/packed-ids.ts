import { BinaryReader, BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { NextIdsResponse, SequenceServiceDefinition } from "../gen/rowbridge/sequence/v1/sequence.js";

interface PackedIds {
  readonly ids: BigInt64Array;
}

const TAG = (1 << 3) | WireType.LengthDelimited;

/**
 * A packed list of sfixed64 is, byte for byte, a BigInt64Array on a little-endian processor. The
 * generated code goes through a bigint for each ID, which is many times slower.
 */
const PACKED_IDS = {
  encode: ({ ids }: PackedIds): BinaryWriter =>
    new BinaryWriter().uint32(TAG).bytes(new Uint8Array(ids.buffer, ids.byteOffset, ids.byteLength)),
  decode(input: Uint8Array): PackedIds {
    const reader = new BinaryReader(input);
    const bytes = input[0] === TAG && reader.uint32() ? reader.bytes() : undefined;
    if (bytes && reader.pos === input.length) return { ids: new BigInt64Array(new Uint8Array(bytes).buffer) };
    return { ids: BigInt64Array.from(NextIdsResponse.decode(input).ids) };
  },
  fromPartial: (message: PackedIds): PackedIds => message,
};

const { methods } = SequenceServiceDefinition;

/** The sequence service as it is on the wire, with each batch as a typed array. */
export const FAST_SEQUENCE_SERVICE = {
  ...SequenceServiceDefinition,
  methods: { ...methods, nextIds: { ...methods.nextIds, responseType: PACKED_IDS } },
} as const;
