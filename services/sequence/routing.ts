import { Strategy } from "../../lib/gen/rowbridge/config/v1/resources.js";

export interface Routing {
  readonly strategy: Strategy;
  /** By place. */
  readonly weights: readonly number[];
  readonly preferred: number;
}

/** Chooses one of the places of the stores that can serve. There is at least one. */
export type Router = (places: readonly number[]) => number;

export function router({ strategy, weights, preferred }: Routing): Router {
  let turn = 0;
  switch (strategy) {
    case Strategy.ROUND_ROBIN:
      return (places) => places[turn++ % places.length]!;
    case Strategy.PREFERRED:
      return (places) => (places.includes(preferred) ? preferred : places[0]!);
    case Strategy.WEIGHTED:
      return (places) => {
        let point = Math.random() * places.reduce((sum, place) => sum + weights[place]!, 0);
        return places.find((place) => (point -= weights[place]!) < 0) ?? places[0]!;
      };
    case Strategy.UNSPECIFIED:
    case Strategy.RANDOM:
      return (places) => places[Math.floor(Math.random() * places.length)]!;
  }
}
