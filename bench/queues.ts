import { startKafka } from "../tools/servers/kafka.js";
import { intoMariadb } from "./contenders.js";
import { judge } from "./goals.js";
import { debeziumIntoKafka, fromKafka, intoKafka } from "./kafka-contenders.js";
import { takeTurns } from "./turns.js";

const kafka = await startKafka({
  jvm: ["-Xms1g", "-Xmx1g", "-XX:+UseParallelGC"],
  settings: { "log.segment.delete.delay.ms": 0 },
});
const results = await takeTurns(
  {
    "debezium-to-kafka": debeziumIntoKafka(kafka),
    "rowbridge-to-kafka": intoKafka(kafka),
    "binlog-to-mariadb": intoMariadb,
    "canal-json-to-mariadb": fromKafka(kafka),
  },
  500_000,
);
await kafka.close();

if (results.isWhole) {
  const overDebezium = results.ratio("rowbridge-to-kafka", "debezium-to-kafka");
  const overDirect = results.ratio("canal-json-to-mariadb", "binlog-to-mariadb");
  const megabytes = results.peakMegabytes("rowbridge-to-kafka", "canal-json-to-mariadb");
  judge([
    [`Into Kafka: ${overDebezium.toFixed(2)} times Debezium (goal: 1.5)`, overDebezium >= 1.5],
    [`From Kafka: ${overDirect.toFixed(2)} times the rate from the log (goal: 0.6)`, overDirect >= 0.6],
    [`Peak memory: ${megabytes} MB (goal: under 300)`, megabytes < 300],
  ]);
}
