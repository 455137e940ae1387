// Gateway API's objects and their neighbours, from so few names that they keep meeting.
import fc from "fast-check";
import { gatewayServiceName } from "../../shared/routing/publishing.ts";
import { configMap, ingress, service, tlsSecret } from "./objects.js";
import { gateway, gatewayObject, listener, referenceGrant, route, rule, tlsPolicy, to } from "./routes.js";
import { selfSigned } from "./self-signed.js";

const CONTROLLER = "hawser.dev/gateway-controller";
const identity = selfSigned("a.test");
const one = fc.constantFrom;
const some = (...values) => fc.shuffledSubarray(values, { minLength: 1, maxLength: Math.min(3, values.length) });
const built = (fields, build) => fc.record(fields).map(build);
const namespace = one("default", "default", "team");
const place = { namespace, created: one("2020-01-01T00:00:00Z", "2021-01-01T00:00:00Z") };

const byLabel = { namespaces: { from: "Selector", selector: { matchLabels: { open: "yes" } } } };
const LISTENERS = [
  listener("HTTP", 80),
  listener("HTTPS", 443, { secret: "tls" }),
  listener("TCP", 9000),
  listener("TLS", 443, { hostname: "b.test", mode: "Passthrough" }),
  listener("HTTP", 80, { hostname: "*.test", allowedRoutes: byLabel }),
  listener("HTTPS", 443, { hostname: "a.test", secret: { name: "tls", namespace: "team" } }),
  listener("TCP", 80),
];
const spec = { allowedListeners: { namespaces: { from: "All" } } };
const gatewayClass = (controllerName) => ({
  kind: "GatewayClass",
  metadata: { name: "hawser" },
  spec: { controllerName },
});

function front(ports, ip) {
  const name = gatewayServiceName({ namespace: "default", name: "edge" }, CONTROLLER);
  return {
    kind: "Service",
    metadata: { name, namespace: "hawser" },
    spec: { type: "LoadBalancer", ports: ports.map((port) => ({ port, targetPort: 20_000 + port })) },
    status: { loadBalancer: { ingress: ip ? [{ ip }] : [] } },
  };
}

const mirror = { type: "RequestMirror", requestMirror: { backendRef: to("web", { namespace: "team" }) } };
const rules = some(
  rule("/"),
  rule("/a", ["web", to("web", { namespace: "team" })]),
  rule({ path: { value: "/a" }, headers: [{ name: "x", value: "1" }] }),
  rule({ path: { type: "RegularExpression", value: "/a.*" } }, "web", { timeouts: { request: "1s" } }),
  rule("/b", "web", { filters: [mirror] }),
);
const routing = {
  ...place,
  parent: some("edge", "main", { name: "main", port: 443 }, { kind: "ListenerSet", name: "more" }),
  nginx: one({}, {}, { "allowlist-source-range": "192.0.2.0/24" }, { "allowlist-source-range": "bad" }),
};
const named = { ...routing, hostnames: one([], ["a.test"], ["*.test"], ["a.test", "b.test"]) };
const routeOf = (fields) => built({ name: one("x", "y"), ...fields }, ({ name, ...options }) => route(name, options));

export const GATEWAY_START = [
  gatewayClass(CONTROLLER),
  gateway("edge", LISTENERS.slice(0, 4), { spec }),
  gateway("main", LISTENERS.slice(0, 2), { joins: true }),
  front([80, 443, 9000], "192.0.2.1"),
  tlsSecret("tls", identity),
  ...service("web"),
];

export const aGatewayObject = fc.oneof(
  { weight: 5, arbitrary: routeOf({ ...named, rules }) },
  { weight: 2, arbitrary: routeOf({ ...named, kind: one("GRPCRoute", "TLSRoute") }) },
  routeOf({ ...routing, kind: one("TCPRoute") }),
  built(
    { name: one("edge", "main"), listeners: some(...LISTENERS), joins: fc.boolean() },
    ({ name, listeners, joins }) => gateway(name, listeners, { spec, joins }),
  ),
  built({ ...place, listeners: some(...LISTENERS) }, ({ listeners, ...options }) =>
    gatewayObject("ListenerSet", "more", { parentRef: { name: "edge", namespace: "default" }, listeners }, options),
  ),
  built({ ...place, paths: some("/", "/a") }, (options) => ingress("a", options)),
  built({ namespace, address: one("192.0.2.7", "192.0.2.8"), part: one(0, 1) }, ({ address, part, ...options }) =>
    service("web", { name: "p", address, port: 80 }, options).at(part),
  ),
  built({ ports: some(80, 443, 9000), ip: one("192.0.2.1", undefined) }, ({ ports, ip }) => front(ports, ip)),
  built({ name: namespace, open: one("yes", "no") }, ({ name, open }) => ({
    kind: "Namespace",
    metadata: { name, labels: { open } },
  })),
  one(
    referenceGrant("team", { kind: "HTTPRoute", namespace: "default" }, { kind: "Service" }),
    referenceGrant("team", { kind: "Gateway", namespace: "default" }, { kind: "Secret" }),
    tlsSecret("tls", identity, { namespace: "team" }),
  ),
  one(
    tlsSecret("tls", identity),
    tlsSecret("tls", { cert: "", key: "" }),
    gatewayClass(CONTROLLER),
    gatewayClass("example.com/other"),
  ),
  one(tlsPolicy("web"), configMap("ca", { "ca.crt": identity.cert })),
);
