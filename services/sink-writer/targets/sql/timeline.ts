import { RECORD_FIELDS, trailOf } from "../../audit/record.js";
import type { StoredRecord, TimelineQuery } from "../../audit/timeline.js";
import { tableNameOf, type LanePlace } from "./survey.js";

/** One SELECT for each row id and index, since an OR would sort a whole timeline for every page of it. */
export async function readTimeline(place: LanePlace, query: TimelineQuery): Promise<StoredRecord[]> {
  const { dialect } = place;
  const { syntax } = dialect;
  const { rowIds, source, after, limit } = query;
  const name = tableNameOf({ ...query, source: trailOf(query.scope.table) }, place);
  if ((await dialect.present([name])).size === 0) return [];
  const table = syntax.table(name);
  const order = syntax.name("position");
  const earliest = (from: string): string => syntax.first(limit, { list: `id,${order}`, from, order });
  const ofSource = source === undefined ? "" : ` AND ${syntax.name("source")}=${syntax.text(source)}`;
  const firsts = ["row_id", "old_row_id"].flatMap((column) =>
    rowIds.map((id) => {
      const where = `${column}=${syntax.text(id)} AND ${order}>${syntax.text(after)}${ofSource}`;
      return `SELECT * FROM (${earliest(`${table} WHERE ${where}`)}) AS one`;
    }),
  );
  const found = await dialect.run([earliest(`(${firsts.join(" UNION ")}) AS together`)]);
  if (found.length === 0) return [];
  const ids = found.map(({ id }) => syntax.text(id!));
  const list = RECORD_FIELDS.map((field) => {
    const column = syntax.name(field);
    return field === "time" ? `${syntax.timeText(column)} AS ${column}` : column;
  });
  const rows = await dialect.run([`SELECT ${list.join()} FROM ${table} WHERE id IN (${ids.join()})`]);
  return rows.map((row) => ({
    ...(row as StoredRecord),
    time: row.time && `${row.time.replace(" ", "T")}Z`,
  }));
}
