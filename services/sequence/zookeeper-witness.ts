import type { Session } from "../../lib/zookeeper/session.js";
import { marksText, moved, parseMarks, refuses, type Block, type Mark, type Witness } from "./witness.js";

/** A node for each sequence, which every instance changes on condition of its version. */
export class ZooKeeperWitness implements Witness {
  constructor(
    private readonly session: Session,
    private readonly folder: string,
  ) {}

  get isDown(): boolean {
    return !this.session.isConnected;
  }

  async marks(sequence: string): Promise<Mark[]> {
    const path = `${this.folder}/${sequence}`;
    return marksIn(await this.session.requireLink().read(path), path);
  }

  async accept(sequence: string, block: Block): Promise<Mark | undefined> {
    const link = this.session.requireLink();
    const path = `${this.folder}/${sequence}`;
    for (;;) {
      const node = await link.read(path);
      if (!node) {
        await this.session.ensure(link, path);
        continue;
      }
      const marks = marksIn(node, path);
      const mark = marks.find(({ offset }) => offset === block.offset);
      if (refuses(mark, block)) return mark;
      const text = marksText(moved(marks, block));
      if (await link.editIf({ path, version: node.version }, [{ kind: "write", path, text }]))
        return undefined;
    }
  }
}

function marksIn(node: { text: string } | undefined, path: string): Mark[] {
  return node?.text ? parseMarks(node.text, `the node ${path} in ZooKeeper`) : [];
}
