import { identityColumns, type Column } from "../../rows/schema.js";
import type { Route } from "../../rules/route.js";
import { holds } from "./column-fit.js";
import { named } from "./renames.js";
import { identityOf, sameIdentity } from "./write-plan.js";

/** What the rows of a table get when this column is added, or nothing if only that server knows. */
export function initialValue(column: Column): string | undefined {
  if (column.generated || column.autoIncrement) return undefined;
  if (!column.default) return column.nullable ? "null" : `empty ${column.type.kind}`;
  if (column.default.kind !== "constant") return undefined;
  const inUnknownZone = column.type.kind === "timestamp" && !column.default.text.startsWith("0000");
  return inUnknownZone ? undefined : `=${column.default.text}`;
}

/**
 * Whether rows written under `previous` may differ from what `route` would write now. Both are
 * under the target's names. `filled` gives what old rows got in a column that was added for them.
 */
export function changesOldRows(
  previous: Route,
  route: Route,
  filled: (name: string) => string | undefined,
): boolean {
  const identity = identityOf(route);
  const sourceKey = ({ source }: Route): string =>
    identityColumns(source)
      .map((place) => source.columns[place]!.id)
      .join();
  if (!sameIdentity(previous, route) || (route.rule.table?.uuid && sourceKey(previous) !== sourceKey(route)))
    return true;

  const converted = (column: Column, old: Column): boolean =>
    !holds(column.type, old.type) ||
    (differsNatively(column, old) && holds(old.type, column.type)) ||
    (!!column.generated && !old.generated);
  const columnChanged = route.columns.some((column) => {
    const old = named(previous.columns, column.name);
    if (!old) {
      const wasThere = previous.source.columns.some(({ id }) => id === column.id);
      const value = initialValue(column);
      return column.origin === undefined || wasThere || value === undefined || value !== filled(column.name);
    }
    // A mark is a hash of the key's text, which gains digits with its scale.
    const keyTextChanged = identity.includes(column) && fractionDigits(column) !== fractionDigits(old);
    return (column.id >= 0 && old.id !== column.id) || converted(column, old) || keyTextChanged;
  });
  const computes =
    route.rule.where !== "" ||
    route.rule.transform.length > 0 ||
    route.rule.columns.some(({ name }) => (named(route.columns, name)?.id ?? 0) < 0);
  const inputChanged = route.source.columns.some((column) => {
    const old = named(previous.source.columns, column.name);
    return (
      old !== undefined &&
      (old.id !== column.id || converted(column, old) || fractionDigits(column) !== fractionDigits(old))
    );
  });
  return columnChanged || (computes && inputChanged);
}

/** Types of PostgreSQL may differ though they are of one kind, as two arrays do. */
export function differsNatively(one: Column, other: Column): boolean {
  return !!one.native && !!other.native && one.native.builtIn !== other.native.builtIn;
}

function fractionDigits({ type }: Column): number {
  return type.kind === "decimal" ? type.scale : "precision" in type ? type.precision : 0;
}
