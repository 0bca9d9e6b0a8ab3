import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { debeziumJars } from "../tools/servers/debezium.js";
import { Child, scratchFolder } from "../tools/servers/process.js";
import { program } from "../tools/servers/programs.js";
import { DATABASE } from "./workload.js";

const JSON_CONVERTER = "org.apache.kafka.connect.json.JsonConverter";

/** Debezium in a standalone Kafka Connect, tuned for a backlog. */
export class KafkaConnect {
  private readonly folder = scratchFolder("connect");

  constructor(
    private readonly name: string,
    private readonly sourceUrl: string,
    private readonly kafkaPort: number,
  ) {}

  /** Has it store the log's present end as its position, which only a heartbeat makes it do. */
  async prime(): Promise<void> {
    const child = this.start({ "heartbeat.interval.ms": 100 }, { "offset.flush.interval.ms": 200 });
    await child.ready(async () => {
      if (!child.output.includes("Connected to binlog") || !existsSync(join(this.folder, "offsets")))
        throw new Error("it has stored no position");
    });
    await child.stop("SIGTERM");
  }

  start(connectorSettings: object = {}, workerSettings: object = {}): Child {
    const { hostname, port, username } = new URL(this.sourceUrl);
    const worker = {
      "bootstrap.servers": `127.0.0.1:${this.kafkaPort}`,
      listeners: "http://127.0.0.1:0",
      "plugin.discovery": "service_load",
      "key.converter": JSON_CONVERTER,
      "value.converter": JSON_CONVERTER,
      "key.converter.schemas.enable": false,
      "value.converter.schemas.enable": false,
      "offset.storage.file.filename": join(this.folder, "offsets"),
      "producer.batch.size": 512 << 10,
      "producer.linger.ms": 20,
      ...workerSettings,
    };
    const connector = {
      name: this.name,
      "connector.class": "io.debezium.connector.mariadb.MariaDbConnector",
      "topic.prefix": this.name,
      "database.hostname": hostname,
      "database.port": port,
      "database.user": username,
      "database.server.id": 184054,
      "database.include.list": DATABASE,
      "snapshot.mode": "no_data",
      "schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory",
      "schema.history.internal.file.filename": join(this.folder, "history"),
      "include.schema.changes": false,
      "max.batch.size": 8192,
      "max.queue.size": 32768,
      "poll.interval.ms": 5,
      ...connectorSettings,
    };
    const files = Object.entries({ worker, connector }).map(([name, settings]) => {
      const path = join(this.folder, `${name}.properties`);
      writeFileSync(
        path,
        Object.entries(settings)
          .map((pair) => pair.join("="))
          .join("\n"),
      );
      return path;
    });
    return new Child(program("java", "java"), [
      ...["-Xmx1g", "-XX:+UseParallelGC", "-Duser.timezone=UTC", "-cp", join(debeziumJars(), "*")],
      ...["org.apache.kafka.connect.cli.ConnectStandalone", ...files],
    ]);
  }
}
