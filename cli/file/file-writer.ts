import type { DescField, DescMessage } from "@bufbuild/protobuf";
import { joinPassword } from "../../lib/connection-url.js";
import type { Duration } from "../../lib/gen/google/protobuf/duration.js";
import type { Alert } from "../../lib/gen/rowbridge/config/v1/alerts.js";
import {
  Format,
  type Assignment,
  type Cluster,
  type Connection,
  type Pipeline,
  type Sequence,
} from "../../lib/gen/rowbridge/config/v1/resources.js";
import type { FormatChoice } from "../../lib/plugin-formats.js";
import { idOf } from "../../lib/resource-names.js";
import { formatDuration } from "./duration.js";
import { escapeEnv } from "./env-references.js";
import { ASSIGNMENT, DURATION, enumWords, fileFields, FORMAT, RESOURCES } from "./schema.js";

export interface Export {
  /** What the file's YAML, or JSON, is made from. */
  readonly document: object;
  /** The variables that stand for passwords and tokens. */
  readonly variables: readonly string[];
}

export interface FileResources {
  readonly clusters: readonly Cluster[];
  readonly connections: readonly Connection[];
  readonly pipelines: readonly Pipeline[];
  readonly sequences?: readonly Sequence[];
  readonly alerts?: readonly Alert[];
}

/** The reverse of reading a file. */
export function exportResources({
  clusters,
  connections,
  pipelines,
  sequences = [],
  alerts = [],
}: FileResources): Export {
  const variables = new Set<string>();
  const reference = (id: string, suffix: string): string => {
    let variable = `${id.toUpperCase().replaceAll("-", "_").replace(/^\d/, "_$&")}_${suffix}`;
    while (variables.has(variable)) variable += "_";
    variables.add(variable);
    return `\${env:${variable}}`;
  };
  const connectionEntries = connections.map((connection): [string, object] => {
    const id = idOf(connection.name);
    const fields = writeMessage(RESOURCES.connections, connection);
    return [
      id,
      connection.hasPassword
        ? { ...fields, url: joinPassword(connection.url, reference(id, "PASSWORD")) }
        : fields,
    ];
  });
  const sequenceEntries = sequences.map((sequence): [string, object] => {
    const id = idOf(sequence.name);
    return [id, { ...writeMessage(RESOURCES.sequences, sequence), token: reference(id, "TOKEN") }];
  });
  const alertEntries = alerts.map((alert): [string, object] => {
    const id = idOf(alert.name);
    const url = alert.hasUrl ? { url: reference(id, "ALERT_URL") } : {};
    const secret = alert.hasSecret ? { secret: reference(id, "ALERT_SECRET") } : {};
    return [id, { ...writeMessage(RESOURCES.alerts, alert), ...url, ...secret }];
  });
  const section = (type: DescMessage, resources: readonly { name: string }[]): object =>
    Object.fromEntries(resources.map((resource) => [idOf(resource.name), writeMessage(type, resource)]));
  return {
    document: {
      ...(clusters.length > 0 && { clusters: section(RESOURCES.clusters, clusters) }),
      connections: Object.fromEntries(connectionEntries),
      pipelines: section(RESOURCES.pipelines, pipelines),
      ...(sequences.length > 0 && { sequences: Object.fromEntries(sequenceEntries) }),
      ...(alerts.length > 0 && { alerts: Object.fromEntries(alertEntries) }),
    },
    variables: [...variables],
  };
}

function writeMessage(type: DescMessage, message: object): Record<string, unknown> {
  const result: Record<string, unknown> = {};
  for (const field of fileFields(type)) {
    const value = (message as Record<string, unknown>)[field.localName];
    if (field.enum?.typeName === FORMAT && value === Format.PLUGIN) {
      result[field.name] = (message as FormatChoice).pluginFormat;
    } else if (!Array.isArray(value)) {
      if (value || (value !== undefined && field.proto.proto3Optional))
        result[field.name] = writeValue(field, value);
    } else if (value.length > 0) {
      result[field.name] =
        field.message?.typeName === ASSIGNMENT
          ? writeAssignments(value as Assignment[])
          : value.map((item) => writeValue(field, item));
    }
  }
  return result;
}

function writeValue(field: DescField, value: unknown): unknown {
  if (field.enum) return [...enumWords(field.enum)].find(([, number]) => number === value)?.[0];
  if (field.message?.typeName === DURATION) return formatDuration(value as Duration);
  if (field.message) return writeMessage(field.message, value as object);
  if (typeof value === "bigint") return value > Number.MAX_SAFE_INTEGER ? `${value}` : Number(value);
  return typeof value === "string" ? escapeEnv(value) : value;
}

function writeAssignments(assignments: readonly Assignment[]): unknown {
  const map = Object.fromEntries(assignments.map(({ name, value }) => [name, escapeEnv(value)]));
  const names = Object.keys(map);
  // An object puts names that look like numbers first, and can't hold a name twice.
  if (assignments.every(({ name, value }, index) => value !== "" && names[index] === name)) return map;
  return assignments.map(({ name, value }) =>
    value === "" ? escapeEnv(name) : { [name]: escapeEnv(value) },
  );
}
