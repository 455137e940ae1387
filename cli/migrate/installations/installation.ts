import { nginx } from "../../../shared/annotations/nginx/dialect.ts";
import { type ConfigMap, type ObjectRef, refOf } from "../../../shared/base/objects.ts";
import { boolean, tryParse } from "../../../shared/base/parser.ts";
import { type LabelSelector, parseSelector } from "../../../shared/base/selector.ts";
import type { Controller } from "./controller.ts";

/** One ingress-nginx. At least one of its workload and its ConfigMap was seen. */
export interface Installation {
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

export const DEFAULT_CLASS = "nginx";
export const DEFAULT_CONTROLLER = "k8s.io/ingress-nginx";

export function installationOf(controller: Controller, configMap: ConfigMap | undefined): Installation {
  const configMapKey = controller.flags.get("configmap") || undefined;
  return { ref: refOf(controller.workload), controller, configMapKey, configMap, accepted: [], classes: [] };
}

/** The value of `kubernetes.io/ingress.class` that it takes. */
export function annotationClassOf({ controller }: Installation): string {
  return controller?.flags.get("ingress-class") || DEFAULT_CLASS;
}

export function prefixOf({ controller }: Installation): string {
  const given = controller?.flags.get("annotations-prefix");
  return given ? `${given}/` : nginx.prefix;
}

export interface Scope {
  watchNamespace?: string[];
  watchNamespaceSelector?: LabelSelector;
}

/** ingress-nginx and hawser have the same two flags. */
export function scopeIn(flags: ReadonlyMap<string, string> | undefined): Scope {
  const [namespaces, selector] = [flags?.get("watch-namespace"), flags?.get("watch-namespace-selector")];
  if (namespaces) return { watchNamespace: namespaces.split(",") };
  return selector ? { watchNamespaceSelector: parseSelector(selector) } : {};
}

export function scopeOf({ controller }: Installation): Scope {
  return scopeIn(controller?.flags);
}

/** A key of its ConfigMap whose default was true before this release of ingress-nginx. */
function isAllowed({ controller, configMap }: Installation, key: string, forbiddenSince: number): boolean {
  const written = tryParse(boolean, configMap?.data?.[key]?.trim() ?? "");
  return written ?? (controller?.minorVersion !== undefined && controller.minorVersion < forbiddenSince);
}

export function allowsCrossNamespace(installation: Installation): boolean {
  return isAllowed(installation, "allow-cross-namespace-resources", 12);
}

/** The highest risk that an annotation may have. v1.12 lowered the default, and without a workload it may be older. */
export function riskLevelOf({ controller, configMap }: Installation): string {
  const isRecent = controller !== undefined && (controller.minorVersion ?? 12) >= 12;
  return configMap?.data?.["annotations-risk-level"]?.trim().toLowerCase() || (isRecent ? "high" : "critical");
}

/** The key that keeps tenants' snippets from running, if one does. */
export function keyAgainstSnippets(installation: Installation): string | undefined {
  if (!isAllowed(installation, "allow-snippet-annotations", 9)) return "allow-snippet-annotations";
  return riskLevelOf(installation) === "critical" ? undefined : "annotations-risk-level";
}
