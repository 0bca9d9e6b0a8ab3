const MIX = 0x5bd1e995;

/** Kafka's hash of a key, whose remainder is the partition. */
export function murmur2(bytes: Buffer, start: number, end: number): number {
  let hash = 0x9747b28c ^ (end - start);
  let at = start;
  for (; at + 4 <= end; at += 4) {
    const word = bytes[at]! | (bytes[at + 1]! << 8) | (bytes[at + 2]! << 16) | (bytes[at + 3]! << 24);
    const mixed = Math.imul(word, MIX);
    hash = Math.imul(hash, MIX) ^ Math.imul(mixed ^ (mixed >>> 24), MIX);
  }
  if (at < end) {
    for (let shift = 0; at < end; at++, shift += 8) hash ^= bytes[at]! << shift;
    hash = Math.imul(hash, MIX);
  }
  hash = Math.imul(hash ^ (hash >>> 13), MIX);
  return (hash ^ (hash >>> 15)) & 0x7fffffff;
}

/** Java's `String.hashCode` of UTF-8 text. */
export function javaHash(bytes: Buffer, start: number, end: number): number {
  let hash = 0;
  let at = start;
  for (; at < end && bytes[at]! < 0x80; at++) hash = (Math.imul(hash, 31) + bytes[at]!) | 0;
  const rest = at < end ? bytes.toString("utf8", at, end) : "";
  for (let unit = 0; unit < rest.length; unit++) hash = (Math.imul(hash, 31) + rest.charCodeAt(unit)) | 0;
  return hash;
}
