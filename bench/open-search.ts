import { startSearch } from "../tools/servers/search.js";

export const search = await startSearch({ jvm: ["-Xms2g", "-Xmx2g", "-XX:+UseParallelGC"] });

/** Looking a document up by its id needs no refresh. */
export function hasRowIn(index: string): (id: number) => Promise<boolean> {
  const url = `http://127.0.0.1:${search.port}/${index}/_doc`;
  return async (id) => (await fetch(`${url}/${id}`, { method: "HEAD" })).ok;
}
