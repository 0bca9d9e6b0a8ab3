import type { Finding } from "../../lib/errors.js";
import type { Edit } from "./edit.js";
import { SEQUENCES } from "./kinds.js";
import type { Methods } from "./methods.js";
import type { Resources } from "./resources.js";
import { StandardMethods } from "./standard-methods.js";

export function sequenceMethods(resources: Resources): Methods<"Sequence"> {
  const standard = new StandardMethods(SEQUENCES, resources);
  return {
    getSequence: (request, call) => standard.get(request, call),
    async listSequences(request, call) {
      const { items, nextPageToken } = await standard.list(request, call);
      return { sequences: items, nextPageToken };
    },
    createSequence: (request, call) =>
      standard.create(request, { id: request.sequenceId, given: request.sequence }, call),
    updateSequence: (request, call) => standard.update(request, request.sequence, call),
    deleteSequence: (request, call) => standard.delete(request, call),
  };
}

/** A call names its sequence by the token alone. */
export function sharedTokens({ draft, fields }: Edit): Finding[] {
  const holders = new Map<string, string>();
  return [...draft.sequences].flatMap(([name, { tokenDigest }]) => {
    const holder = holders.get(tokenDigest);
    holders.set(tokenDigest, name);
    if (holder === undefined) return [];
    return {
      field: `${fields.get(name) ?? fields.get(holder)}.token`,
      message: "another sequence has this token",
    };
  });
}
