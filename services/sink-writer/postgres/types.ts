import type { ColumnType, Encoding, NativeType } from "../rows/schema.js";
import type { Session } from "./session.js";

/** PostgreSQL tells apart any two texts whose bytes differ. */
export const ENCODING: Encoding = { charset: "utf8mb4", collation: "utf8mb4_nopad_bin" };

const LARGE = 2 ** 32 - 1;
const ANY_TEXT: ColumnType = { kind: "text", storage: "large", length: LARGE, ...ENCODING };
/** The widest decimal that every target holds. */
const DECIMAL = { precision: 65, scale: 30 };

export interface TypeUse {
  readonly typeOid: number;
  readonly typmod: number;
}

export interface DescribedType {
  readonly type: ColumnType;
  readonly native: NativeType;
}

interface TypeRecord {
  readonly name: string;
  readonly declared: string;
  readonly isBuiltIn: boolean;
  readonly isEnum: boolean;
  /** What a domain is over. */
  readonly base: TypeUse | null;
  /** What an array holds. */
  readonly element: TypeUse | null;
  readonly moneyScale: number;
}

/** Describes each type, in order. One that has been dropped is text. */
export async function describeTypes(session: Session, uses: readonly TypeUse[]): Promise<DescribedType[]> {
  const records = new Map<string, TypeRecord>();
  for (let wanted = uses; wanted.length > 0;) {
    const pairs = [...new Set(wanted.map(keyOf))].map((key) => `(${key})`);
    const rows = await session.select(
      `SELECT u.oid || ',' || u.mod AS key, json_build_object(
         'name', t.typname, 'isBuiltIn', n.nspname = 'pg_catalog', 'isEnum', t.typtype = 'e',
         'declared', CASE WHEN n.nspname <> 'pg_catalog' AND pg_type_is_visible(t.oid)
           THEN quote_ident(n.nspname) || '.' ELSE '' END || format_type(t.oid, u.mod),
         'base', CASE WHEN t.typtype = 'd'
           THEN json_build_object('typeOid', t.typbasetype::int8, 'typmod', t.typtypmod) END,
         'element', CASE WHEN t.typinput = 'array_in'::regproc
           THEN json_build_object('typeOid', t.typelem::int8, 'typmod', u.mod) END,
         'moneyScale', scale(0::money::numeric)) AS record
       FROM (VALUES ${pairs.join(",")}) u (oid, mod)
       JOIN pg_type t ON t.oid = u.oid::oid JOIN pg_namespace n ON n.oid = t.typnamespace`,
    );
    const found = rows.map((row) => [row.key!, JSON.parse(row.record!) as TypeRecord] as const);
    for (const [key, record] of found) records.set(key, record);
    wanted = found.flatMap(([, { base, element }]) => base ?? element ?? []);
  }
  return uses.map((use) => describe(use, records));
}

function keyOf({ typeOid, typmod }: TypeUse): string {
  return `${typeOid},${typmod}`;
}

function describe(use: TypeUse, records: ReadonlyMap<string, TypeRecord>): DescribedType {
  const record = records.get(keyOf(use));
  if (!record) return { type: ANY_TEXT, native: { name: "text", builtIn: "text" } };
  const { declared: name, base, element } = record;
  const inner = base ?? element;
  if (inner) {
    const { type, native } = describe(inner, records);
    if (base) return { type, native: { name, builtIn: native.builtIn } };
    // The elements of an array of a domain over an array are the inner arrays' texts.
    const builtIn = native.builtIn.endsWith("[]") ? "text" : native.builtIn;
    return { type: { kind: "json" }, native: { name, builtIn: `${builtIn}[]` } };
  }
  if (record.isBuiltIn) return { type: builtInType(record, use.typmod), native: { name, builtIn: name } };
  // An enum gains labels with no word in the log, so its column is text.
  return { type: record.isEnum ? varying(63) : ANY_TEXT, native: { name, builtIn: "text" } };
}

function varying(length: number): ColumnType {
  return { kind: "text", storage: "varying", length, ...ENCODING };
}

function builtInType({ name, moneyScale }: TypeRecord, typmod: number): ColumnType {
  const precision = typmod < 0 ? 6 : typmod;
  switch (name) {
    case "bool":
      return { kind: "boolean" };
    case "int2":
      return { kind: "integer", bits: 16, unsigned: false };
    case "int4":
    case "oid":
      return { kind: "integer", bits: 32, unsigned: name === "oid" };
    case "int8":
      return { kind: "integer", bits: 64, unsigned: false };
    case "float4":
      return { kind: "float" };
    case "float8":
      return { kind: "double" };
    case "numeric":
      return numericType(typmod);
    case "money":
      return { kind: "decimal", precision: 19, scale: moneyScale };
    case "bit":
      return typmod >= 1 && typmod <= 64 ? { kind: "bit", bits: typmod } : ANY_TEXT;
    // The padding of character(n) is part of its value, which a fixed column elsewhere would drop.
    case "bpchar":
    case "varchar":
      return typmod < 0 ? ANY_TEXT : varying(typmod - 4);
    case "bytea":
      return { kind: "bytes", storage: "large", length: LARGE };
    case "json":
    case "jsonb":
      return { kind: "json" };
    case "uuid":
    case "date":
      return { kind: name };
    case "time":
      return { kind: "time", precision };
    case "timestamp":
      return { kind: "datetime", precision };
    case "timestamptz":
      return { kind: "timestamp", precision };
    default:
      return /^(name|char|inet|cidr|macaddr8?|timetz|interval|pg_lsn)$/.test(name) ? varying(100) : ANY_TEXT;
  }
}

/** With no declared size, or one that other databases lack, only text keeps every digit. */
function numericType(typmod: number): ColumnType {
  if (typmod < 0) return ANY_TEXT;
  const scale = (((typmod - 4) & 0x7ff) ^ 0x400) - 0x400;
  const digits = (typmod - 4) >> 16;
  const precision = scale < 0 ? digits - scale : Math.max(digits, scale);
  if (precision > DECIMAL.precision || scale > DECIMAL.scale) return ANY_TEXT;
  return { kind: "decimal", precision, scale: Math.max(scale, 0) };
}
