import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { readConfiguration } from "../../../shared/app/controller-map.ts";
import { explain } from "../../../shared/app/explain.ts";
import { adoptOwners } from "../../../shared/app/owners-record.ts";
import { parseRequest } from "../../../shared/haproxy/explain/request.ts";
import { runs, timeLimit } from "../../lab/seed.js";
import {
  certificate,
  controllerMap,
  hawser,
  ingress,
  NGINX,
  nginxIngress,
  secret,
  service,
  useProxy,
} from "../../lab/suite.js";
import { desiredFor } from "../../unit/model.js";

const DIAGNOSTICS = { diagnostics: { routingHeaders: { enabled: true } } };
const lab = useProxy({ objects: [controllerMap(DIAGNOSTICS)] });

const some = (...values) => fc.constantFrom(...values);
const PLAIN_PATHS = ["/", "/", "/a", "/a/", "/a/b", "/ab", "/b", "/A", "/a%20b", "/é"];
const PATTERNS = [
  "/a(/|$)(.*)",
  "/(a|b)/(.*)",
  "/(.*)",
  "/a.",
  "/x|/a/b",
  "/(?|(a)/|(b))(?>\\w*)\\b",
  "/(?P<n>[^/b-z]{1,2})/\\1",
  "/a\\h.",
  "/[\\xc3]\\W",
  "/(?!a)([[:alpha:]]++)",
  "/(?-i)A(.*?)/?$",
];
const ANNOTATIONS = [
  ...["/", "/new/$2", "/$1?from=$host", "/$1?", "https://far.test/$1"].map((value) => ({ "rewrite-target": value })),
  ...["b.test", "*.a.test", "~^x\\d\\.", "~\\.test$"].map((value) => ({ "server-alias": value })),
  ...["0.0.0.0/0", "203.0.113.0/24", "nobody"].map((value) => ({ "allowlist-source-range": value })),
  ...["users", "missing"].map((name) => ({ "auth-type": "basic", "auth-secret": name })),
  ...Array(4).fill({ "use-regex": "true" }),
  { "denylist-source-range": "0.0.0.0/0" },
  { "ssl-redirect": "false", "x-forwarded-prefix": "/p", "default-backend": "web" },
  { "force-ssl-redirect": "true" },
  { "from-to-www-redirect": "true" },
  { "app-root": "/start" },
  { "temporal-redirect": "/moved$request_uri" },
  { "upstream-vhost": "inner.$host" },
  { canary: "true", "canary-weight": "100" },
];

const ingresses = fc.array(
  fc.record({
    namespace: some("default", "default", "other"),
    className: some("hawser", "hawser-nginx"),
    host: some("a.test", "a.test", "a.test", "www.a.test", "*.a.test", "b.test", ""),
    paths: fc.array(fc.record({ path: some(...PLAIN_PATHS, ...PATTERNS), type: some("Prefix", "Prefix", "Exact") }), {
      minLength: 1,
      maxLength: 4,
    }),
    nginx: fc.array(some(...ANNOTATIONS), { maxLength: 2 }).map((all) => Object.assign({}, ...all)),
    tls: some(false, false, false, true),
    spec: some({}, {}, {}, { defaultBackend: { service: { name: "web", port: { name: "http" } } } }),
  }),
  { minLength: 3, maxLength: 8 },
);

const segment = some(
  ...["a", "a", "a", "b", "b", "ab", "A", "x", "", ".", "..", "%61", "a%20b", "%C3%A9", "a%2Fb", "%zz"],
);
const urls = fc.array(
  fc
    .tuple(
      some("http://", "http://", "http://", "https://"),
      some(
        "a.test",
        "a.test",
        "a.test",
        "A.test.:81",
        "www.a.test",
        "c.a.test",
        "d.c.a.test",
        "b.test",
        "x1.test",
        "z",
      ),
      fc.array(segment, { maxLength: 3 }).map((all) => `/${all.join("/")}`),
      some("", "", "?q=1"),
    )
    .map((parts) => parts.join("")),
  { minLength: 40, maxLength: 40 },
);

/** What this client, which is outside 203.0.113.0/24 and has no password, should then see. */
function predicted({ guards, rewrites, outcome, backend, alternatives }, url) {
  const refusals = { "403 for 0.0.0.0/0": 403, "403 outside 203.0.113.0/24": 403 };
  const refusal = guards.map(({ name, detail }) => (name === "password" ? 401 : refusals[detail])).find(Boolean);
  if (refusal && outcome.status !== 503) return { status: refusal };
  if (outcome.action !== "forward") return { status: outcome.status, location: outcome.location };
  const host =
    rewrites.find(({ detail }) => detail.startsWith("Host"))?.detail.replace("Host: ", "") ?? url.split("/")[2];
  return {
    status: 200,
    uri: outcome.uri,
    host,
    backend: (alternatives.find(({ when }) => when.includes("canary")) ?? backend).name,
  };
}

function observed({ status, headers, echo }) {
  if (!echo) return { status, location: headers.location };
  return { status, uri: echo.url, host: echo.headers.host, backend: headers["x-haproxy-backend"] };
}

test.each(["first", "last"])(
  "it says what HAProxy does, with regexMatchOrder: %s",
  async (regexMatchOrder) => {
    const map = controllerMap({ ...DIAGNOSTICS, routing: { regexMatchOrder } });
    const fixed = ["default", "other"].flatMap((namespace) => [
      ...service("web", lab.web, { namespace }),
      secret("users", { auth: "ann:{PLAIN}secret" }, { namespace }),
    ]);
    const statuses = new Set();
    const property = fc.asyncProperty(ingresses, urls, async (all, requests) => {
      const objects = all.map((options, age) =>
        ingress(`site-${age}`, { ...options, created: `202${age}-01-01T00:00:00Z` }),
      );
      lab.proxy.objects.clear();
      await lab.proxy.apply(map, fixed, objects);
      const desired = desiredFor(fixed, objects);
      desired.cluster.configuration.set(readConfiguration(map.data, {}).configuration);
      adoptOwners(desired.cluster, lab.proxy.owners());
      desired.settle();
      for (const url of requests) {
        const explanation = explain(desired, parseRequest(url));
        const response = await lab.proxy.request(url, { servername: "none.invalid" });
        expect({ url, ...predicted(explanation, url) }).toEqual({ url, ...observed(response) });
        const owner = /^BACKEND:(\w+?)_([^_]+)_svc/.exec(response.headers["x-haproxy-path-match"] ?? "");
        if (owner) expect(explanation.route.ingress, url).toBe(`${owner[1]}/${owner[2]}`);
        statuses.add(response.status);
      }
    });
    await fc.assert(property, { numRuns: runs(12), endOnFailure: true });
    expect([...statuses]).toEqual(expect.arrayContaining([200, 302, 308, 400, 403, 404]));
  },
  timeLimit(280_000),
);

test("it says what HAProxy does with a method and headers", async () => {
  const snippet = (name, text, key = "configuration-snippet") => nginxIngress(name, { nginx: { [key]: text } });
  const canary = (host, nginx, name = "web") =>
    nginxIngress(`${host}-canary`, { host: `${host}.test`, service: name, nginx: { canary: "true", ...nginx } });
  const keys = { "block-user-agents": "~*badbot", "block-referers": "spam.test", "use-forwarded-headers": "true" };
  const objects = [
    ...service("web", lab.web),
    ...service("idle"),
    secret("users", { auth: "ann:{PLAIN}secret" }),
    ...["plain", "split", "pattern", "idle"].map((name) => nginxIngress(name)),
    canary("split", { "canary-by-header": "x-try", "canary-by-cookie": "try" }),
    canary("pattern", { "canary-by-header": "x-try", "canary-by-header-pattern": "^al", "canary-weight": "0" }),
    canary("idle", { "canary-by-header": "x-try" }, "idle"),
    nginxIngress("cors", {
      nginx: {
        "enable-cors": "true",
        "cors-allow-origin": "https://*.app.test",
        "auth-type": "basic",
        "auth-secret": "users",
      },
    }),
    nginxIngress("any", { nginx: { satisfy: "any", "auth-type": "basic", "auth-secret": "users" } }),
    nginxIngress("either", {
      nginx: { satisfy: "any", "auth-type": "basic", "auth-secret": "users", "allowlist-source-range": "0.0.0.0/0" },
    }),
    nginxIngress("secure", { nginx: { "force-ssl-redirect": "true" } }),
    ingress("small", { nginx: { "proxy-body-size": "4" } }),
    ingress("sockets", { className: "contour" }),
    snippet("method", "if ($request_method !~ ^(GET|HEAD)$) { return 405; }"),
    snippet(
      "flags",
      'set $a ""; if ($http_x_try) { set $a "h"; } if ($cookie_try = always) { set $a "$a$a"; } if ($a = h) { return 302 /only$request_uri; }',
    ),
    snippet("place", "location /in { if ($http_origin ~* app) { return 410; } return 418; }", "server-snippet"),
  ];
  const settings = {
    ...DIAGNOSTICS,
    classes: { hawser: "standard", "hawser-nginx": "ingress-nginx", contour: "contour" },
  };
  const map = controllerMap(settings, keys);
  lab.proxy.objects.clear();
  await lab.proxy.apply(map, objects);
  const desired = desiredFor(objects);
  desired.cluster.configuration.set(readConfiguration(map.data, {}).configuration);
  desired.settle();
  const socket = { upgrade: "websocket", connection: "upgrade" };
  const requests = [
    ...["GET", "DELETE", "OPTIONS", "TRACE"].map((method) => [method, {}]),
    ...["https://a.app.test", "https://other.test"].map((origin) => ["OPTIONS", { origin }]),
    ["POST", { "content-length": "5" }, "12345"],
    ...[
      { "x-try": "always" },
      { "x-try": "never", cookie: "try=always" },
      { "x-try": "other", cookie: "a=b; try=always" },
      { "user-agent": "a BadBot/1" },
      { referer: "spam.test" },
      { authorization: `Basic ${btoa("ann:secret")}` },
      { authorization: "Bearer a" },
      { "x-forwarded-proto": "https" },
      { "content-type": "application/grpc" },
      socket,
    ].map((headers) => ["GET", headers]),
  ];
  const hosts = [...new Set(objects.flatMap(({ spec }) => spec?.rules?.[0].host ?? [])), "nobody.test"];
  const cases = hosts.flatMap((host) => requests.map((request) => [host, ...request]));
  cases.push(["sockets.test", "GET", { ...socket, "sec-websocket-key": btoa("0123456789abcdef") }]);
  const statuses = new Set();
  for (const [host, method, headers, body] of cases) {
    const url = `http://${host}/in`;
    const explanation = explain(desired, parseRequest(url, { method, headers: Object.entries(headers) }));
    const response = await lab.proxy.request(url, { method, headers, body });
    const asked = { url, method, headers };
    expect
      .soft({ ...asked, ...predicted({ ...explanation, guards: [] }, url) })
      .toEqual({ ...asked, ...observed(response) });
    statuses.add(response.status);
  }
  expect([...statuses].sort()).toEqual([200, 204, 302, 308, 400, 401, 403, 404, 405, 410, 413, 418]);
});

test("it tells passthrough, client certificates and HTTPS-only hosts by the scheme", () => {
  const pair = certificate("authority");
  const desired = desiredFor(
    ingress("opaque", { nginx: { "ssl-passthrough": "true" } }),
    ingress("keeper", { created: "2020", paths: ["/k"], host: "mutual.test", nginx: { "auth-tls-secret": "ca" } }),
    ingress("mutual", { created: "2021" }),
    secret("ca", { "ca.crt": pair.cert }),
    ingress("secure", { annotations: { "kubernetes.io/ingress.allow-http": "false" } }),
  );
  const of = (url) => explain(desired, parseRequest(url));
  const outcomes = ["opaque", "mutual", "secure"].map((name) =>
    ["http", "https"]
      .map((scheme) => of(`${scheme}://${name}.test`).outcome)
      .map(({ status, action }) => status ?? action),
  );
  expect(outcomes).toEqual([
    ["forward", "pass-through"],
    [403, "forward"],
    [404, "forward"],
  ]);
  expect(of("https://mutual.test").guards).toMatchObject([{ sources: [{ from: "Ingress default/keeper" }] }]);
});

describe("the command", () => {
  const run = (url, ...flags) => {
    const policies = [{ name: "tenants", defaults: { [`${NGINX}limit-rps`]: "5" } }];
    const items = [
      controllerMap({ policies }, { "denylist-source-range": "192.0.2.0/24" }),
      nginxIngress("front", { host: "shop.test", nginx: { "app-root": "/home" } }),
      nginxIngress("api", {
        host: "shop.test",
        paths: ["/api(/|$)(.*)"],
        nginx: {
          "rewrite-target": "/$2",
          "whitelist-source-range": "10.0.0.0/8",
          "configuration-snippet": "expires 1h;",
        },
      }),
      nginxIngress("rival", { host: "shop.test", namespace: "other" }),
      ...service("web", lab.web),
    ];
    const file = join(lab.proxy.folder, "site.json");
    writeFileSync(file, JSON.stringify({ kind: "List", items }));
    return hawser(["explain", url, file, ...flags]);
  };

  test("names the route, the guards and the rewrite, and where each came from", () => {
    expect(run("shop.test/api/cart?id=1").stdout).toMatchInlineSnapshot(`
      "Request   GET http://shop.test/api/cart?id=1
      Host      shop.test
      Ingress   default/api
      Path      /api(/|$)(.*) (regex)
      Guard     body-size: bodies over 1m get 413
                  from profile ingress-nginx
      Guard     rate-limit: 5 requests a second for each client
                  from policy tenants: nginx.ingress.kubernetes.io/limit-rps = "5"
      Guard     denylist: 403 for 192.0.2.0/24
                  from ConfigMap hawser/hawser: denylist-source-range = "192.0.2.0/24"
      Guard     allowlist: 403 outside 10.0.0.0/8
                  from Ingress default/api: nginx.ingress.kubernetes.io/whitelist-source-range = "10.0.0.0/8"
      Rewrite   path: /api/cart?id=1 becomes /cart?id=1
                  from Ingress default/api: nginx.ingress.kubernetes.io/rewrite-target = "/$2"
      Not run   configuration-snippet: runs first, and may refuse, answer or rewrite
                  from Ingress default/api: nginx.ingress.kubernetes.io/configuration-snippet = "(not shown)"
      Backend   Service default/web port 80, with 1 ready endpoint (default_api_svc_web_80)
      Result    forwarded as /cart?id=1
      Error     Ingress other/rival: spec.rules.0.host: host shop.test belongs to namespace default, through Ingress default/front. Choose another host, move this Ingress to that namespace, or ask the admin for security.sharedHosts. [HostConflict]
      "
    `);
  });

  test("prints JSON", () => {
    expect(JSON.parse(run("http://shop.test", "--format=json").stdout)).toMatchObject({
      route: { ingress: "default/front", path: "/" },
      outcome: { status: 302, location: "http://shop.test/home", sources: [{ key: `${NGINX}app-root` }] },
    });
  });

  test("takes a method and headers as curl does, and prints no header's value", () => {
    const nginx = {
      "auth-url": "http://sso.test/?s=$cookie_session",
      "configuration-snippet": 'if ($http_x_key ~ "^(s.*)") { return 302 /$request_method/$1/$http_x_key; }',
    };
    const input = JSON.stringify(nginxIngress("shop", { nginx }));
    const ask = (...flags) =>
      hawser(["explain", "192.0.2.1/", "-", "-XPUT", "-H", "Host: shop.test", ...flags], { input });
    const [redirected, passed, refused] = ["X-Key:  s3cret", "Cookie: session=s3cret", "Bearer s3cret"].map((line) =>
      ask("-H", line),
    );
    expect(redirected.stdout).toMatch(
      /^Request +PUT http:\/\/shop.test\/\n.*Result +302 to .*\/PUT\/<1-group>\/<x-key-header>/s,
    );
    expect(passed.stdout).toContain("?s=<session-cookie>");
    expect(passed.stderr).toContain("the inputs hold no settings, so this assumes the defaults");
    expect(refused).toMatchObject({ status: 2, stderr: expect.stringContaining("Header 2 is malformed") });
    expect([redirected, passed, refused].map(({ stdout, stderr }) => stdout + stderr).join()).not.toContain("s3cret");
  });

  test("reads headers from standard input with @-", () => {
    const file = join(lab.proxy.folder, "shop.json");
    writeFileSync(file, JSON.stringify(ingress("shop")));
    const { stdout } = hawser(["explain", "192.0.2.1/", file, "-H", "@-"], { input: "A: b\r\nHost: shop.test\r\n" });
    expect(stdout).toMatch(/Ingress +default\/shop/);
  });

  test.each([
    ["invalid settings", [controllerMap("policies: 5")], [], "are invalid"],
    ["a ConfigMap that is named and absent", [], ["--configmap=a/b"], "ConfigMap a/b is not among the inputs"],
    [
      "a custom annotation without its rules",
      service("web", [], { annotations: { "backend.a.test/b": "c" } }),
      [],
      "may be a guard",
    ],
    [
      "unknown labels",
      [controllerMap({ policies: [{ name: "p", namespaceSelector: { matchLabels: { a: "b" } } }] })],
      [],
      "labels",
    ],
  ])("gives no result with %s", (_, objects, flags, words) => {
    const input = JSON.stringify({ kind: "List", items: [ingress("shop"), ...objects] });
    const [first, ...rest] = hawser(["explain", "shop.test", "-", ...flags], { input })
      .stdout.trim()
      .split("\n");
    expect([first, rest.at(-1)]).toEqual([
      expect.stringMatching(`^Unknown .*${words}`),
      expect.stringMatching(/^Result +unknown/),
    ]);
  });

  test("refuses what is not an HTTP URL", () => {
    expect(run("ftp://shop.test")).toMatchObject({ status: 2, stderr: expect.stringContaining("is not an HTTP URL") });
  });
});
