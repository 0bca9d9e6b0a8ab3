import { createHash } from "node:crypto";
import { RowbridgeError } from "../../../../lib/errors.js";
import type { Message } from "../../lane/queue.js";

export interface Position {
  readonly cursor: string;
  /** Where the cursor's message holds both rows and a schema change: how many of its reports are applied. */
  readonly done?: number;
  /** Of that message, since a file may be replaced by another. */
  readonly digest?: string;
}

export function parsePosition(text: string): Position {
  const position = JSON.parse(text) as Partial<Position>;
  if (typeof position.cursor === "string") return position as Position;
  throw new RowbridgeError(
    "unreadable-log",
    "the checkpoint is that of a database's log, and not of messages",
  );
}

export function positionIn(message: Message, done: number): Position {
  return { cursor: message.cursor(), ...(done > 0 && { done, digest: digestOf(message) }) };
}

export function reportsDone({ done, digest }: Position, message: Message): number {
  return done && digest === digestOf(message) ? done : 0;
}

function digestOf({ value }: Message): string {
  return createHash("sha256")
    .update(value ?? "")
    .digest("base64url");
}
