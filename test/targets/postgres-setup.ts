import { afterAll, afterEach, beforeAll, beforeEach } from "vitest";
import { parseConnectionUrl } from "../../lib/connection-url.js";
import { Pipeline } from "../../lib/gen/rowbridge/config/v1/resources.js";
import { TestLane, uniqueName, type TestRule } from "../../plugin/testing/test-lane.js";
import type { Target } from "../../services/sink-writer/lane/target.js";
import { openPostgresTarget } from "../../services/sink-writer/targets/sql/postgres/postgres-dialect.js";
import { startPostgres, type PostgresClient, type PostgresServer } from "../../tools/servers/postgres.js";

interface OpenOptions {
  readonly lane?: string;
  /** With the database, and no schema. */
  readonly url?: string;
  readonly lockSeconds?: number;
}

/** Gives each test a new target schema. */
export class PostgresSetup {
  server!: PostgresServer;
  client!: PostgresClient;
  schema = "";
  private readonly opened: Target[] = [];

  constructor() {
    beforeAll(async () => {
      this.server = await startPostgres();
      this.client = await this.server.connect();
    });
    beforeEach(async () => {
      this.schema = uniqueName("target");
      await this.sql(`CREATE SCHEMA ${this.schema}; SET search_path = ${this.schema}`);
    });
    afterEach(() => this.opened.splice(0).forEach((target) => target.close()));
    afterAll(() => this.server?.close());
  }

  async open({ lane = "default/test", url = this.server.url(), lockSeconds }: OpenOptions = {}) {
    let lastId = 1000n;
    const [source, endpoint] = [
      parseConnectionUrl("mysql://source"),
      parseConnectionUrl(`${url}/${this.schema}`),
    ];
    const target = await openPostgresTarget(
      { lane, pipeline: Pipeline.fromPartial({}), source, target: endpoint },
      {
        signal: new AbortController().signal,
        sourceServer: "elsewhere",
        lockSeconds,
        drawIds: async (_, count) => Array.from({ length: count }, () => ++lastId),
      },
    );
    this.opened.push(target);
    return target;
  }

  async start(rules: readonly TestRule[], options?: OpenOptions) {
    const lane = new TestLane(await this.open(options));
    await lane.start(rules);
    return lane;
  }

  /** The messages of what `check` finds. */
  async check(rules: readonly TestRule[], options?: OpenOptions) {
    const target = await this.open(options);
    const findings = await target.check(rules.map(([table, rule], place) => table.route(rule, place)));
    return findings.map(({ message }) => this.plain(message));
  }

  plain(message: string) {
    return message.replaceAll(this.schema, "db");
  }

  async sql(statements: string) {
    await this.client.query(statements);
  }

  /** The rows of a query, or of a whole table in order of its first column, as text. */
  async rows(query = "t") {
    const sql = query.includes(" ") ? query : `SELECT * FROM "${query}" ORDER BY 1`;
    return (await this.client.query(sql)).map((row) => Object.values(row));
  }

  async columns(table = "t") {
    const rows = await this.rows(
      `SELECT attname || ' ' || format_type(atttypid, atttypmod) || CASE WHEN attnotnull THEN '!' ELSE '' END
       FROM pg_attribute WHERE attrelid = '${table}'::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum`,
    );
    return rows.flat();
  }
}
