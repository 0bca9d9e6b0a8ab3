import { onTestFinished } from "vitest";
import { Link } from "../../lib/zookeeper/link.js";
import type { ZooKeeperServer } from "../../tools/servers/zookeeper.js";

/** A session of the test's own, as an operator's shell would have. */
export async function linkTo({ port }: Pick<ZooKeeperServer, "port">, auth?: string): Promise<Link> {
  const link = new Link({ server: { host: "127.0.0.1", port }, sessionMs: 30_000, auth, resume: undefined });
  await link.open();
  onTestFinished(() => link.endSession());
  return link;
}

/** The text of every node at or under the path. */
export async function nodesUnder(link: Link, path: string): Promise<Record<string, string>> {
  const node = await link.read(path);
  if (!node) return {};
  const children = await link.children(path).catch(() => []);
  const below = await Promise.all(children.map((child) => nodesUnder(link, `${path}/${child}`)));
  return Object.assign({ [path]: node.text }, ...below);
}
