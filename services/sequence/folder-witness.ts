import { mkdir, open, readFile, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import pLimit from "p-limit";
import { marksText, moved, parseMarks, refuses, type Block, type Mark, type Witness } from "./witness.js";

/** A file for each sequence, in a folder that no other process writes. */
export class FolderWitness implements Witness {
  readonly isDown = false;
  private readonly inTurn = pLimit(1);

  constructor(private readonly folder: string) {}

  async marks(sequence: string): Promise<Mark[]> {
    const path = this.pathOf(sequence);
    try {
      return parseMarks(await readFile(path, "utf8"), path);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "ENOENT") return [];
      throw error;
    }
  }

  accept(sequence: string, block: Block): Promise<Mark | undefined> {
    return this.inTurn(async () => {
      const marks = await this.marks(sequence);
      const mark = marks.find(({ offset }) => offset === block.offset);
      if (refuses(mark, block)) return mark;
      const path = this.pathOf(sequence);
      await mkdir(this.folder, { recursive: true, mode: 0o700 });
      await writeFile(`${path}.new`, marksText(moved(marks, block)), { mode: 0o600, flush: true });
      await rename(`${path}.new`, path);
      const folder = await open(this.folder);
      await folder.sync().finally(() => folder.close());
      return undefined;
    });
  }

  private pathOf(sequence: string): string {
    return join(this.folder, `${sequence}.json`);
  }
}
