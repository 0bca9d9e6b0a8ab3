// Runs the suite that every built-in target passes: npx vitest run sqlite.test.js
// @ts-check
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import Database from "libsql";
import { describeTargetContract, openPluginTarget } from "rowbridge/testing";
import { afterAll } from "vitest";
import plugin from "./sqlite.js";

const folder = (process.env.SQLITE_FOLDER = mkdtempSync(join(tmpdir(), "rowbridge-sqlite-")));
const db = new Database(join(folder, "contract.db"));

afterAll(() => {
  db.close();
  rmSync(folder, { recursive: true });
});

describeTargetContract("SQLite", {
  open: (lane) => openPluginTarget(plugin, { url: "sqlite:///contract", lane }),
  rule: (table) => ({ options: [{ name: "collection", value: table }] }),
  async read(table) {
    const rows = db.prepare("SELECT document FROM documents WHERE collection = ?").all([table]);
    return rows.map((row) => {
      const { id, v, note } = JSON.parse(Object(row).document);
      return [id, v, note];
    });
  },
  async loseCheckpoint(lane) {
    for (const table of ["checkpoints", "checkpoint_parts"])
      db.prepare(`DELETE FROM ${table} WHERE lane = ?`).run([lane]);
  },
  async setFormat(lane, format) {
    db.prepare("UPDATE checkpoints SET format = ? WHERE lane = ?").run([format, lane]);
  },
});
