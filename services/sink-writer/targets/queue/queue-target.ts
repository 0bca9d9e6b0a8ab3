import { RowbridgeError } from "../../../../lib/errors.js";
import type { LaneSpec } from "../../lane/connector.js";
import type { Target } from "../../lane/target.js";
import type { Publisher } from "./publisher.js";

export const openQueueTarget: (spec: LaneSpec, publisher: Publisher) => Promise<Target> = () =>
  Promise.reject(new RowbridgeError("invalid-input", "topics can't be written yet"));
