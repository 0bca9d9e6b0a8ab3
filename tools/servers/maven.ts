import { execFileSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cached, program } from "./programs.js";

/** Fetches artifacts, each as group:artifact:version, with all that they need at run time. Gives the folder of jars. */
export function mavenJars(name: string, artifacts: readonly string[]): string {
  return cached(`maven-${name}`, (folder) => {
    console.error(`Fetching ${name} from Maven Central`);
    const dependencies = artifacts.map((coordinates) => {
      const [group, artifact, version] = coordinates.split(":");
      return `<dependency><groupId>${group}</groupId><artifactId>${artifact}</artifactId><version>${version}</version></dependency>`;
    });
    const pom = join(folder, "pom.xml");
    writeFileSync(
      pom,
      `<project><modelVersion>4.0.0</modelVersion><groupId>test</groupId><artifactId>jars</artifactId><version>1</version>
       <dependencies>${dependencies.join("")}</dependencies></project>`,
    );
    const { path, env } = program("maven", "mvn");
    const goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", `-DoutputDirectory=${folder}`];
    execFileSync(path, ["-q", "-B", "-f", pom, ...goal], { env, cwd: folder, stdio: ["ignore", 2, 2] });
    rmSync(pom);
  });
}
