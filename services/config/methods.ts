import type { ConfigServiceImplementation } from "../../lib/gen/rowbridge/config/v1/config.js";
import type { CallerContext } from "../../lib/rpc/caller.js";

export type ConfigService = ConfigServiceImplementation<CallerContext>;

/** Those of the service's methods whose names hold the word. */
export type Methods<Word extends string> = Pick<
  ConfigService,
  keyof ConfigService & `${string}${Word}${string}`
>;
