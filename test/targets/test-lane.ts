export * from "../../plugin/testing/test-lane.js";
