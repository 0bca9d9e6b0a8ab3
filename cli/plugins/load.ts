import { statSync } from "node:fs";
import { register } from "node:module";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { messageOf, RowbridgeError } from "../../lib/errors.js";
import type { Plugin } from "../../plugin/definition.js";
import { installPlugin } from "./install.js";

/** Loads the modules that the operator named, in order. Nothing else may lead here. */
export async function loadPlugins(paths: readonly string[]): Promise<void> {
  lendOwnExports();
  for (const path of paths) {
    try {
      if (!statSync(path, { throwIfNoEntry: false })?.isFile()) throw new Error("there is no such file");
      const module = (await import(pathToFileURL(resolve(path)).href)) as { default: Plugin };
      installPlugin(module.default);
    } catch (cause) {
      throw new RowbridgeError("invalid-input", `the plugin ${path} can't be loaded: ${messageOf(cause)}`, {
        cause,
      });
    }
  }
}

/**
 * A plugin may lie where no Rowbridge is installed, or beside another copy, whose errors and values
 * would be of other classes. So its import is always answered with this command's own bundle.
 */
function lendOwnExports(): void {
  const own = JSON.stringify({ url: new URL("plugin.js", import.meta.url).href, shortCircuit: true });
  const hook = `export const resolve = (name, context, next) => name === "rowbridge/plugin" ? ${own} : next(name, context);`;
  register(`data:text/javascript,${encodeURIComponent(hook)}`);
}
