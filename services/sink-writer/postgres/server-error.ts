import { RowbridgeError, type ErrorCode } from "../../../lib/errors.js";

/** The `cause` of every error that a PostgreSQL server reported. */
export interface ServerReport {
  /** The SQLSTATE. */
  readonly state: string;
  readonly text: string;
  readonly detail?: string | undefined;
  /** The context, such as the line and column of a COPY. */
  readonly where?: string | undefined;
  readonly column?: string | undefined;
  readonly constraint?: string | undefined;
}

const PASSING = [
  ...["08", "53", "57", "58030"], // the connection, resources, a shutdown or a cancel
  ...["40", "55P03", "55006"], // conflicts, locks, and a slot in use
  ...["25006", "25P03"], // read-only, as during a failover; idle in a transaction
];
const DENIED = ["28", "42501", "3D000"];
const PROTOCOL_VIOLATION = "08P01";

export function serverError(server: string, report: ServerReport): RowbridgeError {
  const isIn = (states: readonly string[]): boolean => states.some((state) => report.state.startsWith(state));
  const isPassing = isIn(PASSING) && report.state !== PROTOCOL_VIOLATION;
  const code: ErrorCode = isPassing ? "unavailable" : isIn(DENIED) ? "misconfigured" : "failed";
  return new RowbridgeError(code, `PostgreSQL at ${server}: ${report.text} (error ${report.state})`, {
    cause: report,
  });
}

export function serverReport(error: unknown): ServerReport | undefined {
  const cause = error instanceof RowbridgeError ? error.cause : undefined;
  return typeof cause === "object" && cause !== null && "state" in cause && "text" in cause
    ? (cause as ServerReport)
    : undefined;
}

/** Reads the body of an ErrorResponse. */
export function parseReport(body: string): ServerReport {
  const fields = new Map(body.split("\0").map((field) => [field[0], field.slice(1)]));
  return {
    state: fields.get("C") ?? "",
    text: fields.get("M") ?? "",
    detail: fields.get("D"),
    where: fields.get("W"),
    column: fields.get("c"),
    constraint: fields.get("n"),
  };
}
