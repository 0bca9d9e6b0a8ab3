/** Tells a queue's group the newest cursor, and keeps it for another try if that fails. */
export class Acknowledger {
  private newest: string | undefined;
  private hasFailed = false;

  constructor(private readonly send: (cursor: string) => Promise<unknown>) {}

  tell(cursor: string): void {
    if (cursor === this.newest && !this.hasFailed) return;
    [this.newest, this.hasFailed] = [cursor, false];
    this.send(cursor).catch(() => (this.hasFailed ||= this.newest === cursor));
  }

  /** An idle lane commits nothing, and so would never tell again. */
  retry(): void {
    if (this.hasFailed) this.tell(this.newest!);
  }
}
