import { createHmac } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer as createTlsServer } from "node:https";
import { createServer } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { ALERT_CHANNELS } from "../../lib/alerts/channels.js";
import { RowbridgeError } from "../../lib/errors.js";
import { deliver } from "../../services/coordinator/alerts/delivery.js";
import { compose } from "../../services/coordinator/alerts/message.js";
import { makeCertificate } from "../../tools/servers/certificate.js";
import { listenForHooks, listenForMail } from "../support/alert-listeners.js";

const MARK = "Planted7Secret";
const VALUE = "<!channel> *a* & <b|c> @all\r\nBcc: x@example.com\r\n.\r\n\u202e";
const message = compose("namespaces/default/alerts/ops", [
  { event: "stopped", state: "firing", pipeline: "orders", text: `pipeline orders stopped: ${VALUE}end` },
]);
const paths = makeCertificate();
const identity = { cert: readFileSync(paths.cert, "utf8"), key: readFileSync(paths.key, "utf8") };
const tls = { ca: identity.cert, anyHost: false };
const mail = { from: "rowbridge@example.com", to: ["a@example.com", "b@example.com"] };
const onAuth = ({ username, password }, _, done) =>
  password === `${MARK}@/#%` ? done(null, { user: username }) : done(new Error(`wrong: ${password}`));
const login = `ada:${MARK}@/#%25`;

const settingsOf = (given) => ({
  url: "",
  secret: "",
  from: "",
  to: [],
  tls: undefined,
  options: {},
  ...given,
});

function send(kind, given, signal = new AbortController().signal) {
  const [channel, settings] = [ALERT_CHANNELS.get(kind), settingsOf(given)];
  expect(channel.check(settings)).toEqual([]);
  return channel.send(message, settings, signal);
}

async function portOf(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return server.address().port;
}

test("a webhook gets the message as JSON, signed, with the URL's credentials", async () => {
  const hook = await listenForHooks();
  await send("webhook", { url: `${hook.url.replace("//", "//ada:p%40ss@")}/in?a=1`, secret: MARK });
  const [{ url, headers, body }] = hook.requests;
  expect([url, JSON.parse(body)]).toEqual(["/in?a=1", message]);
  expect(headers).toMatchObject({
    authorization: `Basic ${btoa("ada:p@ss")}`,
    "content-length": String(Buffer.byteLength(body)),
    "rowbridge-signature": `sha256=${createHmac("sha256", MARK).update(body).digest("hex")}`,
  });
});

test("a webhook follows no redirect, shows no reply, and stops reading an endless one", async () => {
  const other = await listenForHooks();
  const hook = await listenForHooks((reply) => reply.writeHead(307, MARK, { location: other.url }).end(MARK));
  await expect(send("webhook", hook)).rejects.toThrow(/^the webhook answered with HTTP status 307$/);
  expect(other.requests).toEqual([]);
  hook.answer = (reply) => reply.writeHead(500).end(MARK);
  await expect(send("slack", hook)).rejects.toThrow(/^the webhook answered with HTTP status 500$/);
  hook.answer = (reply) => reply.write("x".repeat(100_000));
  await send("webhook", hook);
});

test("an https webhook must have a trusted certificate", async () => {
  const url = `https://127.0.0.1:${await portOf(createTlsServer(identity, (_, reply) => reply.end()))}`;
  await expect(send("webhook", { url })).rejects.toMatchObject({ remedy: expect.stringContaining("tls.ca") });
  await send("webhook", { url, tls });
});

test("Slack gets values as text", async () => {
  const hook = await listenForHooks();
  await send("slack", hook);
  expect(hook.messages()).toMatchObject([
    {
      mrkdwn: false,
      text: "Rowbridge: pipeline orders stopped\npipeline orders stopped: &lt;!channel&gt; *a* &amp; &lt;b|c&gt; @all Bcc: x@example.com . end",
    },
  ]);
});

test("DingTalk gets a signed text message, and its errcode decides", async () => {
  const hook = await listenForHooks((reply) => reply.end('{"errcode":0,"errmsg":"ok"}'));
  const robot = { url: `${hook.url}/robot/send?access_token=t`, secret: "SECexample" };
  vi.spyOn(Date, "now").mockReturnValue(1700000000000);
  await send("dingtalk", robot).finally(() => vi.restoreAllMocks());
  // From Python's hmac, base64 and quote_plus.
  expect(hook.requests[0].url).toBe(
    "/robot/send?access_token=t&timestamp=1700000000000&sign=uroalHrWHORz59talE1o26b8HuX2kOp8WlAN91F9Pj0%3D",
  );
  expect(hook.messages()).toEqual([
    { msgtype: "text", text: { content: `${message.title}\n${message.text}` } },
  ]);
  hook.answer = (reply) => reply.end(`{"errcode":310000,"errmsg":"${MARK}"}`);
  await expect(send("dingtalk", robot)).rejects.toThrow(/^DingTalk refused the message with errcode 310000$/);
  for (const body of [MARK, "null", `{"errcode":"${MARK}"}`]) {
    hook.answer = (reply) => reply.end(body);
    await expect(send("dingtalk", robot)).rejects.toThrow(/^the webhook did not answer as DingTalk does$/);
  }
});

test.each(["smtp", "smtps"])(
  "S8: mail goes over %s with TLS and a sign-in, and values stay in its body",
  async (scheme) => {
    const { address, mails } = await listenForMail({ ...identity, onAuth, secure: scheme === "smtps" });
    const url = `${scheme}://${login}@${address}`;
    await send("email", { ...mail, url, tls });
    expect(mails).toMatchObject([{ to: mail.to, isSecure: true, user: "ada", body: `${message.text}\r\n` }]);
    expect(mails[0].headers).toContain("Subject: Rowbridge: pipeline orders stopped\r\n");
    expect(mails[0].headers).not.toContain("Bcc");
    await expect(send("email", { ...mail, url })).rejects.toMatchObject({
      remedy: expect.stringContaining("tls.ca"),
    });
    await expect(send("email", { ...mail, url: url.replace("%25", ""), tls })).rejects.toThrow(
      /^the mail server refused the sign-in with code 535$/,
    );
  },
);

test("a password is never sent in the clear, and a relay needs none", async () => {
  const seen = vi.fn(onAuth);
  const { address, mails } = await listenForMail({
    onAuth: seen,
    allowInsecureAuth: true,
    authOptional: true,
  });
  await expect(send("email", { ...mail, url: `smtp://${login}@${address}` })).rejects.toThrow(
    "refused STARTTLS",
  );
  await send("email", { ...mail, url: `smtp://${address}` });
  expect([seen.mock.calls.length, mails.length]).toEqual([0, 1]);
});

test("a refused recipient is named, and the others get the mail", async () => {
  const onRcptTo = ({ address }, _, done) => done(address.startsWith("b") ? new Error(MARK) : undefined);
  const { address, mails } = await listenForMail({ onRcptTo });
  const to = ["a@example.com", "b@Example.com"];
  await expect(send("email", { ...mail, to, url: `smtp://${address}` })).rejects.toMatchObject({
    code: "invalid-input",
    message: "the mail server refused b@example.com, and took the others",
  });
  expect(mails).toMatchObject([{ to: ["a@example.com"] }]);
});

test.each(["email", "webhook"])(
  "%s shows nothing of what another kind of server says, and hangs up on a mute one",
  async (kind) => {
    const at = (port) =>
      kind === "email" ? { ...mail, url: `smtp://127.0.0.1:${port}` } : { url: `http://127.0.0.1:${port}` };
    const talker = createServer((socket) =>
      socket
        .on("error", () => {})
        .end(`${MARK}\r\n`)
        .resume(),
    );
    await expect(send(kind, at(await portOf(talker)))).rejects.toThrow(
      /^can't reach the [a-z ]+ \([A-Z_]+\)$/,
    );

    const mute = createServer();
    const end = new AbortController();
    const sending = send(kind, at(await portOf(mute)), end.signal).catch((error) => error);
    const [socket] = await once(mute, "connection");
    end.abort();
    await once(socket.resume(), "close");
    expect(await sending).toBeInstanceOf(RowbridgeError);
  },
);

test("R4: a plugin's error loses the secrets that it quotes", async () => {
  const settings = settingsOf({ url: `https://ada:${MARK}1@host/${MARK}2?t=${MARK}3`, secret: `${MARK}4` });
  const quote = `${settings.url} ${MARK}1 /${MARK}2?t=${MARK}3 ${MARK}4`;
  const channel = { check: () => [], send: () => Promise.reject(new Error(quote)) };
  await expect(deliver({ channel, settings }, message, new AbortController().signal)).rejects.toThrow(
    /^[* ]+$/,
  );
});
