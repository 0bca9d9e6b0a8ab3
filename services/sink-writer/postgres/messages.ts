import type { Socket } from "node:net";
import { RowbridgeError } from "../../../lib/errors.js";

const HEADER = 5;
/** The socket is not read further while this much waits. */
const READ_AHEAD = 1 << 20;

/** Frames the protocol's messages. Each is a range of a buffer that is never written again, so rows can be views on it. */
export class MessageStream {
  /** The present message's type, and its body. */
  type = 0;
  bytes: Buffer = Buffer.alloc(0);
  start = 0;
  end = 0;
  private waiting: Buffer[] = [];
  private waitingBytes = 0;
  /** How many bytes after `end` the next message takes, as far as that is known. */
  private needed = HEADER;
  private failure: RowbridgeError | undefined;
  private wake: (() => void) | undefined;
  private heardAt = 0;

  constructor(
    private readonly socket: Socket,
    private readonly server: string,
  ) {
    socket.on("data", (chunk: Buffer) => {
      this.waiting.push(chunk);
      this.waitingBytes += chunk.length;
      this.heardAt = performance.now();
      if (!this.hasEnough()) return;
      if (this.waitingBytes >= READ_AHEAD) socket.pause();
      this.wake?.();
    });
    socket.on("error", (error) => this.fail(`was lost: ${error.message}`));
    socket.on("close", () => this.fail("was closed"));
  }

  get isClosed(): boolean {
    return this.failure !== undefined;
  }

  /** Moves to the next message, if all of it has arrived. */
  next(): boolean {
    for (;;) {
      const { bytes, end } = this;
      const left = bytes.length - end;
      this.needed = left < HEADER ? HEADER : 1 + bytes.readUInt32BE(end + 1);
      if (this.needed < HEADER) throw this.fail("sent a damaged message");
      if (left >= this.needed) {
        this.type = bytes[end]!;
        this.start = end + HEADER;
        this.end = end + this.needed;
        return true;
      }
      const isReady = this.hasEnough();
      if (isReady) this.takeWaiting();
      if (this.socket.isPaused()) this.socket.resume();
      if (!isReady) return false;
    }
  }

  /** After `next` gave false, waits for more. Fails once the server has been silent for that long. */
  async arrival(silenceMs: number): Promise<void> {
    const since = performance.now();
    while (!(await this.arrivesWithin(Math.min(silenceMs, 1000)))) {
      if (performance.now() - Math.max(since, this.heardAt) < silenceMs) continue;
      // After a pause of this process, timers fire before the socket is read.
      if (await this.arrivesWithin(50)) return;
      throw this.fail(`has been silent for ${silenceMs / 1000} s`);
    }
  }

  /** After `next` gave false, whether more came in that time. */
  async arrivesWithin(ms: number): Promise<boolean> {
    if (this.hasEnough()) return true;
    if (this.failure) throw this.failure;
    await new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, ms);
      this.wake = () => {
        clearTimeout(timer);
        resolve();
      };
    });
    this.wake = undefined;
    return this.hasEnough();
  }

  /** `type` is the message's letter. */
  send(type: string, parts: readonly Buffer[]): void {
    if (this.failure) return;
    const header = Buffer.allocUnsafe(HEADER);
    header[0] = type.charCodeAt(0);
    header.writeUInt32BE(
      parts.reduce((sum, part) => sum + part.length, 4),
      1,
    );
    this.socket.cork();
    this.socket.write(header);
    for (const part of parts) this.socket.write(part);
    this.socket.uncork();
  }

  /** Sends messages that are framed already, in one write. */
  sendFramed(parts: readonly Buffer[]): void {
    if (this.failure) return;
    this.socket.cork();
    for (const part of parts) this.socket.write(part);
    this.socket.uncork();
  }

  close(): void {
    // Without a goodbye, the server logs an error.
    if (this.socket.writableLength === 0) this.send("X", []);
    this.fail("was closed");
  }

  private hasEnough(): boolean {
    return this.bytes.length - this.end + this.waitingBytes >= this.needed;
  }

  private takeWaiting(): void {
    const rest = this.bytes.subarray(this.end);
    const isWhole = rest.length === 0 && this.waiting.length === 1;
    this.bytes = isWhole ? this.waiting[0]! : Buffer.concat([rest, ...this.waiting]);
    this.start = this.end = this.waitingBytes = 0;
    this.waiting = [];
  }

  private fail(what: string): RowbridgeError {
    this.failure ??= new RowbridgeError(
      "unavailable",
      `The connection to PostgreSQL at ${this.server} ${what}`,
    );
    this.socket.destroy();
    this.wake?.();
    return this.failure;
  }
}
