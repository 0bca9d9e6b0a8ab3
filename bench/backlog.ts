import { intoMariadb, intoRedis, replica } from "./contenders.js";
import { judge } from "./goals.js";
import { takeTurns } from "./turns.js";

const results = await takeTurns(
  {
    replica: replica({ waitsForDisk: true }),
    "replica-no-fsync": replica({ waitsForDisk: false }),
    "rowbridge-mariadb": intoMariadb,
    "rowbridge-redis": intoRedis,
  },
  500_000,
);

if (results.isWhole) {
  const overReplica = results.ratio("rowbridge-mariadb", "replica");
  const overMariadb = results.ratio("rowbridge-redis", "rowbridge-mariadb");
  const megabytes = results.peakMegabytes("rowbridge-mariadb", "rowbridge-redis");
  judge([
    [`Into MariaDB: ${overReplica.toFixed(2)} times the replica (goal: 3)`, overReplica >= 3],
    [`Into Redis: ${overMariadb.toFixed(2)} times the rate into MariaDB (goal: 1)`, overMariadb >= 1],
    [`Peak memory: ${megabytes} MB (goal: under 250)`, megabytes < 250],
  ]);
  const overUnsynced = results.ratio("rowbridge-mariadb", "replica-no-fsync");
  console.log(`Into MariaDB: ${overUnsynced.toFixed(2)} times the replica that waits for no disk`);
}
