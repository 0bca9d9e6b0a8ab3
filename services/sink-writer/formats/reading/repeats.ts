const MOST_CHARACTERS = 4 << 20;
/** What an entry costs beside its text. */
const ENTRY_CHARACTERS = 256;

/** Remembers what was made of each text, in bounded memory. */
export class Repeats<T> {
  private readonly made = new Map<string, T>();
  private characters = 0;

  get(text: string, make: (text: string) => T): T {
    const known = this.made.get(text);
    if (known !== undefined) return known;
    const made = make(text);
    if (this.characters > MOST_CHARACTERS) {
      this.made.clear();
      this.characters = 0;
    }
    this.characters += text.length + ENTRY_CHARACTERS;
    this.made.set(text, made);
    return made;
  }
}
