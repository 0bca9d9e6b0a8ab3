import { expect, test } from "vitest";
import { StatementOutline } from "./statements.js";

const OPENINGS = [
  "",
  "/* update the schema */ ",
  "/* app */ /* insert */",
  "-- Delete what isn't used\n",
  "# with care\r\n",
  "-- drop old rows\n",
  "/* one\n alter */\n",
  "SET STATEMENT max_statement_time = 9 FOR ",
];

test.each(OPENINGS)("a statement is judged by its own verb, after %j", (opening) => {
  const outline = (sql: string) => new StatementOutline(opening + sql);
  for (const sql of [
    "ALTER TABLE t DROP FOREIGN KEY fk",
    "ALTER TABLE t DROP /* old */ FOREIGN KEY fk /* update */",
    "/*!50001ALTER TABLE t */ /*!50001DROP FOREIGN KEY fk */",
    "ALTER TABLE t COMMENT 'it\\'s #1', DROP FOREIGN KEY fk",
  ])
    expect(outline(sql), sql).toMatchObject({ isDdl: true, altersKeys: true, writesRows: false });
  expect(
    outline("ALTER TABLE t ADD FOREIGN KEY (up) REFERENCES p (id) ON DELETE SET /**/ NULL"),
  ).toMatchObject({
    declaresCascade: true,
  });
  for (const sql of [
    "DELETE FROM p",
    "UPDATE p SET note = 'drop table'",
    "/*!40000 REPLACE INTO p SET id = 1 */",
  ])
    expect(outline(sql), sql).toMatchObject({ isDdl: false, writesRows: true });
});
