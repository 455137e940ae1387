import {
  CLASS_ANNOTATION,
  type ConfigMap,
  type Ingress,
  type KubeObject,
  NAMESPACE_NAME_LABEL,
  type ObjectRef,
} from "../../../shared/base/objects.ts";
import { parseSelector, selects } from "../../../shared/base/selector.ts";
import type { Controller } from "./controller.ts";
import type { Original, Running, Scope } from "./original.ts";

/** One copy of a controller. At least one of its workload and its ConfigMap was seen. */
export interface Installation {
  original: Original;
  /** The workload, or else the ConfigMap. */
  ref: ObjectRef;
  controller?: Controller;
  /** As its flag names it. */
  configMapKey?: string;
  configMap?: ConfigMap;
  /** The IngressClasses that it takes today. Another installation may take the same. */
  accepted: string[];
  /** The classes that its release gets. */
  classes: string[];
}

/** What stands before each key of its ConfigMap in hawser's. */
export function keyPrefixOf({ dialect }: Original): string {
  return dialect.configMapPrefix ?? "";
}

export function isRunning(installation: Installation | undefined): installation is Running {
  return installation?.controller !== undefined;
}

/** ingress-nginx and hawser have the same two flags. */
export function scopeIn(flags: ReadonlyMap<string, string>): Scope {
  const [namespaces, selector] = [flags.get("watch-namespace"), flags.get("watch-namespace-selector")];
  if (namespaces) return { watchNamespace: namespaces.split(",") };
  return selector ? { watchNamespaceSelector: parseSelector(selector) } : {};
}

export function scopeOf({ original, controller }: Installation): Scope {
  return controller ? original.scopeOf(controller) : {};
}

export function watches(installation: Installation, name: string, namespace: KubeObject | undefined): boolean {
  const { watchNamespace, watchNamespaceSelector: selector } = scopeOf(installation);
  if (watchNamespace) return watchNamespace.includes(name);
  return (
    !selector || (!!namespace && selects(selector, { ...namespace.metadata.labels, [NAMESPACE_NAME_LABEL]: name }))
  );
}

/** The API server gives the default class to an Ingress as it is created, and never later. */
export function classFieldOf({ metadata, spec }: Ingress, defaultClass: string | undefined): string | undefined {
  const isDefaulted = metadata.annotations?.[CLASS_ANNOTATION] === undefined && !metadata.uid;
  return spec?.ingressClassName ?? (isDefaulted ? defaultClass : undefined);
}

export function fieldMismatch({ accepted }: Installation, field: string): string | undefined {
  return accepted.includes(field) ? undefined : `it takes no IngressClass named ${field}`;
}
