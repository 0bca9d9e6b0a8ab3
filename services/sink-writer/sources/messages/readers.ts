import { invalidField } from "../../../../lib/errors.js";
import { Format } from "../../../../lib/gen/rowbridge/config/v1/resources.js";
import { canalJsonReader } from "../../formats/canal/read-json.js";
import type { Reader } from "../../formats/reading/reader.js";
import type { LaneSpec } from "../../lane/connector.js";

export function readerFor({ pipeline }: LaneSpec): Reader {
  const { format, zone } = pipeline.source!;
  switch (format) {
    case Format.CANAL_JSON:
      return canalJsonReader(zone);
    default:
      throw invalidField("source.format", "is not a format of messages");
  }
}
