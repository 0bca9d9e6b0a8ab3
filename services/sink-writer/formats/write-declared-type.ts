import type { ColumnType } from "../rows/schema.js";

/** A type in the parts of its declaration: `decimal`, with the sizes 12 and 2. */
export interface DeclaredType {
  readonly name: string;
  readonly sizes?: readonly number[];
  /** Such as " unsigned". */
  readonly suffix?: string;
}

const INTEGERS = { 8: "tinyint", 16: "smallint", 24: "mediumint", 32: "int", 64: "bigint" };
const FAMILIES = {
  text: { fixed: "char", varying: "varchar", large: "text" },
  bytes: { fixed: "binary", varying: "varbinary", large: "blob" },
};

export function declaredType(type: ColumnType): DeclaredType {
  const zerofill = "zerofill" in type && type.zerofill ? " unsigned zerofill" : "";
  switch (type.kind) {
    case "boolean":
      return { name: "tinyint", sizes: [1] };
    case "integer": {
      const suffix = zerofill || (type.unsigned ? " unsigned" : "");
      return { name: INTEGERS[type.bits], sizes: type.width ? [type.width] : undefined, suffix };
    }
    case "decimal":
      return { name: "decimal", sizes: [type.precision, type.scale], suffix: zerofill };
    case "float":
    case "double":
      return { name: type.kind, sizes: type.digits && [type.digits.precision, type.digits.scale] };
    case "bit":
      return { name: "bit", sizes: [type.bits] };
    case "text":
    case "bytes": {
      const name = FAMILIES[type.kind][type.storage];
      if (type.storage !== "large") return { name, sizes: [type.length] };
      const size = ["tiny", "", "medium"].find((_, place) => type.length < 256 ** (place + 1)) ?? "long";
      return { name: size + name };
    }
    case "time":
    case "datetime":
    case "timestamp":
      return { name: type.kind, sizes: type.precision > 0 ? [type.precision] : undefined };
    case "geometry":
      return { name: type.shape };
    case "vector":
      return { name: "vector", sizes: [type.dimensions] };
    default:
      return { name: type.kind };
  }
}
