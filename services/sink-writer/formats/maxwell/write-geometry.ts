import { RowbridgeError } from "../../../../lib/errors.js";

const SHAPES = ["POINT", "LINESTRING", "POLYGON", "MULTIPOINT", "MULTILINESTRING", "MULTIPOLYGON"];
const COLLECTION = 7;
const MAX_DEPTH = 64;

/** MySQL's bytes as well-known text. That has no SRID, so one goes before it, as in `SRID=4326;POINT (1 2)`. */
export function geometryText(value: Buffer): string {
  const view = new DataView(value.buffer, value.byteOffset, value.length);
  let at = 0;
  let isLittleEndian = true;
  const uint = (): number => view.getUint32((at += 4) - 4, isLittleEndian);
  const number = (): number => view.getFloat64((at += 8) - 8, isLittleEndian);
  const point = (): string => `${number()} ${number()}`;
  const list = (item: () => string): string => {
    const items: string[] = [];
    for (let left = uint(); left > 0; left--) items.push(item());
    return items.length > 0 ? `(${items.join(", ")})` : "EMPTY";
  };
  const shape = (isNamed: boolean, depth: number): string => {
    isLittleEndian = view.getUint8(at++) === 1;
    const code = uint();
    if (code < 1 || code > COLLECTION || depth > MAX_DEPTH) throw new RangeError();
    const name = isNamed ? `${SHAPES[code - 1] ?? "GEOMETRYCOLLECTION"} ` : "";
    if (code === 1) return `${name}(${point()})`;
    if (code === 2) return name + list(point);
    return name + list(() => (code === 3 ? list(point) : shape(code === COLLECTION, depth + 1)));
  };
  if (value.length === 0) return "";
  try {
    const srid = uint();
    return (srid === 0 ? "" : `SRID=${srid};`) + shape(true, 0);
  } catch (cause) {
    throw new RowbridgeError("bad-row", `the geometry is malformed, or nested over ${MAX_DEPTH} deep`, {
      cause,
    });
  }
}
