import { spawn } from "node:child_process";
import { once } from "node:events";
import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { stringify } from "yaml";
import type { PipelineReport, StatusReport } from "../../cli/status-report.js";
import { cleanEnvironment, MAIN } from "../../tools/servers/cluster.js";
import { Child, scratchFolder } from "../../tools/servers/process.js";

export type { PipelineReport, StatusReport };

const WAIT_MS = 60_000;

/** YAML text, or what it would parse to. */
export type PipelineFile = string | object;

export interface ProcessOptions {
  readonly env?: Readonly<Record<string, string>>;
  /** Such as `--max-old-space-size=256`. */
  readonly nodeFlags?: readonly string[];
  readonly cwd?: string;
}

export interface RunOptions extends ProcessOptions {
  /** More flags for `run`. They come last, so they override `--listen` and `--http`. */
  readonly args?: readonly string[];
}

export interface Outcome {
  /** Null after a signal. */
  readonly code: number | null;
  readonly stdout: string;
  readonly stderr: string;
}

/** Runs the built command to its end. */
export async function rowbridge(args: readonly string[], options: ProcessOptions = {}): Promise<Outcome> {
  const child = spawn(process.execPath, [...(options.nodeFlags ?? []), MAIN, ...args], {
    env: cleanEnvironment(options.env),
    cwd: options.cwd,
    stdio: ["ignore", "pipe", "pipe"],
    timeout: 2 * WAIT_MS,
    killSignal: "SIGKILL",
  });
  const output = { stdout: "", stderr: "" };
  child.stdout.setEncoding("utf8").on("data", (text) => (output.stdout += text));
  child.stderr.setEncoding("utf8").on("data", (text) => (output.stderr += text));
  const [code] = await once(child, "close");
  return { code, ...output };
}

/** Writes a pipeline file in a new scratch folder, and gives its path. */
export function pipelineFile(content: PipelineFile): string {
  const path = join(scratchFolder("file"), "rowbridge.yaml");
  writeFileSync(path, yamlOf(content));
  return path;
}

/** Starts `rowbridge run`, and waits until it has applied its file. */
export function startRowbridge(content: PipelineFile, options?: RunOptions): Promise<Rowbridge> {
  return new Rowbridge(content, options).start();
}

/** `rowbridge run --until-caught-up` on a new data folder. */
export function runUntilCaughtUp(content: PipelineFile, options?: RunOptions): Promise<Outcome> {
  return new Rowbridge(content, options).runUntilCaughtUp();
}

/** A pipeline file and a data folder, and the `rowbridge run` processes that use them in turn. */
export class Rowbridge {
  readonly file: string;
  readonly dataFolder = join(scratchFolder("data"), "data");
  /** Each as host:port. They change with every start. */
  grpcAddress = "";
  httpAddress = "";
  private child: Child | undefined;

  constructor(
    content: PipelineFile,
    private readonly options: RunOptions = {},
  ) {
    this.file = pipelineFile(content);
  }

  /** The latest process. */
  get process(): Child {
    if (!this.child) throw new Error("rowbridge was never started");
    return this.child;
  }

  /** The end of what the latest process wrote to stdout and stderr. */
  get output(): string {
    return this.process.output;
  }

  /** Starts a process and returns at once. */
  spawn(): this {
    const { nodeFlags = [], cwd } = this.options;
    const node = { path: process.execPath, env: cleanEnvironment(this.options.env) };
    this.child = new Child(node, [...nodeFlags, MAIN, ...this.runArguments()], cwd);
    return this;
  }

  /** Starts a process, and waits until it has applied its file. Lanes may still be starting. */
  async start(): Promise<this> {
    const child = this.spawn().process;
    [this.grpcAddress, this.httpAddress] = await child.ready(async () => {
      const ready = /"grpc":"([^"]+)","http":"([^"]+)"/.exec(child.output);
      if (!ready) throw new Error("not ready");
      return [ready[1]!, ready[2]!];
    });
    return this;
  }

  /** Runs a process of its own with `--until-caught-up`, on this file and data folder. */
  runUntilCaughtUp(): Promise<Outcome> {
    return rowbridge([...this.runArguments(), "--until-caught-up"], this.options);
  }

  /** Runs a client command, such as `command("pause", "orders")`, against this process. */
  command(...args: string[]): Promise<Outcome> {
    return rowbridge([...args, "--server", this.grpcAddress], { env: this.options.env });
  }

  /** What `rowbridge status --json` prints, but read from /healthz, which starts no process. */
  async status(): Promise<StatusReport> {
    const token = this.options.env?.ROWBRIDGE_TOKEN;
    const headers = token ? { authorization: `Bearer ${token}` } : undefined;
    const response = await fetch(`http://${this.httpAddress}/healthz`, { headers });
    return (await response.json()) as StatusReport;
  }

  /** Waits until the pipeline passes the test, and gives its report. */
  waitFor(id: string, test: (report: PipelineReport) => unknown, ms = WAIT_MS): Promise<PipelineReport> {
    return this.poll(`pipeline ${id}`, ms, async () =>
      (await this.status()).pipelines.find((report) => report.pipeline === id && test(report)),
    );
  }

  waitForState(id: string, state: PipelineReport["state"], ms = WAIT_MS): Promise<PipelineReport> {
    return this.waitFor(id, (report) => report.state === state, ms);
  }

  /**
   * Waits until the named pipeline, or each that should run, has all that its source held when its
   * lane started. Fails at once if one stops.
   */
  async waitForCaughtUp(id?: string, ms = WAIT_MS): Promise<void> {
    await this.poll("catching up", ms, async () => {
      const reports = (await this.status()).pipelines.filter((report) =>
        id ? report.pipeline === id : !["paused", "draft", "disabled"].includes(report.state),
      );
      const stopped = reports.find((report) => report.state === "stopped");
      if (stopped) throw new Error(`pipeline ${stopped.pipeline} stopped: ${stopped.error?.message}`);
      return reports.length > 0 && reports.every((report) => report.caught_up);
    });
  }

  async waitForOutput(pattern: string | RegExp, ms = WAIT_MS): Promise<void> {
    await this.poll(`the output ${pattern}`, ms, async () =>
      typeof pattern === "string" ? this.output.includes(pattern) : pattern.test(this.output),
    );
  }

  /** Replaces the file in one rename, as editors do. */
  rewrite(content: PipelineFile): void {
    writeFileSync(`${this.file}.new`, yamlOf(content));
    renameSync(`${this.file}.new`, this.file);
  }

  /** Rewrites the file, waits until the process has read it, and tells whether it was taken. */
  async reload(content: PipelineFile): Promise<boolean> {
    const reloads = () => this.output.match(/file (reloaded|refused)/g) ?? [];
    const before = reloads().length;
    this.rewrite(content);
    return (await this.poll("a reload", WAIT_MS, async () => reloads()[before])) === "file reloaded";
  }

  /** SIGTERM. Gives the exit code. */
  terminate(): Promise<number | null> {
    return this.process.stop("SIGTERM");
  }

  /** SIGKILL, if it runs. Every test ends with this or `terminate`. */
  async kill(): Promise<void> {
    await this.child?.stop();
  }

  /** Ends the process, and starts another on the same file and data folder. */
  async restart(signal: NodeJS.Signals = "SIGKILL"): Promise<this> {
    await this.process.stop(signal);
    return this.start();
  }

  private runArguments(): string[] {
    const listeners = ["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"];
    return ["run", this.file, "--data", this.dataFolder, ...listeners, ...(this.options.args ?? [])];
  }

  private async poll<T>(what: string, ms: number, probe: () => Promise<T | undefined | false>): Promise<T> {
    for (const deadline = Date.now() + ms; ; await sleep(50)) {
      const ended = !this.process.running;
      const result = await probe().catch((cause) => {
        throw new Error(`while waiting for ${what}: ${cause}\n${this.output.slice(-4000)}`, { cause });
      });
      if (result) return result;
      if (ended || Date.now() > deadline) {
        throw new Error(`gave up waiting for ${what}:\n${this.output.slice(-4000)}`);
      }
    }
  }
}

function yamlOf(content: PipelineFile): string {
  return typeof content === "string" ? content : stringify(content);
}
