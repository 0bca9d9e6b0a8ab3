import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { Format } from "../../lib/gen/rowbridge/config/v1/resources.js";
import { readMessages, typesOf } from "../support/memory-feed.js";
import { DATA, dataPath } from "../support/public-data.js";
import { Scene, useServers } from "../support/scene.js";
import { contents } from "../support/tables.js";
import { fromFiles, messageFile, type FilePipeline } from "./message-files.js";

const servers = useServers();

const EIGHT_ROWS = [
  "101|scooter|5.17",
  "104|hammer|0.75",
  "105|hammer|0.875",
  "106|hammer|1",
  "107|rocks|5.1",
  "108|jacket|0.1",
  "109|spare tire|22.2",
  "110|jacket|0.5",
];
const TABLE_A = [
  "1|1|one|-|-|-|-",
  "1|2|second|-|-|-|-",
  "2|3|three|30000000000|-|-|-",
  "2|4|four|-|-|four.bin.long|4.00000000004",
  "1|6|six|60|-|-|-",
  "2|7|seven|70000000000|-|-|-",
  "2|8|very long string|80000000000|-|-|-",
  "1|9|nine|90000000000|99999.999|nine.bin.long|9.00000000009",
];
const PRODUCTS = "id INT PRIMARY KEY, name VARCHAR(255), description VARCHAR(512), weight FLOAT";

const text = (name: string) => readFileSync(dataPath(name), "utf8");

/** The files of a folder as one, without their licence comments. */
function paimon(folder: string, files = readdirSync(dataPath(`paimon/${folder}`)).sort()): string {
  return messageFile(files.flatMap((file) => text(`paimon/${folder}/${file}`).match(/^\{.*/gm)!));
}

/** Without JSON.parse, which would round the 64-bit integers. */
function flinkCdc(file: string): string[] {
  const whole = text(`flink-cdc/debezium-data-schema-${file}.json`).replaceAll("\n", "");
  return /"expected_snapshot"\s*:(.*),\s*"expected_binlog"\s*:(.*)\}\s*$/.exec(whole)!.slice(1);
}

/** Each column's type, as the script declares it. */
function fullTypes(): Record<string, string> {
  const [, body] = /CREATE TABLE full_types\s*\(([^;]*)PRIMARY KEY/.exec(
    text("flink-cdc/column_type_test.sql"),
  )!;
  const columns = [...body!.matchAll(/^\s*(\w+)\s+(.*?)(?: default .*)?,\s*$/gm)];
  return Object.fromEntries(columns.map(([, name, type]) => [name, type]));
}

function into(name: string, format: string, path: string, rule: object = {}): Record<string, FilePipeline> {
  return {
    [name.replaceAll("_", "-")]: { format, path, rules: [{ from: "*.*", table: { name }, ...rule }] },
  };
}

async function rows(scene: Scene, table: string, columns: string, order = "1"): Promise<unknown[]> {
  const joined = columns.split(", ").map((column) => `IFNULL(CAST(${column} AS CHAR), '-')`);
  const found = await scene.target(
    `SELECT CONCAT_WS('|', ${joined.join()}) AS line FROM ${table} ORDER BY ${order}`,
  );
  return found.map(({ line }) => line);
}

describe.skipIf(!DATA)("public message files", () => {
  test("of Flink and SeaTunnel give their stated rows", async () => {
    const scene = await Scene.open(servers);
    for (const name of ["flink_debezium", "flink_maxwell", "sea_maxwell"]) {
      await scene.target(`CREATE TABLE ${name} (${PRODUCTS})`);
    }
    const flink = (name: string) => dataPath(`flink-connector-kafka/${name}.txt`);
    const sea = (name: string) => dataPath(`seatunnel/${name}-data-filter-table.txt`);
    fromFiles(scene, {
      ...into("flink_debezium", "debezium-json", flink("debezium-data-schema-exclude")),
      ...into("flink_canal", "canal-json", flink("canal-data"), { from: "inventory.products2" }),
      ...into("flink_maxwell", "maxwell-json", flink("maxwell-data")),
      ...into("sea_canal", "canal-json", sea("canal"), { from: "my*.prod*" }),
      ...into("sea_maxwell", "maxwell-json", sea("maxwell"), { from: "test*.prod*" }),
    });
    await scene.catchUp();
    for (const name of ["flink_canal", "flink_maxwell", "sea_canal", "sea_maxwell"]) {
      expect(await rows(scene, name, "id, name, weight"), name).toEqual(EIGHT_ROWS);
    }
    expect(await rows(scene, "flink_debezium", "COUNT(*), MIN(id), MAX(id)")).toEqual(["10|101|110"]);
    expect(
      await rows(scene, "flink_debezium GROUP BY name", "name, ROUND(SUM(weight),3)", "MIN(id)"),
    ).toEqual([
      "scooter|3.140",
      "car battery|8.100",
      "12-pack drill bits|0.800",
      "hammer|2.625",
      "rocks|5.100",
      "jacket|0.600",
      "spare tire|22.200",
    ]);
  });

  test("of Paimon give their stated rows", async () => {
    const scene = await Scene.open(servers);
    const merged = { key: ["pt", "_id"] };
    const events = ["row", "insert", "update", "delete"].map((name) => `event-${name}.txt`);
    const types = {
      id: "int",
      name: "text",
      description: "text",
      weight: "double",
      age: "int",
      address: "text",
    };
    await scene.target(`CREATE TABLE growing_maxwell (${PRODUCTS}, age INT, address VARCHAR(40))`);
    fromFiles(scene, {
      ...into("with_ddl", "canal-json", paimon("canal/table/schemaevolution"), merged),
      ...into("without_ddl", "canal-json", paimon("canal/table/schemaevolutionmissingddl"), merged),
      ...into("events", "canal-json", paimon("canal/table/event", events), merged),
      ...into("all_canal", "canal-json", paimon("canal/table/alltype")),
      ...into("all_debezium", "debezium-json", paimon("debezium/table/schema/alltype"), { key: ["_id"] }),
      ...into("growing_debezium", "debezium-json", paimon("debezium/table/schemaevolution"), {
        key: ["id"],
        types,
      }),
      ...into("growing_maxwell", "maxwell-json", paimon("maxwell/table/schemaevolution")),
    });
    await scene.catchUp();
    const wide = "pt, _id, v1, v2, v3, v4, v5";
    expect(await rows(scene, "with_ddl", wide, "_id")).toEqual(TABLE_A);
    expect(await rows(scene, "without_ddl", wide, "_id")).toEqual(TABLE_A);
    expect(await rows(scene, "events", wide, "_id")).toEqual([
      "1|2|second|-|-|-|-",
      "2|4|four|-|-|-|-",
      "1|9|nine|90000000000|99999.999|nine.bin|9.9",
    ]);
    const kinds = "_id, _fixed, _datetime6, _enum, _set, ST_AsText(_point)";
    const first = "1|123456789876543212345678987654321.110|2023-03-23 14:30:05.123456|value1|a,b|POINT(1 1)";
    expect(await rows(scene, "all_canal", kinds)).toEqual([first, "2|-|-|-|-|-"]);
    expect(await rows(scene, "all_debezium", kinds.replace("_fixed", "_numeric"))).toEqual([
      first.replace(/\d{33}/, "12345"),
    ]);
    for (const name of ["growing_debezium", "growing_maxwell"]) {
      expect(await rows(scene, name, "id, weight, age, address"), name).toEqual([
        "102|8.1|-|-",
        "103|0.8|18|-",
        "104|0.75|24|-",
        "105|0.875|-|Beijing",
        "107|5.3|-|-",
      ]);
    }
  });

  test("of Flink CDC and TiFlow give the rows that their scripts insert", async () => {
    const scene = await Scene.open(servers);
    // MariaDB spells a MULTIPOINT in another way, and keeps a document's white space.
    const script = text("flink-cdc/column_type_test.sql")
      .replace(/^--.*$/gm, "")
      .replace("((1 1),(2 2))", "(1 1, 2 2)");
    const [create, insert] = ["CREATE TABLE", "INSERT INTO"].map(
      (start) => new RegExp(`${start} full_types[^;]*;`).exec(script)![0],
    );
    await scene.source(`SET time_zone = '+00:00'; ${create} ${insert}
      UPDATE full_types SET json_c = JSON_COMPACT(json_c), timestamp_c = '2020-07-17 18:33:22'`);
    await scene.source(`SET sql_mode = 'TIME_ROUND_FRACTIONAL'; ${text("tiflow/datatype.ddl.sql")}`);
    await scene.source(
      `${text("tiflow/datatype.dml.sql")} UPDATE foo SET col_d_0000 = NULL, col_dt_0000 = NULL`,
    );
    const files = {
      full_wrapped: "include",
      full_bare: "exclude",
      full_plain: "exclude-with-numeric-decimal",
    };
    const pipelines = {};
    for (const [name, file] of Object.entries(files)) {
      await scene.target(create!.replace("full_types", name));
      // The first file's schemas are not those of its values, so its rule gives the types. The others name no table.
      const rule = file === "include" ? { types: fullTypes() } : { from: "d.full_types" };
      Object.assign(pipelines, into(name, "debezium-json", messageFile(flinkCdc(file)), rule));
    }
    await scene.target(text("tiflow/datatype.ddl.sql"));
    const tiflow = messageFile([text("tiflow/datatype.dbz.json").replaceAll("\n", "")]);
    // Its connector wrote bytes as strings, and the largest unsigned integer as -1.
    const types = {
      col_varbinary: "blob",
      col_binary: "blob",
      col_blob: "blob",
      col_bigint_unsigned: "bigint unsigned",
    };
    fromFiles(scene, { ...pipelines, ...into("foo", "debezium-json", tiflow, { types }) });
    await scene.catchUp();
    for (const name of Object.keys(files)) {
      expect
        .soft(await contents(scene.target, scene.copyDb, name), name)
        .toEqual(await contents(scene.source, scene.db, "full_types"));
    }
    expect(await contents(scene.target, scene.copyDb, "foo")).toEqual(
      await contents(scene.source, scene.db, "foo"),
    );
  });

  test.each([
    ["tiny_un_z_c", /column "tiny_un_z_c" with no type/],
    ["id", /column "id": "AQ==" is not a whole number/],
    ["big_un_c", /column "big_un_c": "AP\/+" is not a whole number/],
    ["big_decimal_c", /column "big_decimal_c": its schema says decimal\(1,65\)/],
  ])("of Flink CDC stop where only a schema that is wrong describes %s", async (column, cause) => {
    const types = fullTypes();
    delete types[column];
    const { error } = await readMessages(Format.DEBEZIUM_JSON, flinkCdc("include"), {
      rule: { from: ["*.*"], ...typesOf(types) },
    });
    expect(error.message).toMatch(cause);
  });

  test("of TiFlow give the table the key that the key file names", async () => {
    const [key, value] = ["key.json", "json"].map((end) =>
      readFileSync(dataPath(`tiflow/datatype.dbz.${end}`)),
    );
    const { error, events, changes } = await readMessages(Format.DEBEZIUM_JSON, [[key!, value!]], {
      rule: { from: ["*.*"] },
    });
    expect(error).toBeUndefined();
    expect(events[0]!.table.indexes).toMatchObject([{ kind: "primary", parts: [{ name: "pk" }] }]);
    expect(changes).toMatchObject([{ after: { pk: "1", col_bigint_unsigned: "-1" } }]);
  });
});
