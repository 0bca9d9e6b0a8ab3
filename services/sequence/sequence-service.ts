import type { ServiceImplementation } from "nice-grpc";
import { invalidField } from "../../lib/errors.js";
import type { SequenceAdminServiceImplementation } from "../../lib/gen/rowbridge/sequence/v1/admin.js";
import type { IdRange, NextIdRequest } from "../../lib/gen/rowbridge/sequence/v1/sequence.js";
import { idsOf, MAX_LEASE } from "../../lib/id-supply.js";
import type { FAST_SEQUENCE_SERVICE } from "../../lib/rpc/packed-ids.js";
import type { SecretKey } from "../../lib/secret-key.js";
import { MAX_BATCH } from "../../lib/sequences.js";
import { REPLACED, type Catalog } from "./catalog.js";
import { checkSequence } from "./check.js";
import { definitionOf, unsealing } from "./configured.js";
import type { Dispenser } from "./dispenser.js";
import type { Witness } from "./witness.js";

export interface SequenceService extends ServiceImplementation<typeof FAST_SEQUENCE_SERVICE> {
  /** For callers in this process. */
  readonly draw: (request: NextIdRequest & { count: number }) => Promise<BigInt64Array>;
}

export function sequenceService(catalog: Catalog): SequenceService {
  const unlocked = async <T>(
    access: NextIdRequest,
    take: (dispenser: Dispenser) => T | Promise<T>,
  ): Promise<T> => {
    for (;;) {
      try {
        return await take(catalog.unlock(access));
      } catch (error) {
        if (error !== REPLACED) throw error;
      }
    }
  };
  const ranges = (request: NextIdRequest & { count: number }, most: number): Promise<IdRange[]> =>
    unlocked(request, (dispenser) => {
      const { count } = request;
      if (count < 1 || count > most) throw invalidField("count", `it must be from 1 to ${most}`);
      return dispenser.take(count, { orFewer: most === MAX_LEASE });
    });
  const draw: SequenceService["draw"] = async (request) => idsOf(await ranges(request, MAX_BATCH));
  return {
    draw,
    nextId: async (request) => ({ id: await unlocked(request, (dispenser) => dispenser.takeOne()) }),
    nextIds: async (request) => ({ ids: await draw(request) }),
    async *leaseRanges(requests) {
      for await (const request of requests) yield { ranges: await ranges(request, MAX_LEASE) };
    },
  };
}

export function sequenceAdminService(
  catalog: Catalog,
  { secretKey, witness }: { secretKey: SecretKey; witness: Witness },
): SequenceAdminServiceImplementation {
  return {
    async checkSequence({ sequence, stores }) {
      if (!sequence) throw invalidField("sequence", "it is required");
      return { findings: await checkSequence(definitionOf(sequence, unsealing(stores, secretKey)), witness) };
    },
    listSequenceStatuses: () => Promise.resolve({ sequences: catalog.statuses() }),
  };
}
