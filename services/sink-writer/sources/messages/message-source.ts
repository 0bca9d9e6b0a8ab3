import { RowbridgeError } from "../../../../lib/errors.js";
import type { LaneSpec } from "../../lane/connector.js";
import type { Feed } from "../../lane/queue.js";
import type { Source, SourceContext } from "../../lane/source.js";

export const openMessageSource: (
  spec: LaneSpec,
  feed: Feed,
  context: SourceContext,
) => Promise<Source> = () =>
  Promise.reject(new RowbridgeError("invalid-input", "messages can't be read yet"));
