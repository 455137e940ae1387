import { fromAll, matchesAny } from "../base/globs.ts";
import type { KubeObject } from "../base/objects.ts";
import { type Labels, selects } from "../base/selector.ts";
import type { AdminPolicy } from "../settings/policies.ts";

export function coversKind({ kinds }: AdminPolicy, kind: string): boolean {
  return (kinds ?? ["Ingress", "Service"]).some((covered) => covered === kind);
}

/** Rules and defaults are written for one kind: Ingresses, unless `kinds` says otherwise. */
export function shapesKind({ kinds }: AdminPolicy, kind: string): boolean {
  return (kinds ?? ["Ingress"]).some((shaped) => shaped === kind);
}

export function appliesTo(policy: AdminPolicy, { kind, metadata }: KubeObject, namespaceLabels: () => Labels): boolean {
  const { namespaces, names, namespaceSelector } = policy;
  return (
    coversKind(policy, kind) &&
    matchesAny(fromAll(namespaces), metadata.namespace ?? "") &&
    matchesAny(fromAll(names), metadata.name) &&
    (!namespaceSelector || selects(namespaceSelector, namespaceLabels()))
  );
}
