import { messageOf, RowbridgeError, type Finding } from "../../../../lib/errors.js";
import type { RouteRevision } from "../../lane/target.js";
import { quoteTable, quoteText } from "../../mysql/quoting.js";
import { serverReport } from "../../mysql/server-error.js";
import { displayName } from "../../rows/schema.js";
import type { Route } from "../../rules/route.js";
import { isDataError } from "./mysql-batch.js";
import { bindingsOf, heldRows, scopesOf } from "./mysql-bindings.js";
import type { Claim } from "./mysql-claim.js";
import { alterTable, createTable } from "./mysql-ddl.js";
import { ledgerId } from "./mysql-ledger.js";
import { RESTING } from "./mysql-server.js";
import type { MysqlBinding } from "./mysql-statements.js";
import { groupByTable, surveyTables, tableNameOf, type LanePlace, type TableSurvey } from "./mysql-survey.js";
import { TableWatch } from "./mysql-table-watch.js";
import { outdateWriter, saveWriter, setStale, type Writer } from "./mysql-writers.js";
import { renameShape } from "./renames.js";
import { isPatch, tracksSource } from "./write-plan.js";

const LOCK_WAIT_SECONDS = 30;
const MANY_LOCKS_VERSION = 50705;

/** Creates and alters tables for routes, and remembers the bindings of those that don't change. */
export class Binder {
  private readonly names = new WeakMap<Route, string>();
  private readonly bound = new Map<string, readonly MysqlBinding[]>();

  constructor(
    private readonly place: LanePlace,
    private readonly claim: Claim,
  ) {}

  async bind(revisions: readonly RouteRevision[]): Promise<MysqlBinding[]> {
    const { groups, findings } = groupByTable(revisions, (route) => this.nameOf(route));
    refuse(findings);
    const changed = new Map(
      [...groups].filter(([name, group]) => {
        const bindings = this.bound.get(name);
        return (
          bindings?.length !== group.length || group.some(({ route }, at) => route !== bindings[at]!.route)
        );
      }),
    );
    const fresh =
      changed.size > 0 ? await this.locked([...changed.keys()], () => this.bindTables(changed)) : [];
    const all = [...[...groups.keys()].flatMap((name) => this.bound.get(name)!), ...fresh];
    const byRoute = new Map(all.map((binding) => [binding.route, binding]));
    return revisions.map(({ route }) => byRoute.get(route)!);
  }

  /** The bindings that write to a destination. */
  bindingsAt(destination: string): MysqlBinding[] {
    return [...this.bound.values()].flat().filter((binding) => binding.destination === destination);
  }

  private nameOf(route: Route): string {
    const name = this.names.get(route) ?? tableNameOf(route, this.place);
    this.names.set(route, name);
    return name;
  }

  /** One lane binds a table at a time, and none while the ALTER of a dead owner still runs. */
  private async locked<T>(tables: readonly string[], work: () => Promise<T>): Promise<T> {
    const { session, database, watched, dialect } = this.place.server;
    // A session of an older server holds one lock at most.
    const scopes = dialect.version >= MANY_LOCKS_VERSION ? tables : [""];
    const locks = scopes.map((table) => quoteText(`rowbridge ${ledgerId(table, database)}`)).sort();
    const attempts = locks.map((lock) => `WHEN NOT GET_LOCK(${lock}, ${LOCK_WAIT_SECONDS}) <=> 1 THEN 0`);
    const [row] = await session.select(
      `SET ${watched}; SELECT CASE ${attempts.join(" ")} ELSE 1 END AS taken`,
    );
    try {
      if (row!.taken === "1") return await work();
      throw new RowbridgeError("unavailable", `another lane is changing the same tables of ${database}`);
    } finally {
      const releases = locks.map((lock) => `RELEASE_LOCK(${lock})`);
      await session.run(`DO ${releases.join()}; SET ${RESTING}`).catch(() => session.close());
    }
  }

  private async bindTables(groups: ReadonlyMap<string, readonly RouteRevision[]>): Promise<MysqlBinding[]> {
    const { place, claim } = this;
    const surveys = await surveyTables(place, groups);
    refuse(surveys.flatMap(({ findings }) => findings));

    // Whatever a repeated call could not see in the table is saved first, and the shape only once it is true.
    const writers = surveys.map((survey) => this.writerOf(survey));
    await this.save(
      surveys.flatMap(({ exists, own, others, difference }, at) => {
        const writer = writers[at]!;
        if (!exists) return [saveWriter(writer), ...others.flatMap(outdateWriter)];
        const shape = own ? renameShape(own.record.shape, difference.changes.renames) : writer.record.shape;
        return [saveWriter({ ...writer, record: { ...writer.record, shape } })];
      }),
    );
    for (const [at, survey] of surveys.entries()) {
      const { result } = survey.difference;
      if (!survey.exists) await this.define(survey, createTable(result, place.server.dialect));
      else if (await this.alter(survey, writers[at]!)) writers[at] = { ...writers[at]!, stale: true };
    }
    await this.save(writers.map(saveWriter));

    const watches = await TableWatch.start(place.server, [...groups.keys()]);
    const tables = await place.server.tables([...groups.keys()]);
    const bindings = surveys.flatMap((survey, at) => {
      const { name } = survey.use.table;
      const table = tables.get(name);
      if (!table) throw new RowbridgeError("unavailable", `${displayName(survey.use.table)} was dropped`);
      const plain = bindingsOf(place, survey, { table, watch: watches[at]! });
      this.bound.set(name, plain);
      const allStale = writers[at]!.stale;
      // The lane's next checkpoint holds the fresh copy that it plans on seeing these bindings.
      if (allStale) claim.addToNextCheckpoint(setStale(writers[at]!, false));
      return plain.map((binding, route) => {
        const { known, previous } = survey.revisions[route]!;
        return { ...binding, stale: survey.difference.stale[route]! || (allStale && (known || !!previous)) };
      });
    });
    const held = await place.server.exist(bindings.map(heldRows));
    return bindings.map((binding, at) => ({ ...binding, empty: !held[at] }));
  }

  private writerOf(survey: TableSurvey): Writer {
    const { own, owns, exists, difference, use } = survey;
    const { lane } = this.place;
    const scopes = scopesOf(lane, survey).filter((_, at) => !isPatch(use.routes[at]!));
    // The rows of a destination that the lane no longer writes stay its own.
    const distinct = new Map([...(own?.record.scopes ?? []), ...scopes].map((scope) => [scope.id, scope]));
    const seenOnce = !exists || difference.changes.added.length > 0;
    return {
      table: use.table.name,
      lane,
      stale: (seenOnce && difference.stale.includes(true)) || !!own?.stale,
      record: { ...difference.memory, owns, scopes: [...distinct.values()] },
    };
  }

  private async save(statements: readonly string[]): Promise<void> {
    await this.claim.transact(statements);
    await this.place.server.session.run(`SET ${this.place.server.watched}`);
  }

  /**
   * Rows that don't fit the new definition were changed by the source's own ALTER. Where all rows
   * can be copied again, it empties the table to make way, and gives true.
   */
  private async alter(survey: TableSurvey, writer: Writer): Promise<boolean> {
    const statement = alterTable(survey.difference, this.place.server.dialect);
    if (!statement) return false;
    const { owns, others, use, own } = survey;
    const known = use.table.columns.every(({ name }) =>
      writer.record.shape.columns.some((ours) => ours.name === name),
    );
    const replaceable =
      this.place.copiesTables &&
      owns &&
      others.length === 0 &&
      known &&
      use.routes.every(tracksSource) &&
      !use.table.hasTriggers;
    try {
      await this.define(survey, statement);
      return false;
    } catch (error) {
      if (!replaceable || !(error instanceof RowbridgeError) || !isDataError(error.cause)) throw error;
    }
    const record = { ...writer.record, shape: own?.record.shape ?? writer.record.shape };
    await this.save([saveWriter({ ...writer, record, stale: true })]);
    await this.define(survey, `DELETE FROM ${quoteTable(use.table)}`);
    await this.define(survey, statement);
    return true;
  }

  private async define({ use }: TableSurvey, statement: string): Promise<void> {
    try {
      await this.place.server.runPatiently(statement);
    } catch (error) {
      if (!(error instanceof RowbridgeError) || !serverReport(error) || error.code === "unavailable")
        throw error;
      const message = `${displayName(use.table)} can't be made to fit its source: ${messageOf(error)}`;
      throw new RowbridgeError(error.code, message, {
        remedy: `Make this work, or do its like by hand: ${statement}`,
        cause: error,
      });
    }
  }
}

function refuse(all: readonly Finding[]): void {
  const findings = all.filter((finding) => !finding.warning);
  const first = findings[0];
  if (first) throw new RowbridgeError("invalid-input", `${first.field}: ${first.message}`, { findings });
}
