// Gateway API's objects for tests, in few words.
import { controllerMap, NGINX } from "./objects.js";

export const GATEWAYS = { enabled: true, namespaces: ["*"], joiningNamespaces: ["*"] };

/** The controller ConfigMap, with Gateways on for every namespace. */
export function withGateways(settings = {}, ...rest) {
  return controllerMap({ gateways: GATEWAYS, ...settings }, ...rest);
}

export function gatewayObject(
  kind,
  name,
  spec,
  { namespace = "default", nginx = {}, annotations, created, labels } = {},
) {
  const prefixed = Object.fromEntries(Object.entries(nginx).map(([key, value]) => [NGINX + key, value]));
  const metadata = {
    name,
    namespace,
    labels,
    annotations: { ...prefixed, ...annotations },
    creationTimestamp: created,
  };
  return JSON.parse(JSON.stringify({ apiVersion: "gateway.networking.k8s.io/v1", kind, metadata, spec }));
}

/** It takes routes from every namespace. `secret` is its certificate. */
export function listener(protocol, port, { hostname, name, secret, mode, ...rest } = {}) {
  const certificateRefs = secret && [secret].flat().map((one) => (typeof one === "string" ? { name: one } : one));
  return {
    name: name ?? [protocol.toLowerCase(), port, hostname?.replace("*", "any")].filter(Boolean).join("-"),
    ...{ protocol, port, hostname, allowedRoutes: { namespaces: { from: "All" } } },
    ...((secret || mode) && { tls: { mode, certificateRefs } }),
    ...rest,
  };
}

/** Among files, a listener on a free port above 1023 gets that very port. */
export function gateway(name, listeners, { className = "hawser", spec, joins, ...options } = {}) {
  const annotations = { ...(joins && { "hawser.dev/join-main-address": "true" }), ...options.annotations };
  return gatewayObject(
    "Gateway",
    name,
    { gatewayClassName: className, listeners, ...spec },
    { ...options, annotations },
  );
}

export function to(name, rest) {
  return { name, port: 80, ...rest };
}

/** A rule for a prefix, or for a match, that leads to Services. */
export function rule(match = "/", backends = "web", rest = {}) {
  const matches = [match]
    .flat()
    .map((one) => (typeof one === "string" ? { path: { type: "PathPrefix", value: one } } : one));
  return { matches, backendRefs: [backends].flat().map((one) => (typeof one === "string" ? to(one) : one)), ...rest };
}

/** An HTTPRoute for `<name>.test` on the Gateway `default/edge` that sends `/` to `web`, unless told otherwise. */
export function route(name, options = {}) {
  const {
    kind = "HTTPRoute",
    parent = "edge",
    hostnames = kind === "TCPRoute" ? undefined : [`${name}.test`],
  } = options;
  const { rules = [kind === "HTTPRoute" ? rule() : { backendRefs: [to("web")] }] } = options;
  const parentRefs = [parent]
    .flat()
    .map((one) => ({ namespace: "default", ...(typeof one === "string" ? { name: one } : one) }));
  return gatewayObject(kind, name, { parentRefs, hostnames, rules }, options);
}

export function referenceGrant(namespace, from, to) {
  const spec = { from: [{ group: "gateway.networking.k8s.io", ...from }], to: [{ group: "", ...to }] };
  return gatewayObject("ReferenceGrant", `${from.kind}-${from.namespace}-${to.kind}`.toLowerCase(), spec, {
    namespace,
  });
}

/** A BackendTLSPolicy for the Service of its name, which expects `pod.test` under the ConfigMap `ca`, unless told otherwise. */
export function tlsPolicy(name, validation, { targets = [{ name }], options, ...rest } = {}) {
  const caCertificateRefs = [{ group: "", kind: "ConfigMap", name: "ca" }];
  const targetRefs = targets.map((one) => ({ group: "", kind: "Service", ...one }));
  const spec = { targetRefs, validation: { hostname: "pod.test", caCertificateRefs, ...validation }, options };
  return gatewayObject("BackendTLSPolicy", name, spec, rest);
}
