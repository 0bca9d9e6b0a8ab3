import type { Script } from "../dialect.js";

export interface Statement {
  readonly text: string;
  /** They hold all of the rows' values, and the text holds none. */
  readonly parameters: readonly Buffer[];
}

export class BulkScript implements Script {
  readonly statements: Statement[] = [];

  add(text: string, parameters: readonly Buffer[] = []): void {
    this.statements.push({ text, parameters });
  }
}
