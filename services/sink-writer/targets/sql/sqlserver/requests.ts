import type { Statement } from "../bulk/script.js";
import type { Request } from "./connection.js";

export const BEGIN = "BEGIN TRANSACTION";
/** The server takes 2,100, of which two carry the text. */
const MAX_PARAMETERS = 2000;

/**
 * As few requests as hold the statements. A transaction that is one request needs nothing more of its client,
 * so a frozen owner holds no lock. A request with parameters must end as many transactions as it begins.
 */
export function requestsFor(statements: readonly Statement[]): Request[] {
  if (statements.reduce((sum, { parameters }) => sum + parameters.length, 0) <= MAX_PARAMETERS) {
    return [requestOf(statements)];
  }
  const hasRows = ({ parameters }: Statement): boolean => parameters.length > 0;
  const [first, end] = [statements.findIndex(hasRows), statements.findLastIndex(hasRows) + 1];
  const groups: Statement[][] = [statements.slice(0, first), []];
  let count = 0;
  for (const statement of statements.slice(first, end)) {
    count += statement.parameters.length;
    if (count > MAX_PARAMETERS) {
      groups.push([]);
      count = statement.parameters.length;
    }
    groups.at(-1)!.push(statement);
  }
  return [...groups, statements.slice(end)].filter((group) => group.length > 0).map(requestOf);
}

/** Without TRY, the server would go on after most errors. An inner statement has the same text each time, and so keeps its plan. */
function requestOf(statements: readonly Statement[]): Request {
  let count = 0;
  const calls = statements.map(({ text, parameters }) => {
    if (parameters.length === 0) return text;
    const declared = parameters.map((_, place) => `@r${place + 1} nvarchar(max)`);
    const given = parameters.map(() => `@p${++count}`);
    return `EXEC sp_executesql N'${text.replaceAll("'", "''")}', N'${declared.join()}', ${given.join()}`;
  });
  const undo = statements[0]?.text === BEGIN ? "IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION; " : "";
  return {
    text: `BEGIN TRY\n${calls.join(";\n")};\nEND TRY BEGIN CATCH ${undo}THROW; END CATCH`,
    parameters: statements.flatMap(({ parameters }) => parameters),
  };
}
