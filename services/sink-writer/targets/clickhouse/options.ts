import { atField, didYouMean, invalidField } from "../../../../lib/errors.js";
import { ClickhouseWrite } from "../../../../lib/gen/rowbridge/config/v1/resources.js";
import { publishedRules } from "../../../../lib/pipelines.js";
import { trailOf } from "../../audit/record.js";
import type { LaneSpec } from "../../lane/connector.js";
import type { TableName } from "../../rows/schema.js";
import { nameScope, renderConstant } from "../../rules/expressions/template.js";
import type { Route } from "../../rules/route.js";
import { parseType } from "./column-types.js";
import { quoteText, splitList } from "./quoting.js";

const ENGINES = [
  "ReplacingMergeTree",
  "CollapsingMergeTree",
  "VersionedCollapsingMergeTree",
  "MergeTree",
] as const;
/** Every table of Rowbridge's own starts with it. */
export const OWN_PREFIX = "rowbridge_";
const OWN_NAME = new RegExp(`^${OWN_PREFIX}(cluster_)?(checkpoints$|log$|(stage|new|next)_)`);

export type RulePlace = Pick<Route, "rule" | "field">;

/** What a rule says of its table, apart from the columns. Tables store it, so a field's name never changes. */
export interface TableOptions {
  readonly engine: (typeof ENGINES)[number];
  readonly versionColumn: string;
  /** The sign or the deleted flag. Empty for MergeTree. */
  readonly flagColumn: string;
  readonly orderBy: readonly string[];
  readonly partitionBy: readonly string[];
  /** Each as SQL. */
  readonly settings: readonly string[];
  readonly cluster: string;
  readonly distributedSuffix: string;
}

export function writePartOf({ rule }: RulePlace): ClickhouseWrite {
  return rule.clickhouse ?? ClickhouseWrite.fromPartial({});
}

/** Throws `invalid-input` for anything in the rule's `clickhouse` that is wrong by itself. */
export function tableOptionsOf(place: RulePlace): TableOptions {
  const part = writePartOf(place);
  const fault = (name: string, message: string): Error =>
    invalidField(`${place.field}.clickhouse.${name}`, message);
  const engine = ENGINES.find((one) => one === (part.engine || ENGINES[0]));
  if (!engine) {
    const hint = part.engine.startsWith("Replicated")
      ? '; name the plain engine, and "cluster" makes it Replicated'
      : didYouMean(part.engine, ENGINES) || `; use ${ENGINES.join(", ")}`;
    throw fault("engine", `unknown engine "${part.engine}"${hint}`);
  }
  const collapses = engine.includes("Collapsing");
  if (part.signColumn && !collapses) throw fault("sign_column", `${engine} has no sign`);
  if (part.distributedSuffix && !part.cluster) throw fault("distributed_suffix", 'it needs "cluster"');
  const distributedSuffix = part.cluster && (part.distributedSuffix || "_all");
  if (distributedSuffix === viewSuffixOf(place))
    throw fault("view_suffix", "the Distributed table has that name");
  for (const [at, { value }] of part.types.entries()) {
    if (parseType(value)) continue;
    const known = "integers to 64 bits, Bool, floats, Decimal(P, S), String, UUID, dates and times";
    throw fault(
      `types[${at}]`,
      `"${value}" can't be written; use ${known}, or Nullable, LowCardinality or Array of one`,
    );
  }
  const list = (name: string, text: string): string[] => {
    const items = splitList(text);
    if (!items) throw fault(name, "its brackets and quotes must pair up, and it can't hold a semicolon");
    return items;
  };
  const settings = part.settings.map(({ name, value }, at) => {
    if (!/^\w+$/.test(name)) throw fault(`settings[${at}]`, `"${name}" is not the name of a setting`);
    const isLiteral = /^(-?\d+(\.\d+)?|true|false|'[^'\\]*')$/.test(value);
    return `${name} = ${isLiteral ? value : quoteText(value)}`;
  });
  return {
    engine,
    versionColumn: part.versionColumn || "_version",
    flagColumn: collapses ? part.signColumn || "_sign" : engine === "MergeTree" ? "" : "_deleted",
    orderBy: part.orderBy.flatMap((text, at) => list(`order_by[${at}]`, text)),
    partitionBy: list("partition_by", part.partitionBy),
    settings,
    cluster: part.cluster,
    distributedSuffix,
  };
}

export function viewSuffixOf(place: RulePlace): string {
  return writePartOf(place).viewSuffix || "_live";
}

/** The cluster of all of the pipeline's rules, which also holds its checkpoint. Checks each rule's options. */
export function clusterOf({ pipeline }: LaneSpec): string {
  const rules = publishedRules(pipeline.rules);
  const clusters = rules.map((rule) => tableOptionsOf(rule).cluster);
  const other = rules[clusters.findIndex((cluster) => cluster !== clusters[0])];
  if (other)
    throw invalidField(`${other.field}.clickhouse.cluster`, "give all of a pipeline's rules the same");
  return clusters[0] ?? "";
}

/** Where the rule puts a table's rows. For an audit, `source` is what its records call the table. */
export function tableNameOf(place: RulePlace, source: TableName, { target }: LaneSpec): TableName {
  const render = (option: "name" | "database", fallback: string): string => {
    const [template, field] = [writePartOf(place)[option], `${place.field}.clickhouse.${option}`];
    const text = template ? atField(field, () => renderConstant(template, nameScope(source))) : fallback;
    if (text === "" || (option === "name" && OWN_NAME.test(text)))
      throw invalidField(field, `"${text}" is ${text ? "a name that Rowbridge uses itself" : "empty"}`);
    return text;
  };
  const { name } = place.rule.audit ? trailOf(nameScope(source).table) : source;
  return { database: render("database", target.path || source.database), name: render("name", name) };
}
