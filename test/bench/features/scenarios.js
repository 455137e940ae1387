// What the benchmark compares. Each scenario is one Ingress, measured beside the same Ingress without its annotations.

const AUTH = { "auth-url": "http://sso.default.svc.cluster.local/check", "auth-response-headers": "X-User" };
const CACHED = {
  nginx: { ...AUTH, "auth-cache-key": "$http_authorization" },
  headers: { authorization: "Bearer bench" },
  target: 0.7,
};

/**
 * `nginx` holds annotations, `ingress` further options for the lab's `ingress()`, and `headers` those of each request.
 * `changes` are options that only the measured side gets.
 * `target` is the least share of the plain route's requests per second. `soak` adds the memory run.
 * With `rule`, it is an HTTPRoute whose rule has these fields, and `mostTime` limits the ratio of processor time.
 */
export const SCENARIOS = [
  { name: "auth-cached", ...CACHED, soak: true },
  { name: "auth-cached-nginx", ...CACHED, ingress: { className: "hawser-nginx" } },
  { name: "auth-uncached", nginx: AUTH, headers: { authorization: "Bearer bench" }, target: 0.25, soak: true },
  { name: "mirror", nginx: { "mirror-target": "http://sso.default.svc$request_uri" }, soak: true },
  { name: "error-pages", nginx: { "default-backend": "web", "custom-http-errors": "404,503" }, soak: true },
  {
    name: "waf",
    nginx: { "enable-owasp-core-rules": "true", "modsecurity-snippet": "SecRuleEngine On" },
    needsWaf: true,
    soak: true,
  },
  { name: "nginx-profile", changes: { className: "hawser-nginx" } },
  { name: "scripted-rewrite", nginx: { "rewrite-target": "/$1/v1" }, changes: { paths: ["/([a-z]*)"] } },
  { name: "allowlist-and-rate", nginx: { "allowlist-source-range": "198.18.0.0/15", "limit-rps": "1000000" } },
  { name: "header-with-variable", nginx: { "configuration-snippet": 'more_set_headers "X-Id: $req_id";' } },
  { name: "sub-filter", nginx: { "configuration-snippet": "sub_filter_types *; sub_filter o 0;" } },
  {
    name: "route-header-and-rewrite",
    rule: {
      matches: [{ path: { value: "/api" }, headers: [{ name: "x-version", value: "2" }] }],
      filters: [
        { type: "URLRewrite", urlRewrite: { path: { type: "ReplacePrefixMatch", replacePrefixMatch: "/v2" } } },
      ],
    },
    headers: { "x-version": "2" },
    mostTime: 1.4,
  },
  { name: "route-retry", rule: { retry: { codes: [503] } } },
];

/** Those that `--scenario` names, or else all. */
export function chosen(scenarios, names = scenarios.map(({ name }) => name)) {
  return names.map((wanted) => {
    const found = scenarios.find(({ name }) => name === wanted);
    if (found) return found;
    throw new Error(`No scenario is named ${wanted}. There are: ${scenarios.map(({ name }) => name).join(", ")}.`);
  });
}
