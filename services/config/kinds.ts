import { parseConnectionUrl } from "../../lib/connection-url.js";
import type { Alert } from "../../lib/gen/rowbridge/config/v1/alerts.js";
import {
  State,
  type Cluster,
  type Connection,
  type Pipeline,
  type Rule,
  type Sequence,
} from "../../lib/gen/rowbridge/config/v1/resources.js";
import { clusterOf, connectionName, isPublished, type End } from "../../lib/pipelines.js";
import { idOf } from "../../lib/resource-names.js";
import { FIELDS } from "./edit.js";
import type { Namespace } from "./namespace.js";
import type { Kind } from "./standard-methods.js";

export const ALERTS: Kind<Alert> = {
  collection: "alerts",
  fields: FIELDS.alerts,
  all: ({ alerts }) => new Map([...alerts].map(([name, { alert }]) => [name, alert!])),
  filters: () => ({ name: ({ name }) => idOf(name), kind: ({ kind }) => kind }),
  put: (edit, alert, { stored, ...origin }) =>
    edit.putAlert(alert, { ...origin, keepUrl: alert.url === "" && alert.kind === stored?.kind }),
};

export const CLUSTERS: Kind<Cluster> = {
  collection: "clusters",
  fields: FIELDS.clusters,
  all: ({ clusters }) => clusters,
  filters: () => ({ name: ({ name }) => idOf(name), description: ({ description }) => description }),
  put: (edit, cluster, origin) => edit.putCluster(cluster, origin),
};

export const CONNECTIONS: Kind<Connection> = {
  collection: "connections",
  fields: FIELDS.connections,
  all: ({ connections }) => new Map([...connections].map(([name, { connection }]) => [name, connection!])),
  filters: () => ({ name: ({ name }) => idOf(name), kind: kindOf, url: ({ url }) => url }),
  put: (edit, connection, { stored, ...origin }) =>
    edit.putConnection(connection, { ...origin, keepPassword: connection.url === stored?.url }),
};

export const PIPELINES: Kind<Pipeline> = {
  collection: "pipelines",
  fields: FIELDS.pipelines,
  all: ({ pipelines }) => pipelines,
  filters: (namespace) => ({
    name: ({ name }) => idOf(name),
    state: stateOf,
    paused: ({ paused }) => String(paused),
    cluster: clusterOf,
    "source.connection": ({ source }) => source?.connection ?? "",
    "source.kind": (pipeline) => kindAt(namespace, pipeline, "source"),
    "target.connection": ({ target }) => target?.connection ?? "",
    "target.kind": (pipeline) => kindAt(namespace, pipeline, "target"),
    "rules.from": ({ rules }) => rules.flatMap(({ from }) => from),
    "rules.state": ({ rules }) => rules.map(stateOf),
  }),
  put: (edit, pipeline, origin) => edit.putPipeline(pipeline, origin),
};

export const SEQUENCES: Kind<Sequence> = {
  collection: "sequences",
  fields: FIELDS.sequences,
  all: ({ sequences }) =>
    new Map([...sequences].map(([name, sequence]) => [name, { ...sequence, tokenDigest: "" }])),
  filters: () => ({ name: ({ name }) => idOf(name), stores: ({ stores }) => stores }),
  put: (edit, sequence, origin) => edit.putSequence(sequence, origin),
};

function stateOf(resource: Pipeline | Rule): string {
  return State[isPublished(resource) ? State.PUBLISHED : resource.state].toLowerCase();
}

function kindOf({ url }: Connection): string {
  return parseConnectionUrl(url).kind;
}

function kindAt(namespace: Namespace, pipeline: Pipeline, end: End): string {
  return kindOf(namespace.connection(connectionName(pipeline, end)).connection!);
}
