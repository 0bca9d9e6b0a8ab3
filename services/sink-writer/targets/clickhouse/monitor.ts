import { displayName } from "../../rows/schema.js";
import type { Route } from "../../rules/route.js";
import { ensureOwnTable } from "./catalog.js";
import { ownName, type Home } from "./claim.js";
import { OwnRows } from "./own-rows.js";
import { quoteTable } from "./quoting.js";
import type { Server } from "./server.js";

const COLUMNS = {
  lane: "String",
  source: "String",
  target: "String",
  rows_read: "UInt64",
  rows_written: "UInt64",
};

/** What one batch did through one route. */
export interface Tally {
  readonly route: Route;
  readonly target: string;
  read: number;
  written: number;
}

/** Keeps the monitoring table. */
export class Monitor {
  private isCreated = false;

  constructor(
    private readonly server: Server,
    private readonly home: Home,
  ) {}

  /** Call it after the commit, so that a replay is never counted. */
  async record(tallies: readonly Tally[]): Promise<void> {
    const { server, home } = this;
    const wanted = tallies.filter(({ route }) => route.rule.clickhouse?.monitoring);
    if (wanted.length === 0) return;
    const name = { database: home.database, name: ownName(home, "log") };
    const rows = new OwnRows(server, quoteTable(name), COLUMNS);
    if (!this.isCreated) {
      const columns = `time DateTime('UTC') DEFAULT now(), ${rows.columnsSql}`;
      const clauses = "PARTITION BY toYYYYMM(time) ORDER BY time";
      await ensureOwnTable(
        server,
        { ...name, columns, engine: "MergeTree", parameters: [], clauses },
        home.cluster,
      );
      this.isCreated = true;
    }
    await rows.insert(
      wanted.map(({ route, target, read, written }) => ({
        lane: home.lane,
        source: displayName(route.source),
        target,
        rows_read: read,
        rows_written: written,
      })),
    );
  }
}
