import { RowbridgeError } from "../../../../lib/errors.js";

export const MAX_MESSAGE_BYTES = 64 << 20;
const MAX_FIELDS = 4096;
const MAX_NAME_BYTES = 1024;
const MOST_NAME_LISTS = 50_000;
const QUOTED_LENGTH = 40;
const BACKSLASH = 0x5c;
const SHORT_ESCAPES = new Uint8Array(256);
for (const pair of ['""', "\\\\", "//", "b\b", "f\f", "n\n", "r\r", "t\t"]) {
  SHORT_ESCAPES[pair.charCodeAt(0)] = pair.charCodeAt(1);
}

/** `escaped` is text whose JSON escapes are still in it. `nested` is an object or an array, as JSON. */
export type CellKind = "null" | "true" | "false" | "number" | "text" | "escaped" | "nested";

export function unreadable(cause: string, remedy?: string): RowbridgeError {
  return new RowbridgeError("bad-row", cause, { remedy });
}

/** For a message to people: short, and with no control character. */
export function quoted(text: string): string {
  return JSON.stringify(text.length > QUOTED_LENGTH ? `${text.slice(0, QUOTED_LENGTH)}…` : text);
}

/** One value where it lies. Text is UTF-8, with no quotes. */
export class Cell {
  kind: CellKind = "null";
  bytes: Buffer = Buffer.alloc(0);
  start = 0;
  end = 0;

  toString(): string {
    return this.bytes.toString("utf8", this.start, this.end);
  }

  isNot(expected: string): RowbridgeError {
    return unreadable(`${quoted(this.toString())} is not ${expected}`);
  }

  unescape(): void {
    const { bytes, start, end } = this;
    let plain = Buffer.allocUnsafe(end - start);
    let length = 0;
    for (let at = start; at < end; at++) {
      const byte = bytes[at]!;
      const meant = byte === BACKSLASH ? SHORT_ESCAPES[bytes[++at]!]! : byte;
      if (meant === 0) {
        plain = Buffer.from(unescaped(this.toString()));
        length = plain.length;
        break;
      }
      plain[length++] = meant;
    }
    this.kind = "text";
    this.bytes = plain;
    this.start = 0;
    this.end = length;
  }
}

export function unescaped(written: string): string {
  let text: string;
  try {
    text = JSON.parse(`"${written}"`) as string;
  } catch {
    throw unreadable(`${quoted(written)} has an escape that JSON does not`);
  }
  if (/\p{Cs}/u.test(text)) throw unreadable(`${quoted(written)} has half of a surrogate pair`);
  return text;
}

/** A list of names. Equal lists from one `NameLists` are one object, so a known list costs no string. */
export class Names {
  readonly count: number;
  /** The list that last extended this one. */
  likely: Names | undefined;
  longer: Map<string, Names> | undefined;
  private lazyPlaces: Map<string, number> | undefined;

  constructor(
    private readonly shorter?: Names,
    readonly last = "",
    /** The last name as the message spells it. */
    readonly written = Buffer.alloc(0),
  ) {
    this.count = shorter ? shorter.count + 1 : 0;
  }

  /** In order. */
  get places(): ReadonlyMap<string, number> {
    if (this.lazyPlaces) return this.lazyPlaces;
    const all = this.shorter ? [this.last] : [];
    for (let list = this.shorter; list?.shorter; list = list.shorter) all.push(list.last);
    const places = new Map(all.reverse().map((name, place) => [name, place]));
    const twice = all.find((name, place) => places.get(name) !== place);
    if (twice !== undefined) throw unreadable(`it has ${quoted(twice)} twice`);
    return (this.lazyPlaces = places);
  }
}

export class NameLists {
  private empty = new Names();
  private size = 0;

  constructor(private readonly decode: (written: string) => string) {}

  start(): Names {
    if (this.size > MOST_NAME_LISTS) [this.empty, this.size] = [new Names(), 0];
    return this.empty;
  }

  extend(names: Names, bytes: Buffer, start: number, end: number): Names {
    const { likely } = names;
    if (likely?.written.length === end - start && liesAt(likely.written, bytes, start)) return likely;
    if (names.count >= MAX_FIELDS) throw unreadable(`it has more than ${MAX_FIELDS} fields in one place`);
    if (end - start > MAX_NAME_BYTES) throw unreadable(`it has a name of over ${MAX_NAME_BYTES} bytes`);
    const written = bytes.toString("utf8", start, end);
    let longer = (names.longer ??= new Map()).get(written) as Names | undefined;
    if (!longer) {
      longer = new Names(names, this.decode(written), Buffer.from(written));
      names.longer.set(written, longer);
      this.size++;
    }
    return (names.likely = longer);
  }
}

export function liesAt(part: Buffer, bytes: Buffer, start: number): boolean {
  for (let at = 0; at < part.length; at++) if (part[at] !== bytes[start + at]) return false;
  return true;
}

const scratch = new Cell();

/** Named values that are found, and not yet decoded. */
export class Fields {
  /** For each name: its kind, or what the parser made of it; its start; its end. */
  readonly cells: unknown[] = [];

  constructor(
    readonly bytes: Buffer,
    public names: Names,
  ) {}

  load(place: number, cell: Cell): Cell {
    const kind = this.cells[3 * place];
    cell.kind = typeof kind === "string" ? (kind as CellKind) : "nested";
    cell.bytes = this.bytes;
    cell.start = this.cells[3 * place + 1] as number;
    cell.end = this.cells[3 * place + 2] as number;
    if (kind === "escaped") cell.unescape();
    return cell;
  }

  /** A `CellKind`, or what the parser made of the value. Nothing if it is null or absent. */
  get(name: string): unknown {
    const place = this.names.places.get(name);
    const found = place === undefined ? undefined : this.cells[3 * place];
    return found === "null" ? undefined : found;
  }

  has(name: string): boolean {
    return this.names.places.has(name);
  }

  text(name: string): string | undefined {
    const cell = this.cell(name);
    if (cell && cell.kind !== "text") throw unreadable(`"${name}" is not a string`);
    return cell?.toString();
  }

  requiredText(name: string): string {
    const text = this.text(name);
    if (text === undefined) throw unreadable(`it has no "${name}"`);
    return text;
  }

  /** For times, which a message may do without. */
  number(name: string): number | undefined {
    const value = Number(this.cell(name)?.toString());
    return value > 0 && value < 2 ** 53 ? value : undefined;
  }

  object(name: string): Fields | undefined {
    const found = this.get(name);
    if (found === undefined || found instanceof Fields) return found;
    throw unreadable(`"${name}" is not an object`);
  }

  objects(name: string): (Fields | undefined)[] | undefined {
    const found = this.get(name);
    if (found === undefined || Array.isArray(found)) return found as (Fields | undefined)[] | undefined;
    throw unreadable(`"${name}" is not a list`);
  }

  /** Valid until the next call. Nothing if it is null or absent. */
  cell(name: string): Cell | undefined {
    const place = this.names.places.get(name);
    return place === undefined || this.cells[3 * place] === "null" ? undefined : this.load(place, scratch);
  }
}
