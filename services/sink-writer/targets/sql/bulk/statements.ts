import { RowbridgeError } from "../../../../../lib/errors.js";
import { OnDelete, TableMode } from "../../../../../lib/gen/rowbridge/config/v1/resources.js";
import type { Row } from "../../../rows/row.js";
import { displayName } from "../../../rows/schema.js";
import { ignoresCase } from "../column-fit.js";
import type { RouteStatements } from "../dialect.js";
import { keyReader } from "../encoding.js";
import { keyHash, type Ledger } from "../ledger.js";
import { lastOfEachKey, removalHead, type PlannedBinding, type Step } from "../steps.js";
import type { Syntax } from "../syntax.js";
import { changingColumns, resetColumns, type MappedColumn, type WritePlan } from "../write-plan.js";
import { GIVEN, RowSets } from "./row-sets.js";
import type { RowSyntax } from "./row-syntax.js";
import type { BulkScript } from "./script.js";

/** Gives a statement's text, and fills in its parameters. */
type Build = (parameters: Buffer[]) => string;

/** Carries out one route's steps with statements that each take a set of rows as parameters. */
export class BulkStatements implements RouteStatements<BulkScript> {
  readonly marked: string;
  readonly numbers: WeakMap<Row, bigint>;
  readonly keyOf: (row: Row) => number | string;
  private readonly sets: RowSets;
  private readonly table: string;
  private readonly assigned: readonly MappedColumn[];
  private readonly resets: readonly string[];
  /** The start of an ON CONFLICT clause, where one can be used. */
  private readonly onConflict: string | undefined;
  /** Two rows of a step may be one in the table, and a statement would then pick either. */
  private readonly mayCollide: boolean;

  constructor(
    private readonly plan: WritePlan,
    private readonly ledger: Ledger,
    private readonly syntax: Syntax & RowSyntax,
  ) {
    const { table, key, markers, upserts, onDelete, mode } = plan;
    this.sets = new RowSets(plan, syntax);
    this.marked = this.sets.marked;
    this.numbers = this.sets.numbers;
    this.keyOf = keyReader(key);
    this.table = syntax.table(table.name);
    this.assigned = changingColumns(plan).filter(({ to }) => !table.immutable?.includes(to.name));
    this.resets = resetColumns(plan).map(({ name }) => `${syntax.name(name)}=DEFAULT`);
    const identity = new Set([...key, ...markers].map(({ to }) => syntax.name(to.name)));
    const resolves = upserts && !table.hasTriggers && syntax.takesOnConflict(table);
    this.onConflict = resolves ? ` ON CONFLICT (${[...identity].join()}) DO` : undefined;
    this.mayCollide =
      key.some(({ to }) => ignoresCase(to.type)) &&
      (onDelete !== OnDelete.DELETE || mode === TableMode.PATCH);
  }

  write(script: BulkScript, step: Omit<Step<PlannedBinding>, "binding">): void {
    const { action, rows, destination } = step;
    const { ledger, plan, syntax } = this;
    const scope = syntax.bytes(ledger.scope.id);
    const removes = action === "remove" || action === "move";
    const uncheck = removes && plan.table.cascades ? undefined : syntax.uncheck(plan.table);
    if (uncheck) script.add(uncheck[0]);
    if (ledger.always && removes) {
      add(script, (given) => syntax.forget(scope, this.hashes(given, action === "move" ? [rows[0]!] : rows)));
    }
    if (action === "remove") this.remove(script, rows);
    else if (action === "move") this.move(script, rows[0]!, rows[1]!);
    else if (action === "put") this.put(script, rows, !!step.distinct);
    else if (action === "update") this.update(script, rows);
    else if (action === "insert") this.insert(script, rows);
    else this.insertAbsent(script, rows);
    if (
      action !== "remove" &&
      (ledger.always || (destination.marking && ledger.owns && plan.key.length > 0))
    ) {
      const written = action === "move" ? rows.slice(1) : rows;
      add(script, (given) => syntax.mark(scope, this.hashes(given, written), destination.generation));
    }
    if (uncheck) script.add(uncheck[1]);
  }

  unchecked(statements: readonly string[]): string[] {
    const uncheck = this.syntax.uncheck(this.plan.table);
    return uncheck ? [uncheck[0], ...statements, uncheck[1]] : [...statements];
  }

  /** A statement that writes nothing, and fails if the server can't read the row's value for the column. */
  probe(script: BulkScript, column: MappedColumn, row: Row): void {
    add(script, (given) => `SELECT ${GIVEN}.c0 FROM ${this.sets.set(given, [column], [row])}`);
  }

  private remove(script: BulkScript, rows: readonly Row[]): void {
    const { sets, syntax, plan } = this;
    const { onDelete, key, columns, clearable } = plan;
    const head = removalHead(syntax, plan);
    if (!head) return;
    if (onDelete === OnDelete.CLEAR_IF_UNCHANGED) {
      for (const column of clearable) {
        const sought = [...key, column];
        const condition = `${sets.sameKey(sought)} AND ${sets.holdsExactly(column, sought)}`;
        const clear = `UPDATE ${this.table} SET ${syntax.name(column.to.name)}=NULL`;
        add(
          script,
          (given) =>
            `${clear} WHERE EXISTS (SELECT 1 FROM ${sets.sought(given, sought, rows)} WHERE ${condition})`,
        );
      }
    } else if (key.length > 0) {
      add(script, (given) => `${head}${sets.hasKey(given, rows)}`);
    } else {
      const twin = columns.map((column) => sets.holdsExactly(column, columns)).join(" AND ");
      for (const row of rows) {
        add(script, (given) =>
          syntax.deleteSome(
            1,
            plan.table.name,
            `EXISTS (SELECT 1 FROM ${sets.sought(given, columns, [row])} WHERE ${twin})`,
          ),
        );
      }
    }
  }

  private put(script: BulkScript, rows: readonly Row[], distinct: boolean): void {
    const { upserts, reinserts, mode, table, others } = this.plan;
    const lasts = (): readonly Row[] => (distinct ? rows : lastOfEachKey(rows, this.keyOf));
    if (reinserts && (!upserts || (mode === TableMode.REPLACE && others.length > 0))) {
      add(script, (given) => `DELETE FROM ${this.table} WHERE ${this.sets.hasKey(given, rows)}`);
      return this.insert(script, lasts());
    }
    if (this.onConflict) {
      const names = this.assigned.map(({ to }) => this.syntax.name(to.name));
      const updates = [...names.map((name) => `${name}=EXCLUDED.${name}`), ...this.resets];
      const action = updates.length > 0 ? `UPDATE SET ${updates.join()}` : "NOTHING";
      return add(script, (given) => this.insertion(given, lasts(), `${this.onConflict} ${action}`));
    }
    const together = upserts && !table.hasTriggers && !this.mayCollide;
    for (const some of together ? [lasts()] : rows.map((row) => [row])) {
      this.evict(script, some);
      this.assign(script, some);
      this.insertUnlessThere(script, some);
    }
  }

  private insert(script: BulkScript, rows: readonly Row[]): void {
    this.evict(script, rows);
    add(script, (given) => this.insertion(given, rows, ""));
  }

  private insertAbsent(script: BulkScript, rows: readonly Row[]): void {
    const { upserts, table } = this.plan;
    if (this.onConflict)
      return add(script, (given) => this.insertion(given, rows, `${this.onConflict} NOTHING`));
    const together = upserts && !table.hasTriggers;
    for (const some of together ? [lastOfEachKey(rows.toReversed(), this.keyOf)] : rows.map((row) => [row])) {
      this.evict(script, some);
      this.insertUnlessThere(script, some);
    }
  }

  private update(script: BulkScript, rows: readonly Row[]): void {
    const { ordered, guaranteed, key } = this.plan;
    const findable = rows.filter((row) => this.sets.fits(key, row));
    const together = !ordered && guaranteed.length === 0 && !this.mayCollide;
    for (const some of together ? [lastOfEachKey(findable, this.keyOf)] : findable.map((row) => [row])) {
      this.evict(script, some);
      this.assign(script, some);
    }
  }

  /** The row keeps its identity, unless it is missing or its new key is taken, as when history is replayed. */
  private move(script: BulkScript, before: Row, after: Row): void {
    const { sets, table, plan } = this;
    const { mode, columns, key } = plan;
    const fixed = key.find(({ to }) => plan.table.immutable?.includes(to.name))?.to.name;
    if (fixed) {
      const message = `the key changes, and no UPDATE can change the identity column ${displayName(plan.table)}.${fixed}`;
      throw new RowbridgeError("bad-row", message, { remedy: "Make it a plain column." });
    }
    const isThere: Build = (given) => `EXISTS (SELECT 1 FROM ${table} WHERE ${sets.hasKey(given, [before])})`;
    const isTaken: Build = (given) =>
      `EXISTS (SELECT 1 FROM ${table} WHERE ${sets.hasKey(given, [after])} AND NOT ${sets.hasKey(given, [before])})`;
    this.evict(script, [after], [before, after]);
    if (mode === TableMode.INSERT) {
      add(script, (given) =>
        this.insertion(given, [after], ` WHERE NOT ${isThere(given)} OR ${isTaken(given)}`),
      );
    } else {
      add(
        script,
        (given) => `DELETE FROM ${table} WHERE ${sets.hasKey(given, [before])} AND ${isTaken(given)}`,
      );
      if (mode !== TableMode.INSERT_IGNORE)
        this.assign(script, [after], (given) => ` AND NOT ${isThere(given)}`);
    }
    add(
      script,
      (given) => `${this.updateHead(given, columns, [after])} WHERE ${sets.hasKey(given, [before])}`,
    );
    if (mode !== TableMode.INSERT) this.insertUnlessThere(script, [after]);
  }

  /** Deletes the stale rows that hold a unique value of `rows`, under any key but those of `spared`. */
  private evict(script: BulkScript, rows: readonly Row[], spared = rows): void {
    const { sets, table } = this;
    for (const columns of this.plan.guaranteed) {
      add(
        script,
        (given) =>
          `DELETE FROM ${table} WHERE ${sets.conflicts(given, columns, rows)} AND NOT ${sets.hasKey(given, spared)}`,
      );
    }
  }

  private assign(script: BulkScript, rows: readonly Row[], narrowing?: Build): void {
    const { assigned, sets } = this;
    if (assigned.length + this.resets.length === 0) return;
    const sameKey = sets.sameKey(this.withKey(assigned));
    add(
      script,
      (given) => `${this.updateHead(given, assigned, rows)} WHERE ${sameKey}${narrowing?.(given) ?? ""}`,
    );
  }

  private updateHead(given: Buffer[], assigned: readonly MappedColumn[], rows: readonly Row[]): string {
    const { sets, syntax } = this;
    const columns = this.withKey(assigned);
    const values = assigned.map((column) => `${syntax.name(column.to.name)}=${sets.given(column, columns)}`);
    return `UPDATE ${this.table} SET ${[...values, ...this.resets].join()} FROM ${sets.set(given, columns, rows)}`;
  }

  private withKey(columns: readonly MappedColumn[]): MappedColumn[] {
    return [...new Set([...columns, ...this.plan.key])];
  }

  /** As a scalar subquery, it stays one look-up for each row whatever the planner believes of the table. */
  private insertUnlessThere(script: BulkScript, rows: readonly Row[]): void {
    const from = `${this.table} WHERE ${this.sets.sameKey(this.withKey(this.sets.inserted))}`;
    const tail = ` WHERE (${this.syntax.first(1, { list: "1", from })}) IS NULL`;
    add(script, (given) => this.insertion(given, rows, tail));
  }

  private insertion(given: Buffer[], rows: readonly Row[], tail: string): string {
    const { sets, syntax } = this;
    const { table, fillers } = this.plan;
    const { inserted } = sets;
    const columns = [...inserted.map(({ to }) => to), ...fillers];
    const values = [
      ...inserted.map((column) => sets.given(column, inserted)),
      ...fillers.map((to) => syntax.blank(to)),
    ];
    const head = `INSERT INTO ${this.table} (${columns.map(({ name }) => syntax.name(name)).join()})`;
    const select = `SELECT ${values.join()} FROM ${sets.set(given, this.withKey(inserted), rows)}${tail}`;
    return syntax.insert({ table, columns, head, select });
  }

  /** A query of the hash of each row that has the key of one of `rows`. */
  private hashes(given: Buffer[], rows: readonly Row[]): string {
    const hash = keyHash(this.syntax, this.plan.table, this.ledger.scope);
    return `SELECT DISTINCT ${hash} AS key_hash FROM ${this.table} WHERE ${this.sets.hasKey(given, rows)}`;
  }
}

function add(script: BulkScript, build: Build): void {
  const parameters: Buffer[] = [];
  script.add(build(parameters), parameters);
}
