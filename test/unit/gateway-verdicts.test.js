// What admission says of Gateway API's objects, and what their status then says.
import { describe, expect, test } from "vitest";
import { readManifests } from "../../shared/api/manifests.ts";
import { explain } from "../../shared/app/explain.ts";
import { parseRequest } from "../../shared/haproxy/explain/request.ts";
import { gatewayServiceName } from "../../shared/routing/publishing.ts";
import { verdictOn } from "../../webhook/verdict.ts";
import { ingress, NGINX, service, tlsSecret, validationRules } from "../lab/objects.js";
import {
  GATEWAYS,
  gateway,
  gatewayObject,
  listener,
  referenceGrant,
  route,
  rule,
  to,
  withGateways,
} from "../lab/routes.js";
import { selfSigned } from "../lab/self-signed.js";
import { desiredUnder } from "./model.js";

const CONTROLLER = "hawser.dev/gateway-controller";
const gatewayClass = (name, controllerName = CONTROLLER) => ({
  kind: "GatewayClass",
  metadata: { name },
  spec: { controllerName },
});
const OLD = { created: "2020-01-01T00:00:00Z" };
const BASE = [
  gatewayClass("hawser"),
  gatewayClass("theirs", "example.com/other"),
  gateway("edge", [listener("HTTP", 80), listener("TCP", 5432), listener("TLS", 443, { mode: "Passthrough" })]),
  gateway("main", [listener("HTTP", 80), listener("HTTPS", 443, { secret: "tls" })], { joins: true }),
  gateway("own", [listener("HTTP", 80, { hostname: "*.own.test", allowedRoutes: {} })], { namespace: "team" }),
  gateway("foreign", [listener("HTTP", 80)], { className: "theirs" }),
  tlsSecret("tls", selfSigned("shop.test")),
  ...service("web"),
  ...service("web", [], { namespace: "team" }),
];
const LIVE = { isLive: true, customValidationRules: "hawser/rules", enableCustomAnnotationsOnIngress: true };

/** The verdict on the object as `severity code`, and its status once it is stored all the same. */
function outcome(object, { settings, keys, objects = [], previous } = {}) {
  const clusterWith = (...more) => desiredUnder(withGateways(settings, keys), [...BASE, ...objects, ...more], LIVE);
  const findings = verdictOn(clusterWith(previous ?? []).cluster, "", object, previous);
  const desired = clusterWith(object);
  const { items } = desired;
  const { status } = items.get(`status ${object.kind} ${object.metadata.namespace}/${object.metadata.name}`) ?? {};
  const conditions = (status?.parents?.[0] ?? status)?.conditions;
  const isAmiss = ({ type, status }) => (status === "True") === (type === "PartiallyInvalid");
  return {
    verdict: findings.filter(({ severity }) => severity !== "info").map(({ severity, code }) => `${severity} ${code}`),
    amiss: conditions?.filter(isAmiss).map(({ type, reason }) => `${type} ${reason}`),
    messages: findings.map(({ message }) => message).join("\n"),
    status,
    items,
    requested: (url) => explain(desired, parseRequest(url)),
  };
}

const leading = (...backends) => route("shop", { rules: [rule("/", backends)] });
const pattern = (value) => ({ path: { type: "RegularExpression", value } });

describe("what the specification leaves to status is a warning, and never refused", () => {
  test.each([
    ["a sound route", route("shop"), [], []],
    [
      "a missing listener",
      route("shop", { parent: { name: "edge", sectionName: "no" } }),
      ["NotAccepted"],
      ["Accepted NoMatchingParent"],
    ],
    [
      "a closed namespace",
      route("shop", { parent: { name: "own", namespace: "team" } }),
      ["NotAccepted"],
      ["Accepted NotAllowedByListeners"],
    ],
    [
      "another host name",
      route("shop", { namespace: "team", parent: { name: "own", namespace: "team" } }),
      ["NotAccepted"],
      ["Accepted NoMatchingListenerHostname"],
    ],
    ["a missing Service", leading("absent"), ["UnresolvedReference"], ["ResolvedRefs BackendNotFound"]],
    ["a missing port", leading(to("web", { port: 81 })), ["UnresolvedReference"], ["ResolvedRefs BackendNotFound"]],
    ["another kind", leading(to("web", { kind: "Bucket" })), ["UnresolvedReference"], ["ResolvedRefs InvalidKind"]],
    ["no grant", leading(to("web", { namespace: "team" })), ["UnresolvedReference"], ["ResolvedRefs RefNotPermitted"]],
    [
      "one bad pattern",
      route("shop", { rules: [rule(pattern("/(")), rule()] }),
      ["PartiallyInvalid"],
      ["PartiallyInvalid UnsupportedValue"],
    ],
    [
      "only a bad pattern",
      route("shop", { rules: [rule(pattern("/("))] }),
      ["PartiallyInvalid"],
      ["Accepted UnsupportedValue"],
    ],
    [
      "a pattern that is bad once it is decoded",
      route("shop", { rules: [rule(pattern("/[%41-9]")), rule()] }),
      ["PartiallyInvalid"],
      ["PartiallyInvalid UnsupportedValue"],
    ],
    ["a UDPRoute", route("dns", { kind: "UDPRoute" }), ["NotAccepted"], ["Accepted UnsupportedValue"]],
    ["a missing Gateway", route("shop", { parent: "absent" }), ["NotAccepted"], undefined],
  ])("%s", (_, object, codes, amiss) => {
    expect(outcome(object)).toMatchObject({ verdict: codes.map((code) => `warning ${code}`), amiss });
  });

  test("a UDPRoute is told why", () => {
    expect(outcome(route("dns", { kind: "UDPRoute" })).status.parents[0].conditions[0].message).toContain(
      "does not relay UDP",
    );
  });

  test("another controller's route is not judged, and gets no entry", () => {
    const nginx = { "proxy-body-size": "big" };
    expect(outcome(route("shop", { parent: "foreign", nginx }))).toMatchObject({ verdict: [], status: undefined });
    const { parents } = outcome(route("shop", { parent: ["foreign", "edge"] })).status;
    expect(parents.map(({ parentRef, controllerName }) => [parentRef.name, controllerName])).toEqual([
      ["edge", CONTROLLER],
    ]);
  });

  test("each condition names the generation that it is about", () => {
    const object = route("shop");
    object.metadata.generation = 7;
    expect(outcome(object).status.parents[0].conditions.map((one) => one.observedGeneration)).toEqual([7, 7]);
  });

  test("only accepted routes count as attached", () => {
    const objects = [route("a"), route("b", { nginx: { "auth-url": "?" } }), route("c", { kind: "GRPCRoute" })];
    const { listeners } = outcome(BASE[2], { objects }).status;
    expect(listeners.map(({ attachedRoutes }) => attachedRoutes)).toEqual([2, 0, 0]);
  });
});

describe("a Gateway", () => {
  const http = [listener("HTTP", 80)];
  const settings = { gateways: { ...GATEWAYS, namespaces: ["paying"], joiningNamespaces: ["trusted"] } };
  const hasService = ({ items }) =>
    [...items.values()].some(({ kind, gateway }) => kind === "gatewayService" && gateway.name === "new");

  test.each([
    ["paying", false, [], true],
    ["hawser", false, [], true],
    ["trusted", false, ["warning NotAccepted"], false],
    ["trusted", true, [], false],
    ["paying", true, ["warning NotAccepted"], false],
  ])("in %s that joins (%s) needs the admin's grant", (namespace, joins, verdict, getsService) => {
    const result = outcome(gateway("new", http, { namespace, joins }), { settings });
    expect([result.verdict, hasService(result)]).toEqual([verdict, getsService]);
    expect(result.amiss.includes("Accepted NotAllowed")).toBe(verdict.length > 0);
  });

  test("is programmed once its Service has a port and an address", () => {
    const name = gatewayServiceName({ namespace: "default", name: "new" }, CONTROLLER);
    const spec = { type: "LoadBalancer", ports: [{ port: 80, targetPort: 20_007 }] };
    const [pending] = service(name, [], { namespace: "hawser", spec });
    const ready = { ...pending, status: { loadBalancer: { ingress: [{ hostname: "lb.example.com" }] } } };
    const [before, after] = [pending, ready].map((one) => outcome(gateway("new", http), { objects: [one] }));
    expect([before.amiss, after.amiss]).toEqual([["Programmed AddressNotAssigned"], []]);
    expect(after.status.addresses).toEqual([{ type: "Hostname", value: "lb.example.com" }]);
  });

  test.each([
    ["a guard", { nginx: { "allowlist-source-range": "10.0.0.0/8" } }, "InvalidAnnotation"],
    ["a mistyped wish to join", { annotations: { "hawser.dev/join-main-address": "please" } }, "InvalidAnnotation"],
    [
      "what a policy denies to Services",
      { spec: { infrastructure: { annotations: { "dns.example.com/name": "bank" } } } },
      "PolicyViolation",
    ],
  ])("is refused for %s", (_, options, code) => {
    const policies = [{ name: "no-dns", denyAnnotations: ["dns.example.com/*"] }];
    const { verdict, amiss } = outcome(gateway("new", http, options), { settings: { policies } });
    expect([verdict, amiss[0]]).toEqual([[`error ${code}`], `Accepted ${code}`]);
  });

  test("that is refused for a slip keeps its Service, and asks for no port", () => {
    const { items } = outcome(gateway("new", http, { annotations: { "hawser.dev/join-main-address": "please" } }));
    const name = gatewayServiceName({ namespace: "default", name: "new" }, CONTROLLER);
    expect(items.get(`gatewayService ${name}`).ports).toEqual([]);
  });

  test("warns of listeners that conflict, and not of a Secret, which admission does not read", () => {
    const twins = [listener("HTTP", 80), listener("TCP", 80)];
    expect(outcome(gateway("new", twins)).verdict).toEqual(["warning NotAccepted", "warning NotAccepted"]);
    const { verdict, status } = outcome(gateway("new", [listener("HTTPS", 443, { secret: "absent" })]));
    expect([verdict, status.listeners[0].conditions[1].reason]).toEqual([[], "InvalidCertificateRef"]);
  });

  test("does not show its annotations to another namespace's route", () => {
    const objects = [gateway("new", http, { nginx: { "auth-url": "http://hidden.test/" } })];
    const { messages } = outcome(route("shop", { namespace: "team", parent: "new" }), { objects });
    expect([messages.includes("is not accepted"), messages.includes("hidden")]).toEqual([true, false]);
  });

  test("takes no ListenerSet unless it says so", () => {
    const set = gatewayObject("ListenerSet", "more", {
      parentRef: { name: "edge" },
      listeners: [listener("HTTP", 81)],
    });
    expect(outcome(set)).toMatchObject({
      verdict: ["warning NotAccepted"],
      amiss: ["Accepted NotAllowed", "Programmed NotAllowed"],
    });
  });
});

describe("a route's annotations", () => {
  test.each([
    ["edge", { "proxy-body-size": "big" }, ["error InvalidAnnotation"]],
    ["edge", { "auth-url": "http://169.254.169.254/" }, ["error ForbiddenTarget"]],
    ["edge", { canary: "true" }, ["error InvalidAnnotation"]],
    ["edge", { "server-alias": "other.test" }, ["warning NoEffect"]],
    ["edge", { "auth-tls-secret": "default/ca" }, ["error InvalidAnnotation"]],
    ["main", { "auth-tls-secret": "default/ca" }, []],
  ])("on %s, %j give %j", (parent, nginx, verdict) => {
    expect(outcome(route("shop", { parent, nginx })).verdict).toEqual(verdict);
  });

  test("an update is not refused for an old fault", () => {
    const nginx = { "proxy-body-size": "big" };
    const updated = route("shop", { nginx, rules: [rule("/new")] });
    expect(outcome(updated, { previous: route("shop", { nginx }) }).verdict).toEqual(["warning InvalidAnnotation"]);
  });

  test("a custom one is held to its rule", () => {
    const objects = [validationRules({ retries: { section: "backend", type: "int", rule: "value < 5" } })];
    const verdictFor = (value) =>
      outcome(route("shop", { annotations: { "backend.example.com/retries": value } }), { objects }).verdict;
    expect([verdictFor("3"), verdictFor("9")]).toEqual([[], ["error InvalidAnnotation"]]);
  });
});

describe("the admin's policies", () => {
  const under = (policy, object, objects) =>
    outcome(object, { settings: { policies: [{ name: "p", ...policy }] }, objects });
  const pinned = (name, value) => ({ denyAnnotations: [NGINX + name], defaults: { [NGINX + name]: value } });
  const REFUSED = ["error PolicyViolation"];

  test.each([
    [
      "a denied annotation",
      { denyAnnotations: [`${NGINX}enable-cors`] },
      route("shop", { nginx: { "enable-cors": "true" } }),
    ],
    [
      "the same, for the kind Ingress",
      { kinds: ["Ingress"], denyAnnotations: [`${NGINX}*`] },
      route("shop", { nginx: { "enable-cors": "true" } }),
    ],
    ["a host", { hosts: ["*.team.test"] }, route("shop")],
    ["every host", { hosts: ["*.team.test"] }, route("shop", { hostnames: [] })],
    ["a host of a TLSRoute", { hosts: ["*.team.test"] }, route("shop", { kind: "TLSRoute" })],
    [
      "a rule for Ingresses",
      { rules: [{ rule: "object.spec.rules.all(r, r.host.endsWith('.team.test'))" }] },
      route("shop"),
    ],
    [
      "a rule for the kind",
      { kinds: ["HTTPRoute"], rules: [{ rule: "size(object.spec.hostnames) > 1" }] },
      route("shop"),
    ],
    [
      "a way round a pinned guard",
      pinned("auth-url", "http://web.default.svc/"),
      route("shop", { nginx: { satisfy: "any" } }),
    ],
    [
      "a filter that does a denied annotation's work",
      { denyAnnotations: [`${NGINX}custom-headers`] },
      route("shop", {
        rules: [
          rule("/", "web", {
            filters: [{ type: "ResponseHeaderModifier", responseHeaderModifier: { set: [{ name: "a", value: "b" }] } }],
          }),
        ],
      }),
    ],
    [
      "a timeout in place of one that an allow list pins",
      { allowAnnotations: [], defaults: { [`${NGINX}proxy-read-timeout`]: "5" } },
      route("shop", { rules: [rule("/", "web", { timeouts: { request: "10h" } })] }),
    ],
  ])("refuse %s", (_, policy, object) => {
    expect(under(policy, object).verdict).toEqual(REFUSED);
  });

  test.each(["bank.test", undefined])("refuse a ListenerSet that would take %s from a shared Gateway", (hostname) => {
    const shared = gateway("shared", [listener("HTTP", 80)], {
      spec: { allowedListeners: { namespaces: { from: "All" } } },
    });
    const listeners = [listener("HTTPS", 443, { hostname, secret: "tls" })];
    const parentRef = { name: "shared", namespace: "default" };
    const set = gatewayObject("ListenerSet", "more", { parentRef, listeners }, { namespace: "team" });
    const { verdict, amiss } = under({ hosts: ["*.team.test"] }, set, [shared]);
    expect([verdict, amiss[0]]).toEqual([REFUSED, "Accepted PolicyViolation"]);
  });

  test("let through what they allow, with the host that a listener gives", () => {
    const own = route("shop", { namespace: "team", parent: { name: "own", namespace: "team" }, hostnames: [] });
    expect(under({ hosts: ["*.own.test"] }, own)).toMatchObject({ verdict: [], amiss: [] });
    expect(under({ kinds: ["GRPCRoute"], hosts: ["*.own.test"] }, route("shop")).verdict).toEqual([]);
  });

  test.each(["TCPRoute", "TLSRoute"])("close a %s, which would pass a pinned sign-on by", (kind) => {
    const result = under(pinned("auth-url", "http://web.default.svc/"), route("shop", { kind }));
    expect(result).toMatchObject({ verdict: ["error GuardBypassed"], amiss: ["Accepted GuardBypassed"] });
  });

  test("keep a pinned guard before a Service that is granted to another namespace", () => {
    const policy = { namespaces: ["team"], ...pinned("allowlist-source-range", "10.0.0.0/8") };
    const grant = [referenceGrant("team", { kind: "HTTPRoute", namespace: "default" }, { kind: "Service" })];
    const borrowing = (nginx) => route("shop", { nginx, rules: [rule("/", [to("web", { namespace: "team" })])] });
    expect(under(policy, borrowing(), grant).amiss).toEqual(["ResolvedRefs RefNotPermitted"]);
    expect(under(policy, borrowing({ "allowlist-source-range": "10.0.0.0/8" }), grant).amiss).toEqual([]);
  });

  test.each([
    ["allowlist-source-range", "10.0.0.0/8", { satisfy: "any" }],
    ["allowlist-source-range", "10.0.0.0/8", { "whitelist-source-range": "0.0.0.0/0" }],
    ["limit-rps", "1", { "limit-allowlist": "0.0.0.0/0" }],
    ["enable-modsecurity", "true", { "modsecurity-snippet": "SecRuleEngine Off" }],
  ])("keep a granted Service from a route that has its %s: %s, and %j", (name, value, lift) => {
    const grant = [referenceGrant("team", { kind: "HTTPRoute", namespace: "default" }, { kind: "Service" })];
    const rules = [rule("/", [to("web", { namespace: "team" })])];
    const borrowing = route("shop", { nginx: { [name]: value, ...lift }, rules });
    const { amiss } = under({ namespaces: ["team"], ...pinned(name, value) }, borrowing, grant);
    expect(amiss).toContain("ResolvedRefs RefNotPermitted");
  });

  test("judge a Gateway's annotations for its Service as a Service's own", () => {
    const AWS = "service.beta.kubernetes.io/aws-load-balancer-";
    const defaults = { [`${AWS}scheme`]: "internal" };
    const policy = { kinds: ["Service"], defaults, denyAnnotations: Object.keys(defaults) };
    const verdictFor = (annotations) =>
      under(policy, gateway("new", [listener("HTTP", 80)], { spec: { infrastructure: { annotations } } })).verdict;
    expect([verdictFor(defaults), verdictFor({ [`${AWS}internal`]: "false" })]).toEqual([[], REFUSED]);
  });

  test("spare an ACME solver's route, unless it has a filter", () => {
    const path = { path: { type: "Exact", value: "/.well-known/acme-challenge/token" } };
    const solver = (rest) =>
      route("cm-acme-http-solver-x", { hostnames: ["shop.team.test"], rules: [rule(path, "web", rest)] });
    const policy = { rules: [{ rule: "'team' in object.metadata.labels" }] };
    const filters = [{ type: "RequestHeaderModifier", requestHeaderModifier: { remove: ["a"] } }];
    expect([under(policy, solver()).verdict, under(policy, solver({ filters })).verdict]).toEqual([[], REFUSED]);
  });
});

describe("on the main address", () => {
  const joining = (name, options) => route(name, { parent: "main", hostnames: ["shop.test"], ...options });

  test("a route cannot take an Ingress's host, nor an Ingress a route's", () => {
    const taken = outcome(joining("thief", { namespace: "team" }), { objects: [ingress("shop", OLD)] });
    expect(taken).toMatchObject({ verdict: ["error HostConflict"], amiss: ["Accepted HostConflict"] });
    const back = outcome(ingress("shop", { namespace: "team" }), { objects: [joining("shop", OLD)] });
    expect([back.verdict, back.messages]).toEqual([
      ["error HostConflict"],
      expect.stringContaining("HTTPRoute default/shop"),
    ]);
  });

  test("an older route cannot take one by an update", () => {
    const previous = joining("thief", { namespace: "team", hostnames: ["own.test"], ...OLD });
    const objects = [ingress("shop", { created: "2021-01-01T00:00:00Z" })];
    expect(outcome(joining("thief", { namespace: "team", ...OLD }), { previous, objects }).verdict).toEqual([
      "error HostConflict",
    ]);
  });

  test("on a shared host, a header match cannot take a part of another namespace's path", () => {
    const settings = { security: { sharedHosts: [{ hosts: ["shop.test"] }] } };
    const asking = (value) =>
      joining("guest", { namespace: "team", rules: [rule({ path: { value }, headers: [{ name: "a", value: "b" }] })] });
    const verdicts = ["/", "/own"].map(
      (path) => outcome(asking(path), { settings, objects: [ingress("shop", OLD)] }).verdict,
    );
    expect(verdicts.map((all) => all.filter((one) => one.startsWith("error")))).toEqual([["error RouteConflict"], []]);
  });

  test.each([
    ["Gateway", { name: "open" }],
    ["younger ListenerSet", { kind: "ListenerSet", name: "own" }],
  ])("a ListenerSet cannot take a host from a route on the %s", (kind, parent) => {
    const spec = { allowedListeners: { namespaces: { from: "All" } } };
    const listeners = [listener("HTTP", 80, { hostname: "shop.test" })];
    const set = (name, options) =>
      gatewayObject("ListenerSet", name, { parentRef: { name: "open", namespace: "default" }, listeners }, options);
    const objects = [
      gateway("open", [listener("HTTP", 80)], { joins: true, spec }),
      set("thief", { namespace: "team", ...OLD }),
      kind === "Gateway" ? [] : set("own"),
      joining("shop", { parent, ...OLD }),
    ];
    const thief = joining("thief", {
      namespace: "team",
      parent: { kind: "ListenerSet", name: "thief", namespace: "team" },
    });
    expect(outcome(thief, { objects }).amiss).toEqual(["Accepted HostConflict"]);
  });

  test("a client certificate that a second Gateway rules out closes the whole host", () => {
    const guarded = joining("shop", { parent: ["main", "edge"], nginx: { "auth-tls-secret": "default/ca" } });
    const { requested } = outcome(guarded, { objects: [ingress("shop", { paths: ["/old"], service: "web" })] });
    expect(requested("http://shop.test/old").outcome).toMatchObject({
      status: 503,
      reason: expect.stringContaining("closed"),
    });
  });

  test("an older wildcard takes no name from one below it", () => {
    const objects = [joining("wide", { namespace: "team", hostnames: ["*.test"], ...OLD })];
    const { requested } = outcome(joining("shop", { hostnames: ["*.shop.test"] }), { objects });
    expect(requested("http://a.b.shop.test/").route.ingress).toBe("default/shop");
  });

  test("a route may repeat the Ingress that it replaces", () => {
    expect(outcome(joining("shop"), { objects: [ingress("shop", OLD)] })).toMatchObject({ verdict: [], amiss: [] });
  });
});

describe("on a Gateway's own address", () => {
  const nginx = { "allowlist-source-range": "10.0.0.0/8" };
  const beside = (options) => route("other", { hostnames: ["shop.test"], ...options });
  const name = gatewayServiceName({ namespace: "default", name: "edge" }, CONTROLLER);
  const front = service(name, [], { namespace: "hawser", spec: { ports: [{ port: 80, targetPort: 20_000 }] } });
  const served = (...objects) => outcome(objects.pop(), { objects: [front, ...objects] }).requested;

  test("a guarded route that is not accepted leaves its paths to no open one", () => {
    const rules = [rule("/admin", "web", { timeouts: { request: "1s", backendRequest: "2s" } })];
    const servedBy = (options) => served(route("shop"), beside({ rules, ...options }))("http://shop.test/admin");
    expect(servedBy({ nginx })).toMatchObject({ route: { ingress: "default/other" }, outcome: { status: 503 } });
    expect(servedBy().route.ingress).toBe("default/shop");
  });

  test("a later namespace's app-root does not take the root", () => {
    const later = beside({ namespace: "team", rules: [rule("/team")], nginx: { "app-root": "/team" } });
    expect(served(route("shop", OLD), later)("http://shop.test/").backend?.service).toBe("default/web");
  });

  test("an open pattern leaves a guarded path alone", () => {
    const requested = served(
      route("shop", { rules: [rule(pattern("/.*"))] }),
      beside({ rules: [rule("/admin")], nginx }),
    );
    const servedBy = (path) => requested(`http://shop.test${path}`).route.ingress;
    expect([servedBy("/admin/x"), servedBy("/else")]).toEqual(["default/other", "default/shop"]);
  });

  test("a certificate of very many names makes no line that HAProxy would refuse", () => {
    const names = Array.from({ length: 600 }, (_, at) => `${at}.${"a".repeat(60)}.${"b".repeat(60)}.test`);
    const objects = [tlsSecret("many", selfSigned("many", { names }))];
    const secure = gateway("secure", [listener("HTTPS", 8443, { secret: "many" })]);
    const { items } = desiredUnder(withGateways(), [...objects, secure]);
    const { content } = [...items.values()].find(({ path }) => path?.endsWith("8443-https.list"));
    expect(content).toSatisfy(({ length }) => length > 60_000 && length < 65_536);
  });

  test("a route that multiplies beyond measure is not accepted", () => {
    const many = (count, make) => Array.from({ length: count }, (_, at) => make(at));
    const objects = [
      gateway(
        "wide",
        many(64, (at) => listener("HTTP", 3000 + at)),
      ),
    ];
    const rules = [rule(many(10, (at) => `/${at}`))];
    const huge = route("shop", { parent: "wide", hostnames: many(16, (at) => `h${at}.test`), rules });
    expect(outcome(huge, { objects })).toMatchObject({
      verdict: ["warning NotAccepted"],
      amiss: ["Accepted UnsupportedValue"],
    });
  });
});

describe("a file", () => {
  const read = (spec, kind = "HTTPRoute") => {
    const { faults, warnings } = readManifests(JSON.stringify(gatewayObject(kind, "shop", spec)));
    return [...faults, ...warnings].map(({ message }) => message);
  };

  test.each([
    [{ rules: [{ filter: [] }] }, "HTTPRoute", "spec.rules.filter: unknown field"],
    [{ rules: [{ backendRefs: [{ name: "web", port: "80" }] }] }, "HTTPRoute", "must be a number"],
    [{ rules: [{ matches: [{ path: { type: "Prefix" } }] }] }, "HTTPRoute", "PathPrefix"],
    [{ hostnames: "shop.test" }, "HTTPRoute", "must be a list"],
    [{ listeners: [] }, "Gateway", "spec.gatewayClassName: is missing"],
    [{}, "HttpRoute", "Did you mean HTTPRoute?"],
  ])("with %j as a %s is told %s", (spec, kind, words) => {
    expect(read(spec, kind)).toEqual([expect.stringContaining(words)]);
  });
});

describe("the main address ranks routes as a Gateway's own port does", () => {
  const own = gateway("edge", [listener("HTTP", 8080)]);
  const call = (method) => ({ kind: "GRPCRoute", rules: [rule({ method })] });
  const on = (match) => ({ rules: [rule(match)] });
  const winnerAmong = (objects, url) =>
    explain(desiredUnder(withGateways(), [...BASE, own, ...objects]), parseRequest(url)).route?.ingress;

  test.each([
    ["a prefix beside a pattern of the same text", on(pattern("/a")), on("/a"), "/a/b", "new"],
    ["the older of two patterns of one length", on(pattern("/.*b")), on(pattern("/a.*")), "/a/b", "old"],
    ["a gRPC service before a method of any service", call({ method: "b" }), call({ service: "a" }), "/a/b", "new"],
    ["a method of any service before all calls", call(), call({ method: "b" }), "/a/b", "new"],
    ["the older, though the newer is for one scheme", {}, { parent: ["edge", { name: "main", port: 80 }] }, "/", "old"],
  ])("%s", (_, older, newer, path, expected) => {
    const common = { parent: ["edge", "main"], hostnames: ["shop.test"] };
    const routes = [route("old", { ...common, ...OLD, ...older }), route("new", { ...common, ...newer })];
    for (const port of [8080, 80]) expect(winnerAmong(routes, `shop.test:${port}${path}`)).toBe(`default/${expected}`);
  });

  test("an Ingress keeps its path from a newer route on the HTTPS listener alone", () => {
    const secure = route("new", { parent: { name: "main", port: 443 }, hostnames: ["old.test"] });
    expect(winnerAmong([ingress("old", OLD), secure], "https://old.test/")).toBe("default/old");
  });
});

describe("a listener without a usable certificate", () => {
  const lacking = (port) => listener("HTTPS", port, { hostname: "shop.test", secret: "absent" });
  const sound = (hostname) => listener("HTTPS", 9443, { hostname, secret: "tls" });

  test.each([
    ["alone on its port", [lacking(9443)], "False", { action: "refuse" }],
    ["beside another name", [lacking(9443), sound("other.test")], "False", { action: "refuse" }],
    ["beside a wildcard", [lacking(9443), sound("*.test")], "False", { status: 404 }],
    ["on the main address, which has a default one", [lacking(443)], "True", { action: "forward" }],
  ])("%s", (_, listeners, programmed, expected) => {
    const [{ port }] = listeners;
    const edge = gateway("edge", listeners, { joins: port === 443 });
    const desired = desiredUnder(withGateways(), [...BASE, edge, route("shop")]);
    const [{ conditions }] = desired.items.get("status Gateway default/edge").status.listeners;
    const statuses = Object.fromEntries(conditions.map(({ type, status }) => [type, status]));
    expect(statuses).toMatchObject({ ResolvedRefs: "False", Programmed: programmed });
    expect(explain(desired, parseRequest(`https://shop.test:${port}/`)).outcome).toMatchObject(expected);
  });
});

test.each([
  ["an HTTP port", listener("HTTP", 9000), "snippet http-bind-extra-005-gateway-9000"],
  ["a TCP port", listener("TCP", 9000), "snippet frontends-500-gateway-9000"],
  ["a certificate", listener("HTTPS", 9000, { secret: "tls" }), "file certificates/default_tls"],
])("a Gateway is not programmed while HAProxy refuses %s", (_, refused, id) => {
  const desired = desiredUnder(withGateways(), [...BASE, gateway("edge", [refused, listener("HTTP", 9001)])]);
  const [, item] = [...desired.items].find(([one]) => one.startsWith(id));
  const programmedWith = (reason) => {
    desired.setAside.set((item.origin ?? item.lines[0].origin).part, reason);
    desired.settle();
    const { status } = desired.items.get("status Gateway default/edge");
    return [status, ...status.listeners].map(({ conditions }) => conditions.find(({ type }) => type === "Programmed"));
  };
  const [fine, pending] = [{ status: "True" }, { status: "False", message: expect.stringContaining("it is in use") }];
  expect(programmedWith("it is in use")).toMatchObject([pending, pending, fine]);
  expect(programmedWith(undefined)).toMatchObject([fine, fine, fine]);
});

test("listeners whose names overlap on a port with TLS say so", () => {
  const places = [
    [443, "foo.example.com"],
    [443, "foo.example.org"],
    [443, "*.example.com"],
    [8443, "a.example.com"],
  ];
  const listeners = places.map(([port, hostname]) => listener("HTTPS", port, { hostname, secret: "tls" }));
  const overlaps = outcome(gateway("edge", listeners)).status.listeners.map(({ conditions }) =>
    conditions.find(({ type }) => type === "OverlappingTLSConfig"),
  );
  const overlap = { status: "True", reason: "OverlappingHostnames" };
  expect(overlaps).toMatchObject([overlap, undefined, overlap, undefined]);
});

test("status names every match that was dropped", () => {
  const { status } = outcome(route("shop", { rules: [rule(pattern("/(")), rule(), rule(pattern("/["))] }));
  expect(status.parents[0].conditions.at(-1).message).toMatch(/^Dropped Rule: spec.rules.0.*; spec.rules.2/);
});

test("the log does not name a rule that redirects as one that fails", () => {
  const rules = [{ filters: [{ type: "RequestRedirect", requestRedirect: { scheme: "https" } }] }];
  const { items } = outcome(route("shop", { parent: "main", rules }));
  const values = [...items.values()].flatMap((item) => (item.kind === "entry" ? item.value : [])).join();
  expect(values).toContain("BACKEND:hawser-redirect|");
});

test("an accepted route counts on a listener that conflicts, too", () => {
  const edge = gateway("edge", [listener("HTTP", 80), listener("HTTP", 81), listener("TCP", 81)]);
  const { listeners } = outcome(edge, { objects: [route("shop")] }).status;
  expect(listeners.map(({ attachedRoutes }) => attachedRoutes)).toEqual([1, 1, 0]);
});
