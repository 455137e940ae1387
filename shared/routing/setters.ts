import { addsUp, type FieldPath, fieldOf, mergePolicies, overlaps, valueAt } from "./fields.ts";
import type { Policy } from "./policy.ts";

/** The key that gave a field its value. A field without one has the profile's default. */
export interface Setter {
  field: FieldPath;
  from: "annotation" | "config-map" | "spec";
  key: string;
  /** The Service that carries the annotation, where the policy is an Ingress's. */
  service?: string;
  /** As written. */
  value?: string;
}

export interface TracedPolicy {
  policy: Policy;
  setBy: readonly Setter[];
}

export function settersOf<S extends Setter>(setBy: readonly S[], ...fields: string[]): S[] {
  return setBy.filter((setter) => fields.some((field) => overlaps(field, setter.field)));
}

/** The first annotation that has a part in the field. */
export function annotationFor({ setBy }: Pick<TracedPolicy, "setBy">, field: string): string | undefined {
  return settersOf(setBy, field).find(({ from }) => from === "annotation")?.key;
}

/** A value that a later policy replaces takes its setter along. Lists add up, so theirs all stay. */
export function mergeTraced(parts: readonly TracedPolicy[]): TracedPolicy {
  const replaces = (policy: Policy, field: FieldPath): boolean =>
    valueAt(policy, field) !== undefined && !addsUp(fieldOf(field), valueAt(policy, fieldOf(field)));
  let setBy: Setter[] = [];
  for (const { policy, setBy: own } of parts) setBy = setBy.filter(({ field }) => !replaces(policy, field)).concat(own);
  return { policy: mergePolicies(parts.map(({ policy }) => policy)), setBy };
}

/** One for each key. */
export function byKey<S extends Setter>(setters: readonly S[]): S[] {
  return [...new Map(setters.map((setter) => [setter.key, setter])).values()];
}
