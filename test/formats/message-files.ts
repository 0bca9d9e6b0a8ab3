import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { scratchFolder } from "../../tools/servers/process.js";
import { Rowbridge } from "../support/rowbridge.js";
import type { Scene } from "../support/scene.js";

export interface FilePipeline {
  readonly format: string;
  readonly path: string;
  readonly rules: readonly object[];
  readonly zone?: string;
  readonly on_error?: string;
  readonly target?: "redis";
}

export function linesOf(messages: readonly (string | object)[]): string {
  return messages.map((one) => `${typeof one === "string" ? one : JSON.stringify(one)}\n`).join("");
}

export function messageFile(messages: readonly (string | object)[]): string {
  const path = join(scratchFolder("messages"), "messages.jsonl");
  writeFileSync(path, linesOf(messages));
  return path;
}

/** One process for all of the pipelines, which write the scene's targets. */
export function fromFiles(scene: Scene, pipelines: Record<string, FilePipeline>): Rowbridge {
  const entries = Object.entries(pipelines);
  return (scene.rowbridge = new Rowbridge({
    connections: {
      copy: { url: `${scene.servers.target.url}/${scene.copyDb}` },
      redis: { url: scene.servers.redis.url },
      ...Object.fromEntries(
        entries.map(([id, { path }]) => [`${id}-file`, { url: pathToFileURL(path).href }]),
      ),
    },
    pipelines: Object.fromEntries(
      entries.map(([id, { format, zone, rules, on_error, target = "copy" }]) => [
        id,
        {
          source: { connection: `${id}-file`, format, zone },
          target: { connection: target },
          rules,
          on_error,
        },
      ]),
    ),
  }));
}
