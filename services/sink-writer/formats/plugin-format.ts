import { invalidField } from "../../../lib/errors.js";
import { pluginFormatFault, type FormatChoice } from "../../../lib/plugin-formats.js";
import type { LaneSpec } from "../lane/connector.js";
import type { Route } from "../rules/route.js";
import type { Reader } from "./reading/reader.js";
import type { MessageWriter } from "./writer.js";

/** A format of messages, which may go either way or both. */
export interface MessageFormat {
  /** Called once for each lane that reads a queue or a file. */
  reader?(spec: LaneSpec): Reader;
  /** Called once for each route that publishes. */
  writer?(route: Route): MessageWriter;
}

export const PLUGIN_FORMATS = new Map<string, MessageFormat>();

export function pluginFormat(
  choice: FormatChoice,
  use: "read" | "write",
  field: string,
): Required<MessageFormat> {
  const fault = pluginFormatFault(choice, use);
  if (fault) throw invalidField(field, fault);
  return PLUGIN_FORMATS.get(choice.pluginFormat) as Required<MessageFormat>;
}
