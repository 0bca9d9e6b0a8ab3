/** Something that wants a place in each of `count` different bins. */
export interface Wish {
  readonly id: string;
  readonly count: number;
  /** The bins that it would rather be in, the best first. */
  readonly keep: readonly string[];
  readonly barred: readonly string[];
}

export interface Bin {
  readonly id: string;
  readonly capacity: number;
  /** What it holds already, which does not move. */
  readonly load: number;
}

interface Item extends Wish {
  readonly bins: string[];
}

interface OpenBin extends Bin {
  load: number;
  readonly items: Item[];
}

/** Gives the bins of each wish: it keeps what it can, fills the emptiest bins, and then levels them. */
export function spread(wishes: readonly Wish[], given: readonly Bin[]): Map<string, string[]> {
  const items = wishes.map((wish): Item => ({ ...wish, bins: [] }));
  const bins = given.map((bin): OpenBin => ({ ...bin, items: [] }));
  const byId = new Map(bins.map((bin) => [bin.id, bin]));
  for (const item of items) {
    for (const id of item.keep) {
      const bin = byId.get(id);
      if (bin && item.bins.length < item.count && fits(item, bin)) put(item, bin);
    }
  }
  fill(items, bins);
  // Levelling may open a place that an item can take, where it was in the only bin with room.
  while (level(bins) && fill(items, bins));
  return new Map(items.map(({ id, bins }) => [id, bins]));
}

/** Each gets its first bin before any gets a second. Tells whether any got one. */
function fill(items: readonly Item[], bins: readonly OpenBin[]): boolean {
  let hasFilled = false;
  let hasSurplus = items.some((item) => item.bins.length > 1);
  let wanting = items;
  for (let round = 0; wanting.length > 0; round++) {
    wanting = wanting.filter((item) => item.bins.length >= round && item.bins.length < item.count);
    for (const item of wanting) {
      if (item.bins.length > round) continue;
      let bin = emptiest(item, bins);
      if (!bin && round === 0 && hasSurplus && item.barred.length === 0) {
        bin = takeSurplus(bins);
        hasSurplus = bin !== undefined;
      }
      if (bin) put(item, bin);
      hasFilled ||= bin !== undefined;
    }
  }
  return hasFilled;
}

function emptiest(item: Item, bins: readonly OpenBin[]): OpenBin | undefined {
  let best: OpenBin | undefined;
  for (const bin of bins) if ((!best || bin.load < best.load) && fits(item, bin)) best = bin;
  return best;
}

/** Makes room at the cost of an item that has another bin. */
function takeSurplus(bins: readonly OpenBin[]): OpenBin | undefined {
  for (const bin of bins) {
    const item = bin.items.findLast((one) => one.bins.length > 1);
    if (!item) continue;
    take(item, bin);
    return bin;
  }
  return undefined;
}

/** Tells whether anything moved. */
function level(given: readonly OpenBin[]): boolean {
  const bins = [...given];
  let hasMoved = false;
  while (moveOne(bins.sort((a, b) => a.load - b.load))) hasMoved = true;
  return hasMoved;
}

function moveOne(ascending: readonly OpenBin[]): boolean {
  const open = ascending.filter(({ load, capacity }) => load < capacity);
  for (const from of ascending.toReversed()) {
    for (const to of open) {
      if (from.items.length === 0 || from.load - to.load < 2) break;
      // The newest has not started yet, so its move costs nothing.
      const item = from.items.findLast((one) => fits(one, to));
      if (!item) continue;
      take(item, from);
      put(item, to);
      return true;
    }
  }
  return false;
}

function fits({ bins, barred }: Item, { id, load, capacity }: OpenBin): boolean {
  return load < capacity && !bins.includes(id) && !barred.includes(id);
}

function put(item: Item, bin: OpenBin): void {
  item.bins.push(bin.id);
  bin.items.push(item);
  bin.load++;
}

function take(item: Item, bin: OpenBin): void {
  item.bins.splice(item.bins.indexOf(bin.id), 1);
  bin.items.splice(bin.items.lastIndexOf(item), 1);
  bin.load--;
}
