import { isDeepStrictEqual } from "node:util";
import {
  addsUp,
  FIELDS,
  type FieldName,
  mergePolicies,
  overlaps,
  pathsIn,
  valueAt,
  withoutPaths,
} from "../routing/fields.ts";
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

/**
 * A policy's single values by their path. Lists that add up are left out, and others count as sets. A guard is one
 * value, since the later would take the whole of the earlier's place.
 */
function leavesOf(policy: object, prefix = ""): Map<string, unknown> {
  const leaves = Object.entries(policy).flatMap(([field, value]): [string, unknown][] => {
    const path = prefix + field;
    if (value === undefined || (!prefix && addsUp(field, value))) return [];
    if (Array.isArray(value)) return [[path, new Set(value)]];
    const isWhole = value?.constructor !== Object || FIELDS[path as FieldName]?.role === "guard";
    return isWhole ? [[path, value]] : [...leavesOf(value, `${path}.`)];
  });
  return new Map(leaves);
}

const isWritten = ({ from }: Setter): boolean => from === "annotation";

/** One for each pair of features. A default from the profile or the ConfigMap conflicts with nothing. */
export function conflictsAmong(parts: readonly Part[]): Conflict[] {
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

/** A later feature wins, so what its dialect gives a class by default must give way to another dialect's annotation. */
export function withoutOutrankedDefaults(parts: readonly Part[]): Part[] {
  return parts.map((part, position) => {
    const { dialect, keys } = part.feature;
    if (!dialect.isAtHome) return part;
    const asked = parts.slice(0, position).flatMap(({ setBy }) => setBy.filter(isWritten));
    // A key that no annotation of its own dialect overrides is the admin's last word.
    const holds = (setter: Setter): boolean =>
      isWritten(setter) || Object.values(keys).some((key) => key.configMapOnly && key.configMapDefault === setter.key);
    const outranked = pathsIn(part.policy).filter(
      (path) =>
        settersOf(asked, path).length > 0 &&
        !addsUp(path, valueAt(part.policy, path)) &&
        !settersOf(part.setBy, path).some(holds),
    );
    if (outranked.length === 0) return part;
    const written = mergePolicies(parts.slice(0, position).map(({ policy }) => policy));
    const joined = outranked.flatMap((path) => {
      const own = valueAt(written, path);
      const value = own && FIELDS[path as FieldName]?.overDefault?.(own, valueAt(part.policy, path));
      return value ? [[path, value] as const] : [];
    });
    const lost = outranked.filter((path) => !joined.some(([kept]) => kept === path));
    const setBy = part.setBy.filter(({ field }) => !lost.some((path) => overlaps(path, field)));
    return { ...part, policy: { ...withoutPaths(part.policy, lost), ...Object.fromEntries(joined) }, setBy };
  });
}
