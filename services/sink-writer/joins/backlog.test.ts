import { expect, test } from "vitest";
import { Records } from "../lane/state.js";
import { Backlog, loadText, saveTexts } from "./backlog.js";

test("what is taken, waiting or under way comes back from the checkpoint, in parts of a bounded size", () => {
  const parts = new Map<string, string>();
  const open = () =>
    new Records<string>("stale/", parts, (part, text) => (text ? parts.set(part, text) : parts.delete(part)));
  const backlog = new Backlog("plan");
  backlog.add(1, '"茶"');
  backlog.take();
  for (let key = 0; key < 50_000; key++) backlog.add(0, `${key}`);
  backlog.fanOut(1, ["7"]);
  backlog.fanOuts[0]!.cursor = "41";
  saveTexts(open(), [["a", backlog.toText()]]);
  expect(Math.max(...[...parts.values()].map(({ length }) => length))).toBeLessThan(200_000);

  const restored = new Backlog("plan", loadText(open(), "a"));
  restored.take();
  expect([...restored.taken].map(([trigger, { size }]) => [trigger, size])).toEqual([
    [1, 1],
    [0, 50_000],
  ]);
  expect(restored.fanOuts).toEqual([{ trigger: 1, seeds: ["7"], cursor: "41" }]);
  expect(new Backlog("another plan", loadText(open(), "a")).fanOuts).toEqual([{ seeds: [] }]);
  saveTexts(open(), [["a", new Backlog("plan").toText()]]);
  expect(parts.size).toBe(0);
});

test("a fan-out is planned once, and again only if it has begun", () => {
  const backlog = new Backlog("plan");
  backlog.fanOut(1, ["7"]);
  backlog.fanOut(1, ["7"]);
  expect(backlog.fanOuts).toHaveLength(1);
  backlog.fanOuts[0]!.cursor = null;
  backlog.fanOut(1, ["7"]);
  expect(backlog.fanOuts).toHaveLength(2);
});

test("too many keys become one read of every root", () => {
  const backlog = new Backlog("plan");
  for (let key = 0; key < 5000; key++) backlog.add(0, `"${"k".repeat(1000)}${key}"`);
  expect(backlog.fanOuts).toEqual([{ seeds: [] }]);
  expect(backlog.toText().length).toBeLessThan(1 << 20);
});
