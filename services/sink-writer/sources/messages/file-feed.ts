import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { basename } from "node:path";
import { pipeline, type Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { crc32 } from "@node-rs/crc32";
import { messageOf, RowbridgeError } from "../../../../lib/errors.js";
import { MAX_MESSAGE_BYTES } from "../../formats/reading/fields.js";
import type { LaneSpec } from "../../lane/connector.js";
import type { Feed, Message, Page } from "../../lane/queue.js";

const BOM = Buffer.from("\ufeff");
const CHUNK_BYTES = 256 << 10;
const NEWLINE = 0x0a;
const RETURN = 0x0d;
/** Marks a file as gzipped, or as UTF-16. No message starts so. */
const FOREIGN_STARTS = new Map([
  ["1f8b", "it is gzipped, so its name must end in .gz"],
  ["fffe", "it is UTF-16; save it as UTF-8"],
  ["feff", "it is UTF-16; save it as UTF-8"],
]);

interface Line {
  readonly number: number;
  /** Never empty. With no white space around it, unless it is only the start of a line that is too long. */
  readonly bytes: Buffer;
}

/** A file with one message to a line, read to its end. A name that ends in `.gz` is unzipped. */
export function openFileFeed(spec: LaneSpec, signal: AbortSignal): Feed {
  return new FileFeed(spec.source.path, signal);
}

/** A cursor counts the messages before it, and has their checksum, by which another file is told from this one. */
function cursorOf(count: number, checksum: number): string {
  return `${count}:${checksum.toString(16)}`;
}

class FileFeed implements Feed {
  readonly place: string;

  constructor(
    private readonly path: string,
    private readonly signal: AbortSignal,
  ) {
    this.place = basename(path);
  }

  async cursorAt(): Promise<string> {
    const chunks = this.chunks();
    await chunks.next();
    await chunks.return(undefined);
    return cursorOf(0, 0);
  }

  /** No cursor is past it: a file's end is where `read` ends. */
  end(): Promise<string> {
    return Promise.resolve("end");
  }

  isAtOrPast(): boolean {
    return false;
  }

  acknowledge(): void {}

  async *read(cursor: string): AsyncGenerator<Page> {
    const applied = parseInt(cursor, 10);
    let [count, checksum] = [0, 0];
    let isFound = applied === 0;
    pages: for await (const lines of this.lines()) {
      const messages: Message[] = [];
      for (const { number, bytes } of lines) {
        if (isFound) messages.push(new FileMessage(bytes, number, count, checksum));
        checksum = crc32(bytes, checksum);
        if (++count !== applied) continue;
        isFound = cursorOf(count, checksum) === cursor;
        if (!isFound) break pages;
      }
      yield { messages, next: isFound ? cursorOf(count, checksum) : cursor, isAtEnd: false };
    }
    // Another file is taken as the next one, and is read from its start.
    if (!isFound) yield* this.read(cursorOf(0, 0));
  }

  /** A line ends with LF, CRLF or a lone CR. */
  private async *lines(): AsyncGenerator<Line[]> {
    let number = 1;
    let open: Buffer[] = [];
    let openBytes = 0;
    let isAfterReturn = false;
    const close = (lines: Line[]): Line[] => {
      const whole = open.length === 1 ? open[0]! : Buffer.concat(open);
      const bytes = openBytes > MAX_MESSAGE_BYTES ? whole : trimmed(whole);
      if (bytes.length > 0) lines.push({ number, bytes });
      number++;
      [open, openBytes] = [[], 0];
      return lines;
    };
    for await (const chunk of this.chunks()) {
      const lines: Line[] = [];
      let [nextNewline, nextReturn] = [-1, -1];
      for (let start = 0; start < chunk.length;) {
        if (isAfterReturn && chunk[start] === NEWLINE) start++;
        if (nextNewline < start) nextNewline = placeOf(NEWLINE, chunk, start);
        if (nextReturn < start) nextReturn = placeOf(RETURN, chunk, start);
        const end = Math.min(nextNewline, nextReturn);
        // What is kept of a line that is too long is enough to have it refused.
        const kept = Math.min(end - start, MAX_MESSAGE_BYTES + 1 - openBytes);
        if (kept > 0) open.push(chunk.subarray(start, start + kept));
        openBytes += kept;
        if (end < chunk.length) close(lines);
        isAfterReturn = chunk[end] === RETURN;
        start = end + 1;
      }
      yield lines;
    }
    yield close([]);
  }

  private async *chunks(): AsyncGenerator<Buffer, undefined> {
    const { path, signal } = this;
    let isFirst = true;
    try {
      // It is opened more than once, and a pipe would give each opening only a part.
      if (!(await stat(path)).isFile()) throw new Error("it is not a regular file");
      const file = createReadStream(path, { signal, highWaterMark: CHUNK_BYTES });
      // An error reaches the reader of the last stream, so the callback has nothing to add.
      const stream: Readable = /\.gz$/i.test(path)
        ? pipeline(file, createGunzip({ chunkSize: CHUNK_BYTES }), () => {})
        : file;
      for await (const chunk of stream as AsyncIterable<Buffer>) {
        const foreign = isFirst && FOREIGN_STARTS.get(chunk.toString("hex", 0, 2));
        if (foreign) throw new Error(foreign);
        isFirst = false;
        yield chunk;
      }
    } catch (error) {
      signal.throwIfAborted();
      throw new RowbridgeError("invalid-input", `${path} can't be read: ${messageOf(error)}`);
    }
  }
}

class FileMessage implements Message {
  readonly key = undefined;
  readonly time = undefined;
  readonly isInEveryPartition = true;

  constructor(
    readonly value: Buffer,
    private readonly line: number,
    private readonly count: number,
    private readonly checksum: number,
  ) {}

  where(): string {
    return `line ${this.line}`;
  }

  cursor(): string {
    return cursorOf(this.count, this.checksum);
  }
}

/** The chunk's length if it is not there. */
function placeOf(byte: number, chunk: Buffer, from: number): number {
  const found = chunk.indexOf(byte, from);
  return found < 0 ? chunk.length : found;
}

/** Files that were joined may have a BOM on any line. */
function trimmed(line: Buffer): Buffer {
  const isSpace = (byte: number | undefined): boolean => byte === 0x20 || byte === 0x09;
  let start = line[0] === BOM[0] && line.subarray(0, BOM.length).equals(BOM) ? BOM.length : 0;
  let end = line.length;
  while (isSpace(line[start])) start++;
  while (end > start && isSpace(line[end - 1])) end--;
  return line.subarray(start, end);
}
