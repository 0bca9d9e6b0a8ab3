import { RowbridgeError } from "../../../../../lib/errors.js";

const FORMAT = "postgres-1";

export interface Position {
  /** The cluster, the database and the timeline. */
  readonly server: string;
  /** Every transaction whose commit starts before this is done. */
  readonly lsn: bigint;
  /** A large transaction that is handed on in pieces: where it commits, and how many of its changes are done. */
  readonly partial?: { readonly commit: bigint; readonly count: number } | undefined;
}

export function lsnText(lsn: bigint): string {
  return `${(lsn >> 32n).toString(16)}/${(lsn & 0xffffffffn).toString(16)}`.toUpperCase();
}

export function parseLsn(text: string): bigint {
  const [high, low] = text.split("/");
  return (BigInt(`0x${high}`) << 32n) | BigInt(`0x${low}`);
}

export function positionText({ server, lsn, partial }: Position): string {
  return `${FORMAT} ${server} ${lsnText(lsn)}${partial ? ` ${lsnText(partial.commit)} ${partial.count}` : ""}`;
}

/** Gives nothing for an empty position, and for that of another kind of source. */
export function parsePosition(text: string): Position | undefined {
  const [format, server, lsn, commit, count] = text.split(" ");
  if (format !== FORMAT) return undefined;
  const partial = commit ? { commit: parseLsn(commit), count: Number(count) } : undefined;
  return { server: server!, lsn: parseLsn(lsn!), partial };
}

export function describePosition(text: string): string {
  const position = parsePosition(text);
  return position ? lsnText(position.lsn) : "";
}

export function unreadableLog(message: string): RowbridgeError {
  return new RowbridgeError("unreadable-log", message);
}
