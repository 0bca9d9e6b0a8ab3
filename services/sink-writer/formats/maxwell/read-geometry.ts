import { ByteWriter } from "../../rows/byte-writer.js";
import type { Cell } from "../reading/fields.js";

const SHAPES = [
  "POINT",
  "LINESTRING",
  "POLYGON",
  "MULTIPOINT",
  "MULTILINESTRING",
  "MULTIPOLYGON",
  "GEOMETRYCOLLECTION",
];
const [POINT, LINE, POLYGON, COLLECTION] = [1, 2, 3, 7];
/** The code of a MULTI shape is this much above that of its parts. */
const MULTI = 3;
const MAX_DEPTH = 32;

/** From WKT to MySQL's bytes. The text has no SRID, so that is 0. */
export function geometryOf(cell: Cell): Buffer {
  const text = cell.toString();
  const tokens = /\s*([(),]|[^\s(),]+)/y;
  const out = new ByteWriter(64);
  const fail = (): never => {
    throw cell.isNot("a geometry in WKT");
  };
  let next = tokens.exec(text)?.[1];
  const take = (): string => {
    const taken = next ?? fail();
    next = tokens.exec(text)?.[1];
    return taken;
  };
  const accept = (token: string): boolean => next?.toUpperCase() === token && take() !== "";
  const word = (value: number): void => {
    out.reserve(4);
    out.length = out.bytes.writeUInt32LE(value, out.length);
  };
  const ordinate = (): void => {
    const value = Number(take());
    out.reserve(8);
    out.length = out.bytes.writeDoubleLE(Number.isFinite(value) ? value : fail(), out.length);
  };
  const point = (): void => {
    const isWrapped = accept("(");
    ordinate();
    ordinate();
    if (isWrapped && !accept(")")) fail();
  };
  const list = (item: () => void): void => {
    const countAt = out.length;
    word(0);
    if (accept("EMPTY")) return;
    if (!accept("(")) fail();
    let count = 0;
    for (; count === 0 ? next !== ")" : accept(","); count++) item();
    if (!accept(")")) fail();
    out.bytes.writeUInt32LE(count, countAt);
  };
  const named = (): number => SHAPES.indexOf(take().toUpperCase()) + 1 || fail();
  const shape = (code: number, depth: number): void => {
    if (depth > MAX_DEPTH) fail();
    out.byte(1);
    word(code);
    if (code === POINT) point();
    else if (code === LINE) list(point);
    else if (code === POLYGON) list(() => list(point));
    else list(() => shape(code === COLLECTION ? named() : code - MULTI, depth + 1));
  };
  word(0);
  shape(named(), 0);
  return next === undefined ? out.view() : fail();
}
