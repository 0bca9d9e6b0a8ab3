export * from "../../plugin/testing/contract.js";
