import type { Origin } from "../../../rows/row.js";
import type { LogEvent } from "./event.js";

/** MariaDB's or MySQL's. `text` is filled in when it is first read. */
export type Gtid = { text?: string } & (
  | { readonly domain: number; readonly server: number; readonly sequence: bigint }
  | { readonly origin: string; readonly number: bigint }
);

export function dashedUuid(hex: string): string {
  return hex.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

export function gtidText(id: Gtid): string {
  return (id.text ??=
    "domain" in id ? `${id.domain}-${id.server}-${id.sequence}` : `${dashedUuid(id.origin)}:${id.number}`);
}

/** Shared by the rows of one event. Most targets never read it, so it makes no text until one does. */
export class LogOrigin implements Origin {
  readonly time: number;
  readonly serverId: number;

  constructor(
    event: LogEvent,
    readonly file: string,
    readonly offset: number,
    private readonly id: Gtid | undefined,
  ) {
    this.time = event.timestamp * 1000;
    this.serverId = event.serverId;
  }

  get gtid(): string | undefined {
    return this.id && gtidText(this.id);
  }
}
