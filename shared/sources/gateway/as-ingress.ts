import { CLASS_ANNOTATIONS } from "../../annotations/catalog.ts";
import type { BackendRef, Route, RouteRule } from "../../base/gateway-objects.ts";
import type { Ingress, IngressBackend } from "../../base/objects.ts";
import { ANY_HOST } from "../../routing/model.ts";
import { pathOf } from "./matches.ts";

const PATH_TYPES = { exact: "Exact", prefix: "Prefix" } as Partial<Record<string, string>>;

function backendOf({ metadata }: Route, reference: BackendRef): IngressBackend {
  const { group, kind = "Service", namespace = metadata.namespace, name, port } = reference;
  const isOwnService = !group && kind === "Service" && namespace === metadata.namespace;
  return isOwnService ? { service: { name, port: { number: port } } } : { resource: { kind, name } };
}

function pathsOf(route: Route, { matches, backendRefs = [] }: RouteRule) {
  const backends = backendRefs.length > 0 ? backendRefs.map((one) => backendOf(route, one)) : [{}];
  return (matches?.length ? matches : [{}]).map(pathOf).flatMap(({ path, match, reading }) => {
    const pathType = (!reading && PATH_TYPES[match]) || "ImplementationSpecific";
    return backends.map((backend) => ({ path, pathType, backend }));
  });
}

/**
 * The Ingress that says what the route does, as far as one can. Annotations and the admin's policies are written for
 * that shape, so all that holds for Ingresses holds for routes. `secured` are the hosts that have a listener with TLS.
 */
export function asIngress(route: Route, className: string, hosts: readonly string[], secured: string[]): Ingress {
  const paths = (route.spec?.rules ?? [{}]).flatMap((rule) => pathsOf(route, rule));
  const annotations = Object.entries(route.metadata.annotations ?? {});
  const isNamed = (host: string): boolean => host !== ANY_HOST;
  return {
    kind: "Ingress",
    standsFor: route,
    metadata: {
      ...route.metadata,
      annotations: Object.fromEntries(annotations.filter(([key]) => !CLASS_ANNOTATIONS.includes(key))),
    },
    spec: {
      ingressClassName: className,
      rules: hosts.map((host) => ({ ...(isNamed(host) && { host }), http: { paths } })),
      ...(secured.length > 0 && { tls: [{ hosts: secured.filter(isNamed) }] }),
    },
  };
}
