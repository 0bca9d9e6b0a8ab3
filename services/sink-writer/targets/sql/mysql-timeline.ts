import { RECORD_FIELDS, trailOf } from "../../audit/record.js";
import type { StoredRecord, TimelineQuery } from "../../audit/timeline.js";
import { quoteName, quoteTable, quoteText } from "../../mysql/quoting.js";
import { tableNameOf, type LanePlace } from "./mysql-survey.js";

/** One SELECT for each row id and index, since an OR would sort a whole timeline for every page of it. */
export async function readTimeline(place: LanePlace, query: TimelineQuery): Promise<StoredRecord[]> {
  const { server } = place;
  const { rowIds, source, after, limit } = query;
  const name = tableNameOf({ ...query, source: trailOf(query.scope.table) }, place);
  if ((await server.tableNames([name])).size === 0) return [];
  const table = quoteTable({ database: server.database, name });
  const ofSource = source === undefined ? "" : ` AND \`source\`=${quoteText(source)}`;
  const firsts = ["row_id", "old_row_id"].flatMap((column) =>
    rowIds.map(
      (id) =>
        `(SELECT id,\`position\` FROM ${table} WHERE ${column}=${quoteText(id)} AND \`position\`>${quoteText(after)}${ofSource}
          ORDER BY \`position\` LIMIT ${limit})`,
    ),
  );
  const found = await server.session.select(`${firsts.join(" UNION ")} ORDER BY \`position\` LIMIT ${limit}`);
  if (found.length === 0) return [];
  const ids = found.map(({ id }) => quoteText(id!));
  const rows = await server.session.select(
    `SELECT ${RECORD_FIELDS.map(quoteName).join()} FROM ${table} WHERE id IN (${ids.join()})`,
  );
  return rows.map((row) => ({
    ...(row as StoredRecord),
    time: row.time && `${row.time.replace(" ", "T")}Z`,
  }));
}
