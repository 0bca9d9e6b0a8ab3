import { mavenJars } from "./maven.js";

const VERSION = "3.7.1.Final";

/** The folder of Debezium's embedded engine and its MariaDB connector. */
export function debeziumJars(): string {
  return mavenJars(`debezium-${VERSION}`, [
    `io.debezium:debezium-embedded:${VERSION}`,
    `io.debezium:debezium-connector-mariadb:${VERSION}`,
    "org.slf4j:slf4j-simple:1.7.36",
  ]);
}
