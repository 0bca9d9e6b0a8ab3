import { quoteTable } from "../../../postgres/quoting.js";
import type { Session } from "../../../postgres/session.js";
import { displayName, type TableName } from "../../../rows/schema.js";
import type { Selection } from "../../../rules/selection.js";
import { LEAVES } from "./present-tables.js";

/** The first oid of what is not the server's own. */
export const USER_TABLES = "c.relkind IN ('r', 'p') AND c.relpersistence <> 't' AND c.oid >= 16384";

/** A table that the rules select. */
export interface Candidate extends TableName {
  readonly oid: number;
  /** Why it can't be published, and what to do about that. */
  readonly obstacle: string | undefined;
}

interface Facts extends TableName {
  readonly oid: number;
  readonly isPartitioned: boolean;
  readonly isOwned: boolean;
  readonly isReadable: boolean;
  readonly isLogged: boolean;
  readonly identity: "d" | "n" | "f" | "i";
  readonly hasPrimaryKey: boolean;
  readonly hasIdentityIndex: boolean;
  /** One whose identity is neither its primary key nor full. */
  readonly oddPartition: string | null;
}

/** The server takes no index that is deferrable as an identity, and logs no generated column. */
const hasIndex = (flag: string): string => `EXISTS (SELECT FROM pg_index i
  WHERE i.indrelid = c.oid AND i.${flag} AND i.indimmediate AND (i.indisvalid OR c.relkind = 'p') AND NOT EXISTS (
    SELECT FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attnum = ANY (i.indkey) AND a.attgenerated <> ''))`;

/** A partition counts only if no table above it is selected, since its rows come under that name. */
export async function readCandidates(session: Session, selection: Selection): Promise<Candidate[]> {
  const listed = await session.select(
    `SELECT c.oid, n.nspname, c.relname,
       (SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid AND c.relispartition) AS parent
     FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE ${USER_TABLES}`,
  );
  const parents = new Map(listed.map(({ oid, parent }) => [oid, parent]));
  const selected = new Set(
    listed
      .filter((row) => selection.has({ database: row.nspname!, name: row.relname! }))
      .map(({ oid }) => oid),
  );
  const isCovered = (oid: string | null | undefined): boolean =>
    !!parents.get(oid) && (selected.has(parents.get(oid)) || isCovered(parents.get(oid)));
  const rows = await session.select(
    `SELECT json_build_object('oid', c.oid::int8, 'database', n.nspname, 'name', c.relname,
       'isPartitioned', c.relkind = 'p', 'isOwned', pg_has_role(c.relowner, 'USAGE'),
       'isReadable', has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
         AND has_table_privilege(c.oid, 'UPDATE, DELETE, TRUNCATE') AND NOT row_security_active(c.oid),
       'isLogged', c.relpersistence = 'p' AND NOT EXISTS (SELECT FROM ${LEAVES} WHERE l.relpersistence <> 'p' OR l.relkind <> 'r'),
       'identity', c.relreplident, 'hasPrimaryKey', ${hasIndex("indisprimary")},
       'hasIdentityIndex', ${hasIndex("indisreplident")},
       'oddPartition', (SELECT min(l.oid::regclass::text) FROM ${LEAVES} WHERE l.relreplident NOT IN ('d', 'f'))) AS facts
     FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
     WHERE c.oid = ANY ('{${[...selected].filter((oid) => !isCovered(oid)).join()}}'::oid[]) ORDER BY n.nspname, c.relname`,
  );
  return rows.map((row) => {
    const facts = JSON.parse(row.facts!) as Facts;
    const obstacle = obstacleOf(facts);
    const { oid, database, name } = facts;
    return { oid, database, name, obstacle: obstacle && `${displayName(facts)} ${obstacle}` };
  });
}

function obstacleOf(facts: Facts): string | undefined {
  const { identity, hasPrimaryKey, oddPartition } = facts;
  const alter = `ALTER TABLE ${quoteTable(facts)}`;
  const danger = "so publishing it would make the application's own UPDATEs and DELETEs fail";
  if (!facts.isLogged)
    return `is unlogged, or has an unlogged or foreign partition, so the log lacks its rows; run ${alter} SET LOGGED`;
  if (facts.isPartitioned) {
    if (!hasPrimaryKey)
      return `is partitioned and has no primary key, and a new partition has no replica identity without one, ${danger}; add a primary key`;
    const odd = oddPartition ?? (identity === "d" || identity === "f" ? undefined : quoteTable(facts));
    if (odd)
      return `must be known by its primary key in every partition; run ALTER TABLE ${odd} REPLICA IDENTITY DEFAULT`;
  } else if (!{ d: hasPrimaryKey, i: facts.hasIdentityIndex, f: true, n: false }[identity]) {
    const fix = hasPrimaryKey
      ? `run ${alter} REPLICA IDENTITY DEFAULT`
      : `add a primary key that is neither deferrable nor generated, or run ${alter} REPLICA IDENTITY FULL`;
    return `has no replica identity, ${danger}; ${fix}`;
  }
  if (!facts.isOwned)
    return "can only be published by its owner; make the account a member of the role that owns it";
  if (!facts.isReadable)
    return "can't be read in full, or locked, by the account; it needs USAGE on the schema, the owner's privileges on the table, and BYPASSRLS if row security is forced";
  return undefined;
}
