import { crc32, deflateSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { MAX_UNPACKED_BYTES } from "../../kafka/codecs.js";
import { storedMessages } from "./stored-message.js";

/** From RocketMQ 5.5.1's own encoder and compressors, born on an IPv6 host, stored on one, and both. */
const ENCODED = Buffer.concat(
  [
    "AAAAjNqjIKcxr869AAAAAAAAAAAAAAABKgXyAAAAAAAAAAAAAAABEQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAQAAAAEAAAGLz+Voe38AAAEAAAACAAAAAAAAAAAAAAAAAAAAHQQiTRhgcHMOAAAAT3JvdyAEAKxQIHJvdyAAAAAAAXQAB0tFWVMBawI=", // LZ4
    "AAAAhtqjIKcssA/hAAAAAAAAAAAAAAABKgXyAQAAAAAAAAAAAAACIQAAAAAAAAAAfwAAAQAAAAEAAAGLz+VoewAAAAAAAAAAAAAAAAAAAAEAAAACAAAAAAAAAAAAAAAAAAAAFyi1L/0AWFwAACByb3cgAQDBKUcEAQAAAXQAB0tFWVMBawI=", // ZSTD
    "AAAAitqjIKcByQAhAAAAAAAAAAAAAAABKgXyAgAAAAAAAAAAAAADMQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAQAAAAEAAAGLz+VoewAAAAAAAAAAAAAAAAAAAAEAAAACAAAAAAAAAAAAAAAAAAAAD3heK8ovVygaBhgA7iJJcQF0AAdLRVlTAWsC", // ZLIB
  ].map((text) => Buffer.from(text, "base64")),
);

function record(body: Buffer, { flags = 0, topic = "t" } = {}): Buffer {
  const isLong = topic.length > 127;
  const head = Buffer.alloc(88);
  const tail = Buffer.from([...(isLong ? [0] : []), topic.length, ...Buffer.from(topic), 0, 0]);
  head.writeUInt32BE(head.length + body.length + tail.length);
  head.writeUInt32BE(isLong ? 0xdaa320ab : 0xdaa320a7, 4);
  head.writeUInt32BE(crc32(body) & 0x7fffffff, 8);
  head.writeUInt32BE(flags, 36);
  head.writeUInt32BE(body.length, 84);
  return Buffer.concat([head, body, tail]);
}

function opened(bytes: Buffer) {
  const messages = storedMessages(bytes);
  for (const message of messages) message.open();
  return messages;
}

test("reads RocketMQ's own LZ4, zstd and zlib, with IPv6 hosts", () => {
  expect(opened(ENCODED).map(({ offset, time, value, fault }) => [offset, time, `${value}`, fault])).toEqual(
    [0, 1, 2].map((place) => [5_000_000_000 + place, 1_700_000_000_123, "row ".repeat(50), undefined]),
  );
});

test("gives back any bodies, under short and long topics", () => {
  const message = fc.record({
    body: fc.uint8Array(),
    packed: fc.boolean(),
    length: fc.integer({ min: 1, max: 255 }),
  });
  const property = fc.property(fc.array(message), (messages) => {
    const records = messages.map(({ body, packed, length }) =>
      record(packed ? deflateSync(body) : Buffer.from(body), {
        flags: Number(packed),
        topic: "t".repeat(length),
      }),
    );
    expect(opened(Buffer.concat(records)).map(({ value }) => value)).toEqual(
      messages.map(({ body }) => Buffer.from(body)),
    );
  });
  fc.assert(property, { seed: 6 });
});

test("a damaged or cut page is refused, or its message is marked, or its bodies are whole", () => {
  const plain = record(Buffer.from("row ".repeat(50)));
  const page = Buffer.concat([plain, plain]);
  const property = fc.property(fc.nat(page.length - 1), fc.nat(7), fc.nat(page.length), (at, bit, length) => {
    const damaged = Buffer.from(page);
    damaged[at]! ^= 1 << bit;
    for (const bytes of [damaged, page.subarray(0, length)]) {
      let messages;
      try {
        messages = opened(bytes);
      } catch (error) {
        expect(`${error}`).toMatch(/^Error: a message /);
        continue;
      }
      for (const { value, fault } of messages) if (!fault) expect(`${value}`).toBe("row ".repeat(50));
    }
  });
  fc.assert(property, { seed: 6, numRuns: 2000 });
});

test("marks a body that can't be unpacked, or that unpacks to too much", () => {
  const faultOf = (body: Buffer, flags: number) => opened(record(body, { flags }))[0]!.fault;
  for (const codec of [0, 1, 2, 3, 7])
    expect(faultOf(Buffer.from("not compressed at all"), 1 | (codec << 8))).toContain("can't be unpacked");
  expect(faultOf(deflateSync(Buffer.alloc(MAX_UNPACKED_BYTES + 1), { level: 1 }), 1)).toContain(
    "can't be unpacked",
  );
  expect(faultOf(Buffer.from("x"), 0x80)).toContain("BatchCQ");
});
