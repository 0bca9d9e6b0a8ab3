// A plugin that adds a target: `sqlite:///NAME` keeps each row as a JSON document in NAME.db.
// rowbridge run shop.yaml --plugin sqlite.js
// @ts-check
import { join } from "node:path";
import Database from "libsql";
import {
  AbsentValue,
  ByteWriter,
  CHECKPOINT_FORMAT,
  definePlugin,
  displayName,
  epochFloor,
  hasCode,
  invalidField,
  jsonRowEncoder,
  optionsOf,
  RowbridgeError,
} from "rowbridge/plugin";

/** @import { Binding, Claimant, Destination, Rejection, Route, RouteRevision, Row, Target, Write } from "rowbridge/plugin" */
/** @typedef {Binding & { key(row: Row): string, document(row: Row): string }} Collection */
/** @typedef {{ format: number, epoch: number, owner: string, batch: number, position: string }} Head */

const TABLES = `
  PRAGMA busy_timeout = 2000;
  PRAGMA journal_mode = WAL;
  CREATE TABLE IF NOT EXISTS documents (collection, key, document, lane, generation, PRIMARY KEY (collection, key));
  CREATE TABLE IF NOT EXISTS checkpoints (lane PRIMARY KEY, format, epoch, owner, batch, position);
  CREATE TABLE IF NOT EXISTS checkpoint_parts (lane, name, text, PRIMARY KEY (lane, name));`;
const SWEEP_PAGE = 5000;

export default definePlugin({
  name: "sqlite",
  connectors: {
    sqlite: {
      async openTarget({ lane, target }) {
        // A URL may come from anyone with a token for the API, so the operator chooses the folder.
        if (!/^[\w-]+$/.test(target.path))
          throw invalidField("target.connection", "expected sqlite:///NAME, with no folder");
        return new SqliteTarget(join(process.env.SQLITE_FOLDER ?? ".", `${target.path}.db`), lane);
      },
    },
  },
});

/** @implements {Target<Collection>} */
class SqliteTarget {
  /** @type {Database.Database | undefined} */
  db;
  /** @type {Map<string, Database.Statement>} */
  statements = new Map();
  isClosed = false;
  /** The checkpoint as this owner last left it. */
  held = { epoch: 0, batch: 0 };

  /** @param {string} file @param {string} lane */
  constructor(file, lane) {
    this.file = file;
    this.lane = lane;
  }

  /** @param {readonly Route[]} routes */
  async check(routes) {
    return routes.flatMap(faultsOf);
  }

  /** @param {Claimant} claimant */
  async claim({ owner, heldEpoch }) {
    const { lane } = this;
    return this.transaction(() => {
      const old = this.head() ?? { format: CHECKPOINT_FORMAT, epoch: 0, owner, batch: 0, position: '""' };
      if (old.format > CHECKPOINT_FORMAT)
        throw new RowbridgeError("misconfigured", `the checkpoint has the newer format ${old.format}`);
      if (heldEpoch !== undefined && old.epoch > heldEpoch && old.owner !== owner) throw fenced();
      const epoch = Math.max(old.epoch + 1, epochFloor());
      const values = [lane, CHECKPOINT_FORMAT, epoch, owner, old.batch, old.position];
      this.sql("REPLACE INTO checkpoints VALUES (?, ?, ?, ?, ?, ?)").run(values);
      this.held = { epoch, batch: old.batch };
      const parts = /** @type {{ name: string, text: string }[]} */ (
        this.sql("SELECT name, text FROM checkpoint_parts WHERE lane = ?").all([lane])
      );
      return {
        epoch,
        position: JSON.parse(old.position),
        parts: new Map(parts.map(({ name, text }) => [name, JSON.parse(text)])),
      };
    });
  }

  /** @param {readonly RouteRevision[]} revisions */
  async bind(revisions) {
    const any = this.sql("SELECT 1 FROM documents WHERE collection = ? AND lane = ? LIMIT 1");
    return revisions.map(({ route, previous }) => {
      const [fault] = faultsOf(route);
      if (fault) throw invalidField(fault.field, fault.message);
      const destination = optionsOf(route.rule.options).get("collection") ?? displayName(route.source);
      return {
        route,
        destination,
        holdsRows: !route.appends,
        sweepable: true,
        empty: any.all([destination, this.lane]).length === 0,
        // Documents that were written before a schema change have the old columns.
        stale: previous !== undefined && !route.appends,
        key: jsonOf(route.key.map((place) => route.columns[place])),
        document: jsonOf(route.columns),
      };
    });
  }

  /** @param {readonly Write<Collection>[]} writes @returns {ReturnType<Target["prepare"]>} */
  prepare(writes) {
    /** @type {{ destination: Destination, key: string, document?: string }[]} */
    const steps = [];
    /** @type {Rejection[]} */
    const rejections = [];
    for (const write of writes) {
      const { binding, destination, before, after } = write;
      try {
        const put = after && { destination, key: binding.key(after), document: binding.document(after) };
        const oldKey = before && keyBefore(binding, before);
        if (oldKey && oldKey !== put?.key) steps.push({ destination, key: oldKey });
        if (put) steps.push(put);
      } catch (error) {
        if (!hasCode(error, "bad-row")) throw error;
        rejections.push({ write, message: error.message });
      }
    }
    return {
      commit: async ({ position, parts }, reject) => {
        if (rejections.length > 0) await reject(rejections);
        const { lane } = this;
        // The rows and the checkpoint are one transaction, so each change takes effect once.
        this.transaction(() => {
          this.requireClaim();
          for (const {
            destination: { name, generation },
            key,
            document,
          } of steps) {
            if (!document)
              this.sql("DELETE FROM documents WHERE collection = ? AND key = ?").run([name, key]);
            else
              this.sql("REPLACE INTO documents VALUES (?, ?, ?, ?, ?)").run([
                name,
                key,
                document,
                lane,
                generation,
              ]);
          }
          // The driver cuts text at a NUL, which JSON escapes.
          for (const [name, text] of parts) {
            if (text === undefined)
              this.sql("DELETE FROM checkpoint_parts WHERE lane = ? AND name = ?").run([lane, name]);
            else
              this.sql("REPLACE INTO checkpoint_parts VALUES (?, ?, ?)").run([
                lane,
                name,
                JSON.stringify(text),
              ]);
          }
          this.sql("UPDATE checkpoints SET position = ?, batch = batch + 1 WHERE lane = ?").run([
            JSON.stringify(position),
            lane,
          ]);
        });
        this.held.batch++;
      },
    };
  }

  /** @param {Destination} destination */
  async sweep({ name, generation }) {
    const old = "SELECT rowid FROM documents WHERE collection = ? AND lane = ? AND generation <> ? LIMIT ?";
    const { changes } = this.transaction(() => {
      this.requireClaim();
      return this.sql(`DELETE FROM documents WHERE rowid IN (${old})`).run([
        name,
        this.lane,
        generation,
        SWEEP_PAGE,
      ]);
    });
    return changes === SWEEP_PAGE ? "more" : undefined;
  }

  async confirm() {
    this.requireClaim();
  }

  close() {
    this.isClosed = true;
    this.db?.close();
    this.db = undefined;
  }

  requireClaim() {
    const head = this.head();
    if (head && head.epoch > this.held.epoch) throw fenced();
    if (head?.epoch !== this.held.epoch || head.batch !== this.held.batch)
      throw new RowbridgeError("unavailable", "the checkpoint has vanished or gone back");
  }

  head() {
    const [head] = this.sql("SELECT * FROM checkpoints WHERE lane = ?").all([this.lane]);
    return /** @type {Head | undefined} */ (head);
  }

  /** @template T @param {() => T} work @returns {T} */
  transaction(work) {
    try {
      return this.open().transaction(work).immediate();
    } catch (error) {
      // The lane waits out what is `unavailable`, and stops on anything else.
      if (!String(Object(error).code).startsWith("SQLITE_BUSY")) throw error;
      throw new RowbridgeError("unavailable", `${this.file} is locked`);
    }
  }

  /** @param {string} text */
  sql(text) {
    const db = this.open();
    const statement = this.statements.get(text) ?? db.prepare(text);
    this.statements.set(text, statement);
    return statement;
  }

  /** Not before it is needed, since a check must write nothing. */
  open() {
    if (this.isClosed) throw new RowbridgeError("unavailable", `${this.file} is closed`);
    if (!this.db) (this.db = new Database(this.file)).exec(TABLES);
    return this.db;
  }
}

/** @param {Route} route */
function faultsOf({ field, key, rule }) {
  const unknown = rule.options.filter(({ name }) => name !== "collection");
  return [
    ...(key.length === 0 ? [{ field: `${field}.key`, message: "a document needs a key" }] : []),
    ...unknown.map(({ name }) => ({ field: `${field}.options`, message: `unknown option "${name}"` })),
  ];
}

/** @param {Route["columns"]} columns */
function jsonOf(columns) {
  const [encode, out] = [jsonRowEncoder(columns), new ByteWriter()];
  return (/** @type {Row} */ row) => {
    out.length = 0;
    encode(row, out);
    return out.view().toString();
  };
}

/**
 * An old row that has no key was parked and never written, so nothing is to be deleted.
 * One whose message left its key out may well have been written.
 * @param {Collection} binding @param {Row} row
 */
function keyBefore(binding, row) {
  try {
    return binding.key(row);
  } catch (error) {
    if (hasCode(error, "bad-row") && !(error instanceof AbsentValue)) return undefined;
    throw error;
  }
}

function fenced() {
  return new RowbridgeError("fenced", "a newer owner holds the lane");
}
