import { RowbridgeError } from "../../../../../lib/errors.js";
import type { MessageStream } from "../../../postgres/messages.js";
import type { Session } from "../../../postgres/session.js";
import { lsnText } from "./position.js";

const [COPY_BOTH, COPY_DATA, COPY_DONE, COMPLETE, ERROR, STATUS] = Buffer.from("WdcCEr");
const STATUS_MS = 400;

/** A slot's stream, and our answers to it. */
export class Feed {
  readonly messages: MessageStream;
  /** How far the server has been heard to be. Until it is told, it repeats itself. */
  received = 0n;
  private stored = 0n;

  private constructor(private readonly session: Session) {
    this.messages = session.messages;
    // Also while a slow target keeps us from reading, or the server would take us for dead.
    const timer = setInterval(() => (this.messages.isClosed ? clearInterval(timer) : this.ping()), STATUS_MS);
    timer.unref();
  }

  static async open(session: Session, slot: string, lsn: bigint): Promise<Feed> {
    const { messages, timeoutMs } = session;
    // While it passes over other tables' rows, the server speaks only at half of this time.
    await session.run(`SET wal_sender_timeout = ${Math.round(1.5 * timeoutMs)}`);
    session.send(
      `START_REPLICATION SLOT ${slot} LOGICAL ${lsnText(lsn)} (proto_version '1', publication_names '${slot}')`,
    );
    do {
      while (!messages.next()) await messages.arrival(timeoutMs);
      if (messages.type === ERROR) throw await session.recover();
    } while (messages.type !== COPY_BOTH);
    return new Feed(session);
  }

  /** Moves `messages` to the next piece of the stream, if it has arrived. */
  next(): boolean {
    const { messages } = this;
    while (!this.hasEnded && messages.next()) if (messages.type === COPY_DATA) return true;
    return false;
  }

  /** After `next` gave false. */
  async arrival(): Promise<void> {
    const { session, messages } = this;
    if (!this.hasEnded) return messages.arrival(session.timeoutMs);
    if (messages.type === ERROR) throw await session.recover();
    throw new RowbridgeError("unavailable", `PostgreSQL at ${session.server} is shutting down`);
  }

  /** Lets the server forget the log before this. */
  acknowledge(lsn: bigint): void {
    if (lsn <= this.stored) return;
    this.stored = lsn;
    this.sendStatus(false);
  }

  /** Makes the server say how far it is. */
  ping(): void {
    this.sendStatus(true);
  }

  private get hasEnded(): boolean {
    const { type } = this.messages;
    return type === ERROR || type === COPY_DONE || type === COMPLETE;
  }

  private sendStatus(wantsReply: boolean): void {
    const status = Buffer.alloc(34);
    status[0] = STATUS!;
    status.writeBigUInt64BE(this.received > this.stored ? this.received : this.stored, 1);
    status.writeBigUInt64BE(this.stored, 9);
    status.writeBigUInt64BE(this.stored, 17);
    status[33] = Number(wantsReply);
    this.messages.send("d", [status]);
  }
}
