import type { ParkedRow } from "../../lib/gen/rowbridge/config/v1/config.js";
import { deadline, pages } from "../api-client.js";
import type { ClientInvocation } from "../program.js";

export async function parked({
  args: [id],
  flags,
  api,
  output,
}: ClientInvocation<{ purge?: boolean }>): Promise<void> {
  const { config } = api;
  const parent = api.name("pipelines", id);
  if (flags.purge) {
    const { purgeCount } = await config.purgeParkedRows({ parent }, deadline());
    return output.result(
      { pipeline: id, purged: purgeCount },
      `pipeline ${id}: parked rows deleted: ${purgeCount}`,
    );
  }
  const rows: ParkedRow[] = [];
  for await (const page of pages((pageToken) =>
    config.listParkedRows({ parent, pageSize: 1000, pageToken }, deadline()),
  )) {
    rows.push(...page.parkedRows);
  }
  const lines = rows.map(
    ({ operation, table, key, rule, cause }) => `${operation} ${table} ${key} (${rule}): ${cause}`,
  );
  output.result({ pipeline: id, parked_rows: rows }, lines.join("\n") || `pipeline ${id} has no parked rows`);
}
