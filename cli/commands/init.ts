import { writeFile } from "node:fs/promises";
import { messageOf, RowbridgeError } from "../../lib/errors.js";
import type { Output } from "../output.js";
import { SCHEMA_URL } from "../settings.js";

const STARTER = `# yaml-language-server: $schema=${SCHEMA_URL}

connections:
  # Keep a password out of the file: mysql://cdc:\${env:SHOP_PASSWORD}@db1:3306
  shop: { url: "mysql://root@127.0.0.1:3306" }
  cache: { url: "redis://127.0.0.1:6379/0" }
  # copy: { url: "mysql://root@127.0.0.1:3306/reporting" }

pipelines:
  # Each row as one JSON object, under a key made from its columns.
  product-cache:
    source: { connection: shop }
    target: { connection: cache }
    rules:
      - from: shop.products
        redis: { key: "product:\${id}" }

  # Every table under its own name, created if it is missing.
  # mirror:
  #   source: { connection: shop }
  #   target: { connection: copy }
  #   rules:
  #     - from: shop.*
`;

export async function init(path: string, output: Output): Promise<void> {
  await writeFile(path, STARTER, { flag: "wx" }).catch((cause: NodeJS.ErrnoException) => {
    throw cause.code === "EEXIST"
      ? new RowbridgeError("already-exists", `${path} exists`, {
          remedy: "Give another name: `rowbridge init FILE`.",
        })
      : new RowbridgeError("failed", `can't write ${path}: ${messageOf(cause)}`);
  });
  output.result(
    { file: path },
    `Wrote ${path}. Put in your servers and tables, then:\n  rowbridge check ${path}\n  rowbridge run ${path}`,
  );
}
