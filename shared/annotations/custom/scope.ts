import { isIngressOrRoute, type ObjectRef } from "../../base/objects.ts";
import type { RuleScope } from "./schema.ts";

export type Section = "backend" | "frontend";

export const FRONTENDS = ["http", "https", "stats"] as const;

/** An object that may carry custom annotations. */
export interface Carrier {
  ref: ObjectRef;
  annotations: Readonly<Record<string, string>>;
  /** The Service itself, or those that the Ingress names. Few rules ask, and an Ingress may have thousands of paths. */
  services(): string[];
}

/** One backend or frontend, by every name that `resources` may use for it. */
export interface Place {
  section: Section;
  names: readonly string[];
  namespace?: string;
  ingress?: string;
}

export function parseKey(annotation: string): { section: Section; id: string } | undefined {
  const [, section, id] = /^(backend|frontend)\.(.+\/.+)$/.exec(annotation) ?? [];
  return id ? { section: section as Section, id } : undefined;
}

function allows(limit: readonly string[], name: string | undefined): boolean {
  return limit.length === 0 || (name !== undefined && limit.includes(name));
}

export function covers(scope: RuleScope, { section, names, namespace, ingress }: Place): boolean {
  if (scope.section !== "all" && scope.section !== section) return false;
  if (section === "backend" && !allows(scope.namespaces, namespace)) return false;
  return allows(scope.ingresses, ingress) && names.some((name) => allows(scope.resources, name));
}

/** The rule's `resources` without the backends of other namespaces, whose names are not this one's business. */
export function resourcesIn({ resources }: RuleScope, namespace: string): string[] {
  return resources.filter((resource) => !resource.includes("_") || resource.startsWith(`${namespace}_`));
}

/** Whether some object of the namespace may use the rule. */
export function isOpenTo(scope: RuleScope, namespace: string): boolean {
  if (scope.section === "frontend" || !allows(scope.namespaces, namespace)) return false;
  return scope.resources.length === 0 || resourcesIn(scope, namespace).length > 0;
}

/** Why the object may not use the rule at all. This needs no other object, so it holds in any order of applying. */
export function scopeBreach(scope: RuleScope, section: Section, { ref, services }: Carrier): string | undefined {
  const { resources, ingresses } = scope;
  const only = (kind: string, names: readonly string[]): string => `its rule is limited to ${kind} ${names.join(", ")}`;
  if (scope.section !== "all" && scope.section !== section) return `its rule is for ${scope.section}s only`;
  if (section === "frontend") {
    if (ref.kind !== "ConfigMap") return "frontend annotations are read only from the controller ConfigMap";
    if (ingresses.length > 0) return only("the Ingresses", ingresses);
    return FRONTENDS.some((name) => allows(resources, name)) ? undefined : only("the resources", resources);
  }
  if (ref.kind === "ConfigMap") return undefined;
  if (!isOpenTo(scope, ref.namespace)) return `its rule is not for namespace ${ref.namespace}`;
  if (isIngressOrRoute(ref) && !allows(ingresses, ref.name)) return only("the Ingresses", ingresses);
  if (resources.length === 0) return undefined;
  const names = services();
  const isOwn = (resource: string): boolean =>
    names.some(
      (name) => resource === name || (resource.startsWith(`${ref.namespace}_`) && resource.includes(`_svc_${name}_`)),
    );
  return resources.some(isOwn) ? undefined : only("the resources", resourcesIn(scope, ref.namespace));
}
