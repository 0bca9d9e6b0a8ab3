import type { Row } from "../../rows/row.js";
import { readValue } from "../../rows/value.js";
import type { Route } from "../../rules/route.js";

/**
 * Gives a view of a row in which the key's text has no case, accents or last spaces, if the source
 * ignores them. Keys that a table takes for one must share a partition, or the delete of `a` could
 * be applied after the insert of `A`.
 */
export function keyFolding({ columns, key }: Route): ((row: Row) => Row) | undefined {
  const parts = key.map((place) => columns[place]!);
  const folded = parts.flatMap(({ type, origin }) =>
    type.kind === "text" && !/_(bin|cs)$/.test(type.collation ?? "") ? [origin] : [],
  );
  if (folded.length === 0 || parts.some(({ origin }) => origin === undefined)) return undefined;
  return (row) => ({
    write(column, sink) {
      const value = folded.includes(column) ? readValue(row, column) : undefined;
      if (typeof value !== "string") return row.write(column, sink);
      const bytes = Buffer.from(value.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().trimEnd());
      sink.text(bytes, 0, bytes.length);
    },
  });
}
