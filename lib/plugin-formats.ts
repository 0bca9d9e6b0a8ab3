import { Format, type Source } from "./gen/rowbridge/config/v1/resources.js";
import { LOAD_IT } from "./plugins.js";

/** Which ways each loaded plugin's format goes, by its name. */
export const FORMAT_USES = new Map<string, Readonly<Record<"read" | "write", boolean>>>();

export type FormatChoice = Pick<Source, "format" | "pluginFormat">;

/** If a plugin's format is chosen, and this process can't use it that way, says why. */
export function pluginFormatFault(
  { format, pluginFormat: name }: FormatChoice,
  use: "read" | "write",
): string | undefined {
  if (format !== Format.PLUGIN) return name === "" ? undefined : "plugin_format needs FORMAT_PLUGIN";
  const uses = FORMAT_USES.get(name);
  if (!uses) return `there is no format ${JSON.stringify(name.slice(0, 64))}; ${LOAD_IT}`;
  return uses[use] ? undefined : `the format ${name} can only be ${use === "read" ? "written" : "read"}`;
}
