import type { ServerFacts } from "../session.js";

export interface Dialect {
  readonly facts: ServerFacts;
  /** The bits of `sql_mode`. */
  readonly sqlMode: bigint;
  /** Gives the text of a hexadecimal literal. Without it, all are UTF-8. */
  readonly decode?: (bytes: Buffer, charset: string) => string;
}

const SQL_MODES = {
  REAL_AS_FLOAT: 1n << 0n,
  ANSI_QUOTES: 1n << 2n,
  ORACLE: 1n << 9n,
  MSSQL: 1n << 10n,
  MAXDB: 1n << 12n,
  NO_BACKSLASH_ESCAPES: 1n << 20n,
  EMPTY_STRING_IS_NULL: 1n << 32n,
};

export function hasMode({ sqlMode }: Dialect, mode: keyof typeof SQL_MODES): boolean {
  return (sqlMode & SQL_MODES[mode]) !== 0n;
}

export interface Token {
  /** A `word` is bare and a `name` is quoted. `broken` is a quote or a comment that never closes. */
  readonly kind: "word" | "name" | "string" | "number" | "hex" | "bits" | "symbol" | "broken" | "end";
  /** Without quotes, prefixes and escapes. */
  readonly text: string;
  /** A word in capitals, or a symbol. Empty for the rest, which can never be keywords. */
  readonly key: string;
  readonly at: number;
}

const SPACE = /[ \t\n\v\f\r]+/y;
// eslint-disable-next-line no-control-regex -- any control character after two dashes starts a comment
const LINE_COMMENT = /(?:#|--(?![^\x00-\x20]))[^\n]*/y;
const VERSION_COMMENT = /\/\*(M?)!(\d{5,6})?/y;
const WORD = /[\w$\u0080-\uffff]+/y;
const NUMBER = /(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?/iy;
const BYTES = /[xX]'([\da-fA-F]*)'|[bB]'([01]*)'|(?:0x([\da-fA-F]+)|0b([01]+))(?![\w$\u0080-\uffff])/y;
const ESCAPES: Record<string, string> = {
  0: "\0",
  b: "\b",
  n: "\n",
  r: "\r",
  t: "\t",
  Z: "\x1a",
  "%": "\\%",
  _: "\\_",
};

/** Splits a statement as the server did, one token at a time, so that a long one is read only as far as needed. */
export class Lexer {
  private at = 0;
  private inVersionComment = false;
  private nameEnd = -1;
  private qualifierEnd = -1;

  constructor(
    private readonly sql: string,
    private readonly dialect: Dialect,
  ) {}

  /** Where the last token ended. */
  get position(): number {
    return this.at;
  }

  next(): Token {
    if (!this.skipBlanks()) return this.token("broken", this.sql.length);
    const { sql, at, dialect } = this;
    const first = sql[at];
    if (first === undefined) return this.token("end", at);
    if (first === "`" || (first === '"' && hasMode(dialect, "ANSI_QUOTES")))
      return this.quoted("name", first);
    if (first === "[" && hasMode(dialect, "MSSQL")) return this.quoted("name", "]");
    if (first === "'" || first === '"') return this.quoted("string", first);
    if (first === "." && at === this.nameEnd) {
      this.qualifierEnd = at + 1;
      return this.token("symbol", at + 1, first);
    }
    const word = this.match(WORD)?.[0] ?? "";
    // After `db.`, digits start a name. Elsewhere they do only if more than a number follows, as in `1st`.
    if (at !== this.qualifierEnd) {
      const bytes = this.match(BYTES);
      if (bytes) {
        const hex = bytes[1] ?? bytes[3];
        return this.token(
          hex === undefined ? "bits" : "hex",
          at + bytes[0].length,
          hex ?? bytes[2] ?? bytes[4],
        );
      }
      const number = this.match(NUMBER)?.[0];
      if (number && number.length >= word.length) return this.token("number", at + number.length, number);
    }
    return word ? this.token("word", at + word.length, word) : this.token("symbol", at + 1, first);
  }

  private token(kind: Token["kind"], end: number, text = ""): Token {
    const { at } = this;
    this.at = end;
    if (kind === "word" || kind === "name") this.nameEnd = end;
    const isKey = kind === "symbol" || (kind === "word" && at !== this.qualifierEnd && /^\w+$/.test(text));
    return { kind, text, key: isKey ? text.toUpperCase() : "", at };
  }

  private quoted(kind: "name" | "string", quote: string): Token {
    const { sql } = this;
    const hasEscapes = kind === "string" && !hasMode(this.dialect, "NO_BACKSLASH_ESCAPES");
    let text = "";
    let from = this.at + 1;
    for (let at = from; at < sql.length; at++) {
      const isEscape = hasEscapes && sql[at] === "\\";
      if (!isEscape && sql[at] !== quote) continue;
      text += sql.slice(from, at);
      const following = sql[++at] ?? "";
      if (!isEscape && following !== quote) return this.token(kind, at, text);
      text += ESCAPES[following] ?? following;
      from = at + 1;
    }
    return this.token("broken", sql.length);
  }

  /** Gives false at a comment that never closes. */
  private skipBlanks(): boolean {
    const { sql } = this;
    for (;;) {
      const blank = this.match(SPACE) ?? this.match(LINE_COMMENT);
      if (blank) this.at += blank[0].length;
      else if (this.inVersionComment && sql.startsWith("*/", this.at)) {
        this.inVersionComment = false;
        this.at += 2;
      } else if (!sql.startsWith("/*", this.at)) return true;
      else if (!this.enterComment()) return false;
    }
  }

  private enterComment(): boolean {
    const versioned = this.match(VERSION_COMMENT);
    if (versioned && this.runs(versioned[1] === "M", Number(versioned[2] ?? 0))) {
      this.inVersionComment = true;
      this.at += versioned[0].length;
      return true;
    }
    const end = this.sql.indexOf("*/", this.at + 2);
    if (end >= 0) this.at = end + 2;
    return end >= 0;
  }

  private runs(onlyMariadb: boolean, since: number): boolean {
    const { flavor, version } = this.dialect.facts;
    if (flavor === "mysql") return !onlyMariadb && since <= version;
    // MariaDB leaves what is meant for MySQL 5.7 and later alone.
    return since <= version && (onlyMariadb || since < 50700 || since > 99999);
  }

  private match(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.at;
    return pattern.exec(this.sql);
  }
}
