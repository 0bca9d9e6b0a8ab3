import { isName, refusal, type Token } from "./sql-tree.js";

const words = (text: string): Set<string> => new Set(text.trim().split(/\s+/));

/** These need no parentheses. */
const CHANGING_WORDS = words(`CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP LOCALTIME LOCALTIMESTAMP
  UTC_DATE UTC_TIME UTC_TIMESTAMP CURRENT_USER CURRENT_ROLE`);
const CHANGING_FUNCTIONS =
  words(`NOW SYSDATE CURDATE CURTIME RAND RANDOM_BYTES UUID UUID_SHORT UUID_V4 UUID_V7
  SYS_GUID USER SESSION_USER SYSTEM_USER CONNECTION_ID LAST_INSERT_ID FOUND_ROWS ROW_COUNT ROWNUM NEXTVAL LASTVAL
  SETVAL LOAD_FILE SLEEP BENCHMARK GET_LOCK RELEASE_LOCK RELEASE_ALL_LOCKS IS_FREE_LOCK IS_USED_LOCK
  MASTER_POS_WAIT SOURCE_POS_WAIT MASTER_GTID_WAIT WAIT_FOR_EXECUTED_GTID_SET AGAINST`);
const NOT_READING = [
  "INTO",
  "PROCEDURE",
  "FOR UPDATE",
  "FOR SHARE",
  "LOCK IN",
  "VALUE FOR",
  "FOR SYSTEM_TIME",
];

/** Gives the tokens of one SELECT that only reads, and whose result depends on nothing but its tables' rows. */
export function guarded(all: readonly Token[]): readonly Token[] {
  const tokens = all.at(-1)?.key === ";" ? all.slice(0, -1) : all;
  const first = tokens.find(({ key }) => key !== "(")?.key;
  if (first !== "SELECT" && first !== "WITH") throw refusal("expected a SELECT");
  for (const [at, token] of tokens.entries()) {
    const { key, text } = token;
    const next = tokens[at + 1]?.key;
    const isCall = next === "(";
    if (key === ";") throw refusal("expected one statement");
    if (key === "?") throw refusal('write it with no "?", since Rowbridge adds the keys itself');
    if (key === "TABLE") throw refusal("write SELECT * FROM in place of TABLE");
    if (key === "@") throw refusal("a variable has no log; write its value");
    const clause = NOT_READING.find((phrase) => phrase === key || phrase === `${key} ${next}`);
    if (clause) throw refusal(`it may only read present rows, with no locks; remove ${clause}`);
    const isNow = key === "UNIX_TIMESTAMP" && isCall && tokens[at + 2]?.key === ")";
    if (isNow || CHANGING_WORDS.has(key) || (isCall && CHANGING_FUNCTIONS.has(key))) {
      throw refusal(
        `${key} can change while the rows that it reads do not, so the target would go stale; select the columns, and apply it where the target is read`,
      );
    }
    if (isCall && isName(token) && tokens[at - 1]?.key === ".") throw storedFunction(text);
  }
  return tokens;
}

function storedFunction(name: string): Error {
  return refusal(
    `${name}() is not a built-in function, and the log can't show what a stored one reads; write its body into the query`,
  );
}
