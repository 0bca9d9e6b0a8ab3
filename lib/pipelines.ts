import type { SealedConnection } from "./gen/rowbridge/config/v1/config.js";
import { State, type Pipeline, type Rule } from "./gen/rowbridge/config/v1/resources.js";
import { DEFAULT_CLUSTER, idOf, namespaceOf, resourceName } from "./resource-names.js";

export const ENDS = ["source", "target"] as const;
export type End = (typeof ENDS)[number];

/** A pipeline with its connections: all that a worker needs to check it or run it. */
export interface ConnectedPipeline {
  readonly pipeline: Pipeline;
  readonly source: SealedConnection | undefined;
  readonly target: SealedConnection | undefined;
  /** Those that its rules name. */
  readonly queried?: SealedConnection[];
}

export function isPublished({ state }: Pipeline | Rule): boolean {
  return state === State.UNSPECIFIED || state === State.PUBLISHED;
}

/** The rules that run, each with its field in the pipeline. */
export function publishedRules(rules: readonly Rule[]): { rule: Rule; field: string }[] {
  return rules.flatMap((rule, place) => (isPublished(rule) ? { rule, field: `rules[${place}]` } : []));
}

/** Its source must then stamp each change. */
export function keepsTrail({ rules }: Pipeline): boolean {
  return rules.some((rule) => rule.audit && isPublished(rule));
}

/** It is published, and so is one of its rules. */
export function isLive(pipeline: Pipeline): boolean {
  return isPublished(pipeline) && pipeline.rules.some(isPublished);
}

export function shouldRun(pipeline: Pipeline): boolean {
  return isLive(pipeline) && !pipeline.paused;
}

/** Its source is a queue, so each partition is a lane, and all of its instances are active. */
export function isPartitioned({ source }: Pipeline): boolean {
  return (source?.topic.length ?? 0) > 0;
}

export function clusterOf({ cluster }: Pipeline): string {
  return cluster || DEFAULT_CLUSTER;
}

export function instancesOf({ instances }: Pipeline): number {
  return instances || 1;
}

/** `namespace/pipeline`. */
export function shortName({ name }: Pick<Pipeline, "name">): string {
  return `${idOf(namespaceOf(name))}/${idOf(name)}`;
}

export function checkpointName(pipeline: Pipeline): string {
  return pipeline.checkpoint || shortName(pipeline);
}

export function connectionName(pipeline: Pipeline, end: End): string {
  return resourceName(namespaceOf(pipeline.name), "connections", pipeline[end]?.connection ?? "");
}

/** The connections that its rules' queries run on. */
export function queriedNames({ name, rules }: Pipeline): string[] {
  const ids = new Set(rules.flatMap(({ connection }) => connection || []));
  return [...ids].map((id) => resourceName(namespaceOf(name), "connections", id));
}

export function connectionNames(pipeline: Pipeline): string[] {
  return [...ENDS.map((end) => connectionName(pipeline, end)), ...queriedNames(pipeline)];
}

/** `connections` is keyed by resource name. */
export function connect(
  pipeline: Pipeline,
  connections: ReadonlyMap<string, SealedConnection>,
): ConnectedPipeline {
  const [source, target] = ENDS.map((end) => connections.get(connectionName(pipeline, end)));
  const queried = queriedNames(pipeline).flatMap((name) => connections.get(name) ?? []);
  return { pipeline, source, target, queried };
}

/** Differs whenever the lane must start again. */
export function laneVersion({ pipeline, source, target, queried = [] }: ConnectedPipeline): string {
  return [pipeline.etag, ...[source, target, ...queried].map((one) => one?.connection?.etag)].join("/");
}
