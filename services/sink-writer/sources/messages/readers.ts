import { invalidField } from "../../../../lib/errors.js";
import { Format, type Rule } from "../../../../lib/gen/rowbridge/config/v1/resources.js";
import { canalJsonReader } from "../../formats/canal/read-json.js";
import { canalProtobufReader } from "../../formats/canal/read-protobuf.js";
import { debeziumJsonReader } from "../../formats/debezium/read-json.js";
import { maxwellJsonReader } from "../../formats/maxwell/read-json.js";
import { pluginFormat } from "../../formats/plugin-format.js";
import type { Reader } from "../../formats/reading/reader.js";
import type { LaneSpec } from "../../lane/connector.js";
import type { TableName } from "../../rows/schema.js";
import { Selection } from "../../rules/selection.js";

export function readerFor(spec: LaneSpec): Reader {
  const { pipeline, source } = spec;
  const { format, zone } = pipeline.source!;
  switch (format) {
    case Format.CANAL_JSON:
      return canalJsonReader(zone);
    case Format.CANAL_PROTOBUF:
      return canalProtobufReader(zone, source.kind === "file");
    case Format.DEBEZIUM_JSON:
      return debeziumJsonReader(onlyTable(pipeline.rules));
    case Format.MAXWELL_JSON:
      return maxwellJsonReader();
    case Format.PLUGIN:
      return pluginFormat(pipeline.source!, "read", "source.format").reader(spec);
    default:
      throw invalidField("source.format", "is not a format of messages");
  }
}

function onlyTable(rules: readonly Rule[]): TableName | undefined {
  const { patterns } = Selection.ofRules(rules);
  const table = patterns[0] && { database: patterns[0].database, name: patterns[0].table };
  return table && patterns.every((pattern) => !pattern.isWildcard && pattern.matches(table))
    ? table
    : undefined;
}
