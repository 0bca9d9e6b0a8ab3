import { invalidField } from "../../../../lib/errors.js";
import { Format } from "../../../../lib/gen/rowbridge/config/v1/resources.js";
import { canalJsonReader } from "../../formats/canal/read-json.js";
import { canalProtobufReader } from "../../formats/canal/read-protobuf.js";
import { debeziumJsonReader } from "../../formats/debezium/read-json.js";
import { maxwellJsonReader } from "../../formats/maxwell/read-json.js";
import type { Reader } from "../../formats/reading/reader.js";
import type { LaneSpec } from "../../lane/connector.js";

export function readerFor({ pipeline, source }: LaneSpec): Reader {
  const { format, zone } = pipeline.source!;
  switch (format) {
    case Format.CANAL_JSON:
      return canalJsonReader(zone);
    case Format.CANAL_PROTOBUF:
      return canalProtobufReader(zone, source.kind === "file");
    case Format.DEBEZIUM_JSON:
      return debeziumJsonReader();
    case Format.MAXWELL_JSON:
      return maxwellJsonReader();
    default:
      throw invalidField("source.format", "is not a format of messages");
  }
}
