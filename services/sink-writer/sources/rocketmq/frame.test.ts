import fc from "fast-check";
import { expect, test } from "vitest";
import { encodeFrame, FrameReader } from "./frame.js";

const frame = fc.record(
  {
    code: fc.integer(),
    opaque: fc.integer(),
    isReply: fc.boolean(),
    remark: fc.string({ unit: "grapheme" }),
    fields: fc.dictionary(fc.stringMatching(/^[a-z]{1,8}$/), fc.string(), { noNullPrototype: true }),
    body: fc.uint8Array().map((bytes) => Buffer.from(bytes)),
  },
  { noNullPrototype: true },
);

test("frames come back whole, however the socket parts them", () => {
  const property = fc.property(fc.array(frame), fc.integer({ min: 1, max: 400 }), (frames, step) => {
    const [bytes, reader] = [Buffer.concat(frames.map(encodeFrame)), new FrameReader()];
    const read = [];
    for (let at = 0; at < bytes.length; at += step) read.push(...reader.push(bytes.subarray(at, at + step)));
    expect(read).toEqual(frames);
  });
  fc.assert(property, { seed: 6 });
});

test("a damaged frame gives a frame, a wait for more, or an error of our own", () => {
  const property = fc.property(frame, fc.nat(), fc.nat(255), (one, at, byte) => {
    const bytes = encodeFrame(one);
    bytes[at % bytes.length] = byte;
    try {
      new FrameReader().push(bytes);
    } catch (error) {
      expect(`${error}`).toMatch(/^Error: a frame /);
    }
  });
  fc.assert(property, { seed: 6, numRuns: 1000 });
});

test("another protocol is refused at its first bytes", () => {
  expect(() => new FrameReader().push(Buffer.from("HTTP/1.1 400"))).toThrow("over 64 MiB");
  expect(() => new FrameReader().push(Buffer.alloc(4))).toThrow("no JSON header");
});
