import { expect } from "vitest";
import type { Scene } from "../support/scene.js";

type Document = Record<string, unknown>;

/** Drivers and documents differ in which numbers are text, and in whether JSON is. */
export function plain(documents: readonly Document[]): Document[] {
  const valueOf = (value: unknown): unknown => {
    if (typeof value === "number") return `${value}`;
    return typeof value === "string" && /^[[{]/.test(value) ? JSON.parse(value) : value;
  };
  const sortKey = (document: Document) => JSON.stringify(Object.entries(document).sort());
  return documents
    .map((document) =>
      Object.fromEntries(Object.entries(document).map(([name, value]) => [name, valueOf(value)])),
    )
    .map((document) => ({ document, key: sortKey(document) }))
    .sort((a, b) => (a.key < b.key ? -1 : 1))
    .map(({ document }) => document);
}

/** A rule for each of the scene's targets, which write under the name. */
export function joined(
  scene: Scene,
  name: string,
  { root, ...rule }: { root: string; query: string } & Document,
) {
  const from = `${scene.db}.${root}`;
  return {
    mirror: { from, ...rule, table: { name } },
    cache: { from, ...rule, redis: { key: `${scene.db}:${name}:\${id}` } },
  };
}

export function sketchOf(rules: readonly ReturnType<typeof joined>[]) {
  return { mirror: rules.map(({ mirror }) => mirror), cache: rules.map(({ cache }) => cache) };
}

/** Both targets must come to hold what the source itself gives for the SELECT. */
export async function expectResult(scene: Scene, name: string, select: string): Promise<void> {
  await scene.eventually(async () => {
    const expected = plain(await scene.source(select));
    expect(plain(await scene.target(`SELECT * FROM ${name}`)), name).toEqual(expected);
    expect(plain(Object.values(await scene.cached(name))), name).toEqual(expected);
  });
}

export async function selectCount(scene: Scene, name = "Com_select"): Promise<number> {
  return Number((await scene.source(`SHOW GLOBAL STATUS LIKE '${name}'`))[0]!.Value);
}
