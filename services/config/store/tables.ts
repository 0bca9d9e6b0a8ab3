import type { Generated } from "kysely";

/**
 * Columns hold only ASCII names, JSON and integers. JSON escapes NUL, where libsql would cut the
 * text, and libsql aborts the process on a boolean parameter. A `body` is a message in protobuf's
 * JSON form.
 */
export interface Tables {
  store_format: { version: number };
  /** One random row, which tells this store from another. */
  store_identity: { id: string };
  namespaces: {
    name: string;
    /** New with each change to anything in the namespace. */
    version: string;
    body: string;
  };
  resources: { name: string; namespace: string; collection: string; owner: string; body: string };
  revisions: { name: string; number: number; namespace: string; size: number; body: string };
  parked_rows: {
    position: Generated<number>;
    pipeline: string;
    /** The SHA-256 of the row's id, which may be of any length. */
    id_hash: string;
    size: number;
    body: string;
  };
}
