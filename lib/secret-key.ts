import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from "node:crypto";
import { endpointOf, type Endpoint } from "./connection-url.js";
import { RowbridgeError } from "./errors.js";
import type { SealedConnection } from "./gen/rowbridge/config/v1/config.js";
import type { Connection } from "./gen/rowbridge/config/v1/resources.js";
import { idOf } from "./resource-names.js";

const MIN_KEY_LENGTH = 32;
const CIPHER = "aes-256-gcm";
// A sealed password is: format (1 byte), nonce (12), tag (16), ciphertext.
const FORMAT = 1;
const TAG_START = 13;
const TEXT_START = 29;

/**
 * Seals passwords. A seal is bound to its connection's name and URL, so that whoever can read one
 * can't have a worker send the password to another server.
 */
export class SecretKey {
  readonly #key: Buffer | undefined;

  /** With no text, it serves only connections that have no password. */
  constructor(text: string | undefined) {
    if (text === undefined) return;
    if (text.length < MIN_KEY_LENGTH) {
      throw new RowbridgeError(
        "invalid-input",
        `the secret key is shorter than ${MIN_KEY_LENGTH} characters`,
        {
          remedy: "Set ROWBRIDGE_SECRET_KEY to the output of `openssl rand -base64 32`.",
        },
      );
    }
    this.#key = Buffer.from(hkdfSync("sha256", text, "", "rowbridge passwords", 32));
  }

  /** The connection's URL must hold no password. */
  seal(connection: Connection, password: string): Buffer {
    if (password === "") return Buffer.alloc(0);
    if (!this.#key) {
      throw new RowbridgeError(
        "misconfigured",
        "a password can't be stored, since the config service has no secret key",
        {
          remedy: "Start the config services and the workers with the same ROWBRIDGE_SECRET_KEY.",
        },
      );
    }
    const nonce = randomBytes(TAG_START - 1);
    const cipher = createCipheriv(CIPHER, this.#key, nonce).setAAD(placeOf(connection));
    const text = Buffer.concat([cipher.update(password, "utf8"), cipher.final()]);
    return Buffer.concat([Buffer.of(FORMAT), nonce, cipher.getAuthTag(), text]);
  }

  /** Gives nothing if the seal was made under another key or for another connection, or is damaged. */
  open({ connection, sealedPassword: seal }: SealedConnection): string | undefined {
    if (seal.length === 0) return "";
    if (!this.#key || !connection || seal[0] !== FORMAT || seal.length < TEXT_START) return undefined;
    const decipher = createDecipheriv(CIPHER, this.#key, seal.subarray(1, TAG_START))
      .setAAD(placeOf(connection))
      .setAuthTag(seal.subarray(TAG_START, TEXT_START));
    try {
      return Buffer.concat([decipher.update(seal.subarray(TEXT_START)), decipher.final()]).toString();
    } catch {
      return undefined;
    }
  }

  /** Where the connection leads, with its password. */
  endpointOf(sealed: SealedConnection): Endpoint {
    const { name } = sealed.connection!;
    const password = this.open(sealed);
    if (password !== undefined) return { ...endpointOf(sealed.connection!), password };
    const cause = `the password of connection ${idOf(name)} was stored under another secret key than this process has`;
    throw new RowbridgeError(
      "invalid-input",
      `${cause}; give it that key in ROWBRIDGE_SECRET_KEY, or apply the connection again`,
    );
  }
}

function placeOf({ name, url }: Connection): Buffer {
  return Buffer.from(JSON.stringify([name, url]));
}
