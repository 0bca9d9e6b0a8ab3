import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { scratchFolder } from "../../../../tools/servers/process.js";
import { MAX_MESSAGE_BYTES } from "../../formats/reading/fields.js";
import type { LaneSpec } from "../../lane/connector.js";
import type { Message } from "../../lane/queue.js";
import { openFileFeed } from "./file-feed.js";

const feedOf = (path: string, signal = new AbortController().signal) =>
  openFileFeed({ source: { path } } as LaneSpec, signal);

function saved(content: string | Buffer, name = "messages"): string {
  const path = join(scratchFolder("feed"), name);
  writeFileSync(path, content);
  return path;
}

async function messagesOf(path: string, cursor = "0:0"): Promise<Message[]> {
  const all: Message[] = [];
  for await (const { messages } of feedOf(path).read(cursor)) all.push(...messages);
  return all;
}

const shown = (messages: Message[]) => messages.map((one) => `${one.where()}: ${one.value!.length}`);

test.each(["\n", "\r\n", "\r"])("lines that end in %j have the same numbers and cursors", async (end) => {
  // The first ending starts on the last byte of a chunk.
  const lines = ["a".repeat((256 << 10) - 1), "", "\ufeff bb\t", "", "", "ccc"];
  const messages = await messagesOf(saved(lines.join(end)));
  expect(shown(messages)).toEqual(["line 1: 262143", "line 3: 2", "line 6: 3"]);
  const zipped = saved(gzipSync(["", ...lines].join(end)), "MESSAGES.GZ");
  expect(shown(await messagesOf(zipped, messages[2]!.cursor()))).toEqual(["line 7: 3"]);
});

test("the limit is on a line, whatever ends it and whatever it starts with", async () => {
  const long = Buffer.alloc(MAX_MESSAGE_BYTES + (1 << 20), " ");
  const path = saved(Buffer.concat([Buffer.from("a\r"), long, Buffer.from("b\rcc")]));
  expect(shown(await messagesOf(path))).toEqual([
    "line 1: 1",
    `line 2: ${MAX_MESSAGE_BYTES + 1}`,
    "line 3: 2",
  ]);
});

test("what is not a regular file is refused", async () => {
  await expect(feedOf(scratchFolder("feed")).cursorAt({ at: "earliest" })).rejects.toThrow(
    "not a regular file",
  );
});

test("a stop is not taken for a fault of the file", async () => {
  const reason = new Error("stopped");
  await expect(feedOf(saved("a"), AbortSignal.abort(reason)).cursorAt({ at: "earliest" })).rejects.toBe(
    reason,
  );
});
