import fc from "fast-check";
import { pino } from "pino";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { RowbridgeError } from "../../../lib/errors.js";
import { Alert, Trigger } from "../../../lib/gen/rowbridge/config/v1/alerts.js";
import { LaneState, LaneStatus } from "../../../lib/gen/rowbridge/config/v1/status.js";
import { Memories } from "./memory.js";
import { Notifier } from "./notifier.js";

const log = pino({ level: "silent" });
const sight = (lane, parked = 0) => ({ lane: LaneStatus.create(lane), shortfall: "", parked });
const well = sight({ state: LaneState.STREAMING });
const stopped = sight({
  state: LaneState.STOPPED,
  lagSeconds: 999,
  error: { message: "x".repeat(999), remedy: "Mend it." },
});
const retrying = sight({ state: LaneState.RETRYING, lagSeconds: 999 });
const starting = sight({ state: LaneState.STARTING });
const running = (lane, parked) => sight({ state: LaneState.STREAMING, ...lane }, parked);

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** An alert with the default times, whose leader can be replaced. */
function rig(fields = {}) {
  const stored = new Map();
  const own = {
    sent: [],
    stored,
    term: 0,
    isCutOff: false,
    notifier: undefined,
    send: vi.fn(async (message) => void own.sent.push({ ...message, at: performance.now() })),
    setup: () => ({
      alert: Alert.create({ name: "namespaces/default/alerts/a", ...fields }),
      route: { channel: { send: (message) => own.send(message) }, settings: { url: "", secret: "" } },
    }),
    elect() {
      const term = ++own.term;
      const save = async (id, text) => {
        if (own.isCutOff) throw new RowbridgeError("unavailable", "no link");
        if (term !== own.term) throw new RowbridgeError("fenced", "a later term has begun");
        stored.set(id, text);
      };
      const memories = new Memories({ inherited: stored, save }, log);
      own.notifier = new Notifier(own.setup(), {
        memories,
        log,
        leadership: { leader: `c${term}`, term, standbys: [] },
      });
      return own;
    },
    /** Gives the titles that were sent meanwhile. */
    async pass(seconds, sights, notifier = own.notifier) {
      const before = own.sent.length;
      for (let second = 0; second < seconds; second++) {
        notifier.step(new Map(Object.entries(sights)));
        await vi.advanceTimersByTimeAsync(1000);
      }
      return own.sent.slice(before).map(({ title }) => title.replace("Rowbridge: ", ""));
    },
  };
  return own.elect();
}

test("pipelines that fail together make one short message, and their recovery another", async () => {
  const { pass, sent } = rig();
  const many = (state) => Object.fromEntries(Array.from({ length: 200 }, (_, index) => [`p${index}`, state]));
  await pass(2, { ...many(well), p7: stopped });
  expect(await pass(200, many(stopped))).toEqual(["200 pipelines stopped"]);
  expect(sent[0].events).toHaveLength(200);
  expect(sent[0].text).toMatch(/^pipeline p7 stopped: x+…x+\. Mend it\.\n[^]{0,3000}\nAnd 195 more/);
  expect(await pass(58, many(well))).toEqual([]);
  expect(await pass(200, many(well))).toEqual(["200 pipelines recovered"]);
});

test.each([
  ["went silent", retrying],
  ["went silent", starting],
  ["went silent", sight({ state: LaneState.UNPLACED })],
  ["fell behind", running({ lagSeconds: 301 })],
])("a pipeline that %s is told of once that has lasted, and once however it flaps", async (words, bad) => {
  const { pass } = rig();
  expect(
    [await pass(50, { p: bad }), await pass(70, { p: well }), await pass(50, { p: bad })].flat(),
  ).toEqual([]);
  const titles = [];
  for (let turn = 0; turn < 10; turn++)
    titles.push(...(await pass(50, { p: well })), ...(await pass(20, { p: bad })));
  expect(titles).toEqual([`pipeline p ${words}`]);
  expect(await pass(70, { p: well })).toEqual(["pipeline p recovered"]);
});

test("paused and deleted pipelines raise nothing, and a resumed one recovers", async () => {
  const { pass } = rig({ idle: { seconds: 100n } });
  await pass(10, { p: stopped, q: stopped });
  await pass(10, { p: stopped, q: stopped, r: stopped });
  expect(await pass(500, { p: undefined, r: undefined })).toEqual([]);
  expect(await pass(70, { p: well, q: well, r: well })).toEqual(["pipeline p recovered"]);
});

test("only the chosen events are told", async () => {
  const { pass } = rig({ events: [Trigger.LAGGING] }).elect();
  const sights = { a: stopped, b: retrying, c: running({}, 1), d: running({ lagSeconds: 400 }) };
  expect(await pass(200, sights)).toEqual(["pipeline d fell behind"]);
});

test("parked rows are told of at once, then hourly, and again after a purge", async () => {
  const { pass, sent } = rig();
  await pass(10, { p: running({}, 2) });
  expect(await pass(3500, { p: running({}, 5) })).toEqual([]);
  await pass(200, { p: running({}, 5) });
  await pass(70, { p: running({}, 1) });
  await pass(70, { p: well });
  expect(sent.map(({ text }) => /has (.*?) parked/.exec(text)[1])).toEqual(["2", "5", "1", "no"]);
});

test("an idle pipeline recovers only by a write, not by a new leader or lane", async () => {
  const own = rig({ idle: { seconds: 100n }, events: [Trigger.SILENT] });
  expect(
    [
      await own.pass(90, { p: running({ rowsWritten: 1n }) }),
      await own.pass(90, { p: running({ rowsWritten: 2n }) }),
    ].flat(),
  ).toEqual([]);
  expect(await own.pass(30, { p: running({ rowsWritten: 2n }) })).toEqual(["pipeline p went silent"]);
  expect(
    [await own.elect().pass(80, { p: running({ rowsWritten: 2n }) }), await own.pass(80, { p: well })].flat(),
  ).toEqual([]);
  expect(await own.pass(10, { p: running({ rowsWritten: 1n }) })).toEqual(["pipeline p recovered"]);
});

test("R4: a new leader keeps the interval, repeats nothing and tells of the recovery; the old one is mute", async () => {
  const own = rig();
  await own.pass(10, { p: stopped });
  const old = own.notifier;
  expect(await own.elect().elect().pass(50, { p: starting })).toEqual([]);
  expect(await own.pass(100, { p: stopped, q: stopped }, old)).toEqual([]);
  expect(await own.pass(100, { p: stopped })).toEqual(["the leader changed"]);
  expect(own.sent.at(-1).text).toBe("coordinator c3 leads in term 3; c1 led in term 1.");
  expect(await own.pass(100, { p: well })).toEqual(["pipeline p recovered"]);
  expect([...own.stored.values()].join()).not.toContain("xxx");
});

test.each(["{", "null", '{"format":2,"told":{"stopped/p":0}}'])(
  "a memory of %s is set aside",
  async (text) => {
    const own = rig();
    await own.pass(1, {});
    own.stored.set("a", text);
    expect(await own.elect().pass(10, { p: stopped })).toEqual(["pipeline p stopped"]);
  },
);

test("a channel that never answers is tried ten times, and its events go out with the next news", async () => {
  const own = rig();
  const working = own.send;
  own.send = vi.fn(() => new Promise(() => {}));
  await own.pass(4000, { p: stopped });
  expect(own.send).toHaveBeenCalledTimes(10);
  expect(new Set(own.send.mock.calls.map(([{ id }]) => id)).size).toBe(1);
  expect(own.notifier.status()).toMatchObject({
    waiting: 1,
    error: "the channel did not answer in time",
  });
  own.send = working;
  expect(await own.pass(70, { p: well })).toEqual(["pipeline p stopped, pipeline p recovered"]);
  expect(own.notifier.status()).toMatchObject({ waiting: 0, error: "", firing: [] });
});

test("a trouble is still told after a long outage of the channel, or of ZooKeeper", async () => {
  const own = rig();
  const working = own.send;
  own.send = vi.fn(() => Promise.reject(new Error("down")));
  await own.pass(2000, { p: stopped });
  own.send = working;
  expect(await own.pass(3600, { p: stopped })).toEqual(["pipeline p stopped"]);
  own.isCutOff = true;
  expect(await own.pass(100, { p: stopped, q: stopped })).toEqual([]);
  own.isCutOff = false;
  expect(await own.pass(2, { p: stopped, q: stopped })).toEqual(["pipeline q stopped"]);
});

test("a message that some recipients took is not sent again", async () => {
  const own = rig();
  own.send = vi.fn(() => Promise.reject(new RowbridgeError("invalid-input", "refused b")));
  await own.pass(100, { p: stopped });
  expect([own.send.mock.calls.length, own.notifier.status().error]).toEqual([1, "refused b"]);
});

test("whatever happens, messages keep their distance, and each trouble that is told ends once", async () => {
  const states = fc.constantFrom(well, stopped, retrying, starting, running({ lagSeconds: 999 }), undefined);
  const spell = fc.tuple(fc.integer({ min: 1, max: 90 }), states, states, fc.boolean());
  const property = fc.asyncProperty(fc.array(spell, { minLength: 4, maxLength: 12 }), async (spells) => {
    const own = rig();
    for (const [seconds, p, q, elects] of spells) await (elects ? own.elect() : own).pass(seconds, { p, q });
    await own.pass(130, { p: well, q: well });
    const open = new Set();
    for (const [index, { at, events }] of own.sent.entries()) {
      if (index > 0) expect(at - own.sent[index - 1].at).toBeGreaterThan(59_990);
      for (const { event, pipeline, state } of events.filter(({ pipeline }) => pipeline)) {
        expect(open.delete(event + pipeline)).toBe(state === "recovered");
        if (state === "firing") open.add(event + pipeline);
      }
    }
    expect([...open]).toEqual([]);
  });
  await fc.assert(property, { seed: 7, numRuns: 30 });
});
