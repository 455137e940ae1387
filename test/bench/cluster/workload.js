// The objects that every controller is given: each Ingress has its own host, Service and two endpoints.
import { ingress } from "../../lab/objects.js";
import { ORIGIN_PORT } from "../load.js";

export const NAMESPACES = Array.from({ length: 50 }, (_, number) => `team-${number}`);

/** The API server takes ever longer to find a free cluster IP, and requests go to the pods anyway. */
const FIRST_HEADLESS = 5000;

/** Sites from this number on are added while a controller runs. */
export const FIRST_UNUSED = 1_000_000;

export const REWRITE = {
  paths: [{ path: "/api(/|$)(.*)", type: "ImplementationSpecific" }],
  nginx: { "use-regex": "true", "rewrite-target": "/$2" },
};

/** Sites take these in turn, so a fifth of them has a regex path. */
const MIX = [
  {},
  { nginx: { "proxy-body-size": "50m" } },
  { nginx: { "proxy-read-timeout": "120", "proxy-send-timeout": "120", "proxy-body-size": "8m" } },
  { nginx: { "enable-cors": "true", "cors-allow-origin": "https://app.example.com" } },
  REWRITE,
  { nginx: { "whitelist-source-range": "198.18.0.0/15,10.0.0.0/8" } },
  { nginx: { "limit-rps": "1000" } },
  { nginx: { affinity: "cookie", "session-cookie-name": "route" } },
  { nginx: { "ssl-redirect": "false", "upstream-vhost": "internal.example.com" } },
  REWRITE,
];

export const urlOf = (name) => `${name}.test/api/v1`;

/** All of 198.19.0.0/16 is local. Very large clusters use an address twice. */
export function podAddress(number) {
  return `198.19.${1 + (Math.floor(number / 250) % 250)}.${1 + (number % 250)}`;
}

export function slice(name, namespace, addresses) {
  return {
    apiVersion: "discovery.k8s.io/v1",
    kind: "EndpointSlice",
    metadata: { name, namespace, labels: { "kubernetes.io/service-name": name } },
    addressType: "IPv4",
    ports: [{ name: "http", port: ORIGIN_PORT }],
    endpoints: addresses.map((address) => ({
      addresses: [address],
      conditions: { ready: true, serving: true, terminating: false },
      targetRef: { kind: "Pod", namespace, name: `${name}-${address.replaceAll(".", "")}` },
    })),
  };
}

/** Its Service, its EndpointSlice and its Ingress. */
export function site(number, { name = `site-${number}`, ...changes } = {}) {
  const namespace = NAMESPACES[number % NAMESPACES.length];
  const metadata = { name, namespace, labels: { "app.kubernetes.io/name": name } };
  const spec = { selector: { app: name }, ports: [{ name: "http", port: 80, targetPort: ORIGIN_PORT }] };
  if (number >= FIRST_HEADLESS && number < FIRST_UNUSED) spec.clusterIP = "None";
  return [
    { apiVersion: "v1", kind: "Service", metadata, spec },
    slice(name, namespace, [podAddress(number * 2), podAddress(number * 2 + 1)]),
    ingress(name, { namespace, className: "nginx", service: name, ...MIX[number % MIX.length], ...changes }),
  ];
}

export function range(from, to) {
  return Array.from({ length: to - from }, (_, step) => from + step);
}
