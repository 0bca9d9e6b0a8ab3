import { atField, didYouMean, invalidField, RowbridgeError } from "../../../lib/errors.js";
import type {
  Assignment,
  Transform as TransformUse,
} from "../../../lib/gen/rowbridge/config/v1/resources.js";
import { Guard, LOAD_IT } from "../../../lib/plugins.js";
import type { Row } from "../rows/row.js";
import { displayName, findColumn, type Column, type ColumnType, type TableSchema } from "../rows/schema.js";
import { IdentityRow, readValue, type Value } from "../rows/value.js";
import { declaredValue, isAbandonedPromise } from "./expressions/declared-value.js";
import type { Expression } from "./expressions/expression.js";
import { badRow, invalid, quoted } from "./expressions/faults.js";
import type { OutputColumn } from "./route.js";

/** Called for each definition of each table that its rule selects. Throws `invalid-input` for a bad option. */
export type Transform = (context: {
  readonly table: TableSchema;
  /** What the rule would write without it. */
  readonly columns: readonly Column[];
  readonly options: ReadonlyMap<string, string>;
}) => RowTransform;

export interface RowTransform {
  /** Names in the context's `columns`. Only these are decoded. */
  readonly reads: readonly string[];
  /** The columns that it adds, or replaces by name. They are nullable by default. */
  readonly writes: readonly {
    readonly name: string;
    readonly type: ColumnType;
    readonly nullable?: boolean;
  }[];
  /**
   * Gives a value for each of `writes`, or null to keep the row out of the target. It sees old rows,
   * new rows and copied rows alike, in any order and any number of times, so only the row may decide.
   */
  apply(row: Readonly<Record<string, Value>>): Readonly<Record<string, Value>> | null;
}

export const PLUGIN_TRANSFORMS = new Map<
  string,
  { readonly plugin: string; readonly transform: Transform }
>();

/** One transform, compiled against the columns before it. */
export interface TransformStep {
  readonly outputs: readonly { readonly name: string; readonly expression: Expression }[];
  readonly keeps: (row: Row) => boolean;
}

interface TransformPlace {
  readonly field: string;
  readonly table: TableSchema;
  readonly columns: readonly OutputColumn[];
  /** The `keeps` of the transform before it, which covers those before that one. */
  readonly earlier: TransformStep["keeps"] | undefined;
}

export function optionsOf(options: readonly Assignment[]): ReadonlyMap<string, string> {
  return new Map(options.map(({ name, value }) => [name, value]));
}

export function requireTransform(name: string, field: string): void {
  if (PLUGIN_TRANSFORMS.has(name)) return;
  const hint = didYouMean(name.slice(0, 64), [...PLUGIN_TRANSFORMS.keys()]) || `; ${LOAD_IT}`;
  throw invalidField(field, `there is no transform ${quoted(name)}${hint}`);
}

export function compileTransform(
  { name, options }: TransformUse,
  { field, table, columns, earlier }: TransformPlace,
): TransformStep {
  requireTransform(name, field);
  const { plugin, transform } = PLUGIN_TRANSFORMS.get(name)!;
  const { own, inputs, checks } = setUp(plugin, field, () => {
    const own = transform({ table, columns, options: optionsOf(options) });
    if (!own?.reads || !own.writes || typeof own.apply !== "function")
      throw new Error(`transform ${name} must give "reads", "writes" and "apply"`);
    const inputs = own.reads.map((read) => {
      const column = columns[findColumn(columns, read)];
      if (!column) throw invalid(`${name} reads "${read}", which the rule for ${displayName(table)} lacks`);
      return { read, column };
    });
    const checks = own.writes.map((write) =>
      declaredValue(`the column "${write.name}" of ${name}`, write.type, write.nullable ?? true),
    );
    return { own, inputs, checks };
  });

  const guard = new Guard(plugin, { code: "bad-row" });
  const results = new WeakMap<Row, readonly Value[] | null>();
  const run = (row: Row): readonly Value[] | null => {
    if (row instanceof IdentityRow || earlier?.(row) === false) return null;
    const entries = inputs.map(({ read, column }): [string, Value] => [read, valueOf(column, row)]);
    return guard.call(() => {
      const given = own.apply(Object.fromEntries(entries));
      if (given === null) return null;
      // A forgotten `return` must not pass for a row that is to be left out, or for one to be kept.
      if (typeof given !== "object" || isAbandonedPromise(given))
        throw badRow(`${name} must give an object or null, at once`);
      return own.writes.map((write, place) => checks[place]!(given[write.name]));
    });
  };
  const resultOf = (row: Row): readonly Value[] | null => {
    let result = results.get(row);
    if (result === undefined) results.set(row, (result = run(row)));
    return result;
  };
  const origins = inputs.map(({ column }) => column.origin);
  const reads = origins.includes(undefined) ? [...table.columns.keys()] : (origins as number[]);
  return {
    keeps: (row) => resultOf(row) !== null,
    outputs: own.writes.map(({ name, type, nullable = true }, place) => ({
      name,
      expression: {
        type,
        nullable,
        reads,
        column: undefined,
        evaluate: (row) => resultOf(row)?.[place] ?? null,
      },
    })),
  };
}

function valueOf(column: OutputColumn, row: Row): Value {
  if (column.origin !== undefined) return readValue(row, column.origin);
  return readValue({ write: (_, sink) => column.write(row, sink) }, 0);
}

/** A fault of the plugin's own is placed at the rule too, but is not one that a later definition may mend. */
function setUp<T>(plugin: string, field: string, work: () => T): T {
  return atField(field, () => {
    try {
      return work();
    } catch (thrown) {
      const error = new Guard(plugin).blame(thrown);
      if (error.code === "invalid-input") throw error;
      const { code, message } = error;
      throw new RowbridgeError(code, `${field}: ${message}`, { findings: [{ field, message }] });
    }
  });
}
