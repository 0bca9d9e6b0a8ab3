import { RowbridgeError, type Finding } from "../../../../lib/errors.js";
import type { Rule } from "../../../../lib/gen/rowbridge/config/v1/resources.js";
import type { StoredRecord, TimelineQuery } from "../../audit/timeline.js";
import type { Checkpoint, Claimant } from "../../lane/checkpoint.js";
import { copiesTables, type LaneSpec, type TargetContext } from "../../lane/connector.js";
import type { KnownColumns } from "../../lane/source.js";
import type { Destination, PreparedBatch, RouteRevision, Target, Write } from "../../lane/target.js";
import type { TableName } from "../../rows/schema.js";
import type { Route } from "../../rules/route.js";
import { MysqlBatch } from "./mysql-batch.js";
import { Binder } from "./mysql-binder.js";
import { Claim, inLaneTerms } from "./mysql-claim.js";
import { readKnownColumns } from "./mysql-known-columns.js";
import { privilegeFindings } from "./mysql-privileges.js";
import { TargetServer } from "./mysql-server.js";
import type { MysqlBinding } from "./mysql-statements.js";
import { findStrays } from "./mysql-strays.js";
import { groupByTable, surveyTables, tableNameOf, type LanePlace } from "./mysql-survey.js";
import { sweepPage } from "./mysql-sweep.js";
import { readTimeline } from "./mysql-timeline.js";
import { follows } from "./renames.js";

export async function openMysqlTarget(spec: LaneSpec, context: TargetContext): Promise<Target> {
  const server = await TargetServer.open(spec.target, context);
  return new MysqlTarget(
    {
      server,
      lane: spec.lane,
      copiesTables: copiesTables(spec),
      readsItself: context.sourceServer === server.session.identity,
    },
    context.drawIds,
  );
}

class MysqlTarget implements Target<MysqlBinding> {
  private held: { readonly claim: Claim; readonly binder: Binder } | undefined;

  constructor(
    private readonly place: LanePlace,
    private readonly drawIds: TargetContext["drawIds"],
  ) {}

  async check(routes: readonly Route[]): Promise<Finding[]> {
    const { place } = this;
    const revisions = routes.map((route) => ({ route, previous: undefined, known: false }));
    const { groups, findings } = groupByTable(revisions, (route) => tableNameOf(route, place));
    findings.push(
      ...(await privilegeFindings(place.server, {
        tables: [...groups.keys()],
        alters: routes.some(follows),
      })),
    );
    // Tables that the account can't read would look absent.
    if (findings.some(({ server, warning }) => server && !warning)) return findings;
    findings.push(...(await surveyTables(place, groups)).flatMap((survey) => survey.findings));
    return [...new Map(findings.map((finding) => [`${finding.field} ${finding.message}`, finding])).values()];
  }

  async claim(claimant: Claimant): Promise<Checkpoint> {
    const { claim, checkpoint } = await Claim.take(this.place.server, this.place.lane, claimant).catch(
      rethrow,
    );
    this.held = { claim, binder: new Binder(this.place, claim) };
    return checkpoint;
  }

  async bind(routes: readonly RouteRevision[]): Promise<MysqlBinding[]> {
    return this.claimed().binder.bind(routes).catch(rethrow);
  }

  prepare(writes: readonly Write<MysqlBinding>[]): PreparedBatch {
    return new MysqlBatch(this.claimed().claim, writes, this.drawIds);
  }

  async sweep(destination: Destination, cursor: string | undefined): Promise<string | undefined> {
    const { claim, binder } = this.claimed();
    const bindings = binder.bindingsAt(destination.name);
    if (bindings.length === 0 || bindings.some(({ sweepable }) => !sweepable)) return undefined;
    return sweepPage(claim, { bindings, destination }, cursor).catch(rethrow);
  }

  async knownColumns(table: TableName, rules: readonly Rule[]): Promise<KnownColumns | undefined> {
    return readKnownColumns(this.place.server, table, rules).catch(rethrow);
  }

  async findStrays(table: TableName, rule: Pick<Route, "rule" | "field">): Promise<string | undefined> {
    return findStrays(this.claimed(), table, rule).catch(rethrow);
  }

  async readTimeline(query: TimelineQuery): Promise<StoredRecord[]> {
    return readTimeline(this.place, query).catch(rethrow);
  }

  async confirm(): Promise<void> {
    await this.claimed().claim.confirm();
  }

  close(): void {
    this.place.server.session.close();
  }

  private claimed(): NonNullable<MysqlTarget["held"]> {
    if (!this.held) throw new RowbridgeError("failed", `the lane ${this.place.lane} has not been claimed`);
    return this.held;
  }
}

function rethrow(error: unknown): never {
  throw inLaneTerms(error);
}
