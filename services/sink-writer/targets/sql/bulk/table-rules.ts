import { RowbridgeError, type Finding } from "../../../../../lib/errors.js";
import type { Endpoint } from "../../../../../lib/connection-url.js";
import { displayName, type Column, type Index } from "../../../rows/schema.js";
import { named, type Rename } from "../renames.js";
import type { TargetTable, WritePlan } from "../write-plan.js";

/** An index as the catalog has it. */
export interface StoredIndex extends Index {
  /** Where that is not the name that the shapes know it by. */
  readonly storedName?: string;
  readonly isConstraint?: boolean;
}

/** The URL's path is `database` or `database/schema`. */
export function splitPath({ path }: Endpoint, defaultSchema: string): { database: string; schema: string } {
  const [database = "", schema, ...rest] = path.split("/");
  if (database === "" || rest.length > 0 || /\p{Cc}/u.test(path)) {
    throw new RowbridgeError(
      "invalid-input",
      "the URL of this target must end in /database or /database/schema",
    );
  }
  return { database, schema: schema || defaultSchema };
}

/** The column that `modified` is a new definition of. */
export function formerColumn(table: TargetTable, renames: readonly Rename[], modified: Column): Column {
  return named(table.columns, renames.find(({ to }) => to === modified.name)?.from ?? modified.name)!;
}

/** What keeps a set of rows from being written to the table. */
export function bulkFindings({ route, table, columns, key }: WritePlan): Finding[] {
  const field = `${route.field}.columns`;
  const name = displayName(table);
  return columns.flatMap((column): Finding[] => {
    const { from, to } = column;
    const twin = columns.find((other) => other.to === to)!;
    if (twin !== column) {
      return [
        {
          field,
          message: `"${twin.from.name}" and "${from.name}" differ only in case; give one another name in "columns"`,
        },
      ];
    }
    if (!table.immutable?.includes(to.name) || key.includes(column) || key.length === 0) return [];
    const message = `no UPDATE can change the identity column ${name}.${to.name}, which is not the rule's key; leave it out with "exclude", or make it a plain column`;
    return [{ field, message }];
  });
}

export function checkedKeysWarning({ route, table }: WritePlan, fix: string): Finding {
  const message = `the foreign keys of ${displayName(table)} are checked, and a snapshot's rows come in any order, so some may be rejected; ${fix}`;
  return { field: `${route.field}.table`, message, warning: true };
}
