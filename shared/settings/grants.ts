import { shortList } from "../base/findings.ts";
import { isExclusion, matchesAny } from "../base/globs.ts";
import type { NamespacedName } from "../base/objects.ts";
import type { Settings } from "./schema.ts";

/** The positions of the grants that are for this annotation in the namespace `from`. */
export function grantsFrom({ security }: Settings, from: string, annotation: string): number[] {
  return security.referenceGrants.flatMap((grant, position) =>
    matchesAny(grant.from, from) && matchesAny(grant.annotations, annotation) ? [position] : [],
  );
}

/** For a refusal: what the annotation may name outside `from`. An exclusion would name another tenant's things. */
export function grantedTargets(settings: Settings, from: string, annotation: string): string {
  const positions = grantsFrom(settings, from, annotation);
  const grants = settings.security.referenceGrants.filter((_, position) => positions.includes(position));
  const included = (globs: readonly string[]): string[] => globs.filter((glob) => !isExclusion(glob));
  const targets = grants.flatMap(({ to, names }) => {
    const note = [...to, ...names].some(isExclusion) ? " (with exceptions)" : "";
    return included(to).flatMap((namespace) => included(names).map((name) => `${namespace}/${name}${note}`));
  });
  return targets.length > 0 ? ` Granted so far: ${shortList([...new Set(targets)])}.` : "";
}

/** The positions of the grants that cover the target. */
export function grantsTo({ security }: Settings, { namespace, name }: NamespacedName): number[] {
  return security.referenceGrants.flatMap((grant, position) =>
    matchesAny(grant.to, namespace) && matchesAny(grant.names, name) ? [position] : [],
  );
}

/** Whether this annotation, on an object in the namespace `from`, may name the target. */
export function mayRefer(settings: Settings, from: string, target: NamespacedName, annotation: string): boolean {
  if (from === target.namespace || settings.security.allowCrossNamespaceReferences) return true;
  const covering = grantsTo(settings, target);
  return grantsFrom(settings, from, annotation).some((position) => covering.includes(position));
}
