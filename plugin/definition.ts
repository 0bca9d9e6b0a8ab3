import type { AlertChannel } from "../lib/alerts/channel.js";
import type { Registry } from "../lib/zookeeper/registry-link.js";
import type { MessageFormat } from "../services/sink-writer/formats/plugin-format.js";
import type { Connector } from "../services/sink-writer/lane/connector.js";
import type { ExpressionFunction } from "../services/sink-writer/rules/expressions/functions/plugin-function.js";
import type { Transform } from "../services/sink-writer/rules/transform.js";

type Named<T> = Readonly<Record<string, T>>;

/** A plugin module's default export. No key may be a name that Rowbridge or another plugin has. */
export interface Plugin {
  /** What errors call it. */
  readonly name: string;
  /** Sources and targets, by the scheme of their URLs. */
  readonly connectors?: Named<Connector>;
  readonly formats?: Named<MessageFormat>;
  readonly transforms?: Named<Transform>;
  readonly functions?: Named<ExpressionFunction>;
  /** By an alert's `kind`. */
  readonly alertChannels?: Named<AlertChannel>;
  /** By the scheme of `--registry`. */
  readonly registries?: Named<Registry>;
}

/** Only gives the object its type. */
export function definePlugin(plugin: Plugin): Plugin {
  return plugin;
}
