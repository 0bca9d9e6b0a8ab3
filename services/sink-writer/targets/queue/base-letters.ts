import { trimSpaces } from "../../mysql/syntax/column-type.js";

const PRINTABLE_ASCII = /^[ -~]*$/;
const DIGIT = /\p{Nd}/u;
const KATAKANA = /[ァ-ヶ]/;
const TO_HIRAGANA = 0x60;
/** Letters that Unicode does not decompose, each before what some collation takes it for. */
const VARIANTS = tableOf(
  "æae œoe øo łl đd ðd ħh ƍzw ƾts ȸdb ȹqp ỻll ϗκα ςσ ґг ךכ םמ ןנ ףפ ץצ װוו ױוי ײיי " +
    "ぁあ ぃい ぅう ぇえ ぉお ゕか ゖけ っつ ゃや ゅゆ ょよ ゎわ",
);
/**
 * Enough letters to spread the keys of most scripts. All else is dropped, which is never wrong, and
 * spares a table of what each collation ignores. Iota is left out since it is also written as an accent.
 */
const KEPT = /[α-θκ-ωа-яա-ֆא-תب-غف-لक-हก-ฮა-ჰぁ-ゖ\u1100-\u11ff\u4e00-\u9fa5]/;

function tableOf(pairs: string): Map<string, string> {
  return new Map(pairs.split(" ").map((pair) => [pair[0]!, pair.slice(1)]));
}

/** Replaces the first character of each word in `pairs` with the rest of that word. */
export function lettersIn(pairs: string): (text: string) => string {
  const table = tableOf(pairs);
  const pattern = new RegExp(`[${[...table.keys()].join("").replace(/[\\\]]/g, "\\$&")}]`, "g");
  return (text) => text.replace(pattern, (letter) => table.get(letter)!);
}

/** The text without case, accents, width or last spaces. Lower-case ASCII stays as it is. */
export function baseLetters(text: string): string {
  if (PRINTABLE_ASCII.test(text)) return trimSpaces(text.toLowerCase());
  // The round trip turns ß into ss, and a dotless i into i.
  const cased = text.normalize("NFKD").toLowerCase().toUpperCase().toLowerCase();
  return trimSpaces(cased.replace(/[^ -~]/gu, baseOf));
}

function baseOf(character: string): string {
  const code = character.codePointAt(0)!;
  if (DIGIT.test(character)) return String(digitAt(code));
  const letter = KATAKANA.test(character) ? String.fromCharCode(code - TO_HIRAGANA) : character;
  return VARIANTS.get(letter) ?? (KEPT.test(letter) ? letter : "");
}

/** Unicode lays out each script's digits from 0 to 9. */
function digitAt(code: number): number {
  let zero = code;
  while (DIGIT.test(String.fromCodePoint(zero - 1))) zero--;
  return (code - zero) % 10;
}
