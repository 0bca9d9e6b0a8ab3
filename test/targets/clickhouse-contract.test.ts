import { describe } from "vitest";
import { describeTargetContract } from "../../plugin/testing/contract.js";
import { ClickHouseSetup, ENGINES, SERVERS } from "./clickhouse-setup.js";

describe.each(Object.entries(SERVERS))("%s ClickHouse", (_, start) => {
  const db = new ClickHouseSetup(start);
  for (const engine of ENGINES) describeTargetContract(engine, db.adapter(engine));
});
