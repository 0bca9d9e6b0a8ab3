/**
 * All that is taken from inside kafkajs, whose version is pinned: its coding of the protocol's small
 * requests, its table of errors, and its SASL exchanges. Its consumer and producer are not used.
 */
import { createRequire } from "node:module";

type Of<Partition> = { topic: string; partitions: Partition[] }[];
type Offsets = { responses: Of<{ offset: string }> };
type Member = { groupId: string; memberId: string };
export type ProducerIdentity = { transactionalId: string; producerId: string; producerEpoch: number };

/** What each request takes and gives. */
export interface Calls {
  ApiVersions: [object, { apiVersions: { apiKey: number; maxVersion: number }[] }];
  Metadata: [
    { topics: readonly string[]; allowAutoTopicCreation: false },
    {
      brokers: { nodeId: number; host: string; port: number }[];
      clusterId: string;
      controllerId: number;
      topicMetadata: {
        topicErrorCode: number;
        topic: string;
        isInternal: boolean;
        partitionMetadata: { partitionId: number; leader: number }[];
      }[];
    },
  ];
  CreateTopics: [
    {
      topics: {
        topic: string;
        numPartitions: number;
        replicationFactor: number;
        configEntries: { name: string; value: string }[];
      }[];
      validateOnly: boolean;
      timeout: number;
    },
    unknown,
  ];
  DescribeConfigs: [
    { resources: { type: number; name: string; configNames: string[] }[] },
    { resources: { configEntries: { configName: string; configValue: string }[] }[] },
  ];
  ListOffsets: [{ isolationLevel: number; topics: Of<{ partition: number; timestamp: number }> }, Offsets];
  GroupCoordinator: [
    { groupId: string; coordinatorType: number },
    { coordinator: { host: string; port: number } },
  ];
  JoinGroup: [
    Member & {
      sessionTimeout: number;
      rebalanceTimeout: number;
      protocolType: string;
      groupProtocols: { name: string; metadata: Buffer }[];
    },
    { generationId: number; memberId: string; members: { memberId: string; memberMetadata: Buffer }[] },
  ];
  SyncGroup: [
    Member & { generationId: number; groupAssignment: { memberId: string; memberAssignment: Buffer }[] },
    { memberAssignment: Buffer },
  ];
  Heartbeat: [Member & { groupGenerationId: number }, unknown];
  LeaveGroup: [Member, unknown];
  OffsetCommit: [
    Member & { groupGenerationId: number; topics: Of<{ partition: number; offset: string }> },
    unknown,
  ];
  OffsetFetch: [{ groupId: string; topics: Of<{ partition: number }> }, Offsets];
  InitProducerId: [
    { transactionalId: string; transactionTimeout: number },
    { producerId: string; producerEpoch: number },
  ];
  AddPartitionsToTxn: [ProducerIdentity & { topics: Of<number> }, unknown];
  EndTxn: [ProducerIdentity & { transactionResult: boolean }, unknown];
}

export interface Exchange<Reply = unknown> {
  readonly request: { apiKey: number; apiVersion: number; encode(): Promise<Encoder> };
  readonly response: { decode(body: Buffer): Promise<Reply>; parse(reply: Reply): Promise<Reply> };
}

/** By API key. */
export type Versions = Record<number, { maxVersion: number } | undefined>;

export interface Encoder {
  readonly buffer: Buffer;
  writeInt8(value: number): this;
  writeInt16(value: number): this;
  writeInt32(value: number): this;
  writeInt64(value: number): this;
  writeString(value: string): this;
  writeUVarIntString(value: string): this;
  writeBuffer(value: Buffer): this;
}

export interface Decoder {
  forward(bytes: number): void;
  readInt16(): number;
  readInt32(): number;
  readInt64(): { toString(): string };
  readUVarInt(): number;
  readString(): string;
  readBytes(count?: number): Buffer | null;
}

export interface SaslLink {
  readonly host: string;
  readonly port: number;
  readonly sasl: { mechanism: string; username: string; password: string };
  send(exchange: Exchange): Promise<unknown>;
}

interface Definition {
  protocol(choice: { version: number }): (args: object) => Exchange;
}

const require = createRequire(import.meta.url);
const inner = <Module>(path: string): Module => require(`kafkajs/src/${path}`) as Module;

export const Encoder = inner<new () => Encoder>("protocol/encoder");
export const Decoder = inner<new (bytes: Buffer) => Decoder>("protocol/decoder");
export const API_KEYS = inner<Record<keyof Calls | "Fetch" | "Produce", number>>("protocol/requests/apiKeys");
export const { errorCodes: ERRORS } = inner<{
  errorCodes: { type: string; code: number; retriable: boolean; message: string }[];
}>("protocol/error");
export const { MemberMetadata, MemberAssignment } =
  inner<typeof import("kafkajs").AssignerProtocol>("consumer/assignerProtocol");
const { requests, lookup } = inner<{
  requests: Record<keyof Calls, Definition>;
  lookup: (versions: Versions) => (apiKey: number, definition: Definition) => (args: object) => Exchange;
}>("protocol/requests");
const Authenticator =
  inner<
    new (
      link: SaslLink,
      logger: object,
      versions: Versions,
      isFramed: true,
    ) => { authenticate(): Promise<void>; sessionLifetime: string }
  >("broker/saslAuthenticator");

const NOT_ATTEMPTED = 55;
const SILENT = { namespace: (): object => SILENT, debug(): void {}, error(): void {} };

/** In the newest version that both sides know. */
export function exchangeFor(name: keyof Calls, args: object, versions: Versions): Exchange {
  if (name === "ApiVersions") return requests.ApiVersions.protocol({ version: 0 })(args);
  const { request, response } = lookup(versions)(API_KEYS[name], requests[name])(args);
  // One topic's error must not hide the others.
  if (name === "Metadata")
    return { request, response: { ...response, parse: (all) => Promise.resolve(all) } };
  // When one partition is refused, the others say only that they were not tried, and may come first.
  if (name === "AddPartitionsToTxn") {
    const parse = async (reply: unknown): Promise<unknown> => {
      const { errors } = reply as { errors: { partitionErrors: { errorCode: number }[] }[] };
      const causes = errors
        .flatMap(({ partitionErrors }) => partitionErrors)
        .filter(({ errorCode }) => errorCode !== NOT_ATTEMPTED);
      await response.parse({ errors: [{ partitionErrors: causes }] });
      return response.parse(reply);
    };
    return { request, response: { ...response, parse } };
  }
  return { request, response };
}

/** Gives the session's lifetime in milliseconds, or 0 if it has no limit. */
export async function authenticate(link: SaslLink, versions: Versions): Promise<number> {
  const authenticator = new Authenticator(link, SILENT, versions, true);
  await authenticator.authenticate();
  return Number(authenticator.sessionLifetime);
}
