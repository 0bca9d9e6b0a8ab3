import type { ColumnType } from "../../rows/schema.js";
import { Decimal, JsonText, Temporal, type Value } from "../../rows/value.js";
import { domainOf, fitted, type Family } from "./domain.js";
import { badRow } from "./faults.js";

type Form = readonly [noun: string, holds: (value: unknown) => boolean];

const TEMPORAL: Form = ["a Temporal", (value) => value instanceof Temporal];
const FORMS: Record<Exclude<Family, "null">, Form> = {
  boolean: ["a boolean", (value) => typeof value === "boolean"],
  integer: ["a bigint", (value) => typeof value === "bigint"],
  decimal: ["a Decimal", (value) => value instanceof Decimal],
  double: ["a finite number", Number.isFinite],
  text: ["a string", (value) => typeof value === "string"],
  bytes: ["a Buffer", (value) => Buffer.isBuffer(value)],
  json: ["a JsonText", (value) => value instanceof JsonText],
  datetime: TEMPORAL,
  timestamp: TEMPORAL,
  time: TEMPORAL,
};

/**
 * Holds a plugin's results to the type that it declared, which targets and expressions rely on.
 * What it gives throws `bad-row`.
 */
export function declaredValue(what: string, type: ColumnType, nullable: boolean): (value: unknown) => Value {
  const domain = (type as ColumnType | undefined) && domainOf(type);
  const form = domain && (FORMS as Partial<Record<Family, Form>>)[domain.family];
  if (!form) throw new Error(`${what} needs a column type, such as { kind: "boolean" }`);
  const [noun, holds] = form;
  const [least, most] = domain.range?.map(({ units }) => units) ?? [];
  return (value) => {
    if (value === null && nullable) return null;
    if (isAbandonedPromise(value)) throw badRow(`${what} must be ${noun}, and not a promise`);
    if (!holds(value))
      throw badRow(`${what} must be ${noun}, and is ${value === null ? "null" : typeof value}`);
    if (least === undefined) return value as Value;
    const exact = value instanceof Decimal ? (fitted(value, domain) as Decimal) : (value as bigint);
    const units = exact instanceof Decimal ? exact.units : exact;
    if (units < least || units > most!) throw badRow(`${what} is outside the range of its type`);
    return exact;
  };
}

/** Nothing will wait for it, so its rejection is kept from ending the process. */
export function isAbandonedPromise(value: unknown): boolean {
  if (value instanceof Promise) value.catch(() => {});
  return value instanceof Promise;
}
