import { CoordinatorServiceDefinition } from "../../lib/gen/rowbridge/coordinator/v1/coordinator.js";
import { Coordinator } from "../../services/coordinator/coordinator.js";
import { Election } from "../../services/coordinator/election.js";
import { observeCoordinator } from "../../services/coordinator/telemetry.js";
import { clusterSecretKey, namespaceName } from "../settings.js";
import type { Role, RoleContext, ServeFlags } from "./role.js";

export interface CoordinatorFlags extends ServeFlags {
  readonly namespace: string;
}

export function coordinatorRole(flags: CoordinatorFlags, { session, peers, log, signal }: RoleContext): Role {
  const namespace = namespaceName(flags.namespace);
  const coordinator = new Coordinator({ namespace, peers, secretKey: clusterSecretKey(), log });
  observeCoordinator(coordinator, namespace);
  return {
    mount: (server) => server.add(CoordinatorServiceDefinition, coordinator),
    async work(registration) {
      const following = coordinator.run(signal);
      // One that can't place anything must not keep the lead from one that can.
      await coordinator.news.until(() => coordinator.isConfigured, signal);
      void new Election(session, { namespace, registration, lead: (term) => coordinator.lead(term) }).run();
      await following;
    },
    troubles: () => (coordinator.isWatching ? [] : ["no config service answers"]),
  };
}
