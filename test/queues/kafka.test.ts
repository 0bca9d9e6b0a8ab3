import { setMaxListeners } from "node:events";
import { afterAll, beforeAll } from "vitest";
import { parseConnectionUrl } from "../../lib/connection-url.js";
import { startKafka } from "../../tools/servers/kafka.js";
import { freePort } from "../../tools/servers/process.js";
import { FaultProxy } from "../../tools/servers/proxy.js";
import { describeAccess } from "./kafka-access.js";
import { describeFeeds } from "./kafka-feeds.js";
import { describePipelines } from "./kafka-pipelines.js";
import { describePitfalls } from "./kafka-pitfalls.js";
import { describePublisher } from "./kafka-publisher.js";
import { PASSWORDS, type Broker } from "./kafka-setup.js";

// A broker is slow to start, so all of the suites share one.
const closing = new AbortController();
setMaxListeners(0, closing.signal);
const broker = { signal: closing.signal } as Broker;

beforeAll(async () => {
  const port = await freePort();
  broker.proxy = await FaultProxy.start(`kafka://127.0.0.1:${port}`);
  broker.server = await startKafka({
    port,
    advertisedPort: Number(new URL(broker.proxy.url).port),
    users: PASSWORDS,
    settings: {
      "log.cleaner.backoff.ms": 100,
      "connections.max.reauth.ms": 3000,
      "socket.request.max.bytes": 10 << 20,
    },
  });
  broker.direct = parseConnectionUrl(`kafka://127.0.0.1:${broker.server.ports.direct}`);
});

afterAll(async () => {
  closing.abort();
  await Promise.all([broker.server?.close(), broker.proxy?.close()]);
});

describeFeeds(broker);
describePipelines(broker);
describePitfalls(broker);
describePublisher(broker);
describeAccess(broker);
