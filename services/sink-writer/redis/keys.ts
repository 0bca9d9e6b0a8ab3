export const OWN_KEY_PREFIX = "_rowbridge:";
export const SLOT_COUNT = 16_384;

/** Bytes held one to a character, since a Map can compare strings and not buffers. */
export type Bytes = string;

export function bytesOf(text: string): Bytes {
  return Buffer.from(text).toString("latin1");
}

export function bufferOf(bytes: Bytes): Buffer {
  return Buffer.from(bytes, "latin1");
}

const CRC16 = Uint16Array.from({ length: 256 }, (_, byte) => {
  let crc = byte << 8;
  for (let bit = 0; bit < 8; bit++) crc = (crc << 1) ^ (crc & 0x8000 ? 0x1021 : 0);
  return crc;
});

/** As CLUSTER KEYSLOT. The cluster-key-slot package differs on keys like `a{}b}`, which rows can give. */
export function slotOf(key: Bytes): number {
  const open = key.indexOf("{");
  const close = open < 0 ? -1 : key.indexOf("}", open);
  const hashed = close > open + 1 ? key.slice(open + 1, close) : key;
  let crc = 0;
  for (let at = 0; at < hashed.length; at++)
    crc = (crc << 8) ^ CRC16[((crc >> 8) ^ hashed.charCodeAt(at)) & 0xff]!;
  return crc & (SLOT_COUNT - 1);
}
