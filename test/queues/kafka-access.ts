import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import kafkajs from "kafkajs";
import { beforeAll, describe, expect, test } from "vitest";
import { parseConnectionUrl, type Endpoint } from "../../lib/connection-url.js";
import { Sasl } from "../../lib/gen/rowbridge/config/v1/resources.js";
import { Connection } from "../../services/sink-writer/kafka/connection.js";
import { openKafkaQueue } from "../../services/sink-writer/sources/kafka/kafka-queue.js";
import { freePort } from "../../tools/servers/process.js";
import { FaultProxy } from "../../tools/servers/proxy.js";
import { eventually } from "../support/scene.js";
import {
  newName,
  newTopic,
  PASSWORDS,
  publish,
  readValues,
  specOf,
  valued,
  type Broker,
} from "./kafka-setup.js";

const { AclOperationTypes: OPERATIONS, AclResourceTypes: RESOURCES } = kafkajs;

export function describeAccess(broker: Broker): void {
  function secure(user: keyof typeof PASSWORDS, changes: Partial<Endpoint> = {}): Endpoint {
    const url = `kafkas://${user}:${PASSWORDS[user]}@127.0.0.1:${broker.server.ports.secure}`;
    return { ...parseConnectionUrl(url, { ca: broker.server.certificate, anyHost: false }), ...changes };
  }
  const open = (endpoint: Endpoint, topic = "any", timeout?: { seconds: bigint; nanos?: number }) =>
    openKafkaQueue(specOf(endpoint, { topic: [topic], timeout }), broker.signal);

  describe.concurrent("access to Kafka", () => {
    beforeAll(async () => {
      const { READ, WRITE, CREATE, DESCRIBE_CONFIGS } = OPERATIONS;
      const grants = [
        [RESOURCES.TOPIC, "t", [READ, WRITE, CREATE, DESCRIBE_CONFIGS]],
        [RESOURCES.TOPIC, "_rowbridge_checkpoints", [READ, WRITE, CREATE, DESCRIBE_CONFIGS]],
        [RESOURCES.TOPIC, "read-only", [READ, DESCRIBE_CONFIGS]],
        [RESOURCES.GROUP, "rowbridge-", [READ]],
        [RESOURCES.TRANSACTIONAL_ID, "rowbridge-", [WRITE]],
      ] as const;
      const rule = {
        principal: "User:granted",
        host: "*",
        resourcePatternType: kafkajs.ResourcePatternTypes.PREFIXED,
        permissionType: kafkajs.AclPermissionTypes.ALLOW,
      };
      await broker.server.admin.connect();
      await broker.server.admin.createAcls({
        acl: grants.flatMap(([resourceType, resourceName, operations]) =>
          operations.map((operation) => ({ ...rule, resourceType, resourceName, operation })),
        ),
      });
      await eventually(() => publish(broker, newName(), { endpoint: secure("granted") }));
    });

    test.for([Sasl.PLAIN, Sasl.SCRAM_SHA_256, Sasl.SCRAM_SHA_512])(
      "SASL mechanism %i writes and reads over TLS with the documented ACLs, past a session's lifetime",
      async (sasl) => {
        const [topic, endpoint] = [newName(), secure("granted", { sasl })];
        const { commit } = await publish(broker, topic, { endpoint });
        await sleep(3100);
        await commit(valued("sealed"));
        const queue = await open(endpoint, topic);
        expect(await queue.inspect()).toEqual([]);
        const feed = await queue.feed({ topic, id: "0" }, broker.signal);
        await eventually(async () => expect(await readValues(feed)).toEqual(["sealed"]));

        const error = await open({ ...endpoint, password: "s3cret-wrong" }).catch((thrown) => thrown);
        expect(error).toMatchObject({ code: "misconfigured", remedy: expect.stringContaining("password") });
        expect(inspect(error)).not.toContain("s3cret");
      },
    );

    test("a request that is under way as a session's renewal begins is answered", async () => {
      const endpoint = secure("granted");
      const connection = new Connection(endpoint.addresses[0]!, endpoint, 10_000);
      const ask = () =>
        connection.call("Metadata", { topics: ["t"], allowAutoTopicCreation: false }, "answer");
      try {
        await ask();
        const first = ask();
        connection["renewAt"] = 0;
        expect(await Promise.all([first, ask()])).toMatchObject([{ controllerId: 1 }, { controllerId: 1 }]);
      } finally {
        connection.close();
      }
    });

    // A broker lists a transaction's topics in the order of their hashes.
    test.for(["a", "b", "c", "d"])("a topic without Write is named, and is no outage: %s", async (last) => {
      const topic = `read-only-${last}`;
      await broker.server.createTopic(topic);
      const { commit } = await publish(broker, topic, { endpoint: secure("granted") });
      await expect(commit(valued("refused"))).rejects.toMatchObject({
        code: "misconfigured",
        message: expect.stringMatching(`${topic}.*TOPIC_AUTHORIZATION_FAILED`),
      });
    });

    test("missing ACLs, an unknown authority and the wrong scheme are named", async () => {
      const topic = await newTopic(broker);
      expect(await (await open(secure("denied"), topic)).inspect()).toMatchObject([
        { field: "source.topic", server: true, message: expect.stringContaining("Allow the user Read") },
      ]);
      const refusal = (words: string) => ({ code: "misconfigured", remedy: expect.stringContaining(words) });
      await expect(publish(broker, topic, { endpoint: secure("denied") })).rejects.toMatchObject(
        refusal("Allow"),
      );
      await expect(open(secure("granted", { tls: { ca: "", anyHost: false } }))).rejects.toMatchObject(
        refusal("tls.ca"),
      );
      await expect(open(secure("granted", { tls: undefined }))).rejects.toMatchObject(refusal("kafkas://"));
      await expect(open({ ...broker.direct, user: "a", password: "b" })).rejects.toMatchObject(
        refusal("no SASL"),
      );
      await expect(open(secure("granted", { user: "" }))).rejects.toMatchObject({
        remedy: expect.stringContaining("SASL"),
      });
    });

    test("a timeout of under a second is waited out", async () => {
      const silent = await FaultProxy.start(broker.server.url);
      silent.delay = () => new Promise(() => {});
      const start = performance.now();
      const opening = open(parseConnectionUrl(silent.url), "any", { seconds: 0n, nanos: 500e6 });
      await expect(opening.finally(() => silent.close())).rejects.toThrow("does not answer");
      expect(performance.now() - start).toBeGreaterThan(400);
    });

    test("a broker that is down is passed over, and a silent one is an outage", async () => {
      const down = { host: "127.0.0.1", port: await freePort() };
      await expect(open({ ...broker.direct, addresses: [down] })).rejects.toMatchObject({
        code: "unavailable",
      });
      const proxied = parseConnectionUrl(broker.server.url);
      const topic = await newTopic(broker);
      const queue = await open({ ...proxied, addresses: [down, ...proxied.addresses] }, topic, {
        seconds: 2n,
      });
      const feed = await queue.feed({ topic, id: "0" }, broker.signal);
      broker.proxy.silence();
      await expect(readValues(feed)).rejects.toMatchObject({
        code: "unavailable",
        message: expect.stringContaining("does not answer"),
      });
    });
  });
}
