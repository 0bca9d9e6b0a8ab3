import { createHmac } from "node:crypto";
import { RowbridgeError, type Finding } from "../errors.js";
import { unusedFields } from "./channel-faults.js";
import type { AlertChannel, ChannelSettings } from "./channel.js";
import { post } from "./post.js";

const DINGTALK_REMEDIES = new Map([
  [310000, "Check the secret, this machine's clock, and the robot's keywords and allowed addresses."],
  [300001, "Check the access token in the URL."],
  [300005, "Check the access token in the URL."],
  [130101, "A robot takes 20 messages a minute; raise the alert's interval."],
  [410100, "A robot takes 20 messages a minute; raise the alert's interval."],
]);

export const webhook: AlertChannel = {
  check: (settings) => webhookFaults(settings, "webhook"),
  async send(message, settings, signal) {
    const json = JSON.stringify(message);
    const { secret } = settings;
    const signature = `sha256=${createHmac("sha256", secret).update(json).digest("hex")}`;
    await post(settings, { json, headers: secret ? { "rowbridge-signature": signature } : {}, signal });
  },
};

export const slack: AlertChannel = {
  check: (settings) => [...webhookFaults(settings, "slack"), ...unusedFields(settings, "slack", ["secret"])],
  async send({ title, text }, settings, signal) {
    // Slack reads <…> as a mention or a link even where mrkdwn is off.
    const escaped = `${title}\n${text}`
      .replaceAll("&", "&amp;")
      .replaceAll("<", "&lt;")
      .replaceAll(">", "&gt;");
    const body = { text: escaped, mrkdwn: false, parse: "none", unfurl_links: false, unfurl_media: false };
    await post(settings, { json: JSON.stringify(body), signal });
  },
};

export const dingtalk: AlertChannel = {
  check: (settings) => webhookFaults(settings, "dingtalk"),
  async send({ title, text }, settings, signal) {
    const { secret } = settings;
    const url = new URL(settings.url);
    if (secret) {
      const timestamp = String(Date.now());
      url.searchParams.set("timestamp", timestamp);
      url.searchParams.set(
        "sign",
        createHmac("sha256", secret).update(`${timestamp}\n${secret}`).digest("base64"),
      );
    }
    // A text message has no markup, and mentions only those that its "at" names.
    const json = JSON.stringify({ msgtype: "text", text: { content: `${title}\n${text}` } });
    const code = errcodeOf(await post({ ...settings, url: url.href }, { json, signal }));
    if (code === 0) return;
    if (code === undefined)
      throw new RowbridgeError("unavailable", "the webhook did not answer as DingTalk does");
    throw new RowbridgeError("unavailable", `DingTalk refused the message with errcode ${code}`, {
      remedy: DINGTALK_REMEDIES.get(code),
    });
  },
};

/** DingTalk refuses with status 200. */
function errcodeOf(reply: string): number | undefined {
  try {
    const code = String((JSON.parse(reply) as { errcode?: unknown }).errcode);
    return /^-?\d{1,9}$/.test(code) ? Number(code) : undefined;
  } catch {
    return undefined;
  }
}

function webhookFaults(settings: ChannelSettings, kind: string): Finding[] {
  const faults = unusedFields(settings, kind, ["from", "to", "options"]);
  const { url, tls } = settings;
  if (!/^https?:\/\/\S+$/i.test(url) || !URL.canParse(url))
    return [{ field: "url", message: "expected a URL such as https://host/path" }, ...faults];
  const { protocol, username, password } = new URL(url);
  if (tls && protocol !== "https:") faults.push({ field: "tls", message: "it needs an https URL" });
  try {
    decodeURIComponent(`${username}:${password}`);
  } catch {
    faults.push({ field: "url", message: 'the user or password is not percent-encoded; write "%" as %25' });
  }
  return faults;
}
