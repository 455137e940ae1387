import { isDeepStrictEqual } from "node:util";
import { FIELD_NAMES, FIELDS, type FieldName, type Guard, valueAt } from "./fields.ts";
import { ACCESS_CHECKS } from "./policy/roles.ts";
import type { Policy } from "./policy.ts";

const GUARDS = FIELD_NAMES.filter((name): name is Guard => FIELDS[name].role === "guard");

function askedBy(policy: Policy, guard: Guard): unknown {
  const value = valueAt(policy, guard);
  return value === undefined || !FIELDS[guard].decides ? value : FIELDS[guard].decides(value);
}

/** The guards of `own` that a request would not meet under `other`. */
export function guardsBeyond(own: Policy, other: Policy): Guard[] {
  const isLooser = other.satisfyAny && !own.satisfyAny;
  // A client could write an identity header that `other` does not take from the auth service.
  const isForgeable = own.externalAuth?.identityHeaders.some(
    (name) => !other.externalAuth?.identityHeaders.includes(name),
  );
  return GUARDS.filter((guard) => {
    const value = askedBy(own, guard);
    // A host's broken guard closes each of its routes, so the two count as one.
    if (guard.endsWith("closed")) return guard === "closed" && isClosed(own) && !isClosed(other);
    if (value === undefined) return false;
    if (guard === "externalAuth" && isForgeable) return true;
    return (isLooser && ACCESS_CHECKS.includes(FIELDS[guard].kind)) || !isDeepStrictEqual(value, askedBy(other, guard));
  });
}

function isClosed({ closed, host }: Policy): boolean {
  return Boolean(closed ?? host?.closed);
}

/** The guards that requests need not pass, for some value of the field. */
export function guardsLiftableBy(field: FieldName): Guard[] {
  const row = FIELDS[field];
  return row.role === "lift" ? GUARDS.filter((guard) => row.kinds.includes(FIELDS[guard].kind)) : [];
}

/** The guards that requests need not pass, because of what the field holds. */
export function guardsLiftedBy(policy: Policy, field: FieldName): Guard[] {
  const row = FIELDS[field];
  const value = valueAt(policy, field);
  if (row.role !== "lift" || !value || row.applies?.(value, policy) === false) return [];
  return guardsLiftableBy(field);
}

export function describeGuards(guards: readonly Guard[]): string {
  return guards.map((guard) => FIELDS[guard].words).join(" and ");
}

/** Whether the field is a guard that can be applied after the choice between a main backend and its canary. */
export function holdsAfterTheChoice(field: FieldName): boolean {
  const row = FIELDS[field];
  return row.role === "guard" && (row.kind === "address" || row.kind === "limit");
}
