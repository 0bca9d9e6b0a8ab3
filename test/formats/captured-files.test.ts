import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { DATA, dataPath } from "../support/public-data.js";
import { Scene, useServers } from "../support/scene.js";
import { contents } from "../support/tables.js";
import { fromFiles } from "./message-files.js";

const servers = useServers();

test.skipIf(!DATA)(
  "what Canal and Debezium captured rebuilds the table that their scripts leave",
  async () => {
    const scene = await Scene.open(servers);
    const script = (name) =>
      readFileSync(dataPath(`captured/${name}.sql`), "utf8")
        .replace(/CREATE DATABASE.*/, "")
        .replaceAll("shop.", "");
    await scene.source(script("schema") + script("changes"));
    const into = (name, file, format, zone?) => ({
      [name]: {
        format,
        zone,
        path: dataPath(`captured/${file}`),
        rules: [{ from: "shop.kinds", table: { name } }],
      },
    });
    const pipelines = {
      ...into("flat", "canal.jsonl", "canal-json", "Asia/Shanghai"),
      ...into("packets", "canal-protobuf.base64", "canal-protobuf", "Asia/Shanghai"),
      ...into("wrapped", "debezium-with-schema.jsonl", "debezium-json"),
      ...into("bare", "debezium.jsonl", "debezium-json"),
    };
    // A file has no Kafka key, and with no schema it has no types either.
    for (const name of ["wrapped", "bare"]) {
      await scene.target(
        script("schema").replace("kinds", name) + `ALTER TABLE ${name} ADD added VARCHAR(10)`,
      );
    }
    fromFiles(scene, pipelines);
    await scene.catchUp();

    const comparable = async (query, database, table, lost: string[]) => {
      const rows = (await contents(query, database, table)) as Record<string, unknown>[];
      const documents = await query(
        `SELECT CAST(id AS CHAR) AS id, JSON_COMPACT(doc) AS doc FROM ${table} ORDER BY 1`,
      );
      const kept = rows.map((row) =>
        Object.entries(row).filter(([name]) => ![...lost, "doc"].includes(name)),
      );
      return {
        rows: kept.map(Object.fromEntries).sort((a, b) => String(a.id).localeCompare(b.id)),
        documents,
      };
    };
    for (const [name, { format }] of Object.entries(pipelines)) {
      // Canal reads these two character sets as UTF-8.
      const lost = format.startsWith("canal") ? ["chinese", "latin"] : [];
      const expected = await comparable(scene.source, scene.db, "kinds", lost);
      expect(expected.rows).toHaveLength(6);
      expect(await comparable(scene.target, scene.copyDb, name, lost), name).toEqual(expected);
    }
  },
);
