import { createReadStream } from "node:fs";
import { basename } from "node:path";
import { pipeline, type Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { hasCode, messageOf, RowbridgeError, type Finding } from "../../../../lib/errors.js";
import { keepsTrail } from "../../../../lib/pipelines.js";
import type { LaneSpec } from "../../lane/connector.js";
import type { Source, SourceBatch } from "../../lane/source.js";
import type { TableSchema } from "../../rows/schema.js";
import { Selection } from "../../rules/selection.js";
import { ChunkedFeed } from "./binlog/chunked-feed.js";
import { EventType } from "./binlog/event-type.js";
import { LogEvent } from "./binlog/event.js";
import { LogDecoder } from "./binlog/log-decoder.js";
import { describePosition, FIRST_EVENT, lostLog, type LogPosition } from "./binlog/position.js";
import { Progress } from "../../lane/progress.js";

const MAGIC = Buffer.from("\xfebin", "latin1");

/** One binlog file, read to its end. A name that ends in `.gz` is unzipped. */
export class BinlogFileSource implements Source<undefined> {
  readonly serverIdentity = "";
  readonly tables = undefined;
  readonly describe = describePosition;

  private readonly path: string;
  private readonly progress: Progress;
  private isFinished = false;

  constructor(
    private readonly spec: LaneSpec,
    private readonly signal: AbortSignal,
  ) {
    this.path = spec.source.path;
    this.progress = new Progress(signal);
  }

  async inspect(): Promise<{ findings: Finding[]; tables: TableSchema[] }> {
    try {
      await this.readFormat();
      return { findings: [], tables: [] };
    } catch (error) {
      if (!hasCode(error, "invalid-input")) throw error;
      return { findings: [{ field: "source.connection", message: error.message }], tables: [] };
    }
  }

  async *read(position: string, stored: ReadonlyMap<string, string>): AsyncGenerator<SourceBatch> {
    const { facts, timestamp } = await this.readFormat();
    const file = basename(this.path).replace(/\.gz$/, "");
    const saved = position ? (JSON.parse(position) as LogPosition) : undefined;
    // Another file is taken as the next one: it is read from its start, with the definitions so far.
    const isSame = saved?.file === file && saved.created === timestamp;
    const decoder = new LogDecoder({
      resume: isSame ? saved : { file, offset: FIRST_EVENT },
      from: FIRST_EVENT,
      gtids: undefined,
      selection: Selection.ofRules(this.spec.pipeline.rules),
      facts,
      foldsNames: false,
      checksummed: false,
      clockSkewMs: undefined,
      stamps: keepsTrail(this.spec.pipeline),
      stored,
      discovery: undefined,
    });
    yield* decoder.batches(new ChunkedFeed(this.chunks()));
    if (decoder.holdsRows)
      throw lostLog(`${file} ends inside the transaction at offset ${decoder.cursor.boundary}`);
    this.isFinished = true;
    this.progress.step();
  }

  end(): Promise<undefined> {
    return Promise.resolve(undefined);
  }

  reach(): Promise<void> {
    return this.progress.until(() => this.isFinished);
  }

  private async readFormat(): Promise<LogEvent> {
    const chunks = this.chunks();
    try {
      const feed = new ChunkedFeed(chunks);
      while (!feed.next()) if (!(await feed.arrival())) throw new Error("it has no events");
      const event = new LogEvent(false);
      event.load(feed, false);
      if (event.type !== EventType.FORMAT_DESCRIPTION) throw new Error("it does not start with its format");
      return event;
    } catch (error) {
      throw new RowbridgeError(
        "invalid-input",
        `${this.path} can't be read as a binlog: ${messageOf(error)}`,
      );
    } finally {
      await chunks.return(undefined);
    }
  }

  /** The file's bytes after its magic number. */
  private async *chunks(): AsyncGenerator<Buffer, undefined> {
    const file = createReadStream(this.path, { signal: this.signal });
    // An error reaches the reader of the last stream, so the callback has nothing to add.
    const stream: Readable = this.path.endsWith(".gz") ? pipeline(file, createGunzip(), () => {}) : file;
    let isFirst = true;
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      if (isFirst && !chunk.subarray(0, FIRST_EVENT).equals(MAGIC)) {
        throw new Error("it does not start as one does; the name of a gzipped file must end in .gz");
      }
      yield isFirst ? chunk.subarray(FIRST_EVENT) : chunk;
      isFirst = false;
    }
  }
}
