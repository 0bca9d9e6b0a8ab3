import { Command as Call } from "ioredis";
import { ByteWriter } from "../rows/byte-writer.js";
import { takeBuffer } from "./spare-buffers.js";

export type Command = readonly [name: string, ...args: (string | Buffer)[]];

const NOTHING = Buffer.alloc(0);
/** The most that the protocol adds to an argument or a command. */
const FRAMING = 24;

class ReadyCall extends Call {
  constructor(
    name: string,
    private readonly wire: Buffer,
  ) {
    super(name);
  }

  override toWritable(): Buffer {
    return this.wire;
  }
}

/**
 * Encodes a pipeline into one buffer, which its first call carries; the others only wait for their
 * replies. ioredis would copy a batch twice, make strings for each argument, and keep them in its errors.
 */
export function readyCalls(commands: readonly Command[]): { calls: Call[]; out: ByteWriter } {
  let capacity = 0;
  for (const command of commands) for (const part of command) capacity += part.length + FRAMING;
  const out = new ByteWriter(takeBuffer(capacity));
  const header = (type: string, count: number): void => {
    out.ascii(type);
    out.integer(count);
    out.ascii("\r\n");
  };
  for (const command of commands) {
    header("*", command.length);
    for (const part of command) {
      const size = Buffer.byteLength(part);
      header("$", size);
      if (typeof part !== "string") out.append(part);
      else if (size === part.length) out.ascii(part);
      else out.utf8(part);
      out.ascii("\r\n");
    }
  }
  const calls = commands.map(([name], place) => new ReadyCall(name, place === 0 ? out.view() : NOTHING));
  return { calls, out };
}
