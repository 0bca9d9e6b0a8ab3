// The sequence service's RPC and listener, with something else behind them. It is a process of its own, as the service is.
import { createPool, type ResultSetHeader } from "mysql2/promise";
import { pino } from "pino";
import { SequenceServiceDefinition } from "../lib/gen/rowbridge/sequence/v1/sequence.js";
import { RpcServer } from "../lib/rpc/server.js";

const pool = createPool({ uri: process.argv[2], connectionLimit: 32 });
await pool.query("CREATE TABLE counter (id BIGINT NOT NULL) SELECT 0 AS id");
const unused = (): never => {
  throw new Error("only NextId is measured");
};
const server = new RpcServer({ token: undefined, log: pino() });
server.add(
  SequenceServiceDefinition,
  {
    async nextId({ token }) {
      if (token === "empty") return { id: 1n };
      const [{ insertId }] = await pool.query<ResultSetHeader>(
        "UPDATE counter SET id = LAST_INSERT_ID(id + 1)",
      );
      return { id: BigInt(insertId) };
    },
    nextIds: unused,
    leaseRanges: unused,
  },
  "open",
);
console.log(`port ${await server.listen({ host: "127.0.0.1", port: 0 })}`);
