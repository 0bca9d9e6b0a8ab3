import { splitPassword, type Address } from "../connection-url.js";
import type { Finding } from "../errors.js";
import { unusedFields } from "./channel-faults.js";
import type { AlertChannel } from "./channel.js";

const MAX_RECIPIENTS = 50;
const ADDRESS = /^[^\s\p{C}@<>(),;:"\\[\]]{1,64}@[\p{L}\p{N}.-]{1,253}$/u;
const PORTS = new Map(Object.entries({ "smtp:": 587, "smtps:": 465 }));

export interface MailServer extends Address {
  readonly user: string;
  readonly password: string;
  /** TLS from the first byte, and not by STARTTLS. */
  readonly isTls: boolean;
}

export const email: AlertChannel = {
  check(settings) {
    const { url, from, to } = settings;
    const faults: Finding[] = unusedFields(settings, "email", ["secret", "options"]);
    if (!mailServer(url)) {
      const message =
        "expected smtp://host:25, smtp://user:password@host:587 or smtps://user:password@host:465";
      faults.push({ field: "url", message: `${message}, with "%" written as %25` });
    }
    if (to.length === 0 || to.length > MAX_RECIPIENTS)
      faults.push({ field: "to", message: `expected 1 to ${MAX_RECIPIENTS} addresses` });
    const addresses = to.slice(0, MAX_RECIPIENTS).map((address, place) => [`to[${place}]`, address] as const);
    for (const [field, address] of [["from", from] as const, ...addresses]) {
      if (!ADDRESS.test(address))
        faults.push({ field, message: "expected one address, such as ops@example.com" });
    }
    return faults;
  },

  async send(message, settings, signal) {
    const { sendMail } = await import("./smtp.js");
    await sendMail(message, { settings, server: mailServer(settings.url)!, signal });
  },
};

function mailServer(text: string): MailServer | undefined {
  const { url, password } = splitPassword(text);
  try {
    const { protocol, username, hostname, port, pathname, search, hash } = new URL(url);
    const usualPort = PORTS.get(protocol);
    const hasMore = !["", "/"].includes(pathname + search + hash);
    if (!usualPort || hostname === "" || hasMore || (username === "") !== (password === "")) return undefined;
    return {
      host: hostname.replace(/^\[|\]$/g, ""),
      port: Number(port) || usualPort,
      user: decodeURIComponent(username),
      password: decodeURIComponent(password),
      isTls: protocol === "smtps:",
    };
  } catch {
    return undefined;
  }
}
