import { isDeepStrictEqual } from "node:util";
import { byKey, type Setter, settersOf, type TracedPolicy } from "../routing/setters.ts";
import type { Feature } from "./declare.ts";

/** What one feature made of an object. */
export interface Part extends TracedPolicy {
  feature: Feature;
}

/** The annotations by which two dialects give one field different values. */
export interface Conflict {
  earlier: Setter[];
  later: Setter[];
}

/** A policy's single values by their path. Lists at the top add up, so they are left out; others count as sets. */
function leavesOf(policy: object, prefix = ""): Map<string, unknown> {
  const leaves = Object.entries(policy).flatMap(([field, value]): [string, unknown][] => {
    if (value === undefined) return [];
    if (Array.isArray(value)) return prefix ? [[prefix + field, new Set(value)]] : [];
    return value?.constructor === Object ? [...leavesOf(value, `${prefix}${field}.`)] : [[prefix + field, value]];
  });
  return new Map(leaves);
}

/** One for each pair of features. A default from the profile or the ConfigMap conflicts with nothing. */
export function conflictsAmong(parts: readonly Part[]): Conflict[] {
  const isWritten = ({ from }: Setter): boolean => from === "annotation";
  const asked = parts
    .filter(({ setBy }) => setBy.some(isWritten))
    .map((part) => ({ ...part, setBy: part.setBy.filter(isWritten) }));
  return asked.flatMap((second, position) =>
    asked.slice(0, position).flatMap((first): Conflict[] => {
      if (first.feature.dialect === second.feature.dialect) return [];
      const leaves = leavesOf(first.policy);
      const clashes = [...leavesOf(second.policy)]
        .filter(([path, value]) => leaves.has(path) && !isDeepStrictEqual(value, leaves.get(path)))
        .map(([path]) => path)
        .filter((path) => [first, second].every(({ setBy }) => settersOf(setBy, path).length > 0));
      const sideOf = ({ setBy }: Part): Setter[] => byKey(settersOf(setBy, ...clashes));
      return clashes.length > 0 ? [{ earlier: sideOf(first), later: sideOf(second) }] : [];
    }),
  );
}
