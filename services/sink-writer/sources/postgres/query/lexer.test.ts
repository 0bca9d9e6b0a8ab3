import fc from "fast-check";
import { expect, test } from "vitest";
import { hasCode } from "../../../../../lib/errors.js";
import { tokenize } from "./lexer.js";

test.each([
  [`A."B""c"`, ["a", ".", 'B"c']],
  ["a=-1", ["a", "=", "-", "1"]],
  ["a<=b||c--d", ["a", "<=", "b", "||", "c"]],
  [String.raw`'a\' E'\'' $x$ $$; $x$`, ["a\\", String.raw`E'\''`, "$x$ $$; $x$"]],
  ["a/* /* ; */ ' */::b", ["a", "::", "b"]],
])("%s", (sql, texts) => {
  expect(tokenize(sql).map(({ text }) => text)).toEqual(texts);
});

test("any text gives tokens in order, or a refusal", () => {
  const unit = fc.constantFrom(..."'\"$-*/\\e1 \n.:[](<=é", "--", "/*", "*/", "$$");
  fc.assert(
    fc.property(fc.string({ unit }), (sql) => {
      try {
        return tokenize(sql).every(({ at, end }, place, all) => at < end && at >= (all[place - 1]?.at ?? 0));
      } catch (error) {
        return hasCode(error, "invalid-input");
      }
    }),
    { seed: 8, numRuns: 1000 },
  );
});
