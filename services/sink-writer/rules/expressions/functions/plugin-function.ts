import { Guard } from "../../../../../lib/plugins.js";
import type { ColumnType } from "../../../rows/schema.js";
import type { Value } from "../../../rows/value.js";
import { declaredValue } from "../declared-value.js";
import { domainOf } from "../domain.js";
import { orNull, strict, type Present } from "../term.js";
import { isParameterKind, type Definition } from "./definition.js";

/** It gives the same result for the same arguments, so that a replay and a copy agree. */
export interface ExpressionFunction extends Omit<Definition, "build"> {
  readonly returns: ColumnType;
  /** Gets arguments that fit the parameters. If one is NULL, the result is NULL with no call. */
  call(...values: Present[]): Value;
}

export function pluginFunction(plugin: string, name: string, own: ExpressionFunction): Definition {
  const { takes, optional = [], rest, returns } = own;
  if (!Array.isArray(takes) || typeof own.call !== "function")
    throw new Error(`${name}() needs "takes", "returns" and "call"`);
  const unknown = [...own.takes, ...optional, ...(rest ? [rest] : [])].find((kind) => !isParameterKind(kind));
  if (unknown) throw new Error(`${name}() takes "${unknown}", which is not a kind of parameter`);
  const result = declaredValue(`the result of ${name}()`, returns, true);
  const guard = new Guard(plugin, { code: "bad-row" });
  const call = (...values: Present[]): Value => guard.call(() => result(own.call(...values)));
  return { takes, optional, rest, build: (...operands) => orNull(strict(operands, domainOf(returns), call)) };
}
