import { execFileSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cached, program } from "./programs.js";

/** Gives the cached folder that `fetchArtifacts` fills. */
export function mavenJars(name: string, artifacts: readonly string[]): string {
  return cached(`maven-${name}`, (folder) => {
    console.error(`Fetching ${name} from Maven Central`);
    fetchArtifacts(folder, artifacts);
  });
}

/** Fetches artifacts, each as group:artifact:version[:type], with all that they need at run time unless `alone`. */
export function fetchArtifacts(folder: string, artifacts: readonly string[], { alone = false } = {}): void {
  const exclusions = alone
    ? "<exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>"
    : "";
  const dependencies = artifacts.map((coordinates) => {
    const [group, artifact, version, type = "jar"] = coordinates.split(":");
    return `<dependency><groupId>${group}</groupId><artifactId>${artifact}</artifactId><version>${version}</version><type>${type}</type>${exclusions}</dependency>`;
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
}
