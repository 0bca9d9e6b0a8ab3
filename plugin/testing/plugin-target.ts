import { installPlugin } from "../../cli/plugins/install.js";
import { parseConnectionUrl } from "../../lib/connection-url.js";
import { Pipeline, type DeepPartial } from "../../lib/gen/rowbridge/config/v1/resources.js";
import { PLUGIN_CONNECTORS } from "../../services/sink-writer/lane/connector.js";
import type { Target } from "../../services/sink-writer/lane/target.js";
import type { Plugin } from "../definition.js";

/** Loads the plugin as the command would, and opens its target for a lane. */
export function openPluginTarget(
  plugin: Plugin,
  { url, lane, pipeline }: { url: string; lane: string; pipeline?: DeepPartial<Pipeline> },
): Promise<Target> {
  installPlugin(plugin);
  const target = parseConnectionUrl(url);
  const connector = PLUGIN_CONNECTORS.get(target.kind);
  if (!connector?.openTarget) throw new Error(`plugin ${plugin.name} has no target for ${target.kind} URLs`);
  const spec = {
    lane,
    pipeline: Pipeline.create({ source: {}, target: {}, ...pipeline }),
    source: parseConnectionUrl("mysql://source.invalid"),
    target,
  };
  return connector.openTarget(spec, { signal: new AbortController().signal, sourceServer: "" });
}
