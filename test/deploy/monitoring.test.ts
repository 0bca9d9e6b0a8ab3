import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { beforeAll, expect, test } from "vitest";
import { scratchFolder } from "../../tools/servers/process.js";
import { program } from "../../tools/servers/programs.js";
import { ALERTS, DASHBOARD, deployPath, deployText, documents, output } from "./files.js";

const CASES = fileURLToPath(new URL("alert-cases.yaml", import.meta.url));
const SUFFIXES = {
  observeTotal: ["_total"],
  createCounter: ["_total"],
  createHistogram: ["_bucket", "_sum", "_count"],
};

const rules = documents(deployText(ALERTS))[0].groups.flatMap((group) => group.rules);
const queries = JSON.parse(deployText(DASHBOARD)).panels.flatMap(({ targets }) =>
  targets.map(({ expr }) => expr),
);
const promtool = (...args) => output(program("prometheus", "promtool"), args);

function scratchFile(text) {
  const path = join(scratchFolder("promtool"), "file");
  writeFileSync(path, text);
  return path;
}

/** As Prometheus sees them. */
function definedMetrics() {
  const definition = /(observe\w*|create\w+)\(\s*"(rowbridge\.[\w.]+)"/g;
  return ["../cli", "../lib", "../services"]
    .map(deployPath)
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((path) => join(folder, String(path))))
    .filter((path) => /(?<!\.test)\.ts$/.test(path))
    .flatMap((path) => [...readFileSync(path, "utf8").matchAll(definition)])
    .flatMap(([, maker, name]) => (SUFFIXES[maker] ?? [""]).map((end) => name.replaceAll(".", "_") + end));
}

beforeAll(() => void program("prometheus", "promtool"));

test("Prometheus takes Compose's configuration, and the alert rules that it names", () => {
  const config = deployText("compose/prometheus.yaml")
    .replace("/etc/prometheus/alerts.yaml", deployPath(ALERTS))
    .replace("/run/secrets/token", scratchFile("token"));
  expect(promtool("check", "config", scratchFile(config))).toContain(`${rules.length} rules found`);
});

test("each alert fires in one case and stays quiet in another", () => {
  expect(promtool("test", "rules", CASES)).toContain("SUCCESS");
  const cases = documents(readFileSync(CASES, "utf8"))[0].tests.flatMap((one) => one.alert_rule_test);
  for (const { alert } of rules) {
    const fires = cases.filter(({ alertname }) => alertname === alert).map((one) => "exp_alerts" in one);
    expect(new Set(fires), alert).toEqual(new Set([true, false]));
  }
});

test("the manual lists every alert", () => {
  expect(deployText("../docs/deploy.md").match(/(?<=^\| `)Rowbridge\w+/gm)).toEqual(
    rules.map(({ alert }) => alert),
  );
});

test("every query of the dashboard parses", () => {
  const recorded = queries.map((expr, index) => ({
    record: `query_${index}`,
    expr: expr.replaceAll("$__rate_interval", "1m").replaceAll("$pipeline", ".+"),
  }));
  const file = scratchFile(JSON.stringify({ groups: [{ name: "dashboard", rules: recorded }] }));
  expect(promtool("check", "rules", file)).toContain(`${queries.length} rules found`);
});

test.each([ALERTS, DASHBOARD])("%s names only metrics that the source defines", (file) => {
  const named = deployText(file).match(/\browbridge_(?!(namespace|cluster)\b)\w+/g);
  const defined = definedMetrics();
  expect(named!.filter((name) => !defined.includes(name))).toEqual([]);
});
