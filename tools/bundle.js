// Bundles the command with its libraries. Loading their thousands of files took half of each start, and 25 MB.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

/** Those with native code. */
const UNBUNDLED = ["libsql"];

export async function bundle() {
  const { metafile } = await build({
    entryPoints: { main: "cli/main.ts", "json-schema": "cli/file/json-schema.ts" },
    outdir: "dist/cli",
    bundle: true,
    // What a command or a connector imports on demand stays in a file of its own.
    splitting: true,
    format: "esm",
    platform: "node",
    target: "node20",
    mainFields: ["module", "main"],
    external: UNBUNDLED,
    banner: {
      js: 'import { createRequire as makeRequire } from "node:module"; const require = makeRequire(import.meta.url);',
    },
    metafile: true,
    logLevel: "error",
  });
  writeFileSync("dist/THIRD-PARTY-LICENSES.txt", licenses(Object.keys(metafile.inputs)));
}

function licenses(inputs) {
  const folders = new Set(
    inputs.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []),
  );
  const notice = (folder) => {
    const { name, version, license = "" } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
    const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    return [
      `${name} ${version} ${license}`,
      ...files.map((file) => readFileSync(join(folder, file), "utf8")),
    ].join("\n\n");
  };
  return [...folders]
    .sort()
    .map(notice)
    .join(`\n${"-".repeat(80)}\n`);
}
