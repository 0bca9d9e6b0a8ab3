import { hasCode, messageOf, RowbridgeError } from "../../../../lib/errors.js";
import { CHECKPOINT_FORMAT, epochFloor } from "../../lane/checkpoint.js";
import type { Checkpoint, CheckpointUpdate, Claimant } from "../../lane/checkpoint.js";
import { quoteName, quoteText } from "../../mysql/quoting.js";
import { serverReport } from "../../mysql/server-error.js";
import type { Result } from "../../mysql/session.js";
import { CHECKPOINTS, OWN_TABLES, PARTS, refuseNewerFormat } from "./mysql-own-tables.js";
import { Script } from "./mysql-script.js";
import { RESTING, STRICT, type TargetServer } from "./mysql-server.js";

const GUARD_FAILED = 1231;
/** An unknown database, table or column, or a new column that needs a value. */
const REDEFINED = new Set([1049, 1146, 1054, 1109, 1364]);

/**
 * A statement that ends a run of them unless the condition is true, which saves a round trip.
 * It gives a flag a wrong value: 2, since MariaDB would take NULL for 0.
 */
export function guard(condition: string): string {
  return `SET foreign_key_checks=IF(${condition},0,2)`;
}

/** A lane's hold on its checkpoint. Every write goes through one of its transactions. */
export class Claim {
  private riders: string[] = [];

  private constructor(
    readonly server: TargetServer,
    readonly lane: string,
    private readonly held: { readonly epoch: number; readonly owner: string; batch: number },
  ) {}

  static async take(
    server: TargetServer,
    lane: string,
    { owner, heldEpoch }: Claimant,
  ): Promise<{ claim: Claim; checkpoint: Checkpoint }> {
    const { session, database } = server;
    await createOwnTables(server);
    const name = quoteText(lane);
    const [row] = await session.select(
      `SET ${server.watched}; BEGIN;
       INSERT INTO ${CHECKPOINTS} VALUES (${name}, ${CHECKPOINT_FORMAT}, 0, '', 0, '') ON DUPLICATE KEY UPDATE lane = lane;
       SELECT * FROM ${CHECKPOINTS} WHERE lane = ${name} FOR UPDATE`,
    );
    try {
      refuseNewerFormat(row!.format!, `${database}.${CHECKPOINTS}`);
      if (heldEpoch !== undefined && row!.owner !== owner && Number(row!.epoch) > heldEpoch)
        throw fenced(lane);
    } catch (error) {
      await session.run(`ROLLBACK; SET ${RESTING}`);
      throw error;
    }
    const epoch = Math.max(Number(row!.epoch) + 1, (heldEpoch ?? 0) + 1, epochFloor());
    const position = row!.position!;
    const batch = Number(row!.batch);
    const results = await session.run(
      `UPDATE ${CHECKPOINTS} SET epoch = ${epoch}, owner = ${quoteText(owner)} WHERE lane = ${name};
       DELETE FROM ${PARTS} WHERE lane = ${name} AND ${batch} = 0;
       SELECT name, value FROM ${PARTS} WHERE lane = ${name}; COMMIT; SET ${RESTING}`,
    );
    const parts = new Map(results[2]!.rows.map((part) => [part.name!, part.value!]));
    return {
      claim: new Claim(server, lane, { epoch, owner, batch }),
      checkpoint: { epoch, position, parts },
    };
  }

  addToNextCheckpoint(statement: string): void {
    this.riders.push(statement);
  }

  /** Starts a transaction that fails unless the claim holds. With `update`, it moves the checkpoint. */
  opening(update?: CheckpointUpdate): Script {
    const lane = quoteText(this.lane);
    const change = update ? `batch=batch+1,position=${quoteText(update.position)}` : "batch=batch";
    const statements = [
      `BEGIN;UPDATE ${CHECKPOINTS} SET ${change} WHERE ${this.condition()}`,
      `${guard("ROW_COUNT()=1")},${this.server.watched}`,
      ...(update ? this.riders : []),
      ...[...(update?.parts ?? [])].map(([name, value]) =>
        value === undefined
          ? `DELETE FROM ${PARTS} WHERE lane=${lane} AND name=${quoteText(name)}`
          : `REPLACE INTO ${PARTS} VALUES (${lane},${quoteText(name)},${quoteText(value)})`,
      ),
    ];
    try {
      return this.script(statements);
    } catch (error) {
      if (!hasCode(error, "bad-row")) throw error;
      const message = `the checkpoint can't be saved: ${error.message}`;
      throw new RowbridgeError("misconfigured", message, { remedy: error.remedy });
    }
  }

  closing(): Script {
    return this.script([`COMMIT;SET ${RESTING}`]);
  }

  /** Notes that a transaction which moved the checkpoint was committed. */
  advance(): void {
    this.held.batch++;
    this.riders = [];
  }

  script(statements: readonly string[]): Script {
    const script = new Script(this.server.maxPacket);
    for (const statement of statements) script.statement(() => script.text(statement));
    return script;
  }

  async send(scripts: readonly Script[]): Promise<Result[]> {
    const results: Result[][] = [];
    for (const command of Script.commands(scripts)) results.push(await this.server.session.run(command));
    return results.flat();
  }

  /** Runs the statements in one fenced transaction, and gives their results. */
  async transact(statements: readonly string[]): Promise<Result[]> {
    try {
      return (await this.send([this.opening(), this.script(statements), this.closing()])).slice(3, -2);
    } catch (error) {
      throw await this.abandon(error);
    }
  }

  /** Rolls back after `error`, and gives the error in the lane's terms. */
  async abandon(error: unknown): Promise<unknown> {
    const { session } = this.server;
    // A lost connection has rolled back by itself, and the first error says more than a second would.
    await session.run(`ROLLBACK; SET ${RESTING}, ${STRICT}`).catch(() => session.close());
    if (serverReport(error)?.errno !== GUARD_FAILED) return inLaneTerms(error);
    return this.confirm().then(
      () => new RowbridgeError("unavailable", "a table in the target was altered, or another lane joined it"),
      (cause: unknown) => cause,
    );
  }

  async confirm(): Promise<void> {
    const [row] = await this.server.session
      .select(
        `SELECT epoch, owner, ${this.condition()} AS held FROM ${CHECKPOINTS} WHERE lane=${quoteText(this.lane)}`,
      )
      .catch((error: unknown) => Promise.reject(inLaneTerms(error) as Error));
    if (row?.held === "1") return;
    if (Number(row?.epoch) > this.held.epoch) throw fenced(this.lane);
    const place = `${this.server.database}.${CHECKPOINTS}`;
    throw new RowbridgeError(
      "unavailable",
      `the checkpoint in ${place} is gone, or is not the one last saved`,
    );
  }

  private condition(): string {
    const { epoch, owner, batch } = this.held;
    return `lane=${quoteText(this.lane)} AND epoch=${epoch} AND owner=${quoteText(owner)} AND batch=${batch}`;
  }
}

/** Binding again makes what has vanished, or says why it can't. */
export function inLaneTerms(error: unknown): unknown {
  const redefined = REDEFINED.has(serverReport(error)?.errno ?? 0);
  return redefined ? new RowbridgeError("unavailable", messageOf(error)) : error;
}

function fenced(lane: string): RowbridgeError {
  return new RowbridgeError("fenced", `a newer owner has claimed the lane ${lane}`);
}

/** Creates only what is missing, so that an account needs CREATE only once. */
async function createOwnTables(server: TargetServer): Promise<void> {
  const { session, database } = server;
  const name = quoteName(database);
  const present = await server.tableNames([...OWN_TABLES.keys()]);
  await session.run(`USE ${name}`).catch((error: unknown) => {
    if (serverReport(error)?.errno !== 1049) throw error;
    return session.run(`CREATE DATABASE IF NOT EXISTS ${name} CHARACTER SET utf8mb4; USE ${name}`);
  });
  for (const [table, statement] of OWN_TABLES) if (!present.has(table)) await session.run(statement);
}
