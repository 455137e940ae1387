// What `migrate --to gateway` writes, and what it leaves.
import { describe, expect, test } from "vitest";
import { moveToGateways } from "../../cli/migrate/gateway/command.ts";
import { ingressPathIn } from "../../shared/sources/gateway/ingress-paths.ts";
import { listenerOf } from "../../shared/sources/gateway/listeners.ts";
import { backend, contour, delegation, ingress, NGINX, nginxIngress, service } from "../lab/objects.js";
import { GATEWAYS, gateway, listener, withGateways } from "../lab/routes.js";

/** `of` gives an Ingress's outcome, with its manifests by kind and its remarks as codes. */
function move(objects, { settings, ...options } = {}) {
  const [map, ...rest] = JSON.parse(JSON.stringify([withGateways(settings), ...service("web"), ...objects.flat()]));
  const source = {
    origin: {},
    objects: [map, ...rest],
    workloads: [],
    unserved: [],
    faults: [],
    remarks: [],
    ownMaps: [map],
    options,
  };
  const { outcomes } = moveToGateways({ ...source, optionsFor: (configmap) => ({ configmap }) }, options);
  const of = (name) => {
    const { manifests, remarks } = JSON.parse(JSON.stringify(outcomes.find(({ key }) => key.endsWith(`/${name}`))));
    const [gateways, routes, grants] = ["Gateway", "HTTPRoute", "ReferenceGrant"].map((kind) =>
      manifests.filter((one) => one.kind === kind),
    );
    const codes = (wanted) => [...new Set(remarks.filter(({ verdict }) => verdict === wanted).map(({ code }) => code))];
    const [blocking, differs, notes] = ["blocking", "differs", "note"].map(codes);
    return { manifests, gateways, routes, grants, rules: routes[0]?.spec.rules, blocking, differs, notes };
  };
  return { outcomes, of };
}

const alone = (options, more) => move([nginxIngress("shop", options)], more).of("shop");
const ownKeys = ({ metadata }) => Object.keys(metadata.annotations).map((key) => key.replace(NGINX, ""));
const ORIGIN = "hawser.dev/from-ingress";
const STRIPPED = { paths: ["/api(/|$)(.*)"], nginx: { "rewrite-target": "/$2", "use-regex": "true" } };
const ALLOWLIST = { "allowlist-source-range": "192.0.2.0/24" };

describe("filters", () => {
  test("take the place of their annotations, and the difference is named", () => {
    const { routes, rules, differs } = alone({ ...STRIPPED, nginx: { ...STRIPPED.nginx, "upstream-vhost": "a.test" } });
    const path = { type: "ReplacePrefixMatch", replacePrefixMatch: "/" };
    expect(rules).toEqual([
      {
        matches: [{ path: { type: "PathPrefix", value: "/api" } }],
        filters: [{ type: "URLRewrite", urlRewrite: { hostname: "a.test", path } }],
        backendRefs: [{ name: "web", port: 80 }],
      },
    ]);
    expect([ownKeys(routes[0]), differs]).toEqual([[ORIGIN], ["PrefixRewrite"]]);
  });

  test.each([
    ["--exact", {}, { exact: true }],
    ["a guard", ALLOWLIST, {}],
    [
      "a rule that asks for the annotation",
      {},
      {
        settings: {
          policies: [{ name: "p", rules: [{ rule: `"${NGINX}rewrite-target" in object.metadata.annotations` }] }],
        },
      },
    ],
  ])("give way to the annotation for %s", (_, nginx, options) => {
    const { routes, rules, differs } = alone({ ...STRIPPED, nginx: { ...STRIPPED.nginx, ...nginx } }, options);
    expect(rules[0].matches).toEqual([{ path: { type: "RegularExpression", value: "(?i:/api(/|$)(.*))(?s:.*)" } }]);
    expect([ownKeys(routes[0]).includes("rewrite-target"), rules[0].filters, differs]).toEqual([true, undefined, []]);
  });

  test("are left out where a policy denies their work", () => {
    const settings = { policies: [{ name: "p", denyAnnotations: [`${NGINX}permanent-redirect`] }] };
    expect(alone({ paths: ["/docs/"] }).rules).toHaveLength(2);
    expect(alone({ paths: ["/docs/"] }, { settings })).toMatchObject({ rules: [{}], differs: ["SlashRedirect"] });
  });
});

test("a path-rewrite stays an annotation, since it applies only where its pattern matches", () => {
  const annotations = { "haproxy.org/path-rewrite": "^/old$ /new" };
  const { routes, rules, blocking, differs } = move([ingress("shop", { annotations })]).of("shop");
  expect([routes[0].metadata.annotations, rules[0].filters, blocking, differs]).toEqual([
    expect.objectContaining(annotations),
    undefined,
    [],
    [],
  ]);
});

describe("an Ingress is not written", () => {
  const main = (options) => nginxIngress("shop", options);
  const other = (options) => nginxIngress("other", { host: "shop.test", paths: ["/b"], ...options });
  const snippet = (path) => ({ nginx: { "server-snippet": `location ${path} { deny all; }` } });
  const tlsToPods = { "backend-protocol": "HTTPS" };

  test.each([
    ["InvalidAnnotation", [main({ nginx: { "allowlist-source-range": "office" } })]],
    ["Passthrough", [main({ nginx: { "ssl-passthrough": "true" } })]],
    [
      "ServiceAnnotations",
      [...service("noted", [], { annotations: { "haproxy.org/check": "true" } }), main({ service: "noted" })],
    ],
    ["UnknownPort", [main({ service: "absent", port: "http" })]],
    ["RegexAlias", [main({ nginx: { "server-alias": "~^a.*$" } })]],
    ["SharedName", [main({ nginx: { "server-alias": "a.test" } }), other({ nginx: ALLOWLIST })]],
    ["ContestedPath", [main({ nginx: ALLOWLIST }), other({ paths: ["/"] })]],
    ["ContestedHost", [main(snippet("/x")), other(snippet("/y"))]],
    ["CanaryGuard", [main(), other({ paths: ["/"], service: "new", nginx: { canary: "true", ...ALLOWLIST } })]],
    ["BorrowedTls", [main({ nginx: tlsToPods }), other({ nginx: { ...tlsToPods, "proxy-ssl-secret": "default/ca" } })]],
    ["NoPath", [main({ spec: { rules: [{ host: "shop.test" }] } })]],
    ["TooLong", [main({ paths: [`/${"a".repeat(1100)}`] })]],
    ["NotServed", [main({ className: "alb" })]],
  ])("for %s", (code, objects) => {
    expect(move(objects).of("shop")).toMatchObject({ manifests: [], blocking: [code] });
  });

  test("if one of its routes would escape a guard that a policy gives it by name", () => {
    const policies = [{ name: "p", names: ["shop"], defaults: { [`${NGINX}allowlist-source-range`]: "192.0.2.0/24" } }];
    const rules = ["a", "b"].flatMap((name) => ingress(name, { paths: [`/${name}`] }).spec.rules);
    expect(alone({ spec: { rules } }, { settings: { policies } }).blocking).toEqual(["GuardLost"]);
  });
});

test("a policy's default is not copied from a stored Ingress", () => {
  const defaults = { [`${NGINX}proxy-body-size`]: "2m" };
  const stored = nginxIngress("shop", { annotations: defaults });
  stored.metadata.uid = "1";
  const { routes, differs } = move([stored], { settings: { policies: [{ name: "p", defaults }] } }).of("shop");
  expect([routes[0].metadata, differs]).toEqual([
    { name: "shop", namespace: "default", annotations: { [ORIGIN]: "default/shop" } },
    [],
  ]);
});

test("other tools' annotations go where those read them, and marks of ownership nowhere", () => {
  const dns = "external-dns.alpha.kubernetes.io/";
  const annotations = {
    ...{ "cert-manager.io/cluster-issuer": "acme", [`${dns}target`]: "edge.test", [`${dns}ttl`]: "60" },
    ...{ "meta.helm.sh/release-name": "shop", "argocd.argoproj.io/tracking-id": "a", "team.test/owner": "a" },
  };
  const { gateways, routes, notes } = alone({ tls: "tls", annotations });
  expect([ownKeys(gateways[0]), ownKeys(routes[0]), notes]).toEqual([
    ["cert-manager.io/cluster-issuer", `${dns}target`, ORIGIN, "hawser.dev/join-main-address"],
    [`${dns}ttl`, ORIGIN, "team.test/owner"],
    ["CertManager", "ExternalDns", "Managed"],
  ]);
});

describe("Gateways", () => {
  const grantOf = ({ metadata, spec }) => [metadata.namespace, spec.from[0].namespace, spec.to[0].name];

  test("stand in the release's namespace where the tenant's may not join", () => {
    const settings = { gateways: { ...GATEWAYS, joiningNamespaces: [] } };
    const { gateways, grants, differs } = alone({ tls: "tls" }, { settings });
    expect(gateways).toMatchObject([{ metadata: { namespace: "hawser", name: "default.shop" } }]);
    expect([grants.map(grantOf), differs]).toEqual([[["default", "hawser", "tls"]], []]);
  });

  test("get a grant for a delegated Secret", () => {
    const borrower = ingress("shop", { tls: "tls", annotations: contour({ "tls-cert-namespace": "certs" }) });
    const { grants } = move([borrower, delegation("certs", "tls", ["default"])]).of("shop");
    expect(grants.map(grantOf)).toEqual([["certs", "default", "tls"]]);
  });

  test("overwrite nothing but what an earlier run wrote", () => {
    const objects = [nginxIngress("shop", { tls: "tls" }), gateway("shop", [listener("HTTP", 80)])];
    const { manifests, gateways } = move(objects).of("shop");
    expect(gateways[0].metadata.name).toBe("shop-2");
    expect(move([manifests, objects]).of("shop").manifests).toEqual(manifests);
  });

  const [http, https] = [listener("HTTP", 80), listener("HTTPS", 443, { secret: "tls" })];
  const joining = { className: "hawser-nginx", joins: true };
  test.each([
    [[http, https], joining, [], []],
    [[http, listener("HTTPS", 443, { secret: "other" })], joining, [], ["ListenerTls"]],
    [[http, https], { className: "hawser-nginx" }, [], ["OwnAddress"]],
    [[http], joining, ["NoListener"], []],
    [[http, https], { joins: true }, ["OtherProfile"], []],
    [[listener("HTTP", 80, { hostname: "other.test" })], joining, ["NotAttached"], []],
  ])("one that exists is held against the Ingress: case %#", (listeners, options, blocking, differs) => {
    const objects = [nginxIngress("shop", { tls: "tls" }), gateway("edge", listeners, options)];
    expect(move(objects, { gateway: "default/edge" }).of("shop")).toMatchObject({ gateways: [], blocking, differs });
  });
});

test("a default backend is a rule for /, which a rewrite spares as before", () => {
  const options = { paths: ["/a"], nginx: { "rewrite-target": "/b?c" }, spec: { defaultBackend: backend("rest") } };
  const { routes } = move([ingress("shop", options)]).of("shop");
  expect(routes.map((one) => [one.metadata.name, one.spec.rules[0].backendRefs[0].name, ownKeys(one)])).toEqual([
    ["shop", "web", [ORIGIN, "rewrite-target"]],
    ["shop-2", "rest", [ORIGIN]],
  ]);
});

test("a canary becomes weights, and a solver is left alone", () => {
  const canary = { host: "shop.test", service: "new", nginx: { canary: "true", "canary-weight": "20" } };
  const solver = { host: "shop.test", paths: ["/.well-known/acme-challenge/a"] };
  const { of } = move([ingress("shop"), ingress("new", canary), ingress("cm-acme-http-solver-a", solver)]);
  expect(of("shop").rules[0].backendRefs).toMatchObject([{ weight: 80 }, { name: "new", weight: 20 }]);
  expect([of("new"), of("cm-acme-http-solver-a")]).toMatchObject([
    { manifests: [], blocking: [], notes: ["Canary"] },
    { manifests: [], blocking: [], notes: ["Solver"] },
  ]);
});

test.each([
  ["(?i:/a|/b)(?s:.*)", { path: "/a|/b", match: "regex" }],
  ["/a\\.b(?s:.*)", { path: "/a.b", match: "prefix", reading: "string-prefix" }],
  ["/a(?:/(?s:.*))?", { path: "/a/", match: "prefix" }],
  ...["(?i:/a)|(b)(?s:.*)", "/a.b(?s:.*)", "/a\\d(?s:.*)", "/a//b(?s:.*)", "/a.*"].map((one) => [one, undefined]),
])("the pattern %s is read as an Ingress's path only if it means the same", (pattern, path) => {
  expect(ingressPathIn(pattern)).toEqual(path);
});

test.each([
  ["default", true, 0],
  ["none", true, 0],
  ["none", false, 1],
  ["other", true, 1],
])("a listener with the certificate %s, where joining is %s, has %i faults", (value, joins, count) => {
  const spec = listener("HTTPS", 443, { tls: { options: { "hawser.dev/certificate": value } } });
  expect(listenerOf({}, spec, 0, joins).faults).toHaveLength(count);
});
