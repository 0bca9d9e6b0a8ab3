import type { Dialect } from "./dialect.js";

/** A look costs the server about as much as a hundred rows. */
const INTERVAL_MS = 1000;

/**
 * Notices when someone else changes a table's columns, unique keys or triggers. A plan that was
 * right before could then overwrite rows or round values, so the lane must bind again.
 */
export class TableWatch {
  private lookedAt = performance.now();

  private constructor(private readonly statement: string) {}

  /** Call it before the tables are read, so that a change in between is noticed too. */
  static async start(dialect: Dialect, names: readonly string[]): Promise<TableWatch[]> {
    const { syntax } = dialect;
    const digests = names.map((name) => syntax.definitionDigest(name));
    const queries = digests.map((text) => `SELECT ${text} AS digest`);
    const rows = await dialect.run(queries, { patient: true });
    return rows.map(({ digest }, at) => new TableWatch(syntax.guard(`${digests[at]}=${digest}`)));
  }

  get isDue(): boolean {
    return performance.now() - this.lookedAt >= INTERVAL_MS;
  }

  /** A statement that fails if the table has changed. */
  look(): string {
    this.lookedAt = performance.now();
    return this.statement;
  }
}
