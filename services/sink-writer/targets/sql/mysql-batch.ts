import { setTimeout as sleep } from "node:timers/promises";
import { hasCode, RowbridgeError } from "../../../../lib/errors.js";
import type { CheckpointUpdate } from "../../lane/checkpoint.js";
import type { TargetContext } from "../../lane/connector.js";
import type { PreparedBatch, Rejection, Write } from "../../lane/target.js";
import { serverReport } from "../../mysql/server-error.js";
import { displayName } from "../../rows/schema.js";
import { readValue } from "../../rows/value.js";
import { nullError } from "./column-fit.js";
import type { Claim } from "./mysql-claim.js";
import { Script } from "./mysql-script.js";
import { LENIENT, STRICT } from "./mysql-server.js";
import type { MysqlBinding } from "./mysql-statements.js";
import type { TableWatch } from "./mysql-table-watch.js";
import { planSteps } from "./steps.js";

const BYTES_PER_WRITE = 192;
/** Well within the server's idle timeout. */
const KEEP_ALIVE_MS = 500;
const DUPLICATE = new Set([1022, 1062, 1169, 1586, 1859]);
const DATA_ERRORS = new Set([
  ...DUPLICATE,
  ...[1048, 1138, 1263], // a missing value
  ...[1118, 1264, 1265, 1301, 1365, 1406, 1690], // too long or out of range
  ...[1292, 1366, 1367, 1411, 1416, 1525, 3037, 3643, 6136, 6137, 6138], // not of the column's type
  ...[1267, 1270, 1271, 1300, 1977, 3854, 3988], // not in its character set
  ...[3140, 3141, 3144, 3146, 3156, 3157, 3751, 3752, 3903, 3904, 3907], // JSON and functional indexes
  ...[1451, 1452, 1761, 1762, 1526, 1644, 3819, 4025], // constraints, partitions and triggers
]);

/** Whether the values are at fault, so that other rows may still succeed. */
export function isDataError(error: unknown): boolean {
  return hasCode(error, "bad-row") || DATA_ERRORS.has(serverReport(error)?.errno ?? 0);
}

export class MysqlBatch implements PreparedBatch {
  /** Absent if some row is already known to be at fault. */
  private script: Script | undefined;
  private readonly unnumbered: readonly Write<MysqlBinding>[];
  private readonly watches = new Set<TableWatch>();

  constructor(
    private readonly claim: Claim,
    private readonly writes: readonly Write<MysqlBinding>[],
    private readonly drawIds: TargetContext["drawIds"],
  ) {
    this.unnumbered = writes.filter(({ binding, after }) => binding.plan.numbered && after);
    if (this.unnumbered.length === 0) this.encodeAll();
  }

  async commit(
    update: CheckpointUpdate,
    reject: (rows: readonly Rejection[]) => Promise<void>,
  ): Promise<void> {
    if (this.unnumbered.length > 0) await this.number();
    const { claim, script } = this;
    if (script) {
      try {
        // They come last, when the writes hold the tables against any ALTER.
        const looks = [...this.watches].filter((watch) => watch.isDue).map((watch) => watch.look());
        await claim.send([claim.opening(update), script, claim.script(looks), claim.closing()]);
        return claim.advance();
      } catch (error) {
        const outcome = await claim.abandon(error);
        if (!isDataError(outcome)) throw outcome;
      }
    }
    try {
      await claim.send([claim.opening(update)]);
      const rejections: Rejection[] = [];
      await this.writePiecewise(this.writes, rejections);
      await claim.send([claim.script([...this.watches].map((watch) => watch.look()))]);
      if (rejections.length > 0) await this.keepingAlive(reject(rejections));
      await claim.send([claim.closing()]);
      claim.advance();
    } catch (error) {
      throw await claim.abandon(error);
    }
  }

  /** Only the server knows which rows are new, so each gets an ID, and an update leaves its own unused. */
  private async number(): Promise<void> {
    const sequenceOf = ({ binding }: Write): string => binding.route.rule.table!.sequence!.name;
    for (const sequence of new Set(this.unnumbered.map(sequenceOf))) {
      const own = this.unnumbered.filter((write) => sequenceOf(write) === sequence);
      const ids = await this.drawIds!(sequence, own.length);
      own.forEach(({ binding, after }, place) => binding.statements.row.numbers.set(after!, ids[place]!));
    }
    this.encodeAll();
  }

  private encodeAll(): void {
    try {
      this.script = this.encode(this.writes);
    } catch (error) {
      if (!isDataError(error)) throw error;
    }
  }

  private encode(writes: readonly Write<MysqlBinding>[]): Script {
    const script = new Script(this.claim.server.maxPacket, 1024 + writes.length * BYTES_PER_WRITE);
    for (const step of planSteps(writes)) {
      this.watches.add(step.binding.watch);
      step.binding.statements.write(script, step);
    }
    return script;
  }

  /**
   * Halves the changes until each one at fault stands alone. A change is left out whole, and a
   * conflict that only compaction caused goes away, since the halves keep the source's order.
   */
  private async writePiecewise(
    writes: readonly Write<MysqlBinding>[],
    rejections: Rejection[],
  ): Promise<void> {
    const { claim } = this;
    try {
      const script = this.encode(writes);
      const blanks = writes.length === 1 ? blankEnums(writes[0]!) : 0;
      const opening = claim.script([`SAVEPOINT piece;SET ${blanks > 0 ? LENIENT : STRICT}`]);
      const results = await claim.send([opening, script, claim.script([`SET ${STRICT}`])]);
      // Each blank gives one warning, so any further warning is a value that was cut to fit.
      if (blanks > 0 && results.slice(2, -1).some(({ warnings }) => warnings > blanks)) {
        await claim.server.session.run("ROLLBACK TO piece");
        const message = `a value does not fit ${displayName(writes[0]!.binding.plan.table)}`;
        throw new RowbridgeError("bad-row", message, { remedy: "Widen the column." });
      }
    } catch (error) {
      if (!isDataError(error) || writes.length === 0) throw error;
      if (serverReport(error))
        await claim.server.session.run(`ROLLBACK TO piece;SET foreign_key_checks=0,${STRICT}`);
      if (writes.length === 1) return void rejections.push(rejection(writes[0]!, error));
      await this.writePiecewise(writes.slice(0, writes.length >> 1), rejections);
      await this.writePiecewise(writes.slice(writes.length >> 1), rejections);
    }
  }

  /** Parking may take longer than the server lets a transaction be silent. */
  private async keepingAlive(work: Promise<void>): Promise<void> {
    const done = work.then(() => true);
    while (!(await Promise.race([done, sleep(KEEP_ALIVE_MS, false, { ref: false })]))) {
      await this.claim.server.session.run("DO 0");
    }
  }
}

/** How many ENUM columns hold the empty value that a lenient source stores for a wrong label. Strict mode refuses it. */
function blankEnums({ binding, after }: Write<MysqlBinding>): number {
  const blanks = binding.plan.columns.filter(({ from, to }) => {
    if (!after || from.origin === undefined || from.type.kind !== "enum" || to.type.kind !== "enum")
      return false;
    return !to.type.labels.includes("") && readValue(after, from.origin) === "";
  });
  return blanks.length;
}

function rejection(write: Write<MysqlBinding>, error: unknown): Rejection {
  if (hasCode(error, "bad-row")) return { write, message: error.message, remedy: error.remedy };
  const { errno, text } = serverReport(error)!;
  const { table, columns, numbered } = write.binding.plan;
  const cause = `${text.replace(/ at row \d+$/, "")} (error ${errno})`;
  if (DUPLICATE.has(errno)) {
    const index = /for key '(?:[^']*\.)?([^']*)'$/.exec(text)?.[1];
    const parts = table.indexes.find(({ name }) => name === index)?.parts ?? [];
    const names = parts.map(({ name }) => `"${name ?? "an expression"}"`).join(", ") || "unique key";
    const message = `another row of ${displayName(table)} has the same ${names}: ${cause}`;
    const remedy = parts.some(({ name }) => numbered && name === numbered.name)
      ? "Raise the sequence's `start` above the table's highest ID."
      : "Remove that row, or drop the unique key.";
    return { write, message, remedy };
  }
  const named = /(?:column|field) (?:`.*`\.)?['`](?:[^']*\.)?([^'`]+)['`]/i.exec(text)?.[1];
  const column = columns.find(({ to }) => to.name === named)?.to;
  if (!column) return { write, message: `${displayName(table)} refuses the row: ${cause}` };
  if (errno === 1048) return rejection(write, nullError(displayName(table), column));
  const message = `column "${column.name}" does not fit ${displayName(table)}.${column.name}: ${cause}`;
  return { write, message, remedy: "Widen the column." };
}
