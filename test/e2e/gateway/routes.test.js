// HTTPRoutes and GRPCRoutes: their matches and weights, the guards and policies on them, and changes under load.
import { once } from "node:events";
import { Agent, request } from "node:http";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { explain } from "../../../shared/app/explain.ts";
import { parseRequest } from "../../../shared/haproxy/explain/request.ts";
import { gateway, listener, route, rule, to, withGateways } from "../../lab/routes.js";
import { useScratch } from "../../lab/scratch.js";
import {
  CLIENT,
  certificate,
  expectNoReload,
  forThisTest,
  HAPROXIES,
  hawser,
  ingress,
  NGINX,
  secret,
  service,
  startApp,
  tlsSecret,
  useProxy,
  validationRules,
} from "../../lab/suite.js";
import { underTraffic } from "../../lab/traffic.js";
import { startWaf } from "../../lab/waf.js";
import { desiredUnder } from "../../unit/model.js";

const PORT = 8080;
const APPS = ["red", "green", "blue"];
const prefix = (value, rest) => ({ path: { value }, ...rest });
const header = (name, value, type) => ({ headers: [{ name, value, type }] });
const pattern = (value, rest) => ({ path: { type: "RegularExpression", value }, ...rest });
/** On a port of its own and on the main address, where it must do the same. */
const both = (name, options) => route(name, { parent: ["edge", "main"], ...options });
const call = (method, backend) => ({ matches: [{ method }], backendRefs: [to(backend)] });

const PINNED = { [`${NGINX}allowlist-source-range`]: "192.0.2.0/24" };
const SETTINGS = withGateways({
  policies: [{ name: "office", namespaces: ["bank"], defaults: PINNED, denyAnnotations: Object.keys(PINNED) }],
});
const OBJECTS = [
  tlsSecret("tls", certificate("secure.test")),
  gateway("edge", [listener("HTTP", PORT)]),
  gateway("main", [listener("HTTP", 80), listener("HTTPS", 443, { secret: "tls" })], { joins: true }),
  both("rules", {
    rules: [
      rule("/", "red"),
      rule("/api/", "green"),
      rule(prefix("/api", header("X-Team", "a|b", "RegularExpression")), "blue"),
      rule(prefix("/api", { method: "POST" }), "web"),
      rule({ path: { type: "Exact", value: "/api/ping" }, method: "PUT" }, "blue"),
      rule(pattern("/items/[0-9]+", header("X-Beta", "on")), "blue"),
      rule(prefix("/api/v2", { queryParams: [{ name: "v", value: "1/2" }] }), "blue"),
      rule(prefix("/slow", header("X-Text", "(a+)+", "RegularExpression")), "blue"),
    ],
  }),
  both("guarded", {
    hostnames: ["rules.test"],
    rules: [rule(prefix("/api", header("X-Admin", "1")), "blue")],
    nginx: { "allowlist-source-range": "192.0.2.0/24" },
  }),
  both("only", { rules: [rule({ method: "DELETE" }, "blue")] }),
  both("split", {
    rules: [
      rule("/", [to("red", { weight: 6 }), to("green", { weight: 3 }), to("blue"), to("absent", { weight: 0 })]),
      rule("/broken", [to("red", { weight: 3 }), to("absent")]),
      rule("/none", [to("red", { weight: 0 })]),
    ],
  }),
  both("sticky", { rules: [rule("/", ["red", "green"])], nginx: { affinity: "cookie" } }),
  route("calls", {
    kind: "GRPCRoute",
    rules: [
      call(undefined, "web"),
      call({ method: "Get" }, "blue"),
      call({ service: "shop.Cart" }, "green"),
      call({ service: "shop.Cart", method: "Add" }, "red"),
    ],
  }),
  ingress("rules", { paths: ["/old"], service: "web" }),
  route("plain", { parent: { name: "main", port: 80 }, hostnames: ["secure.test"], rules: [rule("/", "red")] }),
  route("secure", { parent: { name: "main", port: 443 }, rules: [rule("/", "green")] }),
  route("deep", { parent: "main", hostnames: ["*.deep.test"] }),
];

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const lab = useProxy({ haproxy, objects: [SETTINGS, ...OBJECTS], args: ["--enable-custom-annotations-on-ingress"] });
  let [apps, desired] = [];
  beforeAll(async () => {
    apps = await Promise.all(APPS.map((name) => startApp(name)));
    const services = apps.map((app) => service(app.name, app));
    await lab.proxy.apply(...services);
    desired = desiredUnder(SETTINGS, [...OBJECTS, ...services, service("web", lab.web)]);
  });
  afterAll(() => apps.map((app) => app.stop()));

  const answerTo = async (url, options) => {
    const { status, echo } = await lab.proxy.request(url, { port: PORT, ...options });
    return echo?.app ?? status;
  };
  async function countsOf(count, url, options) {
    const [counts, agent] = [{}, new Agent({ keepAlive: true, maxSockets: 8 })];
    for (const one of await Promise.all(Array.from({ length: count }, () => answerTo(url, { agent, ...options }))))
      counts[one] = (counts[one] ?? 0) + 1;
    agent.destroy();
    return counts;
  }

  test.each([
    ["/api/ping", { method: "PUT" }, "blue"],
    ["/api/ping", {}, "green"],
    ["/api", {}, "green"],
    ["/api/x", { headers: { "x-team": "b" } }, "blue"],
    ["/api", { method: "POST", headers: { "x-team": "a" } }, "web"],
    ["/api/x", { headers: { "x-team": "ab" } }, "green"],
    ["/api/x", { headers: { "x-team": ["a", "b"] } }, "green"],
    ["/api/v2/x?z&v=1%2F2", {}, "blue"],
    ["/api/v2/x?v=0&v=1/2", {}, "green"],
    ["/api/v2/x?V=1/2", {}, "green"],
    ["/api/v2/x", { method: "POST" }, "web"],
    ["/items/7", { headers: { "x-beta": "on" } }, "blue"],
    ["/items/7/x", { headers: { "x-beta": "on" } }, "red"],
    ["/items/7", { headers: { "x-beta": "ON" } }, "red"],
    ["/apis", { headers: { "x-team": "a" } }, "red"],
    ["/x/../%61pi//x", { headers: { "x-admin": "1" } }, 403],
  ])("%s with %j goes to %s, as explain says", async (path, options, expected) => {
    const { method = "GET", headers = {} } = options;
    const lines = Object.entries(headers).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
    for (const port of [PORT, 80]) {
      expect(await answerTo(`rules.test${path}`, { ...options, port })).toBe(expected);
      const { backend, guards, gateway } = explain(
        desired,
        parseRequest(`rules.test:${port}${path}`, { method, headers: lines }),
      );
      expect(guards.length > 0 ? 403 : backend.service.replace("default/", "")).toBe(expected);
      expect(gateway?.name).toBe(port === PORT ? "default/edge" : undefined);
    }
  });

  test("a request that meets no rule's conditions gets 404", async () => {
    expect([await answerTo("only.test/", { method: "DELETE" }), await answerTo("only.test/")]).toEqual(["blue", 404]);
  });

  test("a condition that cannot be decided closes the path, and gives it to no later rule", async () => {
    const asking = (text) => answerTo("rules.test/slow", { headers: { "x-text": text } });
    expect([await asking("aaa"), await asking("b"), await asking(`${"a".repeat(60)}b`)]).toEqual(["blue", "red", 503]);
  });

  test("a gRPC method comes before its service, that before a method of any service, and that before all calls", () => {
    const serviceFor = (path) => explain(desired, parseRequest(`calls.test:${PORT}${path}`)).backend.service;
    const paths = ["/shop.Cart/Add", "/shop.Cart/Get", "/shop.Stock/Get", "/shop.Stock/Add"];
    expect(paths.map(serviceFor)).toEqual(["red", "green", "blue", "web"].map((name) => `default/${name}`));
  });

  test("requests are shared by weight, and the share of a missing Service gets 500", async () => {
    const near = (count) => expect.toSatisfy((seen) => Math.abs(seen - count) < 75);
    expect(await countsOf(1000, "split.test/")).toEqual({ red: near(600), green: near(300), blue: near(100) });
    expect(await countsOf(600, "split.test/broken")).toEqual({ red: near(450), 500: near(150) });
    expect(await answerTo("split.test/none")).toBe(500);
  });

  test("a session stays with its backend", async () => {
    const { echo, headers } = await lab.proxy.request("sticky.test/", { port: PORT });
    const cookie = headers["set-cookie"][0].split(";")[0];
    expect(await countsOf(40, "sticky.test/", { headers: { cookie } })).toEqual({ [echo.app]: 40 });
  });

  test("on the main address, routes share a host with an Ingress, and keep to their listener's scheme", async () => {
    const onMain = (url) => answerTo(url, { port: undefined });
    const urls = ["rules.test/old", "rules.test/new", "secure.test/", "https://secure.test/", "a.b.deep.test/"];
    expect(await Promise.all(urls.map(onMain))).toEqual(["web", "red", "red", "green", "web"]);
    expect((await lab.proxy.request("https://secure.test/")).certificate.subject.CN).toBe("secure.test");
    expect(await answerTo("rules.test/old")).toBe("red");
  });

  test("there, the Gateway's redirect for all names holds for those with HTTPS alone, and a stranger's does not", async () => {
    const rules = [{ filters: [{ type: "RequestRedirect", requestRedirect: { scheme: "https" } }] }];
    const toHttps = (namespace) =>
      route("all", { namespace, parent: { name: "main", port: 80 }, hostnames: [], rules });
    const answers = async () => {
      const [plain, secure] = await Promise.all(
        ["http", "https"].map((one) => lab.proxy.request(`${one}://app.test/a?b`)),
      );
      return [plain.headers.location ?? plain.status, secure.status];
    };
    const app = route("app", { namespace: "team", parent: { name: "main", port: 443 } });
    await lab.proxy.apply(service("web", lab.web, { namespace: "team" }), app, toHttps("stranger"));
    expect(await answers()).toEqual([404, 200]);
    await lab.proxy.apply(toHttps("default"));
    expect(await answers()).toEqual(["https://app.test/a?b", 200]);
    await lab.proxy.remove(toHttps("default"), toHttps("stranger"));
  });

  test("passwords and rate limits hold, and so does a guard that the admin pinned", async () => {
    await lab.proxy.apply(
      secret("users", { auth: "ann:{PLAIN}sesame" }),
      route("staff", { nginx: { "auth-type": "basic", "auth-secret": "users" } }),
      route("limited", { nginx: { "limit-rpm": "2" } }),
      service("web", lab.web, { namespace: "bank" }),
      both("vault", { namespace: "bank" }),
      both("escape", { namespace: "bank", nginx: { "whitelist-source-range": CLIENT } }),
    );
    const authorization = `Basic ${btoa("ann:sesame")}`;
    expect([await answerTo("staff.test/"), await answerTo("staff.test/", { headers: { authorization } })]).toEqual([
      401,
      "web",
    ]);
    expect((await countsOf(10, "limited.test/"))[429]).toBeGreaterThan(5);
    for (const port of [PORT, 80])
      expect([await answerTo("vault.test/", { port }), await answerTo("escape.test/", { port })]).toEqual([403, 503]);
  });

  test("a custom annotation reaches the route's backend", async () => {
    const template = "http-request set-header x-tier {{.}}";
    await lab.proxy.apply(
      validationRules({ tier: { section: "backend", type: "int", rule: "value < 5", template } }),
      route("tiered", { annotations: { "backend.example.com/tier": "3" } }),
    );
    expect((await lab.proxy.request("tiered.test/", { port: PORT })).echo.headers["x-tier"]).toBe("3");
  });

  test("requests are counted for their route", async () => {
    await lab.proxy.apply(both("counted"));
    await Promise.all([PORT, PORT, 80].map((port) => answerTo("counted.test/", { port })));
    const series = 'hawser_requests_total{kind="HTTPRoute",name="counted",service="web",status="200"}';
    await expect.poll(() => lab.proxy.metric(series)).toBe(3);
  });

  test("a route answers all the way from one version to the next, and only HAProxy 3.0 reloads for it", async () => {
    const [beta, isNewest] = [header("x-beta", "on"), haproxy === HAPROXIES[0].haproxy];
    const versions = [
      [rule("/", "red")],
      [rule(prefix("/shop", beta), "green"), rule("/shop", "blue")],
      [rule({ path: { type: "Exact", value: "/shop/cart" } }, ["red", "green"])],
      [rule(pattern("/shop/.*"), "blue")],
      [rule(prefix("/", beta), "red"), rule(prefix("/", { method: "GET" }), "green")],
      [rule(prefix("/shop/cart", { method: "GET" }), "web")],
    ];
    const put = (rules, hostnames) => lab.proxy.apply(both("moving", { rules, hostnames }));
    const agent = new Agent({ keepAlive: true });
    const urls = [PORT, 80].flatMap((port) =>
      [{}, { "x-beta": "on" }].map((headers) => ["a.moving.test/shop/cart", { port, agent, headers }]),
    );
    const names = [["a.moving.test"], ["*.moving.test"]];
    await put(versions[0], names[0]);
    const change = () =>
      underTraffic(lab.proxy, urls, async () => {
        for (const [turn, rules] of [...versions, ...(isNewest ? versions.toReversed() : [])].entries())
          await put(rules, names[Math.floor(turn / 3) % 2]);
      });
    await (isNewest ? expectNoReload(lab.proxy, change) : change());
    agent.destroy();
  });
});

describe("beside the proxy", () => {
  const lab = useProxy({ objects: [SETTINGS, ...OBJECTS] });
  const { write } = useScratch();

  test("the WAF inspects a route's requests", async () => {
    const waf = await startWaf(lab.proxy);
    await forThisTest(waf);
    const rules = 'SecRuleEngine On\nSecRule ARGS:q "@contains evil" "id:1,phase:1,deny,status:403"';
    await lab.proxy.apply(route("watched", { nginx: { "enable-modsecurity": "true", "modsecurity-snippet": rules } }));
    const statusOf = (query) => lab.proxy.status(`watched.test/?q=${query}`, { port: PORT });
    await expect.poll(() => statusOf("kind")).toBe(200);
    expect(await statusOf("evil")).toBe(403);
  });

  test("an upload that outlasts its route's backend and path goes to their successors", async () => {
    const nginx = { "allowlist-source-range": CLIENT };
    const next = await forThisTest(startApp("next"));
    await lab.proxy.apply(service("next", next), route("slow", { nginx, rules: [rule("/", "web")] }));
    const headers = { host: "slow.test", "content-length": 2, expect: "100-continue" };
    const upload = request({
      host: lab.proxy.address,
      port: PORT,
      path: "/up",
      method: "POST",
      headers,
      localAddress: CLIENT,
    });
    await once(upload, "continue");
    await lab.proxy.apply(route("slow", { nginx, rules: [rule("/up", "next")] }));
    await expect.poll(() => lab.proxy.runtimeApi("show backend")).not.toContain("slow_httproute_web");
    const [answer] = await once(upload.end("ab"), "response");
    expect([answer.resume().statusCode, answer.headers["x-echo"]]).toEqual([200, "next"]);
  });

  test("the first TCPRoute takes no reload", async () => {
    await lab.proxy.apply(gateway("raw", [listener("TCP", 9000)]));
    await expectNoReload(lab.proxy, () => lab.proxy.apply(route("raw", { kind: "TCPRoute", parent: "raw" })));
    expect(await lab.proxy.status("any/", { port: 9000 })).toBe(200);
  });

  test("check judges a route without its Gateway, and render and explain follow one", () => {
    const checked = hawser(["check", write("bad.json", [route("shop", { nginx: { "proxy-body-size": "big" } })])]);
    expect([checked.status, checked.stdout, checked.stderr]).toEqual([
      1,
      expect.stringContaining("InvalidAnnotation"),
      expect.stringContaining("Add the Gateways"),
    ]);
    const users = secret("users", { auth: "ann:{PLAIN}opensesame" });
    const staff = route("staff", { nginx: { "auth-type": "basic", "auth-secret": "users" } });
    const input = write("good.json", [gateway("edge", [listener("HTTP", 80)]), staff, users, ...service("web")]);
    const { stdout } = hawser(["render", input]);
    expect([stdout.includes("backend default_staff_httproute_web_80"), stdout.includes("opensesame")]).toEqual([
      true,
      false,
    ]);
    expect(hawser(["explain", "http://staff.test/", input]).stdout).toMatch(
      /Gateway +default\/edge, port 80.*\nHTTPRoute default\/staff\n[^$]*Guard +password/,
    );
  });
});
