import { afterAll, beforeAll, describe } from "vitest";
import { parseConnectionUrl } from "../../lib/connection-url.js";
import { describeTargetContract, type ContractRow } from "../../plugin/testing/contract.js";
import { uniqueName } from "../../plugin/testing/test-lane.js";
import { Connection } from "../../services/sink-writer/targets/sql/sqlserver/connection.js";
import { openSqlServer } from "./sqlserver-setup.js";

const url = process.env.ROWBRIDGE_TEST_SQLSERVER_URL;

describe.runIf(url)("the server that ROWBRIDGE_TEST_SQLSERVER_URL names", () => {
  const schema = uniqueName("rowbridge");
  let connection: Connection;
  const run = (text: string) => connection.request({ text, parameters: [] });

  beforeAll(async () => {
    connection = await Connection.open(
      parseConnectionUrl(url!),
      "rowbridge tests",
      new AbortController().signal,
    );
    await run(`CREATE SCHEMA ${schema}`);
  });
  afterAll(async () => {
    for (const { name } of await run(
      `SELECT name FROM sys.tables WHERE schema_id = SCHEMA_ID('${schema}')`,
    )) {
      await run(`DROP TABLE ${schema}.[${name}]`);
    }
    await run(`DROP SCHEMA ${schema}`);
    connection.close();
  });

  describeTargetContract("SQL Server", {
    open: (lane) => openSqlServer(`${url}/${schema}`, lane),
    rule: () => ({}),
    read: async (table) =>
      (await run(`SELECT id, v, note FROM ${schema}.${table}`)).map(
        ({ id, v, note }) => [Number(id), v === null ? v : Number(v), note] as ContractRow,
      ),
    loseCheckpoint: async (lane) =>
      void (await run(`DELETE FROM ${schema}._rowbridge_checkpoints WHERE lane = '${lane}';
                       DELETE FROM ${schema}._rowbridge_checkpoint_parts WHERE lane = '${lane}'`)),
    setFormat: async (lane, format) =>
      void (await run(
        `UPDATE ${schema}._rowbridge_checkpoints SET format = ${format} WHERE lane = '${lane}'`,
      )),
  });
});
