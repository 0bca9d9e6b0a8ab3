import type { Logger } from "pino";
import { hasCode, messageOf } from "../../../lib/errors.js";
import { AlertMemory } from "../../../lib/gen/rowbridge/coordinator/v1/coordinator.js";
import type { TermFolder } from "../term.js";

const FORMAT = 1;
/** ZooKeeper drops the link of a client that sends 1 MiB, and that would end the term. */
const MAX_LENGTH = 900_000;

/** Keeps what the alerts have told. A fault here may cost a message, and never stops one. */
export class Memories {
  /** The latest of each, as stored or as about to be. */
  private readonly texts: Map<string, string>;
  private saving = Promise.resolve(true);

  constructor(
    private readonly folder: TermFolder,
    private readonly log: Logger,
  ) {
    this.texts = new Map(folder.inherited);
  }

  get ids(): string[] {
    return [...this.texts.keys()];
  }

  read(alert: string): AlertMemory {
    const text = this.texts.get(alert);
    if (text === undefined) return AlertMemory.create();
    try {
      const memory = AlertMemory.fromJSON(JSON.parse(text));
      if (memory.format === FORMAT) return memory;
      throw new Error(`it has format ${memory.format}, and this Rowbridge reads ${FORMAT}`);
    } catch (error) {
      this.log.warn(
        { alert, cause: messageOf(error) },
        "can't read what an alert has told, so it starts afresh",
      );
      return AlertMemory.create();
    }
  }

  /** Nothing forgets the alert. */
  keep(alert: string, memory: Omit<AlertMemory, "format"> | undefined): void {
    const text = memory && JSON.stringify(AlertMemory.toJSON({ ...memory, format: FORMAT }));
    if (text === this.texts.get(alert)) return;
    if (text === undefined) this.texts.delete(alert);
    else this.texts.set(alert, text);
    void this.save(alert);
  }

  /** Stores it again, which fails for a leader that was frozen and has yet to learn that its term is over. */
  isInTerm(alert: string): Promise<boolean> {
    return this.save(alert);
  }

  /** Never rejects. */
  async saved(): Promise<void> {
    await this.saving;
  }

  private save(alert: string): Promise<boolean> {
    return (this.saving = this.saving.then(async () => {
      const text = this.texts.get(alert);
      try {
        if ((text?.length ?? 0) > MAX_LENGTH) throw new Error("it has too many troubles");
        await this.folder.save(alert, text);
        return true;
      } catch (error) {
        this.log.warn({ alert, cause: messageOf(error) }, "can't store what an alert has told");
        return !hasCode(error, "fenced") && !hasCode(error, "unavailable");
      }
    }));
  }
}
