import { GATEWAY_GROUP, type GatewayObjects } from "../base/gateway-objects.ts";
import type { Kind } from "../base/objects.ts";

interface KindDescriptor {
  apiVersion: string;
  plural: string;
  isClusterScoped?: true;
}

const GATEWAY_V1 = `${GATEWAY_GROUP}/v1`;

const GATEWAY_RESOURCES: Record<keyof GatewayObjects, KindDescriptor> = {
  GatewayClass: { apiVersion: GATEWAY_V1, plural: "gatewayclasses", isClusterScoped: true },
  Gateway: { apiVersion: GATEWAY_V1, plural: "gateways" },
  ListenerSet: { apiVersion: GATEWAY_V1, plural: "listenersets" },
  HTTPRoute: { apiVersion: GATEWAY_V1, plural: "httproutes" },
  GRPCRoute: { apiVersion: GATEWAY_V1, plural: "grpcroutes" },
  TLSRoute: { apiVersion: GATEWAY_V1, plural: "tlsroutes" },
  TCPRoute: { apiVersion: GATEWAY_V1, plural: "tcproutes" },
  UDPRoute: { apiVersion: GATEWAY_V1, plural: "udproutes" },
  ReferenceGrant: { apiVersion: GATEWAY_V1, plural: "referencegrants" },
  BackendTLSPolicy: { apiVersion: GATEWAY_V1, plural: "backendtlspolicies" },
};

/** The kinds that hawser reads. */
export const API_RESOURCES: Record<Kind, KindDescriptor> = {
  Ingress: { apiVersion: "networking.k8s.io/v1", plural: "ingresses" },
  IngressClass: { apiVersion: "networking.k8s.io/v1", plural: "ingressclasses", isClusterScoped: true },
  Service: { apiVersion: "v1", plural: "services" },
  EndpointSlice: { apiVersion: "discovery.k8s.io/v1", plural: "endpointslices" },
  Secret: { apiVersion: "v1", plural: "secrets" },
  ConfigMap: { apiVersion: "v1", plural: "configmaps" },
  Namespace: { apiVersion: "v1", plural: "namespaces", isClusterScoped: true },
  Node: { apiVersion: "v1", plural: "nodes", isClusterScoped: true },
  ValidationRules: { apiVersion: "ingress.v3.haproxy.org/v3", plural: "validationrules" },
  TLSCertificateDelegation: { apiVersion: "projectcontour.io/v1", plural: "tlscertificatedelegations" },
  HTTPProxy: { apiVersion: "projectcontour.io/v1", plural: "httpproxies" },
  ...GATEWAY_RESOURCES,
};

/** Only `migrate` reads these, to find the controller that runs today. */
export const WORKLOAD_RESOURCES = {
  Deployment: { apiVersion: "apps/v1", plural: "deployments" },
  DaemonSet: { apiVersion: "apps/v1", plural: "daemonsets" },
  HorizontalPodAutoscaler: { apiVersion: "autoscaling/v2", plural: "horizontalpodautoscalers" },
} as const;

/** The custom resources of HAProxy Technologies' controller that hawser does not serve. Only `migrate` reads them. */
export const UNSERVED_RESOURCES = {
  Backend: { apiVersion: "ingress.v3.haproxy.org/v3", plural: "backends" },
  Defaults: { apiVersion: "ingress.v3.haproxy.org/v3", plural: "defaults" },
  Frontend: { apiVersion: "ingress.v3.haproxy.org/v3", plural: "frontends" },
  Global: { apiVersion: "ingress.v3.haproxy.org/v3", plural: "globals" },
  TCP: { apiVersion: "ingress.v3.haproxy.org/v3", plural: "tcps" },
} as const;
export const UNSERVED_GROUPS = ["ingress.v3.haproxy.org", "ingress.v1.haproxy.org", "core.haproxy.org"];

export function isUnserved({ kind, apiVersion }: { kind?: unknown; apiVersion?: unknown }): boolean {
  return Object.hasOwn(UNSERVED_RESOURCES, String(kind)) && UNSERVED_GROUPS.includes(apiGroupOf(String(apiVersion)));
}

export const KINDS = Object.keys(API_RESOURCES) as Kind[];
export const GATEWAY_KINDS = Object.keys(GATEWAY_RESOURCES) as (keyof GatewayObjects)[];
export const CLUSTER_SCOPED = KINDS.filter((kind) => API_RESOURCES[kind].isClusterScoped);

export function isGatewayKind(kind: string): kind is keyof GatewayObjects {
  return Object.hasOwn(GATEWAY_RESOURCES, kind);
}

/** Empty for the core group. */
export function apiGroupOf(apiVersion: string): string {
  return /^(.*)\//.exec(apiVersion)?.[1] ?? "";
}
