import { RowbridgeError, type ErrorCode } from "./errors.js";
import type { NextIdRequest } from "./gen/rowbridge/sequence/v1/sequence.js";
import type { Reply } from "./http-server.js";
import { bearerOf } from "./listener.js";

export type DrawIds = (
  request: NextIdRequest & { count: number },
) => Promise<{ join(separator: string): string }>;

const STATUSES: Partial<Record<ErrorCode, number>> = {
  "invalid-input": 400,
  unauthenticated: 401,
  "not-found": 404,
  exhausted: 410,
};

/** One bare integer, or with `count` one to a line. No other reply is a number. */
export async function answerSeq(
  { method, query, authorization }: Partial<Record<"method" | "query" | "authorization", string>>,
  draw: DrawIds,
): Promise<Reply> {
  if (method !== "GET" && method !== "POST")
    return { status: 405, body: "use GET\n", headers: { allow: "GET, POST" } };
  const parameters = new URLSearchParams(query);
  const count = parameters.get("count");
  if (count !== null && !/^\d+$/.test(count))
    return { status: 400, body: "count: it must be a whole number\n" };
  try {
    const ids = await draw({
      token: parameters.get("token") ?? bearerOf(authorization),
      sequence: parameters.get("sequence") ?? "",
      namespace: parameters.get("namespace") ?? "",
      count: Math.min(Number(count ?? 1), 2 ** 31 - 1),
    });
    return { status: 200, body: ids.join("\n") + (count === null ? "" : "\n") };
  } catch (error) {
    if (!(error instanceof RowbridgeError)) throw error;
    return { status: STATUSES[error.code] ?? 503, body: `${error.message}\n` };
  }
}
