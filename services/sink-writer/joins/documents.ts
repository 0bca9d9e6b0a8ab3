import { equalitiesOf } from "./links.js";
import {
  mayBeNull,
  columnNames,
  originOf,
  outputsOf,
  typeOf,
  type Block,
  type ColumnRef,
  type Output,
  type Source,
} from "./scopes.js";
import { isGroup, pathOf, pathsIn, refusal, split, walk, type Insertion, type Nodes } from "./sql-tree.js";

const JSON_FUNCTIONS =
  /^JSON_(ARRAY(_APPEND|_INSERT)?|OBJECT(AGG)?|EXTRACT|QUERY|KEYS|MERGE(_PATCH|_PRESERVE)?|SET|INSERT|REPLACE|REMOVE|COMPACT)$/;

/** `rows` is an array with one element for each row, so that having none is an empty array. */
export type DocumentKind = "rows" | "document";

/** MariaDB's results call JSON text, so it is told from the expression. */
export function documentKind(
  block: Block,
  { ref, nodes }: Pick<Output, "ref" | "nodes">,
): DocumentKind | undefined {
  if (ref?.source.table) {
    const { type } = ref.source.table.columns.find(({ name }) => name === ref.column)!;
    return type.kind === "json" ? "document" : undefined;
  }
  if (ref) {
    const [first] = outputsOf(ref);
    return first && documentKind(first.block, first.output);
  }
  const kindOf = (inner: Nodes): DocumentKind | undefined =>
    documentKind(block, { nodes: inner, ref: block.resolve(pathOf(inner)) });
  const [first, second] = nodes;
  if (nodes.length === 1 && isGroup(first)) {
    const [inner] = block.subqueries.get(first) ?? [];
    return inner ? inner.outputs[0] && documentKind(inner, inner.outputs[0]) : kindOf(first.nodes);
  }
  const key = first?.key ?? "";
  let choices: Nodes[] = [];
  if (key === "CASE") {
    choices = split(nodes, ["THEN", "ELSE"])
      .slice(1)
      .map((choice) => split(choice, ["WHEN", "END"])[0] ?? []);
  } else if (nodes.length === 2 && isGroup(second)) {
    if (key === "JSON_ARRAYAGG") return "rows";
    if (JSON_FUNCTIONS.test(key)) return "document";
    if (/^(IF|IFNULL|COALESCE)$/.test(key)) choices = split(second.nodes).slice(Number(key === "IF"));
  }
  return choices.some(kindOf) ? "document" : undefined;
}

/** Makes each JSON_ARRAYAGG give an empty array for no rows, and for the row of NULLs that an outer join makes up. */
export function emptyArrays(block: Block, root: Source, quoteName: (name: string) => string): Insertion[] {
  const insertions: Insertion[] = [];
  const witness = (source: Source): string | undefined => {
    const compared = equalitiesOf(block).find(({ own }) => own.source === source)?.own.column;
    const required = { ...source, item: { ...source.item, isOptional: false } };
    const column =
      compared ?? columnNames(source).find((one) => !mayBeNull({ source: required, column: one }));
    return source.item.isOptional && column
      ? `${quoteName(source.item.alias)}.${quoteName(column)}`
      : undefined;
  };
  for (const nodes of block.expressions) {
    walk(nodes, ({ key, at }, place, siblings) => {
      const operands = siblings[place + 1];
      if (key !== "JSON_ARRAYAGG" || !isGroup(operands) || siblings[place + 2]?.key === "OVER") return;
      const [element = []] = split(operands.nodes, ["ORDER"]);
      const read = new Set(pathsIn(element).map((path) => block.resolve(path)?.source));
      const witnesses = block.sources.filter((source) => source !== root && read.has(source)).map(witness);
      const counted = witnesses.length > 0 && witnesses.every(Boolean) ? witnesses : ["*"];
      const count = counted.map((column) => `COUNT(${column})`).join(" + ");
      insertions.push({ at, text: `(CASE WHEN ${count} = 0 THEN JSON_ARRAY() ELSE ` });
      insertions.push({ at: operands.end, text: " END)" });
    });
  }
  return insertions;
}

/** MariaDB sends a JSON_ARRAYAGG in the character set of its elements, as if that were UTF-8. */
export function unicodeElements(block: Block, read: readonly ColumnRef[]): Insertion[] {
  const insertions: Insertion[] = [];
  if (!read.some((ref) => ref.source.table && mayNotBeUtf8(ref))) return insertions;
  for (const nodes of block.expressions) {
    walk(nodes, ({ key }, place, siblings) => {
      const operands = siblings[place + 1];
      if (key !== "JSON_ARRAYAGG" || !isGroup(operands)) return;
      const [element = []] = split(operands.nodes, ["ORDER", "LIMIT"]);
      let isAtRisk = pathsIn(element).some((path) => block.candidates(path).some(mayNotBeUtf8));
      let isConverted = false;
      walk(element, (node) => {
        isAtRisk ||= block.subqueries.has(node);
        isConverted ||= node.key === "UTF8MB4";
      });
      if (!isAtRisk) return;
      if (element[0]!.key === "DISTINCT") {
        if (isConverted) return;
        // Converting would change which texts are distinct.
        throw refusal(
          "in JSON_ARRAYAGG(DISTINCT …), write CONVERT(… USING utf8mb4) around text that is not UTF-8",
        );
      }
      insertions.push({ at: element[0]!.at, text: "JSON_EXTRACT(JSON_ARRAY(" });
      insertions.push({ at: element.at(-1)!.end, text: ", _utf8mb4'' COLLATE utf8mb4_bin), '$[0]')" });
    });
  }
  return insertions;
}

function mayNotBeUtf8(ref: ColumnRef): boolean {
  const origin = originOf(ref);
  const type = origin && typeOf(origin);
  return !type || ("charset" in type && !/^(utf8|ascii)/.test(type.charset));
}
