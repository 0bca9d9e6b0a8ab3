import type { TableName } from "../../rows/schema.js";

/** Texts, quoted names, words and single signs. */
const TOKEN = /'(?:[^'\\]|\\.)*'|`(?:[^`\\]|\\.)*`|"(?:[^"\\]|\\.)*"|[\p{L}\p{N}_$]+|\S/gsu;

export function quoteName(name: string): string {
  return `\`${name.replace(/[\\`]/g, "\\$&")}\``;
}

export function quoteNames(names: readonly string[]): string {
  return names.map(quoteName).join(", ");
}

export function quoteTable({ database, name }: TableName): string {
  return `${quoteName(database)}.${quoteName(name)}`;
}

export function quoteText(text: string): string {
  return `'${text.replace(/[\\']/g, "\\$&").replaceAll("\0", "\\0")}'`;
}

/** Every name in an expression, those of functions included. */
export function namesIn(expression: string): string[] {
  return (expression.match(TOKEN) ?? []).flatMap((token) => {
    if (/^[`"]./s.test(token)) return token.slice(1, -1).replace(/\\(.)/gs, "$1");
    return /^[\p{L}\p{N}_$]/u.test(token) ? token : [];
  });
}

/** The items of `a, f(b, c)` or `(a, f(b, c))`. Gives nothing if its brackets or quotes don't pair up. */
export function splitList(list: string): string[] | undefined {
  const text = list.trim();
  const items: string[] = [];
  let [start, depth, firstClose] = [0, 0, -1];
  for (const { 0: token, index } of text.matchAll(TOKEN)) {
    if (/^['"`;]$/.test(token)) return undefined;
    if (token === "(" || token === "[") depth++;
    if ((token === ")" || token === "]") && --depth === 0 && firstClose < 0) firstClose = index;
    if (depth < 0) return undefined;
    if (token !== "," || depth > 0) continue;
    items.push(text.slice(start, index).trim());
    start = index + 1;
  }
  if (depth > 0) return undefined;
  if (text.startsWith("(") && firstClose === text.length - 1) return splitList(text.slice(1, -1));
  return [...items, text.slice(start).trim()].filter(Boolean);
}
