/** Gathers IDs, and tells which came more than once. */
export class IdLog {
  count = 0;
  private readonly parts: BigInt64Array[] = [];

  add(ids: BigInt64Array | readonly bigint[]): void {
    this.parts.push(BigInt64Array.from(ids));
    this.count += ids.length;
  }

  sorted(): BigInt64Array {
    const all = new BigInt64Array(this.count);
    this.parts.reduce((place, part) => (all.set(part, place), place + part.length), 0);
    return all.sort();
  }

  /** The first few. */
  repeats(): bigint[] {
    const all = this.sorted();
    return [...all.filter((id, place) => id === all[place - 1]).slice(0, 5)];
  }
}

export function oddShare(ids: readonly bigint[]): number {
  return ids.filter((id) => id % 2n === 1n).length / ids.length;
}
