import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { parseAllDocuments } from "yaml";
import type { Program } from "../../tools/servers/programs.js";

export const ALERTS = "helm/rowbridge/files/alerts.yaml";
export const DASHBOARD = "helm/rowbridge/files/dashboard.json";

export function deployPath(name: string): string {
  return fileURLToPath(new URL(`../../deploy/${name}`, import.meta.url));
}

export function deployText(name: string): string {
  return readFileSync(deployPath(name), "utf8");
}

export function documents(text: string) {
  return parseAllDocuments(text).map((document) => {
    if (document.errors[0]) throw document.errors[0];
    return document.toJS();
  });
}

/** Gives stdout, or throws all that the program said. */
export function output({ path, env }: Program, args: string[], input = ""): string {
  const { status, stdout, stderr } = spawnSync(path, args, { env, input, encoding: "utf8" });
  if (status !== 0) throw new Error(`${stdout}${stderr}`);
  return stdout;
}
