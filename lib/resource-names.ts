import { invalidField } from "./errors.js";

export const DEFAULT_NAMESPACE = "namespaces/default";
export const DEFAULT_CLUSTER = "default";
export const ID = /^[A-Za-z0-9][\w-]{0,62}$/;
export const ID_RULE = 'a name is 1 to 63 letters, digits, "-" and "_", and starts with a letter or a digit';

export type Collection = "alerts" | "clusters" | "connections" | "pipelines" | "sequences" | "tokens";

export function resourceName(namespace: string, collection: Collection, id: string): string {
  return `${namespace}/${collection}/${id}`;
}

/** The last part of a resource's name. */
export function idOf(name: string): string {
  return name.slice(name.lastIndexOf("/") + 1);
}

/** `namespaces/{namespace}` from a resource's name. */
export function namespaceOf(name: string): string {
  return name.split("/", 2).join("/");
}

/** `pipelines` from a pipeline's name. */
export function collectionOf(name: string): string {
  return name.split("/", 3)[2] ?? "";
}

/** What makes a command in a message act on this namespace. */
export function namespaceFlag(namespace: string): string {
  return namespace === DEFAULT_NAMESPACE ? "" : ` --namespace ${idOf(namespace)}`;
}

/** Gives back a namespace's name, if it is well-formed. */
export function requireNamespace(name: string, field = "parent"): string {
  if (!name.startsWith("namespaces/"))
    throw invalidField(field, `expected namespaces/ID, such as ${DEFAULT_NAMESPACE}`);
  if (!ID.test(name.slice("namespaces/".length))) throw invalidField(field, ID_RULE);
  return name;
}

/** Gives the namespace of a well-formed name. */
export function requireName(name: string, collection: Collection, field = "name"): string {
  const namespace = namespaceOf(name);
  const prefix = resourceName(namespace, collection, "");
  if (!name.startsWith(prefix)) {
    throw invalidField(field, `expected ${resourceName(DEFAULT_NAMESPACE, collection, "ID")}`);
  }
  if (!ID.test(name.slice(prefix.length))) throw invalidField(field, ID_RULE);
  return requireNamespace(namespace, field);
}
