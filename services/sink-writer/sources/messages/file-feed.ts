import { RowbridgeError } from "../../../../lib/errors.js";
import type { LaneSpec } from "../../lane/connector.js";
import type { Feed } from "../../lane/queue.js";

export const openFileFeed: (spec: LaneSpec, signal: AbortSignal) => Feed = () => {
  throw new RowbridgeError("invalid-input", "message files can't be read yet");
};
