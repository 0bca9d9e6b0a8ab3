import { once } from "node:events";
import { connect } from "node:net";
import { createTransport } from "nodemailer";
import { RowbridgeError } from "../errors.js";
import { unreachable } from "./channel-faults.js";
import type { AlertMessage, ChannelSettings } from "./channel.js";
import type { MailServer } from "./email.js";
import { tlsOptions } from "./tls-options.js";

interface Delivery {
  readonly settings: ChannelSettings;
  readonly server: MailServer;
  readonly signal: AbortSignal;
}

const STEPS = new Map([
  ["EAUTH", "the sign-in"],
  ["ETLS", "STARTTLS"],
  ["EENVELOPE", "the sender or the recipients"],
  ["EMESSAGE", "the message"],
]);

export async function sendMail(message: AlertMessage, { settings, server, signal }: Delivery): Promise<void> {
  const { host, port, user, password, isTls } = server;
  const { from, to } = settings;
  // The socket is ours, since nodemailer takes no signal.
  const connection = connect({ host, port, signal }).on("error", () => {});
  try {
    await once(connection, "connect");
    const transport = createTransport({
      connection,
      host,
      port,
      secure: isTls,
      requireTLS: password !== "" || settings.tls !== undefined,
      tls: tlsOptions(settings),
      auth: password === "" ? undefined : { user, pass: password },
    });
    const { rejected } = await transport.sendMail({
      from,
      to: [...to],
      subject: message.title,
      text: message.text,
      messageId: `<${message.id}@rowbridge.invalid>`,
      headers: { "Auto-Submitted": "auto-generated" },
    });
    if (rejected.length > 0) {
      throw new RowbridgeError(
        "invalid-input",
        `the mail server refused ${rejected.join(", ")}, and took the others`,
      );
    }
  } catch (error) {
    throw error instanceof RowbridgeError ? error : failure(error);
  } finally {
    connection.destroy();
  }
}

/** Never the server's own words, which may be those of any service on the network. */
function failure(error: unknown): RowbridgeError {
  const { code = "", responseCode, message } = error as NodeJS.ErrnoException & { responseCode?: number };
  const step = STEPS.get(code);
  if (step && responseCode)
    return new RowbridgeError("unavailable", `the mail server refused ${step} with code ${responseCode}`);
  const isTrust = code === "ESOCKET" && /certificate/i.test(message);
  return unreachable("the mail server", isTrust ? { code: "UNTRUSTED_CERTIFICATE" } : error);
}
