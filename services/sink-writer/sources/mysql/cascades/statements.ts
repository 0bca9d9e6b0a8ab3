const DEFINES = /\b(?:alter|create|drop|rename|truncate)\b/i;
/** Quoted text is matched too, since it may hold what looks like a comment. The server runs the inside of `/*!`. */
const COMMENTS = /('[^']*'|"[^"]*"|`[^`]*`)|\/\*M?!\d*|\/\*.*?(?:\*\/|$)|\*\/|(?:--\s|#)[^\n]*/gs;
const VERB =
  /\b(?:(delete|update|replace|insert|load|with)|alter|create|drop|rename|truncate|grant|revoke)\b/i;
const ALTERS_KEYS =
  /\b(?:drop\s+(?:foreign|constraint|table|database|schema)|rename|change|replace|modify\b.{0,500}\b(?:first|after))\b/is;
const WORD = /[\p{L}\p{N}_$]+/gu;

/**
 * What a statement may mean for foreign keys, judged by its words alone. A wrong yes costs a read
 * of the catalog, or at worst a fresh copy.
 */
export class StatementOutline {
  /** A session logged it in place of its rows. */
  readonly writesRows: boolean;

  private words: ReadonlySet<string> | undefined;
  /** Without comments. An escaped quote can mislead that, so past the first verb the whole text counts too. */
  private readonly bare: string;

  constructor(private readonly sql: string) {
    this.bare = sql.replace(COMMENTS, (_, quoted?: string) => quoted ?? " ");
    this.writesRows = VERB.exec(this.bare)?.[1] !== undefined;
  }

  get isDdl(): boolean {
    return !this.writesRows && this.matches(DEFINES);
  }

  get declaresCascade(): boolean {
    return this.isDdl && this.has("references") && (this.has("cascade") || this.matches(/\bset\s+null\b/i));
  }

  /** It may bring a table with keys under a selected name. */
  get renames(): boolean {
    return this.isDdl && this.has("rename");
  }

  /** After it, a key may be gone, or a name or a place may stand for another table or column. */
  get altersKeys(): boolean {
    return this.isDdl && this.matches(ALTERS_KEYS);
  }

  get empties(): boolean {
    return this.isDdl && this.has("truncate");
  }

  names(name: string): boolean {
    return (name.toLowerCase().match(WORD) ?? []).every((word) => this.has(word));
  }

  private matches(pattern: RegExp): boolean {
    return pattern.test(this.bare) || pattern.test(this.sql);
  }

  private has(word: string): boolean {
    return (this.words ??= new Set(`${this.sql} ${this.bare}`.toLowerCase().match(WORD))).has(word);
  }
}
