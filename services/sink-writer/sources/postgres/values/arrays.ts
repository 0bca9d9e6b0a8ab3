import type { ByteWriter } from "../../../rows/byte-writer.js";
import { JsonWriter } from "../../../rows/json-writer.js";

const [OPEN, CLOSE, QUOTE, BACKSLASH, TRUE] = Buffer.from('{}"\\t');
const NUMBERS = ["smallint", "integer", "bigint", "oid", "real", "double precision"];

type ElementWriter = (json: JsonWriter, bytes: Buffer) => void;

/** Gives a function that appends an array's text as JSON. Bounds that don't start at 1 are left out. */
export function arrayWriter(elementType: string): (text: Buffer, out: ByteWriter) => void {
  const delimiter = (elementType === "box" ? ";" : ",").charCodeAt(0);
  const element = elementWriter(elementType);
  return (text, out) => {
    const json = new JsonWriter(out);
    for (let at = text.indexOf(OPEN!); at >= 0 && at < text.length;) {
      const byte = text[at]!;
      if (byte === OPEN || byte === CLOSE || byte === delimiter) {
        out.ascii(byte === OPEN ? "[" : byte === CLOSE ? "]" : ",");
        at++;
      } else if (byte === QUOTE) {
        const start = ++at;
        while (at < text.length && text[at] !== QUOTE) at += text[at] === BACKSLASH ? 2 : 1;
        element(json, unescaped(text.subarray(start, at++)));
      } else {
        const start = at;
        while (at < text.length && text[at] !== delimiter && text[at] !== CLOSE) at++;
        if (at - start === 4 && text.toString("latin1", start, at) === "NULL") json.null();
        else element(json, text.subarray(start, at));
      }
    }
  };
}

function unescaped(text: Buffer): Buffer {
  if (!text.includes(BACKSLASH!)) return text;
  const plain = Buffer.allocUnsafe(text.length);
  let length = 0;
  for (let at = 0; at < text.length; at++) plain[length++] = text[text[at] === BACKSLASH ? ++at : at]!;
  return plain.subarray(0, length);
}

/** As in our documents, what a double would round is a string. */
function elementWriter(type: string): ElementWriter {
  if (type === "boolean") return (json, bytes) => json.boolean(bytes[0] === TRUE);
  if (type === "json" || type === "jsonb") return (json, bytes) => json.json(bytes, 0, bytes.length);
  if (!NUMBERS.includes(type)) return (json, bytes) => json.text(bytes, 0, bytes.length);
  const isExact = type === "bigint" ? Number.isSafeInteger : Number.isFinite;
  return (json, bytes) =>
    isExact(Number(bytes.toString("latin1"))) ? json.out.append(bytes) : json.text(bytes, 0, bytes.length);
}
