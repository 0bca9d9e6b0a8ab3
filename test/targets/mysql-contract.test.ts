import { describe } from "vitest";
import { describeTargetContract, type ContractRow } from "../../plugin/testing/contract.js";
import { FLAVORS, mysqlServer } from "../../tools/servers/mysql.js";
import { MysqlSetup } from "./mysql-setup.js";

describe.each(FLAVORS)("%s", (flavor) => {
  const db = new MysqlSetup(() => mysqlServer(flavor));

  describeTargetContract(flavor, {
    open: (lane) => db.open({ lane }),
    rule: () => ({}),
    read: async (table) =>
      (await db.rows(table)).map(
        ([id, v, note]) => [Number(id), v === null ? v : Number(v), note] as ContractRow,
      ),
    loseCheckpoint: (lane) =>
      db.sql(`DELETE FROM _rowbridge_checkpoints WHERE lane = '${lane}';
              DELETE FROM _rowbridge_checkpoint_parts WHERE lane = '${lane}'`),
    setFormat: (lane, format) =>
      db.sql(`UPDATE _rowbridge_checkpoints SET format = ${format} WHERE lane = '${lane}'`),
  });
});
