import { expect, test } from "vitest";
import { Rule } from "../../../../lib/gen/rowbridge/config/v1/resources.js";
import { ByteWriter } from "../../rows/byte-writer.js";
import type { TableSchema } from "../../rows/schema.js";
import { ValuesRow } from "../../rows/value.js";
import { compileRoute } from "../../rules/compile-route.js";
import { DebeziumWriter } from "./write.js";

function hashOf(id: string, length: number, schema: boolean): number {
  const type = { kind: "text", storage: "varying", length, charset: "utf8mb4" } as const;
  const table: TableSchema = {
    database: "shop",
    name: "t",
    columns: [{ id: 0, name: "id", type, nullable: false }],
    indexes: [{ name: "PRIMARY", kind: "primary", parts: [{ name: "id" }] }],
    encoding: { charset: "utf8mb4" },
  };
  const route = compileRoute(Rule.create({ from: ["shop.t"], topic: {} }), "rules[0]", table);
  const writer = new DebeziumWriter(route, { name: "p", schema, textValues: false });
  return writer.key(new ValuesRow(table.columns, [id]), new ByteWriter());
}

test("a row stays in its partition when its key's column is widened, with a schema or without", () => {
  const plain = hashOf("a", 20, false);
  expect([hashOf("a", 20, true), hashOf("a", 40, true)]).toEqual([plain, plain]);
  expect(hashOf("b", 20, true)).not.toBe(plain);
});
