import { isDeepStrictEqual } from "node:util";
import { RowbridgeError } from "../../../../lib/errors.js";
import { OnTruncate, type Rule } from "../../../../lib/gen/rowbridge/config/v1/resources.js";
import { publishedRules } from "../../../../lib/pipelines.js";
import type { Report, RowReport } from "../../formats/reading/reader.js";
import type { KnownColumns, SourceContext, TableEvent } from "../../lane/source.js";
import { displayName, tableId, type TableName, type TableSchema } from "../../rows/schema.js";
import { Selection } from "../../rules/selection.js";
import { outcomesOf, type Outcome } from "./ddl.js";
import { define, presentTable, type Definition, type Evidence } from "./definition.js";
import { Layout } from "./layout.js";

const PART = "table/";
const MOST_NAMES = 10_000;

export interface TableChanges {
  readonly tableEvents: TableEvent[];
  readonly parts: Map<string, string | undefined>;
}

/** What is at hand for one name, and is not stored. */
export interface Slot {
  /** Empty for a table that is not selected. */
  readonly rules: readonly Rule[];
  layout?: Layout;
  known?: KnownColumns;
}

/** The selected tables' definitions at the feed's position. */
export class MessageTables {
  private readonly definitions = new Map<string, Definition>();
  /** The objects that the lane was last given. */
  private readonly given = new Map<string, TableSchema>();
  private readonly slots = new Map<string, Map<string, Slot>>();
  private slotCount = 0;
  private readonly selections: readonly { rule: Rule; selection: Selection }[];

  constructor(
    rules: readonly Rule[],
    private readonly knownColumns: SourceContext["knownColumns"],
  ) {
    this.selections = publishedRules(rules).map(({ rule, field }) => ({
      rule,
      selection: Selection.ofRule(rule, field),
    }));
  }

  async restore(stored: ReadonlyMap<string, string>): Promise<TableChanges> {
    const changes = noChanges();
    for (const [part, text] of stored) {
      if (!part.startsWith(PART)) continue;
      let definition = JSON.parse(text) as Definition;
      if (this.slotOf(definition.table).rules.length === 0) {
        changes.parts.set(part, undefined);
      } else if (definition.dropped) {
        this.definitions.set(tableId(definition.table), definition);
      } else {
        // A rule may have come to use a column that had no type.
        if (definition.untyped.length > 0) definition = await this.retyped(definition);
        this.put("found", definition, changes);
      }
    }
    return changes;
  }

  slotOf(table: TableName): Slot {
    let slot = this.slots.get(table.database)?.get(table.name);
    if (slot) return slot;
    if (++this.slotCount > MOST_NAMES + this.definitions.size) {
      this.slots.clear();
      this.slotCount = 0;
    }
    slot = { rules: this.selections.filter(({ selection }) => selection.has(table)).map(({ rule }) => rule) };
    this.slots.set(
      table.database,
      (this.slots.get(table.database) ?? new Map<string, Slot>()).set(table.name, slot),
    );
    return slot;
  }

  /** Gives the slot a layout that fits the row. If it throws, nothing has changed. */
  async adopt(report: RowReport, slot: Slot): Promise<TableChanges> {
    const { table, dialect, key, before, after } = report;
    const id = tableId(table);
    const stored = this.definitions.get(id);
    const earlier = stored?.dropped ? undefined : stored;
    const { names } = (after ?? before)!;
    const own = [...names.places.keys()];
    // A delete may hold only the key, which says nothing of the other columns.
    const others = after ? [] : earlier ? namesOf(earlier) : [...dialect.columns, ...typedNames(slot.rules)];
    const folded = new Set(own.map((name) => name.toLowerCase()));
    const lacking = others.filter((name) => folded.size < folded.add(name.toLowerCase()).size);
    const definition = await define({
      ...this.evidence(table),
      earlier,
      names: [...own, ...lacking],
      dialect,
      key,
    });
    const isSame = isDeepStrictEqual(definition, earlier);
    const schema = isSame ? this.given.get(id)! : presentTable(definition);
    const { layout: old } = slot;
    const fits = old?.table === schema && old.dialect === dialect && old.key === key;
    const layout = fits ? old : new Layout(schema, dialect, key);
    // A row that can't be read must not alter the target.
    layout.change(report);
    layout.fitting[after ? "after" : "before"].add(names);
    const changes = noChanges();
    if (!isSame) this.put(earlier ? "altered" : "found", definition, changes, schema);
    slot.layout = layout;
    return changes;
  }

  /** `isOrdered` tells that the message has its place among the rows of every partition. */
  follow(report: Exclude<Report, RowReport>, isOrdered: boolean): TableChanges {
    const changes = noChanges();
    const outcomes: Outcome[] =
      report.kind === "ddl"
        ? outcomesOf(report, this.definitions, isOrdered)
        : [{ kind: "emptied", table: report.table }];
    for (const outcome of outcomes) {
      const table = "table" in outcome ? outcome.table : outcome.definition.table;
      const slot = this.slotOf(table);
      const { rules } = slot;
      if (rules.length === 0) continue;
      // The target's table is about to follow the statement.
      slot.known = undefined;
      const earlier = this.definitions.get(tableId(table));
      const { kind } = outcome;
      const removesRows = kind === "emptied" || kind === "rewritten" || (kind === "created" && !!earlier);
      if (removesRows && !isOrdered && rules.some(({ onTruncate }) => onTruncate !== OnTruncate.IGNORE)) {
        throw unordered(table, kind);
      }
      if ("definition" in outcome) {
        // Another partition's rows may have come first, so an unordered CREATE leaves the definition to the rows.
        if (outcome.kind === "altered" || isOrdered) this.put(outcome.kind, outcome.definition, changes);
      } else if (earlier && !earlier.dropped) {
        this.put(outcome.kind, kind === "dropped" ? { ...earlier, dropped: true } : earlier, changes);
      }
    }
    return changes;
  }

  private put(
    kind: TableEvent["kind"],
    definition: Definition,
    changes: TableChanges,
    table = presentTable(definition),
  ): void {
    const id = tableId(table);
    this.definitions.set(id, definition);
    this.given.set(id, table);
    this.slotOf(table).layout = undefined;
    changes.tableEvents.push({ kind, table });
    changes.parts.set(PART + id, JSON.stringify(definition));
  }

  private retyped(earlier: Definition): Promise<Definition> {
    const { table } = earlier;
    const types = new Map(table.columns.map(({ name, type }) => [name, { type }]));
    const dialect = { declared: (name: string) => types.get(name) };
    const key = table.indexes[0]?.parts.map(({ name }) => name!);
    return define({ ...this.evidence(table), earlier, names: namesOf(earlier), dialect, key });
  }

  private evidence({ database, name }: TableName): Pick<Evidence, "name" | "rules" | "known"> {
    const table = { database, name };
    const slot = this.slotOf(table);
    let hasAsked = false;
    const known = async (wanted?: string): Promise<KnownColumns | undefined> => {
      if (hasAsked || (slot.known && (wanted === undefined || slot.known.types.has(wanted))))
        return slot.known;
      hasAsked = true;
      return (slot.known = await this.knownColumns?.(table));
    };
    return { name: table, rules: slot.rules, known };
  }
}

function noChanges(): TableChanges {
  return { tableEvents: [], parts: new Map() };
}

function typedNames(rules: readonly Rule[]): string[] {
  return rules.flatMap(({ types }) => types.map(({ name }) => name));
}

function namesOf(definition: Definition): string[] {
  return [...presentTable(definition).columns.map(({ name }) => name), ...definition.untyped];
}

function unordered(table: TableName, kind: Outcome["kind"]): RowbridgeError {
  const what =
    kind === "emptied" ? "was truncated" : kind === "created" ? "was created again" : "lost rows by DDL";
  return new RowbridgeError(
    "unreadable-log",
    `${displayName(table)} ${what}, and nothing tells which rows of the other partitions came before that`,
    {
      remedy:
        "Set `on_truncate: ignore` and remove the old rows yourself, or set `source.start` to a later time.",
    },
  );
}
