// Ingresses that share a host, as teams write them, and requests that try the edges of their paths.
import fc from "fast-check";
import { backend, contour, ingress } from "../objects.js";
import "../seed.js";

export const PODS = ["web", "red", "green", "blue"];

const { constantFrom: oneOf } = fc;
const sometimes = (arbitrary, oneIn) =>
  fc.oneof({ arbitrary: fc.constant(undefined), weight: oneIn - 1 }, { arbitrary, weight: 1 });

const PLAIN_PATHS = ["/", "/", "/", "/a", "/a/", "/a/b", "/ab", "/b", "/b/", "/a.css", "/a%20b"];
const PATTERNS = ["/a(/|$)(.*)", "/b(/|$)(.*)", "/(.*)", "/a/(.*)", "/[ab]+/b$", "/a/.*[.]css", "/b|/ab"];
const TYPES = ["Prefix", "Prefix", "ImplementationSpecific", "ImplementationSpecific", "Exact"];

/** Paths with the annotations that they are written for. */
const STYLES = [
  ...Array(5).fill([PLAIN_PATHS, {}]),
  [[...PLAIN_PATHS, ...PATTERNS], { "use-regex": "true" }],
  [PATTERNS.slice(0, 2), { "rewrite-target": "/$2" }],
  [PATTERNS.slice(0, 2), { "rewrite-target": "/v1/$2", "use-regex": "true" }],
  [PATTERNS, { "rewrite-target": "/x/$1", "x-forwarded-prefix": "/p" }],
  [["/(.*)"], { "rewrite-target": "/v2/$1" }],
  [PLAIN_PATHS, { "rewrite-target": "/" }],
  [PLAIN_PATHS, { "rewrite-target": "/a" }],
];

const EXTRAS = [
  { "upstream-vhost": "inner.test" },
  { "upstream-vhost": "$host:81" },
  { "permanent-redirect": "https://new.test/landing" },
  { "temporal-redirect": "https://new.test$request_uri" },
  { "app-root": "/a" },
  { "ssl-redirect": "false" },
  { "force-ssl-redirect": "true" },
  { "enable-cors": "true" },
  { "allowlist-source-range": "192.0.2.0/24" },
  { "auth-type": "basic", "auth-secret": "users" },
  { affinity: "cookie" },
  { "proxy-body-size": "10" },
  { "default-backend": "blue" },
  { "configuration-snippet": 'more_set_headers "X-Path: $location_path";' },
  { "server-snippet": "location = /b/x { return 418; }" },
  { "server-alias": "alias.HOST" },
  { "from-to-www-redirect": "true" },
];

const CANARIES = [
  { "canary-weight": "100" },
  { "canary-by-header": "X-Canary" },
  { "canary-by-header": "X-Canary", "canary-by-header-value": "yes" },
  { "canary-by-header": "X-Canary", "canary-by-header-pattern": "^y|way", "canary-by-cookie": "beta" },
  { "canary-by-header": "X-Canary", "canary-by-cookie": "beta", "canary-weight": "100" },
];

const member = oneOf(...STYLES).chain(([paths, nginx]) =>
  fc.record({
    paths: fc.uniqueArray(
      fc.record({ path: oneOf(...paths), type: oneOf(...TYPES), service: oneOf(...PODS), port: oneOf(80, "http") }),
      { minLength: 1, maxLength: 3, selector: ({ path }) => path },
    ),
    nginx: fc.array(oneOf(...EXTRAS), { maxLength: 2 }).map((extras) => Object.assign({}, nginx, ...extras)),
    tls: sometimes(oneOf("tls", "tls", true), 2),
    defaultBackend: sometimes(oneOf(...PODS), 8),
    canary: sometimes(oneOf(...CANARIES), 7),
    // Teams move one Ingress at a time, and each has a moment beside its route.
    fate: oneOf("moved", "moved", "moved", "moved", "beside", "stays"),
  }),
);

const PATHS = [
  ...["/", "/a", "/a/", "/a/b", "/a/b/c", "/ab", "/ab/b", "/abc", "/b", "/b/", "/b/x", "/c", "/a.css", "/a/x.css"],
  ...["/A", "/A/b", "/a%20b", "/a/%0Ab", "/a%0A", "/%61/b", "/a//b", "/a%2Fb", "/b/../a/c", "/a/x%3Fy"],
];

const request = fc.record({
  scheme: oneOf("http", "https"),
  label: oneOf("", "", "", "", "", "www.", "alias."),
  port: sometimes(fc.constant(":8443"), 12),
  path: oneOf(...PATHS),
  query: oneOf("", "", "", "?q=1&r=%2F", "?"),
  method: oneOf("GET", "GET", "GET", "POST", "OPTIONS"),
  headers: fc.record({
    "x-canary": sometimes(oneOf("always", "never", "yes"), 2),
    cookie: sometimes(oneOf("beta=always", "a=b; beta=never", "notbeta=always"), 2),
    origin: sometimes(fc.constant("https://app.test"), 3),
    authorization: sometimes(fc.constant(`Basic ${btoa("user:secret")}`), 2),
  }),
});

const site = fc.record({
  className: oneOf("hawser", "hawser", "hawser-nginx", "hawser-nginx", "hawser-nginx", "contour"),
  members: fc.oneof(...[1, 1, 2, 2, 3].map((count) => fc.array(member, { minLength: count, maxLength: count }))),
  isExact: fc.boolean(),
  requests: fc.array(request, { minLength: 24, maxLength: 24 }),
});

function ingressesOf({ className, members }, name, host) {
  const taken = new Set();
  return members.flatMap(({ paths: wanted, nginx: written, tls, defaultBackend, canary, fate }, position) => {
    const paths = wanted.filter(({ path }) => !taken.has(path) && taken.add(path));
    if (paths.length === 0) return [];
    const nginx = JSON.parse(JSON.stringify(written).replace("HOST", host));
    const annotations = className === "contour" ? contour({ "websocket-routes": paths[0].path }) : {};
    const common = { className, host, created: `2020-01-0${position + 1}T00:00:00Z` };
    const spec = defaultBackend && { defaultBackend: backend(defaultBackend) };
    const main = ingress(`${name}-${position}`, { ...common, paths, nginx, annotations, tls, spec });
    if (!canary) return [{ fate, objects: [main] }];
    const toCanary = paths.map((path) => ({ ...path, service: "canary" }));
    const other = ingress(`${name}-${position}c`, { ...common, paths: toCanary, nginx: { canary: "true", ...canary } });
    return [{ fate, objects: [main, other] }];
  });
}

/** Each has `members`, which are an Ingress with its canary, and `requests`. The names of its objects begin with its own. */
export function sites(count) {
  return fc.sample(fc.noBias(site), count).map((one, n) => {
    const [name, host] = [`s${n}`, `s${n}.sites.test`];
    const requests = one.requests.map(({ scheme, label, port = "", path, query, method, headers }) => ({
      url: `${scheme}://${label}${host}${port}${path}${query}`,
      ...{ label, port, path, query, method },
      headers: JSON.parse(JSON.stringify(headers)),
    }));
    return { name, isExact: one.isExact, members: ingressesOf(one, name, host), requests };
  });
}
