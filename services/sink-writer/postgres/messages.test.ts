import type { Socket } from "node:net";
import { PassThrough } from "node:stream";
import fc from "fast-check";
import { expect, test } from "vitest";
import { MessageStream } from "./messages.js";

function framed(body: Uint8Array): Buffer {
  const message = Buffer.concat([Buffer.from("d...."), body]);
  message.writeUInt32BE(body.length + 4, 1);
  return message;
}

test("messages are whole however the bytes arrive, and stay so while more come", () => {
  fc.assert(
    fc.property(
      fc.array(fc.uint8Array({ maxLength: 40 })),
      fc.infiniteStream(fc.integer({ min: 1, max: 30 })),
      (bodies, sizes) => {
        const socket = new PassThrough();
        const stream = new MessageStream(socket as unknown as Socket, "here");
        const bytes = Buffer.concat(bodies.map(framed));
        const read: Buffer[] = [];
        for (let at = 0; at < bytes.length;) {
          socket.emit("data", bytes.subarray(at, (at += sizes.next().value)));
          while (stream.next()) read.push(stream.bytes.subarray(stream.start, stream.end));
        }
        expect(read).toEqual(bodies.map((body) => Buffer.from(body)));
      },
    ),
    { seed: 8 },
  );
});

test("a length that can't be is an error, and no endless loop", () => {
  const socket = new PassThrough();
  const stream = new MessageStream(socket as unknown as Socket, "here");
  socket.emit("data", Buffer.from("d\0\0\0\0"));
  expect(() => stream.next()).toThrow("damaged");
});
