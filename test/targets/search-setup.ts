import { afterAll, afterEach, beforeAll } from "vitest";
import { parseConnectionUrl } from "../../lib/connection-url.js";
import { Pipeline } from "../../lib/gen/rowbridge/config/v1/resources.js";
import type { LaneSpec } from "../../services/sink-writer/lane/connector.js";
import type { Target } from "../../services/sink-writer/lane/target.js";
import { CHECKPOINT_INDEX } from "../../services/sink-writer/targets/elasticsearch/claim.js";
import { openSearchTarget } from "../../services/sink-writer/targets/elasticsearch/search-target.js";
import { startSearch, type SearchOptions, type SearchServer } from "../../tools/servers/search.js";
import type { ContractRow, TargetAdapter } from "../../plugin/testing/contract.js";
import { TestLane, uniqueName, type TestRule } from "../../plugin/testing/test-lane.js";

export interface OpenOptions {
  readonly url?: string;
  readonly lane?: string;
  readonly tls?: { ca: string; anyHost: boolean };
  readonly source?: string;
}

/** A server for the tests of one file, and lanes that are closed after each test. */
export class SearchSetup {
  server!: SearchServer;
  /** The lane that `open` takes, new in each test. */
  lane = uniqueName("default/lane");
  private readonly targets: Target[] = [];

  constructor(options: SearchOptions = {}) {
    beforeAll(async () => void (this.server = await startSearch(options)));
    afterEach(() => {
      for (const target of this.targets.splice(0)) target.close();
      this.lane = uniqueName("default/lane");
    });
    afterAll(() => this.server?.close());
  }

  async open({ url = this.server.url, lane = this.lane, tls, source }: OpenOptions = {}): Promise<TestLane> {
    const spec: LaneSpec = {
      lane,
      pipeline: Pipeline.create(),
      source: parseConnectionUrl(source ?? "mysql://127.0.0.1:1"),
      target: parseConnectionUrl(url, tls),
    };
    this.targets.push(
      await openSearchTarget(spec, { signal: new AbortController().signal, sourceServer: "" }),
    );
    return new TestLane(this.targets.at(-1)!);
  }

  async start(rules: readonly TestRule[], options?: OpenOptions): Promise<TestLane> {
    const lane = await this.open(options);
    await lane.start(rules);
    return lane;
  }

  /** The path of the lane's checkpoint, and what it holds. */
  async checkpoint(lane = this.lane) {
    const hits = await this.server.hits(CHECKPOINT_INDEX);
    const { _id, _source } = hits.find((hit) => hit._source.lane === lane && "epoch" in hit._source)!;
    return { path: `${CHECKPOINT_INDEX}/_doc/${_id}`, head: _source };
  }

  get adapter(): TargetAdapter {
    return {
      open: async (lane) => (await this.open({ lane })).target,
      rule: () => ({}),
      read: async (table) =>
        (await this.server.hits(table)).map(({ _id, _source: { id, v, note, ...rest } }) => {
          if (_id !== `${id}` || Object.keys(rest).length > 0) throw new Error(`row ${id} is not as it was`);
          return [id, v, note] as ContractRow;
        }),
      loseCheckpoint: async (lane) =>
        void (await this.server.call("DELETE", (await this.checkpoint(lane)).path)),
      setFormat: async (lane, format) => {
        const { path, head } = await this.checkpoint(lane);
        await this.server.call("PUT", path, { ...head, format });
      },
    };
  }
}
