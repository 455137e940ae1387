import { matchesAny } from "../base/globs.ts";
import type { NamespacedName } from "../base/objects.ts";
import type { Settings } from "./schema.ts";

/** The positions of the grants that are for this annotation in the namespace `from`. */
export function grantsFrom({ security }: Settings, from: string, annotation: string): number[] {
  return security.referenceGrants.flatMap((grant, position) =>
    matchesAny(grant.from, from) && matchesAny(grant.annotations, annotation) ? [position] : [],
  );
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
