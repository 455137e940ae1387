import { isRouteKind } from "../base/gateway-objects.ts";
import { fromAll, matchesAny } from "../base/globs.ts";
import { type KubeObject, NAMESPACE_NAME_LABEL, refOf } from "../base/objects.ts";
import { type LabelSelector, type Labels, selects } from "../base/selector.ts";
import type { AdminPolicy } from "../settings/policies.ts";

/** What is said of Ingresses holds for routes too, or a tenant would only have to write one. */
function isAmong(kinds: readonly string[], kind: string): boolean {
  return kinds.includes(kind) || (isRouteKind(kind) && kinds.includes("Ingress"));
}

export function coversKind({ kinds }: AdminPolicy, kind: string): boolean {
  return isAmong(kinds ?? ["Ingress", "Service"], kind);
}

/** Rules and defaults are written for one kind: Ingresses, unless `kinds` says otherwise. */
export function shapesKind({ kinds }: AdminPolicy, kind: string): boolean {
  return isAmong(kinds ?? ["Ingress"], kind);
}

/** A namespace's name is a label too, and the only one that is known without the Namespace. */
export function needsLabels({ matchLabels = {}, matchExpressions = [] }: Partial<LabelSelector> = {}): boolean {
  const keys = [...Object.keys(matchLabels), ...matchExpressions.map(({ key }) => key)];
  return keys.some((key) => key !== NAMESPACE_NAME_LABEL);
}

export function appliesTo(policy: AdminPolicy, object: KubeObject, namespaceLabels: () => Labels): boolean {
  const { kind, namespace, name } = refOf(object);
  const { namespaces, names, namespaceSelector } = policy;
  return (
    coversKind(policy, kind) &&
    matchesAny(fromAll(namespaces), namespace) &&
    matchesAny(fromAll(names), name) &&
    (!namespaceSelector || selects(namespaceSelector, namespaceLabels()))
  );
}
