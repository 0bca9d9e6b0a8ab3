import { RowbridgeError } from "../../../lib/errors.js";
import type { ByteWriter } from "../rows/byte-writer.js";
import { shortestFloat } from "../rows/value.js";

/** As Java prints it, since the formats' own producers are Java: `2.0`, `0.25`, `1.5E10`. */
export function writeJavaDouble(out: ByteWriter, value: number): void {
  const magnitude = Math.abs(value);
  if (magnitude >= 1e-3 && magnitude < 1e7) {
    const units = Math.round(magnitude * 1e4);
    if (units / 1e4 !== magnitude) return out.ascii(`${value}`);
    if (value < 0) out.byte(0x2d);
    const whole = Math.floor(magnitude);
    out.integer(whole);
    out.byte(0x2e);
    out.digits(units - whole * 1e4, 4);
    for (let spare = 3; spare > 0 && out.bytes[out.length - 1] === 0x30; spare--) out.length--;
  } else if (magnitude === 0) {
    out.ascii(Object.is(value, -0) ? "-0.0" : "0.0");
  } else if (Number.isFinite(value)) {
    const [digits, exponent] = value.toExponential().split("e");
    out.ascii(`${digits}${digits!.includes(".") ? "" : ".0"}E${Number(exponent)}`);
  } else {
    throw new RowbridgeError("bad-row", `a message can't hold the number ${value}`);
  }
}

export function writeJavaFloat(out: ByteWriter, value: number): void {
  writeJavaDouble(out, value === 0 ? value : shortestFloat(value));
}
