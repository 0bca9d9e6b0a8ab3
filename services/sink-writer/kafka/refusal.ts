import { setTimeout as sleep } from "node:timers/promises";
import { RowbridgeError, type ErrorCode, type Finding } from "../../../lib/errors.js";
import { ERRORS } from "./kafkajs.js";

/** The advice for what only an operator can mend. */
const REMEDIES: Record<string, string> = {
  SASL_AUTHENTICATION_FAILED: "Check the URL's user and password, and the connection's `sasl`.",
  UNSUPPORTED_SASL_MECHANISM: "Set the connection's `sasl` to a mechanism that the broker has enabled.",
  ILLEGAL_SASL_STATE: "This listener has no SASL: take the user and password out of the URL.",
  TOPIC_AUTHORIZATION_FAILED:
    "Allow the user Read on a source's topics; Write, Create and DescribeConfigs on a target's; and those and Read on _rowbridge_checkpoints.",
  CLUSTER_AUTHORIZATION_FAILED: "Allow the user Create on the topic, or create it by hand.",
  GROUP_AUTHORIZATION_FAILED: "Allow the user Read on the group.",
  TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
    'Allow the user Write on transactional ids that start with "rowbridge-".',
  INCONSISTENT_GROUP_PROTOCOL: "Stop the group's other consumers, or choose another `source.group`.",
  INVALID_TRANSACTION_TIMEOUT: "Raise the broker's transaction.max.timeout.ms.",
  INVALID_SESSION_TIMEOUT: "Lower the broker's group.min.session.timeout.ms.",
  MESSAGE_TOO_LARGE: "Raise the topic's max.message.bytes.",
  RECORD_LIST_TOO_LARGE: "Raise the topic's segment.bytes.",
  INVALID_RECORD: "A compacted topic needs a key in every message: set its cleanup.policy to delete.",
  INVALID_TOPIC_EXCEPTION: "Choose another name for the topic.",
  INVALID_PARTITIONS: "Choose another number of partitions.",
  POLICY_VIOLATION: "Create the topic by hand.",
  INVALID_CONFIG: "Create the topic by hand.",
  UNSUPPORTED_VERSION: "Use Kafka 2.4 or later.",
};

/** An error code from a broker. Any that is not known to last is an outage, which a new connection may end. */
export class Refusal extends RowbridgeError {
  constructor(
    readonly type: string,
    doing: string,
    /** Comes with MEMBER_ID_REQUIRED. */
    readonly memberId = "",
  ) {
    const remedy = REMEDIES[type];
    const code: ErrorCode = remedy ? "misconfigured" : "unavailable";
    super(code, `Kafka refused to ${doing}: ${type}`, { remedy });
  }

  static ofCode(code: number, doing: string): Refusal {
    return new Refusal(ERRORS.find((known) => known.code === code)?.type ?? `error ${code}`, doing);
  }
}

export function isRefusal<Type extends string>(
  error: unknown,
  ...types: Type[]
): error is Refusal & { type: Type } {
  return error instanceof Refusal && types.includes(error.type as Type);
}

export function findingOf({ message, remedy }: RowbridgeError, field: string): Finding {
  return { field, message: remedy ? `${message}. ${remedy}` : message, server: true };
}

/** What a broker says for a moment while it finishes a transaction, or takes up a new topic or role. */
const NOT_YET = [
  "CONCURRENT_TRANSACTIONS",
  "GROUP_LOAD_IN_PROGRESS",
  "GROUP_COORDINATOR_NOT_AVAILABLE",
  "NOT_COORDINATOR_FOR_GROUP",
  "LEADER_NOT_AVAILABLE",
  "NOT_LEADER_FOR_PARTITION",
  "UNKNOWN_TOPIC_OR_PARTITION",
  "OFFSET_NOT_AVAILABLE",
];
const PATIENCE_MS = 5000;

/** Repeats a harmless request while the broker is not ready for it, at first with almost no pause. */
export async function patiently<T>(attempt: () => Promise<T>, passing = NOT_YET): Promise<T> {
  const start = Date.now();
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      const waited = Date.now() - start;
      if (!isRefusal(error, ...passing) || waited > PATIENCE_MS) throw error;
      await sleep(Math.min(1 + waited / 4, 100));
    }
  }
}
