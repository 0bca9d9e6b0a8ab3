import { readTables } from "../../../postgres/catalog.js";
import { quoteText } from "../../../postgres/quoting.js";
import type { Session } from "../../../postgres/session.js";
import type { Column } from "../../../rows/schema.js";
import { EXACT } from "../bulk/local-shape.js";
import type { StoredIndex } from "../bulk/table-rules.js";
import type { TargetTable } from "../write-plan.js";
import { INDEX_COMMENT } from "./ddl.js";

export interface PostgresTable extends TargetTable {
  /** A unique key is deferrable, which ON CONFLICT can't use. */
  readonly defers?: boolean;
}

interface Traits extends Pick<
  PostgresTable,
  "hasTriggers" | "hasForeignKeys" | "cascades" | "immutable" | "defers"
> {
  readonly ignoringCase: readonly string[];
  readonly indexes: readonly {
    name: string;
    storedName: string;
    comment: string | null;
    isConstraint: boolean;
  }[];
}

const NOT_TABLES: Record<string, string> = { v: "a view", m: "a view", f: "a foreign table" };

/** The triggers and rules of the table `c`. Those of its partitions fire too. */
export const TRIGGERS = `(SELECT count(*) FROM pg_trigger g WHERE NOT g.tgisinternal AND g.tgenabled <> 'D'
    AND g.tgrelid = ANY (c.oid || ARRAY(SELECT relid::oid FROM pg_partition_tree(c.oid))))
  + (SELECT count(*) FROM pg_rewrite r WHERE r.ev_class = c.oid)`;

const TRAITS = `json_build_object(
  'hasTriggers', ${TRIGGERS} > 0,
  'hasForeignKeys', EXISTS (SELECT FROM pg_constraint k WHERE k.contype = 'f' AND c.oid IN (k.conrelid, k.confrelid)),
  'cascades', EXISTS (SELECT FROM pg_constraint k WHERE k.contype = 'f' AND k.confrelid = c.oid
    AND (k.confdeltype IN ('c', 'n', 'd') OR k.confupdtype IN ('c', 'n', 'd'))),
  'defers', EXISTS (SELECT FROM pg_index i WHERE i.indrelid = c.oid AND NOT i.indimmediate),
  'immutable', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attidentity = 'a' AND NOT attisdropped),
  'ignoringCase', ARRAY(SELECT a.attname FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
    LEFT JOIN pg_collation o ON o.oid = a.attcollation
    WHERE a.attrelid = c.oid AND (t.typname = 'citext' OR NOT o.collisdeterministic)),
  'indexes', ARRAY(SELECT json_build_object(
      'name', CASE WHEN i.indisprimary THEN 'PRIMARY' ELSE x.relname END, 'storedName', x.relname,
      'comment', obj_description(x.oid, 'pg_class'),
      'isConstraint', EXISTS (SELECT FROM pg_constraint k WHERE k.conindid = x.oid AND k.contype <> 'f'))
    FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid WHERE i.indrelid = c.oid))`;

export const RELATIONS = "pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace";

/** A condition on `RELATIONS`. */
export function areNamed(schema: string, names: readonly string[]): string {
  return `n.nspname = ${quoteText(schema)} AND c.relname IN (${names.map(quoteText).join()})`;
}

export async function readTargetTables(
  session: Session,
  schema: string,
  names: readonly string[],
): Promise<Map<string, PostgresTable>> {
  if (names.length === 0) return new Map();
  const condition = areNamed(schema, names);
  const rows = await session.select(
    `SELECT c.relname, c.relkind, ${TRAITS} AS traits FROM ${RELATIONS} WHERE ${condition}`,
  );
  const schemas = new Map(
    (await readTables(session, condition)).map((table) => [table.schema.name, table.schema]),
  );
  return new Map(
    rows.map(({ relname, relkind, traits }): [string, PostgresTable] => {
      const name = relname!;
      const { ignoringCase, indexes: stored, ...rest } = JSON.parse(traits!) as Traits;
      const table = schemas.get(name);
      const columns = (table?.columns ?? []).map((column): Column =>
        column.type.kind === "text" && ignoringCase.includes(column.name)
          ? { ...column, type: { ...column.type, collation: "utf8mb4_general_ci" } }
          : column,
      );
      const indexes = (table?.indexes ?? []).map((index): StoredIndex => {
        const { storedName, isConstraint, comment } = stored.find((other) => other.name === index.name) ?? {};
        const given = comment?.startsWith(INDEX_COMMENT) ? comment.slice(INDEX_COMMENT.length) : index.name;
        return { ...index, name: given, storedName, isConstraint };
      });
      const unfitEngine = table ? undefined : (NOT_TABLES[relkind!] ?? "a sequence, an index or a type");
      return [name, { database: schema, name, columns, indexes, encoding: EXACT, unfitEngine, ...rest }];
    }),
  );
}
