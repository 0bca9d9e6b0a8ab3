import { readFileSync } from "node:fs";
import { invalidField, RowbridgeError } from "../lib/errors.js";
import { ID, ID_RULE } from "../lib/resource-names.js";
import { SecretKey } from "../lib/secret-key.js";

export type Service = "config" | "coordinator" | "sink-writer" | "sequence";

export interface Ports {
  readonly grpc: string;
  readonly http: string;
}

/** `run` has those of the config service, since clients call either. */
export const PORTS: Readonly<Record<Service, Ports>> = {
  config: { grpc: "127.0.0.1:7650", http: "127.0.0.1:7651" },
  coordinator: { grpc: "127.0.0.1:7652", http: "127.0.0.1:7653" },
  "sink-writer": { grpc: "127.0.0.1:7654", http: "127.0.0.1:7655" },
  sequence: { grpc: "127.0.0.1:7656", http: "127.0.0.1:7657" },
};

/** The kinds of resource that commands name. */
export const KINDS = {
  all: ["namespace", "cluster", "connection", "pipeline", "sequence", "alert", "token"],
  created: ["namespace", "cluster", "token"],
  revised: ["pipeline", "connection", "cluster", "sequence", "alert"],
} as const;

// All of the command is bundled into files in dist/cli.
export const SCHEMA_URL = new URL("../pipeline-file.schema.json", import.meta.url).href;

export function packageVersion(): string {
  const text = readFileSync(new URL("../../package.json", import.meta.url), "utf8");
  return (JSON.parse(text) as { version: string }).version;
}

/** A token travels in a header. */
export function checkToken(token: string | undefined): string | undefined {
  if (token === undefined || /^[!-~]+$/.test(token)) return token;
  throw new RowbridgeError("invalid-input", "a token is printable ASCII, with no spaces");
}

export function namespaceName(id: string): string {
  if (!ID.test(id)) throw invalidField("--namespace", ID_RULE);
  return `namespaces/${id}`;
}

export function wholeNumber(
  name: string,
  text: string,
  { least, most }: { least: number; most: number },
): number {
  const number = /^\d+$/.test(text) ? Number(text) : NaN;
  if (number >= least && number <= most) return number;
  throw invalidField(name, `it takes a whole number from ${least} to ${most}`);
}

/** It has no flag, since `ps` would show it. */
export function clusterSecretKey(): SecretKey {
  return new SecretKey(process.env.ROWBRIDGE_SECRET_KEY || undefined);
}
