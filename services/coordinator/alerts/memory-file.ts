import { existsSync, readFileSync } from "node:fs";
import { rename, writeFile } from "node:fs/promises";
import type { Logger } from "pino";
import { messageOf } from "../../../lib/errors.js";
import type { TermFolder } from "../term.js";

/** Stands in for ZooKeeper under `rowbridge run`. One save must end before the next begins. */
export function memoryFile(path: string, log: Logger): TermFolder {
  let texts = new Map<string, string>();
  try {
    if (existsSync(path)) texts = new Map(JSON.parse(readFileSync(path, "utf8")) as [string, string][]);
  } catch (error) {
    log.warn(
      { file: path, cause: messageOf(error) },
      "can't read what the alerts have told, so they start afresh",
    );
  }
  return {
    inherited: new Map(texts),
    async save(name, text) {
      if (text === undefined) texts.delete(name);
      else texts.set(name, text);
      await writeFile(`${path}.new`, JSON.stringify([...texts]), { mode: 0o600, flush: true });
      await rename(`${path}.new`, path);
    },
  };
}
