import { isDeepStrictEqual } from "node:util";
import type { AnyFeature, Key } from "./declare.ts";
import type { Spellings } from "./spellings.ts";

/** What one feature made of an object. */
export interface Part {
  feature: AnyFeature;
  policy: object;
  /** What it would make of these annotations, were there no ConfigMap to fill in for the rest. */
  policyFor(spellings: Spellings): object;
}

/** The keys by which one feature sets a field of the policy. */
export interface Setters {
  feature: AnyFeature;
  keys: Key<unknown>[];
}

export interface Conflict {
  earlier: Setters;
  later: Setters;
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

/** Found by leaving keys out, so that no declaration need say which fields it sets. A default has no keys. */
function settersOf({ feature, policyFor }: Part, path: string, spellings: Spellings): Setters {
  const written = Object.values(feature.keys).filter((key) => spellings.has(key));
  const without = (keys: Key<unknown>[]): unknown =>
    leavesOf(policyFor(new Map([...spellings].filter(([key]) => !keys.includes(key))))).get(path);
  const value = without([]);
  if (value === undefined || isDeepStrictEqual(value, without(written))) return { feature, keys: [] };
  const needed = written.filter((key) => !isDeepStrictEqual(value, without([key])));
  if (needed.length > 0) return { feature, keys: needed };
  // Several say the same.
  const enough = written.filter((key) => isDeepStrictEqual(value, without(written.filter((other) => other !== key))));
  return { feature, keys: enough.length > 0 ? enough : written };
}

/** Where the annotations of two dialects give one field different values. One for each pair of features. */
export function conflictsAmong(parts: readonly Part[], spellings: Spellings): Conflict[] {
  if (spellings.size < 2) return [];
  const asked = parts.filter(({ feature }) => Object.values(feature.keys).some((key) => spellings.has(key)));
  if (new Set(asked.map(({ feature }) => feature.dialect)).size < 2) return [];
  const sides = asked.map((part) => ({ part, leaves: leavesOf(part.policy) }));
  return sides.flatMap((second, position) =>
    sides.slice(0, position).flatMap((first): Conflict[] => {
      if (first.part.feature.dialect === second.part.feature.dialect) return [];
      const clashes = [...second.leaves]
        .filter(([path, value]) => first.leaves.has(path) && !isDeepStrictEqual(value, first.leaves.get(path)))
        .map(([path]) => [first, second].map(({ part }) => settersOf(part, path, spellings).keys))
        .filter((pair) => pair.every((keys) => keys.length > 0));
      if (clashes.length === 0) return [];
      const keysOn = (side: number): Key<unknown>[] => [...new Set(clashes.flatMap((pair) => pair[side] ?? []))];
      return [
        {
          earlier: { feature: first.part.feature, keys: keysOn(0) },
          later: { feature: second.part.feature, keys: keysOn(1) },
        },
      ];
    }),
  );
}
