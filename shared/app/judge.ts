import { httpProxyFindings } from "../annotations/contour/http-proxy.ts";
import { compileRules } from "../annotations/custom/compile.ts";
import { translateService } from "../annotations/translate.ts";
import type { Finding } from "../base/findings.ts";
import { type AnyObject, type Ingress, keyOf, refOf } from "../base/objects.ts";
import { enforce } from "../governance/enforce.ts";
import { snippetFindings } from "../haproxy/snippets/check.ts";
import type { ReadOptions } from "../settings/read.ts";
import { isForNewerRelease } from "../settings/release.ts";
import { hostFindings } from "../sources/ingress/dry-run.ts";
import type { IngressView } from "../sources/ingress/view.ts";
import type { Cluster } from "./cluster.ts";
import { readConfiguration } from "./controller-map.ts";
import { adoptRules, customFindings } from "./custom-annotations/rules.ts";

export function ingressFindings(cluster: Cluster, ingress: Ingress, view: IngressView, onHosts: Finding[]): Finding[] {
  const { settings } = cluster.configuration.get();
  return [
    ...view.findings,
    ...onHosts,
    ...customFindings(cluster, view),
    ...snippetFindings(settings, enforce(cluster, ingress).object),
  ];
}

/** All that is wrong with one object, whatever Services and Secrets exist. Admission and `check` both ask here. */
export function judge(cluster: Cluster, object: AnyObject, options: Omit<ReadOptions, "checks"> = {}): Finding[] {
  adoptRules(cluster);
  const { settings } = cluster.configuration.get();
  if (object.kind === "Ingress") {
    const view = cluster.view(object);
    return view ? ingressFindings(cluster, object, view, hostFindings(cluster, view)) : [];
  }
  if (object.kind === "ConfigMap" && keyOf(object.metadata) === cluster.tcpServicesKey) {
    return cluster.listeners.findingsOnTcpServices(object);
  }
  if (object.kind === "ConfigMap" && keyOf(object.metadata) === cluster.options.configMap) {
    const tolerateUnknownKeys = isForNewerRelease(object);
    const { findings } = readConfiguration(object.data ?? {}, refOf(object), { tolerateUnknownKeys, ...options });
    return [...findings, ...customFindings(cluster, object)];
  }
  if (object.kind === "Service") {
    const { object: service, findings } = enforce(cluster, object);
    const translation = translateService(service, settings);
    return [
      ...findings,
      ...translation.findings,
      ...cluster.listeners.findingsOn(service, translation.policy),
      ...customFindings(cluster, service),
      ...snippetFindings(settings, service),
    ];
  }
  if (object.kind === "HTTPProxy") return httpProxyFindings(object, cluster.profileOf(object) !== undefined);
  if (object.kind === "ValidationRules") return compileRules(object.spec, refOf(object)).findings;
  return [];
}
