import { isDeepStrictEqual } from "node:util";
import { OnDelete } from "../../../../lib/gen/rowbridge/config/v1/resources.js";
import type { Binding, Destination, RouteRevision } from "../../lane/target.js";
import { routeForm } from "../../rules/route-form.js";
import type { Route } from "../../rules/route.js";
import type { Layout } from "./layout.js";
import type { Properties } from "./mapping.js";

/** What a route's documents are: rows that mirror the source, rows that may outlive it, or records. */
export type Holding = "rows" | "kept rows" | "records";

/** A destination: one index or one pattern of them, with the routes that write the same kind of thing there. */
export interface Place {
  readonly destination: string;
  readonly pattern: string;
  readonly holding: Holding;
  readonly writer: number;
  readonly layouts: readonly Layout[];
  readonly properties: Properties;
  /** The names that are ready to be written under this claim. */
  readonly opened: Set<string>;
}

export interface SearchBinding extends Binding {
  readonly layout: Layout;
  readonly place: Place;
}

export function holdingOf(route: Route, { options }: Layout): Holding {
  if (route.appends) return "records";
  return route.takesAllChanges && options.onDelete !== OnDelete.IGNORE ? "rows" : "kept rows";
}

export function destinationOf(route: Route, layout: Layout): string {
  const holding = holdingOf(route, layout);
  return holding === "rows" ? layout.addressing.pattern : `${layout.addressing.pattern} (${holding})`;
}

export function isPattern({ pattern }: Place): boolean {
  return pattern.includes("*");
}

/** The index that a generation is built in, if it is built apart. */
export function newIndexOf({ name, generation, marking, rebuilds }: Destination): string | undefined {
  return marking && rebuilds ? `${name}-${generation}` : undefined;
}

/** Whether a schema change alters the documents of rows that have not changed. */
export function changesDocuments({ route, previous }: RouteRevision, { options }: Layout): boolean {
  const { name, id, routing, relation } = options;
  const use = { templates: [name, id, routing, relation?.parentId], usesColumns: true, usesKey: !id };
  return previous !== undefined && !isDeepStrictEqual(routeForm(previous, use), routeForm(route, use));
}
