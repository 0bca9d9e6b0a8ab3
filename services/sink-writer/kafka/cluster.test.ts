import { expect, test, vi } from "vitest";
import { parseConnectionUrl } from "../../../lib/connection-url.js";
import { CHECKPOINTS } from "../targets/kafka/checkpoint-log.js";
import { Cluster } from "./cluster.js";
import type { Connection } from "./connection.js";

test.for([
  [CHECKPOINTS, 2, -1],
  [CHECKPOINTS, 3, 3],
  [CHECKPOINTS, 5, 3],
  [{ name: "orders", partitions: 1 }, 5, -1],
] as const)(
  "only checkpoints ask for three replicas, and only of enough brokers: %#",
  async ([topic, count, factor]) => {
    const brokers = Array.from({ length: count }, (_, nodeId) => ({ nodeId }));
    const call = vi.fn().mockResolvedValue({ brokers, controllerId: 0 });
    const cluster = new Cluster(parseConnectionUrl("kafka://127.0.0.1:1"), new AbortController().signal);
    vi.spyOn(cluster, "at").mockReturnValue({ call } as unknown as Connection);
    await cluster.create(topic);
    expect(call.mock.lastCall).toMatchObject([
      "CreateTopics",
      { topics: [{ replicationFactor: factor }] },
      expect.any(String),
    ]);
  },
);
