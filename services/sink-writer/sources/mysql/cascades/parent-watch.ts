import type { ServerFacts } from "../../../mysql/session.js";
import type { Change } from "../../../rows/row.js";
import type { TableSchema } from "../../../rows/schema.js";
import type { MappedTable } from "../binlog/definitions.js";
import type { Watch } from "../binlog/watch.js";
import { RowDecoder } from "../values/row-decoder.js";
import { parseTableMap } from "../values/table-map.js";
import type { KeyedTable, KeyGraph } from "./key-graph.js";
import { StatementOutline } from "./statements.js";

type Decoder = NonNullable<MappedTable["decoder"]>;

const UNCHECKED = { skipsForeignKeys: true };

/** Whether the change was made under `foreign_key_checks = 0`. */
export function isUnchecked(change: Change): boolean {
  return "skipsForeignKeys" in change;
}

/** What is known of the changes that follow one definition. */
export interface Watched {
  readonly table: KeyedTable;
  /** Only cascades need them, so the lane must not get them. */
  readonly isHidden: boolean;
}

/** Has the decoder give the changes of every table in the graph, selected or not. */
export class ParentWatch implements Watch {
  readonly watched = new WeakMap<TableSchema, Watched>();

  constructor(public graph: KeyGraph) {}

  ids(): Iterable<string> {
    return this.graph.tables.keys();
  }

  has(id: string): boolean {
    return this.graph.get(id) !== undefined;
  }

  named(statement: StatementOutline): KeyedTable[] {
    return [...this.graph.tables.values()].filter(({ name }) => statement.names(name.name));
  }

  heeds(sql: string): boolean {
    const statement = new StatementOutline(sql);
    return statement.isDdl || (statement.writesRows && this.named(statement).length > 0);
  }

  extend(mapped: MappedTable, facts: ServerFacts): MappedTable {
    const table = this.graph.get(mapped.id);
    if (!table) return mapped;
    const inner = mapped.decoder ?? this.hiddenDecoder(table, mapped.map, facts);
    const decode: Decoder["decode"] = (rows, out) => {
      const first = out.length;
      inner.decode(rows, out);
      if (rows.skipsForeignKeys) for (const change of out.slice(first)) Object.assign(change, UNCHECKED);
    };
    return { ...mapped, decoder: { decode }, isHidden: !mapped.decoder };
  }

  /** Where the definition that was read does not fit the log, each event gives one change with no columns. */
  private hiddenDecoder(table: KeyedTable, map: Buffer, facts: ServerFacts): Decoder {
    const { name, definition } = table;
    const blank: TableSchema = { ...name, columns: [], indexes: [], encoding: { charset: "binary" } };
    for (const schema of [blank, definition]) if (schema) this.watched.set(schema, { table, isHidden: true });
    try {
      if (definition && !definition.versioned) return new RowDecoder(parseTableMap(map, facts), definition);
    } catch {
      // A table that no rule selects must stop nothing.
    }
    const decode: Decoder["decode"] = ({ kind, origin }, out) => {
      const change: Change = { table: blank, kind, before: undefined, after: undefined, origin };
      out.push(change);
      // System versioning logs a delete as an update.
      if (kind === "update" && definition?.versioned) out.push({ ...change, kind: "delete" });
    };
    return { decode };
  }
}
