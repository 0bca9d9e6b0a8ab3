import { messageOf, RowbridgeError } from "../../../../../lib/errors.js";
import type { Write } from "../../../lane/target.js";
import type { SqlBinding } from "../dialect.js";
import { valueRefusal } from "../refusals.js";
import { BulkScript } from "./script.js";
import { BulkStatements } from "./statements.js";

export interface Trial {
  /** Runs the script inside the transaction, and undoes it after a fault in the data. */
  readonly run: (script: BulkScript) => Promise<void>;
  /** Whether the server could not read a value. It does not say which. */
  readonly isUnreadable: (error: unknown) => boolean;
}

/** Runs the script. Where it is that of one write, and a value of it is unreadable, finds the column. */
export async function attemptNamingColumn(
  script: BulkScript,
  [write, ...rest]: readonly Write<SqlBinding<BulkScript>>[],
  { run, isUnreadable }: Trial,
): Promise<void> {
  try {
    await run(script);
  } catch (error) {
    const statements = write?.binding.statements;
    if (!write?.after || rest.length > 0 || !isUnreadable(error) || !(statements instanceof BulkStatements))
      throw error;
    const { plan } = write.binding;
    for (const column of plan.columns) {
      const probe = new BulkScript();
      statements.probe(probe, column, write.after);
      await run(probe).catch((cause: unknown) => {
        if (!isUnreadable(cause)) throw cause;
        const { message, remedy } = valueRefusal(plan, column.to, messageOf(cause));
        throw new RowbridgeError("bad-row", message, { remedy });
      });
    }
    throw error;
  }
}
