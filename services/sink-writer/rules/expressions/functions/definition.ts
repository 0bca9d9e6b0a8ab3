import { didYouMean } from "../../../../../lib/errors.js";
import { readLike } from "../agreement.js";
import { isNumber, temporalOf, type Family } from "../domain.js";
import { invalid, quoted } from "../faults.js";
import { constant, describe, literal, type Term } from "../term.js";

interface Parameter {
  /** Completes "argument 1 must be …". */
  readonly wants: string;
  readonly accepts: (argument: Term) => boolean;
}

const oneOf =
  (...families: Family[]) =>
  ({ family }: Term): boolean =>
    families.includes(family);

const PARAMETERS = {
  any: { wants: "a value", accepts: () => true },
  text: { wants: "text (see text())", accepts: oneOf("text") },
  bytes: { wants: "bytes", accepts: oneOf("bytes") },
  integer: { wants: "an integer (see integer())", accepts: oneOf("integer") },
  number: { wants: "a number (see decimal())", accepts: isNumber },
  scalar: {
    wants: "a number, text or a truth value",
    accepts: oneOf("integer", "decimal", "double", "text", "boolean"),
  },
  date: { wants: "a date or a timestamp (see datetime())", accepts: oneOf("datetime", "timestamp") },
  "date or text": { wants: "a date, a timestamp or text", accepts: oneOf("datetime", "timestamp", "text") },
  "time or text": {
    wants: "a time, a date or text",
    accepts: oneOf("time", "datetime", "timestamp", "text"),
  },
  json: { wants: "JSON or text", accepts: oneOf("json", "text") },
  "constant text": { wants: "a constant string", accepts: (given) => typeof given.constant === "string" },
  "constant integer": { wants: "a constant integer", accepts: (given) => typeof given.constant === "bigint" },
} satisfies Record<string, Parameter>;

type ParameterKind = keyof typeof PARAMETERS;

export function isParameterKind(kind: string): boolean {
  return Object.hasOwn(PARAMETERS, kind);
}

/** A function gives the same result for the same arguments, so that a replay and a copy agree. */
export interface Definition {
  readonly takes: readonly ParameterKind[];
  readonly optional?: readonly ParameterKind[];
  /** Any number of further arguments. */
  readonly rest?: ParameterKind;
  /** Gets arguments that fit the parameters. */
  build(first: Term, ...others: Term[]): Term;
}

export type Definitions = Readonly<Record<string, Definition>>;

export function checkArity(name: string, shape: Omit<Definition, "build">, count: number): void {
  const least = shape.takes.length;
  const most = shape.rest ? Infinity : least + (shape.optional?.length ?? 0);
  if (count >= least && count <= most) return;
  const wanted = least === most ? least : shape.rest ? `at least ${least}` : `${least} to ${most}`;
  const noun = (shape.rest ? least : most) === 1 ? "argument" : "arguments";
  throw invalid(`${name}() takes ${wanted} ${noun}, and got ${count}`);
}

export function checkedArguments({ takes, optional = [], rest }: Definition, given: readonly Term[]): Term[] {
  return given.map((argument, place) => {
    const kind = takes[place] ?? optional[place - takes.length] ?? rest!;
    const { wants, accepts }: Parameter = PARAMETERS[kind];
    const read = kind === "date" ? readDate(argument) : argument;
    if (accepts(read)) return read;
    if (read.family === "null") {
      const stand = [literal(""), literal(0n), temporalOf("date", 0)].map((domain) => constant(domain, null));
      const typed = stand.find(accepts);
      if (typed) return typed;
    }
    throw invalid(`argument ${place + 1} must be ${wants}, and is ${describe(argument)}`);
  });
}

function readDate(argument: Term): Term {
  const hasZone = typeof argument.constant === "string" && /:\d\d[\d.]* ?[Z+-]/.test(argument.constant);
  return readLike(argument, temporalOf(hasZone ? "timestamp" : "datetime", 0));
}

/** A constant integer argument, within bounds. */
export function boundedConstant(argument: Term, what: string, [least, most]: [number, number]): number {
  const value = Number(argument.constant);
  if (value < least || value > most) throw invalid(`${what} must be from ${least} to ${most}`);
  return value;
}

/** Looks a constant string up, such as a unit's name. A plural is taken too. */
export function namedConstant<T>(argument: Term, what: string, known: ReadonlyMap<string, T>): T {
  const name = (argument.constant as string).toLowerCase();
  const found = known.get(name) ?? known.get(name.replace(/s$/, ""));
  if (found !== undefined) return found;
  const names = [...known.keys()];
  throw invalid(`unknown ${what} ${quoted(name)}${didYouMean(name, names) || `; use ${names.join(", ")}`}`);
}
