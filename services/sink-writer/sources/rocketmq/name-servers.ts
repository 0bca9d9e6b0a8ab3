import type { Address } from "../../../../lib/connection-url.js";
import { hasCode, RowbridgeError } from "../../../../lib/errors.js";
import { parseObject, type Fields } from "./frame.js";
import { Answer, Request, type Links } from "./link.js";

const SYSTEM_TOPIC =
  /^(%RETRY%|%DLQ%|rmq_sys_)|_REPLY_TOPIC$|^(TBW102|SCHEDULE_TOPIC_XXXX|BenchmarkTest|SELF_TEST_TOPIC|OFFSET_MOVED_EVENT|TRANS_CHECK_MAX_TIME_TOPIC|CHECKPOINT_TOPIC)$/i;
const MASTER = "0";

/** One broker's part of a topic. */
export interface Holding {
  readonly broker: string;
  readonly queues: number;
  /** Absent while only its replicas are up, which may be behind a checkpoint. */
  readonly master: Address | undefined;
}

interface Route {
  readonly brokerDatas?: { brokerName: string; brokerAddrs: Record<string, string> }[];
  readonly queueDatas?: { brokerName: string; readQueueNums: number }[];
}

/** Asks the name server that answered last, and the others in turn if it fails. */
export class NameServers {
  private preferred = 0;

  constructor(
    private readonly addresses: readonly Address[],
    private readonly links: Links,
  ) {}

  /** Leaves out the system's own, and those that are named after a broker or a cluster. */
  async topics(): Promise<string[]> {
    type List = { topicList?: string[] };
    const { topicList: all = [] } = await this.ask<List>(Request.topics, {});
    const { topicList: own = [] } = await this.ask<List>(Request.serverTopics, {});
    return all.filter((topic) => !SYSTEM_TOPIC.test(topic) && !own.includes(topic));
  }

  async holdings(topic: string): Promise<Holding[]> {
    const { brokerDatas = [], queueDatas = [] } = await this.ask<Route>(Request.route, { topic });
    return queueDatas.map(({ brokerName, readQueueNums }) => {
      const address = brokerDatas.find((data) => data.brokerName === brokerName)?.brokerAddrs[MASTER];
      const [, host, port] = /^\[?(.+?)\]?:(\d+)$/.exec(address ?? "") ?? [];
      return {
        broker: brokerName,
        queues: readQueueNums,
        master: host ? { host, port: Number(port) } : undefined,
      };
    });
  }

  private async ask<Body extends object>(code: number, fields: Fields): Promise<Partial<Body>> {
    const { addresses, preferred } = this;
    for (let tried = 1; ; tried++) {
      const place = (preferred + tried - 1) % addresses.length;
      try {
        const link = this.links.to(addresses[place]!);
        const reply = await link.call(code, fields, { expected: [Answer.noTopic] });
        const body = reply.code === Answer.noTopic ? {} : parseObject(reply.body);
        if (!body) throw new RowbridgeError("unavailable", `${link.name} gave an answer that is not JSON`);
        this.preferred = place;
        return body as Partial<Body>;
      } catch (error) {
        if (tried === addresses.length || !hasCode(error, "unavailable")) throw error;
      }
    }
  }
}
