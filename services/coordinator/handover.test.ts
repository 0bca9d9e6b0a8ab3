import { expect, test } from "vitest";
import { LaneState } from "../../lib/gen/rowbridge/config/v1/status.js";
import { Assignment, AttachRequest } from "../../lib/gen/rowbridge/coordinator/v1/coordinator.js";
import { Handover } from "./handover.js";
import { Member } from "./member.js";

/** Workers a and b, with every pipeline granted to a and placed on `home`. */
function scene(count, home) {
  const ids = Array.from({ length: count }, (_, index) => `p${index}`);
  const member = (id, held) => {
    const grants = Object.fromEntries(held.map((pipeline) => [pipeline, "first"]));
    const made = new Member(id, 0, Assignment.create({ version: "0", cluster: "c", grants }));
    return Object.assign(made, { isRegistered: true, registration: { capacity: 100 } });
  };
  const [a, b] = [member("a", ids), member("b", [])];
  const goal = {
    demands: new Map(ids.map((id) => [id, { id, cluster: "c" }])),
    placement: new Map(ids.map((id) => [id, { active: home ? [home] : [], standby: [] }])),
  };
  const handover = new Handover(true);
  let version = 0;
  const step = (now = 0) => {
    for (const [one, grants] of handover.step(new Map(Object.entries({ a, b })), goal, now)) {
      one.assign(Assignment.create({ version: `${++version}`, grants: Object.fromEntries(grants) }));
    }
    return [a.grants.size, b.grants.size];
  };
  const report = (
    one,
    status = { state: LaneState.STREAMING },
    assignmentVersion = one.assignment.version,
  ) => {
    const lanes = [...one.grants].map(([pipeline, grant]) => ({ pipeline, grant, status }));
    one.hear(AttachRequest.create({ lanes, assignmentVersion }));
  };
  return { a, b, step, report };
}

test("a pipeline is granted only once its live owner has confirmed that it let go", () => {
  const { a, step, report } = scene(1, "b");
  expect(step()).toEqual([0, 0]);
  report(a, undefined, "0");
  expect(step()).toEqual([0, 0]);
  report(a);
  expect(step()).toEqual([0, 1]);
});

test("a live worker's pipelines move a few at a time, and a lost worker's all at once", () => {
  const { a, b, step, report } = scene(20, "b");
  expect(step()).toEqual([12, 0]);
  report(a);
  expect(step()).toEqual([12, 8]);
  report(b);
  expect(step()).toEqual([4, 8]);
  a.isHeard = false;
  expect(step()).toEqual([0, 20]);
});

test("with nowhere to go, a pipeline stays on a drained worker, but not on one of another cluster", () => {
  const { a, step } = scene(1, undefined);
  a.isDrained = true;
  expect(step()).toEqual([1, 0]);
  a.cluster = "other";
  expect(step()).toEqual([0, 0]);
});

test("a fenced lane is granted again three times in a minute, and then left to an operator", () => {
  const { a, step, report } = scene(1, "a");
  const grants = new Set();
  for (const now of [0, 70_000, 71_000, 72_000, 73_000, 200_000]) {
    report(a, { state: LaneState.STOPPED, error: { code: "fenced" } });
    step(now);
    grants.add(a.grants.get("p0"));
  }
  expect(grants.size).toBe(4);
});
