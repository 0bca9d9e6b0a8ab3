import type { ColumnType, Encoding } from "../rows/schema.js";

const NUMBERS = ["boolean", "integer", "decimal", "double", "year"];
const DATES = ["date", "datetime", "timestamp"];

/** A FLOAT does not equal its own digits, nor a document its own text. */
export function isFoundByValue({ kind }: ColumnType): boolean {
  return kind !== "float" && kind !== "json";
}

/** Whether `parent` tells texts apart that a GROUP BY or DISTINCT of `own` takes for one. */
export function isStricter(parent: ColumnType, own: ColumnType): boolean {
  const isExact = (type: ColumnType): boolean =>
    type.kind === "bytes" || ("charset" in type && /_(bin|cs)$/.test(type.collation ?? ""));
  return "charset" in own && !isExact(own) && isExact(parent);
}

/**
 * A lookup puts a changed row's value where the query has its column. This tells whether the other
 * column then equals it in all the rows that it did before: an ENUM's label is no number, for one.
 */
export function canStandIn(own: ColumnType, parent: ColumnType): boolean {
  const kinds = [own.kind, parent.kind];
  return (
    (own.kind === parent.kind && isFoundByValue(own)) ||
    ("charset" in own && "charset" in parent) ||
    kinds.every((kind) => kind === "text" || NUMBERS.includes(kind)) ||
    kinds.every((kind) => DATES.includes(kind)) ||
    (own.kind === "bytes" && "charset" in parent) ||
    (parent.kind === "bytes" && "charset" in own)
  );
}

/**
 * The encoding that a value of `own` must be given, for a server to compare it as it does the two
 * columns. A bare value takes the other column's, which is right where that one prevails anyway.
 */
export function prevailingEncoding(own: ColumnType, parent: ColumnType): Encoding | undefined {
  if (own.kind === "bytes") return "charset" in parent ? { charset: "binary" } : undefined;
  if (!("charset" in own)) return undefined;
  const encoding = { charset: own.charset, ...(own.collation && { collation: own.collation }) };
  if (parent.kind === "bytes") return { charset: own.charset, collation: "binary" };
  if (!("charset" in parent) || (own.charset === parent.charset && own.collation === parent.collation))
    return undefined;
  const lead = breadth(own) - breadth(parent);
  return lead > 0 || (lead === 0 && own.collation?.endsWith("_bin")) ? encoding : undefined;
}

function breadth({ charset }: Encoding): number {
  if (/^(utf8mb4|utf16|utf16le|utf32)$/.test(charset)) return 3;
  return /^(utf8mb3|ucs2)$/.test(charset) ? 2 : Number(charset !== "ascii");
}
