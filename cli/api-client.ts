import { formatAddress } from "../lib/connection-url.js";
import { ConfigServiceDefinition, type ConfigServiceClient } from "../lib/gen/rowbridge/config/v1/config.js";
import { parseHostPort } from "../lib/listener.js";
import { resourceName, type Collection } from "../lib/resource-names.js";
import { firstServing, Peer } from "../lib/rpc/client.js";
import { checkToken, namespaceName } from "./settings.js";
import { statusReport, type StatusReport } from "./status-report.js";
import { clientTls, type TlsFlags } from "./tls-flags.js";

export interface ClientFlags extends TlsFlags {
  /** One address, or several parted by commas. */
  readonly server: string;
  readonly token?: string;
  readonly namespace: string;
  readonly author?: string;
}

/** A config service, and the namespace that the command acts on. The channel ends with the process. */
export class Api {
  private constructor(
    readonly config: ConfigServiceClient,
    readonly parent: string,
  ) {}

  static async connect(flags: ClientFlags): Promise<Api> {
    const parent = namespaceName(flags.namespace);
    return new Api(await firstServing(ConfigServiceDefinition, serversOf(flags)), parent);
  }

  name(collection: Collection, id: string): string {
    return resourceName(this.parent, collection, id);
  }

  async status(): Promise<StatusReport> {
    return statusReport(await this.config.getStatus({ parent: this.parent }, deadline()));
  }
}

export function serversOf(flags: ClientFlags): (() => Peer)[] {
  const addresses = flags.server
    .split(",")
    .map((one) => formatAddress(parseHostPort(one.trim(), "--server")));
  const options = {
    token: checkToken(flags.token),
    tls: clientTls(flags),
    author: flags.author ?? process.env.USER,
    remedy:
      "Give --server the gRPC address of `rowbridge run` or of a config service, and --tls-ca if it has TLS.",
  };
  return addresses.map((address) => () => new Peer(address, options));
}

/** Long enough for a write that checks many pipelines, whose servers time out. */
export const WRITE_SECONDS = 600;

export function deadline(seconds = 20): { signal: AbortSignal } {
  return { signal: AbortSignal.timeout(seconds * 1000) };
}

/** The replies of a List method, to the last. */
export async function* pages<Page extends { nextPageToken: string }>(
  list: (pageToken: string) => Promise<Page>,
): AsyncGenerator<Page> {
  let pageToken = "";
  do {
    const page = await list(pageToken);
    yield page;
    pageToken = page.nextPageToken;
  } while (pageToken !== "");
}
