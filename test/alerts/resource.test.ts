import { expect, test } from "vitest";
import { stringify } from "yaml";
import { applyFile } from "../../cli/apply-file.js";
import { exportResources } from "../../cli/file/file-writer.js";
import { PipelineFile } from "../../cli/file/pipeline-file.js";
import { openAlert } from "../../lib/alerts/seal.js";
import { Role } from "../../lib/gen/rowbridge/config/v1/resources.js";
import { SecretKey } from "../../lib/secret-key.js";
import { useConfigServices } from "../support/config-services.js";

const MARK = "Planted7Secret";
const URL = `https://chat.example/${MARK}`;
const parent = "namespaces/default";
const services = useConfigServices("sqlite");
const { config } = services;

const apply = (content, { env = {}, ...options } = {}) =>
  applyFile(config, new PipelineFile("f", stringify(content), env), {
    signal: AbortSignal.timeout(9000),
    ...options,
  });

async function watched(name, client = config) {
  for await (const { alerts } of client.watch({ parent }))
    return alerts.find(({ alert }) => alert.name === name);
}

test("an alert has the standard methods and revisions, and none of them shows its secrets", async () => {
  const name = `${parent}/alerts/a`;
  const opened = async () => openAlert(new SecretKey("k".repeat(32)), await watched(name));
  const created = await config.createAlert({
    parent,
    alertId: "a",
    alert: { kind: "dingtalk", url: URL, secret: MARK },
  });
  expect(created).toMatchObject({ hasUrl: true, hasSecret: true });
  const updated = await config.updateAlert({
    alert: { ...created, after: { seconds: 9n } },
    updateMask: ["*"],
  });
  expect(await opened()).toMatchObject({ url: URL, secret: MARK, after: { seconds: 9n } });
  await expect(config.updateAlert({ alert: created })).rejects.toMatchObject({ code: "conflict" });
  await expect(config.updateAlert({ alert: { name, kind: "webhook" } })).rejects.toThrow("alert.url");
  await config.updateAlert({ alert: { name, url: `${URL}2` } });
  expect(await opened()).toMatchObject({ url: `${URL}2`, secret: "" });

  const { revisions } = await config.listRevisions({ parent: name });
  expect(revisions.map(({ differences }) => differences.map(({ field }) => field).join())).toEqual([
    "url,secret",
    "after",
    "kind",
  ]);
  const list = await config.listAlerts({ parent, filter: "kind = dingtalk" });
  expect(list.alerts).toEqual([await config.getAlert({ name })]);
  const reader = services.as(
    (await config.createToken({ parent, tokenId: "r", token: { role: Role.READ } })).secret,
  );
  expect((await watched(name, reader)).seal).toHaveLength(0);
  await expect(reader.testAlert({ name })).rejects.toMatchObject({ code: "permission-denied" });
  const replies = [created, updated, revisions, list, await watched(name)];
  expect(JSON.stringify(replies, (_, value) => (typeof value === "bigint" ? 0 : value))).not.toContain(MARK);
  await config.deleteAlert({ name });
  expect(await watched(name)).toBeUndefined();
});

test("a file's alerts are planned, exported, applied back with no change, and pruned", async () => {
  const file = {
    alerts: {
      b: { kind: "webhook", url: URL, secret: MARK, pipelines: "no*", events: "silent", idle: "6h" },
    },
  };
  expect(await apply(file, { validateOnly: true })).toMatchObject({
    changes: [{ action: "create", kind: "alert", id: "b" }],
    warnings: [{ field: "alerts.b.pipelines[0]", line: 6, message: 'no pipeline matches "no*"' }],
  });
  await apply(file, { owner: "o" });
  const { alerts } = await config.listAlerts({ parent });
  const { document } = exportResources({ clusters: [], connections: [], pipelines: [], alerts });
  expect((await apply(document, { env: { B_ALERT_URL: URL, B_ALERT_SECRET: MARK } })).changes).toEqual([]);
  expect((await apply({ alerts: null }, { owner: "o" })).changes).toMatchObject([
    { action: "delete", id: "b" },
  ]);
});

const mail = { kind: "email", url: "smtp://mail.example", from: "a@example.com", to: "b@example.com" };
test.each([
  ["kind", { kind: URL }],
  ["url", { kind: "slack", url: `ftp://${MARK}` }],
  ["url", { kind: "slack", url: `https://x/$\${env:${MARK}}` }],
  ["url", { ...mail, url: `smtp://a:${MARK}%@mail.example` }],
  ["secret", { ...mail, secret: MARK }],
  ["to", { ...mail, to: [] }],
  ["to[0]", { ...mail, to: "b@example.com\r\nBcc: c@example.com" }],
  ["from", { ...mail, from: "a@example.com, c@example.com" }],
  ["pipelines[0]", { ...mail, pipelines: "a, b" }],
  ["interval", { ...mail, interval: "0s" }],
  ["idle", { ...mail, idle: "1h", events: "stopped" }],
])("a wrong %s is refused by name, with no secret", async (field, alert) => {
  const error = await apply({ alerts: { c: alert } }).catch((error) => error);
  expect(error.findings).toMatchObject([{ field: `alerts.c.${field}` }]);
  expect(error.message + JSON.stringify(error.findings)).not.toContain(MARK);
});

test("a namespace that holds an alert is not deleted", async () => {
  await config.createNamespace({ namespaceId: "n" });
  await config.createAlert({ parent: "namespaces/n", alertId: "d", alert: { kind: "slack", url: URL } });
  await expect(config.deleteNamespace({ name: "namespaces/n" })).rejects.toThrow("still holds alert d");
});
