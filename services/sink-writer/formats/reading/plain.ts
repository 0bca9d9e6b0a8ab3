import type { Fields } from "./fields.js";
import { Outline, parseObject } from "./json-parser.js";
import type { Dialect } from "./reader.js";
import { plainDecoder } from "./scalars.js";

/** For messages that carry no types, whose values are JSON's own or the text that MySQL shows. */
export const PLAIN_DIALECT: Dialect = { columns: [], declared: () => undefined, decoder: plainDecoder };

const flat = new Outline();

/** A row's fields, from values that are already decoded. A long number keeps its digits only as a string. */
export function fieldsOf(values: Readonly<Record<string, unknown>>): Fields {
  return parseObject(Buffer.from(JSON.stringify(values)), flat);
}
