// Objects with few names and hosts, so that generated sequences collide often.
import fc from "fast-check";
import { loadBalancer, node, RANGES } from "./load-balancers.js";
import { backend, configMap, ingress, secret, service, tlsSecret } from "./objects.js";
import { selfSigned } from "./self-signed.js";

const pick = fc.constantFrom;
const namespace = pick("red", "blue");
const authority = selfSigned("authority", { isAuthority: true });

const ANNOTATIONS = [
  { "rewrite-target": "/$1" },
  { "allowlist-source-range": "10.0.0.0/9" },
  { "denylist-source-range": "broken" },
  { "server-alias": "b.test,c.test" },
  { "from-to-www-redirect": "true" },
  { "server-snippet": "location /x { deny all; }" },
  { "custom-headers": "headers" },
  { "proxy-read-timeout": "5", affinity: "cookie" },
  { canary: "true", "canary-weight": "10" },
  { "default-backend": "two", "custom-http-errors": "503" },
  { "auth-type": "basic", "auth-secret": "users" },
  { "auth-tls-secret": "ca" },
  { "auth-url": "http://two.red.svc/check" },
  { "ssl-passthrough": "true" },
  { "ssl-ciphers": "ECDHE-ECDSA-AES128-GCM-SHA256" },
  { "backend-protocol": "HTTPS", "proxy-ssl-secret": "ca", "proxy-ssl-verify": "on" },
  { "upstream-hash-by": "$request_uri" },
  { "limit-rps": "5", "enable-cors": "true" },
  { "configuration-snippet": 'add_header X-Note "a;  b <é";' },
];

const anIngress = fc
  .record({
    name: pick("a", "b", "c"),
    namespace,
    host: pick("a.test", "b.test", "www.a.test", "*.test", null),
    className: pick("hawser", "hawser-nginx", "other", null),
    paths: fc.subarray(["/", "/x", "/x/", "/(y)", { path: "/x", type: "Exact" }]),
    service: pick("one", "two"),
    tls: pick(undefined, "tls"),
    created: pick("2020-01-01T00:00:00Z", "2021-01-01T00:00:00Z"),
    nginx: fc.subarray(ANNOTATIONS, { maxLength: 2 }).map((sets) => Object.assign({}, ...sets)),
    spec: pick(undefined, { defaultBackend: backend("two") }),
  })
  .map(({ name, ...options }) => ingress(name, options));

const aPod = fc.record({
  name: pick("p", "q"),
  address: pick("192.0.2.7", "192.0.2.8"),
  port: pick(80),
  conditions: fc.record({ ready: fc.boolean() }),
});
const identities = [selfSigned("a.test"), selfSigned("*.test")];

const aLoadBalancer = fc
  .record({
    name: pick("one", "two"),
    namespace,
    port: pick(7000, 7001),
    created: pick("2020-01-01T00:00:00Z", "2021-01-01T00:00:00Z"),
    aws: pick({}, { "nlb-target-type": "instance" }, { "proxy-protocol": "*" }),
    annotations: pick({}, { [RANGES]: "10.0.0.0/8" }, { [RANGES]: "broken" }),
  })
  .map(
    ({ name, port, ...options }) =>
      loadBalancer(name, port, [], { ...options, spec: { ports: [{ name: "http", port, nodePort: 30_000 }] } })[0],
  );

export const anObject = fc.oneof(
  {
    weight: 2,
    arbitrary: fc.oneof(
      aLoadBalancer,
      aLoadBalancer,
      aPod.map((pod) => node(pod)),
    ),
  },
  { weight: 4, arbitrary: anIngress },
  {
    weight: 3,
    arbitrary: fc
      .tuple(pick("one", "two"), aPod, namespace, pick(0, 1))
      .map(([name, pod, namespace, part]) => service(name, pod, { namespace })[part]),
  },
  {
    weight: 2,
    arbitrary: namespace.chain((namespace) =>
      pick(
        ...identities.map((identity) => tlsSecret("tls", identity, { namespace })),
        secret("users", { auth: "me:{PLAIN}pw" }, { namespace }),
        secret("ca", { "ca.crt": authority.cert }, { namespace }),
        configMap("headers", { "X-A": "1" }, { namespace }),
        {
          kind: "IngressClass",
          metadata: { name: "hawser", annotations: { "ingressclass.kubernetes.io/is-default-class": "true" } },
        },
      ),
    ),
  },
);

/** Values of `settings.yaml`. A sequence begins with the first. */
export const SETTINGS = [
  { loadBalancers: { grants: [{ namespaces: ["red", "blue"], ports: ["7000-7001"] }] } },
  {},
  { classes: { hawser: "ingress-nginx" } },
  { nginx: { allowedResponseHeaders: ["X-A"] } },
];
