import { execFile, execFileSync } from "node:child_process";
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startMysql } from "../../tools/servers/mysql.js";
import { freePort, scratchFolder } from "../../tools/servers/process.js";
import { type Outcome, startRowbridge } from "../support/rowbridge.js";

const CHECKOUT = fileURLToPath(new URL("../..", import.meta.url));
const CLIENTS = "examples/sequence-clients";
const README = readFileSync(join(CHECKOUT, CLIENTS, "README.md"), "utf8");
const TOKEN = "Planted7Token";
const WRONG_TOKEN = "Wrong7Token";

const copy = scratchFolder("clients");
let mysql;
let server;
// No double holds this number. With one store and one instance, each ID is the one before plus 1.
let next = 2n ** 53n + 1n;

beforeAll(async () => {
  // Leaves out what a build in the checkout has generated.
  const listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard", CLIENTS, "proto"];
  for (const file of execFileSync("git", listing, { cwd: CHECKOUT, encoding: "utf8" }).split("\0"))
    if (file) cpSync(join(CHECKOUT, file), join(copy, file));
  mysql = await startMysql({});
  server = await startRowbridge({
    connections: { ids: { url: mysql.url } },
    sequences: { video: { stores: ["ids"], token: TOKEN, start: String(next) } },
  });
});

afterAll(async () => {
  await server?.kill();
  await mysql?.close();
});

function shell(script, cwd, variables = {}): Promise<Outcome> {
  const options = { cwd, env: { ...process.env, ...variables } };
  return new Promise((resolve) => {
    const child = execFile("bash", ["-ec", script], options, (_, stdout, stderr) =>
      resolve({ code: child.exitCode, stdout, stderr }),
    );
  });
}

function expectTheNextSix(outcome) {
  const lines = Array.from({ length: 6 }, () => `${next++}\n`);
  expect(outcome).toEqual({ code: 0, stdout: lines.join(""), stderr: "" });
}

describe.each(["Go", "Python", "Java"])("the %s client", (language) => {
  const folder = join(copy, CLIENTS, language.toLowerCase());
  // The last of the README's commands runs the client, and the others build it.
  const [, block] = new RegExp(`## ${language}\n.*?\`\`\`sh\n(.*?)\n\`\`\``, "s").exec(README);
  const commands = block.split("\n");
  const run = (token, address = server.grpcAddress) =>
    shell(commands.at(-1), folder, { SEQUENCE_TOKEN: token, ADDRESS: address });

  beforeAll(async () => {
    const { code, stdout, stderr } = await shell(commands.slice(0, -1).join("\n"), folder);
    expect(code, stdout + stderr).toBe(0);
  });

  test("it prints exact IDs above 2^53, and none that was given before", async () => {
    expectTheNextSix(await run(TOKEN));
    expectTheNextSix(await run(TOKEN));
  });

  test("a wrong token is an error, and never a number", async () => {
    const outcome = await run(WRONG_TOKEN);
    expect(outcome).toEqual({
      code: 1,
      stdout: "",
      stderr: expect.stringMatching(/unauthenticated.*token/i),
    });
    expect(outcome.stderr).not.toContain(WRONG_TOKEN);
  });

  if (language === "Java") {
    test("of several instances, it passes over one that is down", async () => {
      expectTheNextSix(await run(TOKEN, `127.0.0.1:${await freePort()},${server.grpcAddress}`));
    });
  }
});
