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

export function scopeOf({ controller }: Installation): Scope {
  const [namespace, selector] = ["watch-namespace", "watch-namespace-selector"].map((name) =>
    controller?.flags.get(name),
  );
  if (namespace) return { watchNamespace: [namespace] };
  return selector ? { watchNamespaceSelector: parseSelector(selector) } : {};
}

/** A key of its ConfigMap whose default was true before this release of ingress-nginx. */
function isAllowed({ controller, configMap }: Installation, key: string, forbiddenSince: number): boolean {
  const written = tryParse(boolean, configMap?.data?.[key]?.trim() ?? "");
  return written ?? (controller !== undefined && controller.minorVersion < forbiddenSince);
}

export function allowsCrossNamespace(installation: Installation): boolean {
  return isAllowed(installation, "allow-cross-namespace-resources", 12);
}

/** Snippets are of the risk Critical, which v1.12 and later refuse by default. An unseen version may be older. */
export function refusesCriticalRisk({ controller, configMap }: Installation): boolean {
  const level = configMap?.data?.["annotations-risk-level"]?.trim().toLowerCase();
  return level ? level !== "critical" : (controller?.minorVersion ?? 0) >= 12;
}

/** The key that keeps tenants' snippets from running, if one does. */
export function keyAgainstSnippets(installation: Installation): string | undefined {
  if (!isAllowed(installation, "allow-snippet-annotations", 9)) return "allow-snippet-annotations";
  return refusesCriticalRisk(installation) ? "annotations-risk-level" : undefined;
}
