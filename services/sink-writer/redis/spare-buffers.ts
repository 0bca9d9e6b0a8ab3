const SMALLEST = 64 * 1024;
const LARGEST = 8 * 1024 * 1024;
const MOST_KEPT = 4;

const spares: Buffer[] = [];

/** V8 answers a large new buffer for each batch with a full collection every few batches, so they are used again. */
export function takeBuffer(size: number): Buffer {
  if (size < SMALLEST) return Buffer.allocUnsafe(size);
  const spare = spares.pop();
  return spare && spare.length >= size ? spare : Buffer.allocUnsafe(Math.ceil(size * 1.25));
}

/** Nothing may read the buffer, or a view of it, afterwards. */
export function returnBuffer(buffer: Buffer): void {
  if (buffer.length >= SMALLEST && buffer.length <= LARGEST && spares.length < MOST_KEPT) spares.push(buffer);
}
