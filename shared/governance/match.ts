import { fromAll, matchesAny } from "../base/globs.ts";
import { type KubeObject, NAMESPACE_NAME_LABEL } from "../base/objects.ts";
import { type LabelSelector, type Labels, selects } from "../base/selector.ts";
import type { AdminPolicy } from "../settings/policies.ts";

export function coversKind({ kinds }: AdminPolicy, kind: string): boolean {
  return (kinds ?? ["Ingress", "Service"]).some((covered) => covered === kind);
}

/** Rules and defaults are written for one kind: Ingresses, unless `kinds` says otherwise. */
export function shapesKind({ kinds }: AdminPolicy, kind: string): boolean {
  return (kinds ?? ["Ingress"]).some((shaped) => shaped === kind);
}

/** A namespace's name is a label too, and the only one that is known without the Namespace. */
export function needsLabels({ matchLabels = {}, matchExpressions = [] }: Partial<LabelSelector> = {}): boolean {
  const keys = [...Object.keys(matchLabels), ...matchExpressions.map(({ key }) => key)];
  return keys.some((key) => key !== NAMESPACE_NAME_LABEL);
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
