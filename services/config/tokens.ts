import { createHash, randomBytes } from "node:crypto";
import { hasCode, invalidField, RowbridgeError } from "../../lib/errors.js";
import { Role, type Token } from "../../lib/gen/rowbridge/config/v1/resources.js";
import { idOf, requireName, requireNamespace, resourceName } from "../../lib/resource-names.js";
import { requireAdmin, type Caller } from "../../lib/rpc/caller.js";
import { compileFilter } from "./filter.js";
import type { Methods } from "./methods.js";
import { existing, type Namespace } from "./namespace.js";
import { pageOf } from "./paging.js";
import type { Resources } from "./resources.js";
import type { ResourceStore } from "./store/resource-store.js";

/** It names its namespace, so that it can be looked up. The rest is 256 random bits. */
const SECRET = /^rb\.(?<namespace>[\w-]{1,63})\.[\w-]{43}$/;

export function tokenMethods(resources: Resources, { isGuarded }: { isGuarded: boolean }): Methods<"Token"> {
  return {
    async listTokens(request, call) {
      requireAdmin(call.caller);
      const { tokens } = await resources.read(call, requireNamespace(request.parent));
      const matches = compileFilter<Token>(request.filter, {
        name: ({ name }) => idOf(name),
        role: ({ role }) => Role[role].toLowerCase(),
      });
      const { items, nextPageToken } = pageOf(tokens, request, matches);
      return { tokens: items.map(({ name, role }) => ({ name, role })), nextPageToken };
    },

    async createToken({ parent, tokenId, token }, call) {
      requireAdmin(call.caller);
      const name = resourceName(requireNamespace(parent), "tokens", tokenId);
      requireName(name, "tokens", "token_id");
      const role = token?.role;
      if (role !== Role.READ && role !== Role.WRITE)
        throw invalidField("token.role", "it must be read or write");
      if (!isGuarded) {
        throw new RowbridgeError(
          "misconfigured",
          "this service has no token of its own, so every caller may do anything",
          {
            remedy: "Start it with ROWBRIDGE_TOKEN or --token.",
          },
        );
      }
      const secret = `rb.${idOf(parent)}.${randomBytes(32).toString("base64url")}`;
      await resources.update(call, parent, ({ tokens }) => {
        if (tokens.has(name)) throw new RowbridgeError("already-exists", `${name} exists`);
        tokens.set(name, { name, role, secret: digestOf(secret), owner: "" });
      });
      return { name, role, secret };
    },

    async deleteToken({ name }, call) {
      requireAdmin(call.caller);
      await resources.update(call, requireName(name, "tokens"), ({ tokens }) =>
        tokens.delete(existing(tokens, name).name),
      );
      return {};
    },
  };
}

/** The bearer of a namespace's token. */
export async function identify(store: ResourceStore, secret: string): Promise<Caller | undefined> {
  const id = SECRET.exec(secret)?.groups?.namespace;
  if (id === undefined) return undefined;
  const namespace = await store.read(`namespaces/${id}`).catch((error: unknown) => {
    if (hasCode(error, "not-found")) return undefined;
    // The cause would tell a stranger where the store is.
    throw new RowbridgeError("unavailable", "the token can't be checked, since the store does not answer");
  });
  const digest = digestOf(secret);
  const token = namespace && withDigest(namespace, digest);
  if (!token) return undefined;
  const grant = { namespace: namespace.resource.name, writes: token.role === Role.WRITE, digest };
  return { name: `token:${idOf(token.name)}`, grant };
}

/** For calls that outlast their start. */
export function requireUnrevoked({ name, grant }: Caller, namespace: Namespace): void {
  if (grant && !withDigest(namespace, grant.digest))
    throw new RowbridgeError("unauthenticated", `${name} was deleted`);
}

function withDigest({ tokens }: Namespace, digest: string): Token | undefined {
  return [...tokens.values()].find(({ secret }) => secret === digest);
}

function digestOf(secret: string): string {
  return createHash("sha256").update(secret).digest("base64url");
}
