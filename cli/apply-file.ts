import { RowbridgeError } from "../lib/errors.js";
import {
  Action,
  type ApplyRequest,
  type ConfigServiceClient,
} from "../lib/gen/rowbridge/config/v1/config.js";
import { collectionOf, idOf } from "../lib/resource-names.js";
import type { PipelineFile } from "./file/pipeline-file.js";
import type { FileFinding } from "./output.js";

export interface Applied {
  readonly changes: readonly {
    readonly action: string;
    readonly kind: string;
    readonly id: string;
    readonly fields: readonly string[];
  }[];
  readonly warnings: readonly FileFinding[];
}

type ApplyOptions = Partial<Pick<ApplyRequest, "owner" | "validateOnly" | "checkUnchanged">> & {
  readonly signal: AbortSignal;
};

/** Sends a file to the config service, and gives or throws what it finds with the file's lines. */
export async function applyFile(
  config: ConfigServiceClient,
  file: PipelineFile,
  { signal, ...options }: ApplyOptions,
): Promise<Applied> {
  const { namespace: parent, clusters, connections, pipelines, sequences, alerts } = file;
  try {
    const reply = await config.apply(
      { parent, clusters, connections, pipelines, sequences, alerts, ...options },
      { signal },
    );
    return {
      changes: reply.changes.map(({ name, action, fields }) => ({
        action: Action[action].toLowerCase(),
        kind: collectionOf(name).replace(/s$/, ""),
        id: idOf(name),
        fields,
      })),
      warnings: file.locate(reply.warnings),
    };
  } catch (error) {
    if (error instanceof RowbridgeError) file.refuse(error.findings);
    throw error;
  }
}

export function changesText({ changes }: Applied, tense: "done" | "planned"): string {
  const lines = changes.map(({ action, kind, id, fields }) => {
    const verb = tense === "done" ? `${action}d` : `would ${action}`;
    return `${verb} ${kind} ${id}${fields.length > 0 ? ` (${fields.join(", ")})` : ""}`;
  });
  return lines.join("\n") || "No changes.";
}
