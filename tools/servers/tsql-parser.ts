import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { cached, program } from "./programs.js";

const PACKAGES = ["sqlfluff==4.5.0", "sqlfluffrs==4.5.0"];

/** The cached folder that holds sqlfluff, whose T-SQL grammar owes nothing to ours. */
export function tsqlParserHome(): string {
  return cached("sqlfluff-4.5", (folder) => {
    console.error("Fetching sqlfluff from PyPI");
    const { path, env } = program("python", "python3");
    execFileSync(path, ["-m", "pip", "install", "-q", "--target", folder, ...PACKAGES], {
      env,
      stdio: ["ignore", 2, 2],
    });
  });
}

/** For each batch, its syntax errors. */
export function parseTsql(batches: readonly string[]): string[][] {
  const script = fileURLToPath(new URL("parse-tsql.py", import.meta.url));
  const python = program("python", "python3");
  const env = { ...python.env, PYTHONPATH: tsqlParserHome() };
  return JSON.parse(
    execFileSync(python.path, [script], { env, input: JSON.stringify(batches), encoding: "utf8" }),
  );
}
