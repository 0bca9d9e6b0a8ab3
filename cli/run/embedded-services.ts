import { formatAddress } from "../../lib/connection-url.js";
import { RowbridgeError } from "../../lib/errors.js";
import {
  ConfigServiceDefinition,
  type ConfigServiceClient,
} from "../../lib/gen/rowbridge/config/v1/config.js";
import { CoordinatorServiceDefinition } from "../../lib/gen/rowbridge/coordinator/v1/coordinator.js";
import { SinkWriterServiceDefinition } from "../../lib/gen/rowbridge/sinkwriter/v1/sinkwriter.js";
import type { FilePolicy } from "../../lib/resource-checks.js";
import { DEFAULT_NAMESPACE } from "../../lib/resource-names.js";
import { Peer } from "../../lib/rpc/client.js";
import type { Peers } from "../../lib/rpc/peers.js";
import { RpcServer } from "../../lib/rpc/server.js";
import { clientTracing } from "../../lib/rpc/tracing.js";
import { configService } from "../../services/config/config-service.js";
import { Coordinator } from "../../services/coordinator/coordinator.js";
import { embeddedTerm } from "../../services/coordinator/term.js";
import { connectors } from "../../services/sink-writer/connectors.js";
import { sinkWriterService } from "../../services/sink-writer/worker/sink-writer-service.js";
import { Worker } from "../../services/sink-writer/worker/worker.js";
import type { Host } from "../host.js";
import { bind, ownAddress } from "../listeners.js";
import type { DataFolder } from "./data-folder.js";

const WORKER_ID = "embedded";

export interface EmbeddedServices {
  readonly address: string;
  readonly config: ConfigServiceClient;
  /** Starts the stored pipelines, and resolves once their status can be asked for. */
  start(signal: AbortSignal): Promise<void>;
  /** After the signal: lets the lanes finish their batches. */
  close(): Promise<void>;
}

/** Every service on one listener, through which they call each other. No lane runs before `start`. */
export async function startServices(
  host: Host,
  { db, ...access }: DataFolder & { allowsFile: FilePolicy },
): Promise<EmbeddedServices> {
  const { token, tls, log } = host;
  // The clients need the port, and the services must be in place before the port is known.
  const peers: Peers = {
    config: () => Promise.resolve(self.client(ConfigServiceDefinition)),
    coordinator: (namespace) =>
      namespace === DEFAULT_NAMESPACE
        ? Promise.resolve(self.client(CoordinatorServiceDefinition))
        : Promise.reject(
            new RowbridgeError("unavailable", "`rowbridge run` runs only the default namespace"),
          ),
    sinkWriter: () => Promise.resolve(self.client(SinkWriterServiceDefinition)),
  };
  const shared = { ...access, namespace: DEFAULT_NAMESPACE, peers };
  const { service, identify } = configService({ ...shared, db, isGuarded: token !== undefined });
  const coordinator = new Coordinator({ ...shared, log: log.child({ service: "coordinator" }) });
  const worker = new Worker({
    ...shared,
    id: WORKER_ID,
    connectors,
    log: log.child({ service: "sink-writer" }),
  });

  const server = new RpcServer({ token, tls, identify, log });
  server.add(ConfigServiceDefinition, service, "any");
  server.add(CoordinatorServiceDefinition, coordinator);
  server.add(SinkWriterServiceDefinition, sinkWriterService(access, connectors));
  const listening = await bind(server, host.grpcListener, host.output);
  const address = formatAddress(listening);
  const self = new Peer(ownAddress(listening), {
    token,
    tls: tls && { ...tls, isSelf: true },
    author: "rowbridge run",
    tracing: clientTracing,
  });

  const running: Promise<void>[] = [];
  return {
    address,
    config: await peers.config(),
    async start(signal) {
      running.push(coordinator.run(signal));
      await coordinator.news.until(() => coordinator.isConfigured, signal);
      running.push(coordinator.lead(embeddedTerm(WORKER_ID, address, signal)), worker.run(signal));
    },
    async close() {
      await Promise.all(running);
      self.close();
      await server.close();
    },
  };
}
