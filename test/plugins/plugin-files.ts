import { cpSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import Database from "libsql";
import { scratchFolder } from "../../tools/servers/process.js";

export const EXAMPLE = fileURLToPath(new URL("../../examples/plugin/sqlite.js", import.meta.url));

/** A scratch folder with the test plugins in it, far from any node_modules. */
export function pluginFolder() {
  const folder = scratchFolder("plugins");
  const [kit, registry] = ["kit", "registry"].map((name) => {
    cpSync(new URL(`modules/${name}.js`, import.meta.url), join(folder, `${name}.mjs`));
    return join(folder, `${name}.mjs`);
  });
  return {
    folder,
    kit,
    registry,
    /** What the example's target holds in a collection of `sqlite:///shop`, by id. */
    documents(collection: string) {
      const db = new Database(join(folder, "shop.db"));
      try {
        db.exec("PRAGMA busy_timeout = 5000");
        const rows = db.prepare("SELECT document FROM documents WHERE collection = ?").all([collection]);
        return rows.map(({ document }) => JSON.parse(document)).sort((a, b) => a.id - b.id);
      } finally {
        db.close();
      }
    },
    /** What the kit's alert channel has sent. */
    logbook() {
      const file = join(folder, "logbook");
      const lines = existsSync(file) ? readFileSync(file, "utf8").split("\n").slice(0, -1) : [];
      return lines.map((line) => JSON.parse(line));
    },
  };
}
