const DEFINES = /\b(?:alter|create|drop|rename|truncate)\b/i;
const WRITES = /^\W*(?:\/\*.*?\*\/\W*)?(?:delete|update|replace|insert|load|with)\b/is;
const ALTERS_KEYS =
  /\b(?:drop\s+(?:foreign|constraint|table|database|schema)|rename|change|replace|modify\b.{0,500}\b(?:first|after))\b/is;
const WORD = /[\p{L}\p{N}_$]+/gu;

/**
 * What a statement may mean for foreign keys, judged by its words alone. A wrong yes costs a read
 * of the catalog, or at worst a fresh copy.
 */
export class StatementOutline {
  private words: ReadonlySet<string> | undefined;

  constructor(private readonly sql: string) {}

  /** A session logged it in place of its rows. */
  get writesRows(): boolean {
    return WRITES.test(this.sql);
  }

  get isDdl(): boolean {
    return DEFINES.test(this.sql) && !this.writesRows;
  }

  get declaresCascade(): boolean {
    return this.isDdl && this.has("references") && (this.has("cascade") || /\bset\s+null\b/i.test(this.sql));
  }

  /** It may bring a table with keys under a selected name. */
  get renames(): boolean {
    return this.isDdl && this.has("rename");
  }

  /** After it, a key may be gone, or a name or a place may stand for another table or column. */
  get altersKeys(): boolean {
    return this.isDdl && ALTERS_KEYS.test(this.sql);
  }

  get empties(): boolean {
    return this.isDdl && this.has("truncate");
  }

  names(name: string): boolean {
    return (name.toLowerCase().match(WORD) ?? []).every((word) => this.has(word));
  }

  private has(word: string): boolean {
    return (this.words ??= new Set(this.sql.toLowerCase().match(WORD))).has(word);
  }
}
