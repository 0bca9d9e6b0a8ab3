// Writes the types of `rowbridge/plugin` and `rowbridge/testing`. It takes seconds, so only packing runs it.
import { existsSync, renameSync, rmSync } from "node:fs";

const OUT = "dist/types";

// A build that changes anything removes them.
if (!existsSync(OUT)) {
  const ts = (await import("typescript")).default;
  const { config } = ts.readConfigFile("tsconfig.json", ts.sys.readFile);
  const { options } = ts.convertCompilerOptionsFromJson(config.compilerOptions, ".");
  const outDir = `${OUT}.new`;
  rmSync(outDir, { recursive: true, force: true });
  const emitting = { noEmit: false, noCheck: true, declaration: true, emitDeclarationOnly: true };
  const entries = ["plugin/index.ts", "plugin/testing/index.ts"];
  const { diagnostics } = ts.createProgram(entries, { ...options, ...emitting, rootDir: ".", outDir }).emit();
  for (const { file, messageText } of diagnostics)
    console.error(`${file?.fileName}: ${ts.flattenDiagnosticMessageText(messageText, "\n")}`);
  if (diagnostics.length > 0) process.exit(1);
  renameSync(outDir, OUT);
}
