import { isDeepStrictEqual } from "node:util";
import type { ColumnType, JsonContent } from "../rows/schema.js";
import { outputsOf, type Block, type Output } from "./scopes.js";
import { isGroup, pathOf, split, type Nodes } from "./sql-tree.js";

const TEXT: ColumnType = { kind: "text", storage: "large", length: 2 ** 32 - 1, charset: "utf8mb4" };
const TEXT_FUNCTIONS =
  /^(CONCAT(_WS)?|GROUP_CONCAT|UPPER|LOWER|[LR]?TRIM|SUBSTR(ING(_INDEX)?)?|LEFT|RIGHT|[LR]PAD|REPLACE|HEX|DATE_FORMAT)$/;
const NUMBER_FUNCTIONS = /^(COUNT|SUM|AVG|ROUND|FLOOR|CEIL(ING)?|ABS)$/;
const ARITHMETIC = ["+", "-", "*", "/"];
/** Readers take a dot for a path, and so could find two members in one place. */
const PLAIN_NAME = /^[^.\s][^.]*$/;

/** Where an expression stands. */
interface Site {
  readonly block: Block;
  /** In an array or an object, a string stays one. Outside, it is read as JSON and could be anything. */
  readonly isInside: boolean;
  /** MariaDB may quote JSON that comes into another document by way of a subquery, a column or a choice. */
  readonly mayQuote: boolean;
}

/** What a JSON column holds in every row, if the query's text settles that. */
export function jsonContentOf(block: Block, output: Pick<Output, "ref" | "nodes">): JsonContent | undefined {
  return outputContent({ block, isInside: false, mayQuote: false }, output);
}

function outputContent(site: Site, { ref, nodes }: Pick<Output, "ref" | "nodes">): JsonContent | undefined {
  if (!ref) return expressionContent(site, nodes);
  const type = ref.source.table?.columns.find(({ name }) => name === ref.column)!.type;
  if (type) return type.kind === "json" ? undefined : scalar(site, type);
  return common(outputsOf(ref).map(({ block, output }) => outputContent(indirect(site, block), output)));
}

function contentOf(site: Site, nodes: Nodes): JsonContent | undefined {
  return outputContent(site, { nodes, ref: site.block.resolve(pathOf(nodes)) });
}

function expressionContent(site: Site, nodes: Nodes): JsonContent | undefined {
  const [first, second] = nodes;
  if (!first) return undefined;
  if (nodes.length === 1) {
    if (!isGroup(first)) return first.kind === "string" ? scalar(site, TEXT) : undefined;
    const branches = site.block.subqueries.get(first);
    if (!branches) return contentOf(site, first.nodes);
    return common(
      branches.map((one) => one.outputs[0] && outputContent(indirect(site, one), one.outputs[0])),
    );
  }
  const isFiltered = nodes.length === 4 && nodes[2]!.key === "FILTER";
  if ((nodes.length === 2 || isFiltered) && isGroup(second))
    return callContent(site, first.key, second.nodes);
  if (first.key === "CASE") {
    const isOne = nodes.at(-1)!.key === "END" && nodes.filter(({ key }) => key === "CASE").length === 1;
    const results = split(nodes, ["THEN", "ELSE"]).map((choice) => split(choice, ["WHEN", "END"])[0] ?? []);
    return isOne ? choiceContent(site, results.slice(1)) : undefined;
  }
  const terms = split(nodes, ARITHMETIC);
  const isPlain = (term: Nodes): boolean =>
    term[0]?.key !== "INTERVAL" && (pathOf(term) !== undefined || term.length <= 2);
  return terms.length > 1 && terms.every(isPlain) ? scalar(site, { kind: "double" }) : undefined;
}

function callContent(site: Site, name: string, inner: Nodes): JsonContent | undefined {
  const operands = split(inner[0]?.key === "DISTINCT" ? inner.slice(1) : inner);
  if (TEXT_FUNCTIONS.test(name)) return scalar(site, TEXT);
  if (NUMBER_FUNCTIONS.test(name)) return scalar(site, { kind: "double" });
  if (/^(IF|IFNULL|COALESCE|MIN|MAX)$/.test(name))
    return choiceContent(site, operands.slice(Number(name === "IF")));
  if (site.mayQuote) return undefined;
  const inside = { ...site, isInside: true };
  if (/^(JSON_ARRAYAGG|JSONB?_AGG)$/.test(name))
    return contentOf(inside, split(operands[0] ?? [], ["ORDER", "LIMIT"])[0] ?? []);
  if (/^(JSON_ARRAY|JSONB?_BUILD_ARRAY)$/.test(name))
    return common(operands.map((operand) => contentOf(inside, operand)));
  return /^(JSON_OBJECT|JSONB?_BUILD_OBJECT)$/.test(name) ? objectContent(inside, operands) : undefined;
}

function objectContent(site: Site, operands: readonly Nodes[]): JsonContent | undefined {
  const members = [];
  for (let at = 0; at < operands.length; at += 2) {
    const [key, more] = operands[at]!;
    if (more || key?.kind !== "string" || !PLAIN_NAME.test(key.text)) return undefined;
    members.push({ name: key.text, content: contentOf(site, operands[at + 1] ?? []) });
  }
  return { members };
}

function choiceContent(site: Site, choices: readonly Nodes[]): JsonContent | undefined {
  const isEmpty = ([first, second, more]: Nodes): boolean => {
    if (!second || second.key === "::")
      return first?.key === "NULL" || (!site.isInside && first?.text === "[]");
    return !site.isInside && !more && first?.key === "JSON_ARRAY" && isGroup(second) && !second.nodes[0];
  };
  const filled = choices.filter((choice) => !isEmpty(choice));
  return common(filled.map((choice) => contentOf(indirect(site, site.block), choice)));
}

/** Values of different types can all be read as text. */
function common(contents: readonly (JsonContent | undefined)[]): JsonContent | undefined {
  if (contents.every((content) => isDeepStrictEqual(content, contents[0]))) return contents[0];
  return contents.every((content) => content && "type" in content) ? { type: TEXT } : undefined;
}

function scalar({ isInside }: Site, type: ColumnType): JsonContent | undefined {
  return isInside ? { type } : undefined;
}

function indirect({ isInside }: Site, block: Block): Site {
  return { block, isInside, mayQuote: isInside };
}
