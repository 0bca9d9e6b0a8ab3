import { trimSpaces } from "../../mysql/syntax/column-type.js";
import type { Row } from "../../rows/row.js";
import { readValue } from "../../rows/value.js";
import type { Route } from "../../rules/route.js";
import { baseLetters, lettersIn } from "./base-letters.js";

type Fold = (text: string) => string;

/** By a collation's name between its character set and its `_ci`: what it equates beyond Unicode's base letters. */
const FAMILIES: readonly [RegExp, Fold][] = [
  [/^(unicode(_520)?|0900_a[is]|uca1400_a[is])$/, (text) => text],
  [/^general(_mysql500)?$/, lettersIn("ßs")],
  [/^german1$/, lettersIn("ßs æa Æa")],
  [/^(chinese|japanese|korean)$/, lettersIn("~y")],
];
/** Collations from before Unicode 5.2 take all of these for one character. */
const ASTRAL = /[\u{10000}-\u{10ffff}]/gu;
const LATIN1_SWEDISH = lettersIn("üy Üy æa Æa [a \\a ]o");
/** What one language or another holds equal to other letters, as German does ä and ae. */
const TAILORED = /[aeijosuvwy[\\\]]/g;

/**
 * Gives a view of a row in which the key's text is the same for all that its collation holds equal.
 * Keys that a table takes for one must share a partition, or the delete of `a` could be applied
 * after the insert of `A`. Folding too much only makes other keys share one too.
 */
export function keyFolding({ columns, key }: Route): ((row: Row) => Row) | undefined {
  const parts = key.map((place) => columns[place]!);
  const folds = new Map(
    parts.flatMap(({ type, origin }) =>
      type.kind === "text" ? [[origin, foldOf(type.collation)] as const] : [],
    ),
  );
  // An expression would be given the folded text.
  if (folds.size === 0 || parts.some(({ origin }) => origin === undefined)) return undefined;
  return (row) => ({
    write(column, sink) {
      const fold = folds.get(column);
      const value = fold && readValue(row, column);
      if (typeof value !== "string") return row.write(column, sink);
      const bytes = Buffer.from(fold!(value));
      sink.text(bytes, 0, bytes.length);
    },
  });
}

function foldOf(collation: string | undefined): Fold {
  // A message does not name it, and by the servers' defaults ß is either s or ss.
  if (!collation) return (text) => baseLetters(text.replace(ASTRAL, "")).replace(/s{2,}/g, "s");
  if (/(nopad|0900)_bin$/.test(collation)) return (text) => text;
  // Unicode's case-sensitive collations still equate much, such as the two ways to write é.
  if (/(_bin|(?<!_a[is])_cs)$/.test(collation)) return trimSpaces;
  const name = collation.replace(/^[^_]+_|_nopad|_c[is]$/g, "");
  const own = collation.startsWith("latin1_swedish")
    ? LATIN1_SWEDISH
    : FAMILIES.find(([names]) => names.test(name))?.[1];
  const base: Fold = /520|0900|1400/.test(name)
    ? baseLetters
    : (text) => baseLetters(text.replace(ASTRAL, ""));
  return own ? (text) => base(own(text)) : (text) => base(text).replace(TAILORED, "");
}
