import { closest, distance } from "fastest-levenshtein";

export type ErrorCode =
  /** A file, a request or a rule is wrong. */
  | "invalid-input"
  | "not-found"
  | "already-exists"
  /** The request is right, but not for the present state: a stale etag, or a resource in use. */
  | "conflict"
  | "unauthenticated"
  /** The token is known, and does not allow this. */
  | "permission-denied"
  /** A server can't be reached, or is busy. Trying again may work. */
  | "unavailable"
  /** A server lacks a setting or a privilege. */
  | "misconfigured"
  /** One row can never be mapped or written. */
  | "bad-row"
  /** The log can't be followed past this point. */
  | "unreadable-log"
  /** A newer owner holds the lane. */
  | "fenced"
  /** A sequence has reached its highest ID. */
  | "exhausted"
  | "failed";

/** Something wrong, or worth a warning, in one field of a resource. */
export interface Finding {
  /** A path of proto field names, such as `rules[0].redis.key`. */
  readonly field: string;
  readonly message: string;
  /** A warning refuses nothing. */
  readonly warning?: boolean;
  /** The fault is a server's setting or privilege, and not the resource. The message gives the fix. */
  readonly server?: boolean;
}

/** The message says what happened and where; `remedy` says what to do about it. */
export class RowbridgeError extends Error {
  override readonly name = "RowbridgeError";
  readonly code: ErrorCode;
  readonly remedy: string | undefined;
  readonly findings: readonly Finding[];

  constructor(
    code: ErrorCode,
    message: string,
    details: { remedy?: string; findings?: readonly Finding[]; cause?: unknown } = {},
  ) {
    super(message, { cause: details.cause });
    this.code = code;
    this.remedy = details.remedy;
    this.findings = details.findings ?? [];
  }
}

export function hasCode(error: unknown, code: ErrorCode): error is RowbridgeError {
  return error instanceof RowbridgeError && error.code === code;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function invalidField(field: string, message: string): RowbridgeError {
  return new RowbridgeError("invalid-input", `${field}: ${message}`, { findings: [{ field, message }] });
}

/** Runs `read`, and places any invalid input that it meets at `field`. */
export function atField<T>(field: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (hasCode(error, "invalid-input") && error.findings.length === 0) {
      throw invalidField(field, error.message);
    }
    throw error;
  }
}

/** `; did you mean "price"?` when one of the known names is near, and otherwise nothing. */
export function didYouMean(name: string, known: readonly string[]): string {
  if (known.length === 0) return "";
  const nearest = closest(name, known);
  return distance(name, nearest) <= Math.max(2, name.length / 2) ? `; did you mean "${nearest}"?` : "";
}
