// What a route's filters, timeouts and retries do to real requests.
import { connect, createServer as createH2c } from "node:http2";
import { createServer as createTls } from "node:https";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { explain } from "../../../shared/app/explain.ts";
import { parseRequest } from "../../../shared/haproxy/explain/request.ts";
import { gateway, listener, route, rule, tlsPolicy, to, withGateways } from "../../lab/routes.js";
import {
  certificate,
  configMap,
  echo,
  expectNoReload,
  HAPROXIES,
  secret,
  service,
  startApp,
  startDns,
  until,
  useProxy,
} from "../../lab/suite.js";
import { underTraffic } from "../../lab/traffic.js";
import { desiredUnder } from "../../unit/model.js";

const prefix = (text) => ({ type: "ReplacePrefixMatch", replacePrefixMatch: text });
const full = (text) => ({ type: "ReplaceFullPath", replaceFullPath: text });
const rewrite = (path, hostname) => ({ type: "URLRewrite", urlRewrite: { path, hostname } });
const redirect = (requestRedirect) => ({ type: "RequestRedirect", requestRedirect });
const cors = (asked) => ({ type: "CORS", cors: asked });
const mirror = (name, rest) => ({ type: "RequestMirror", requestMirror: { backendRef: to(name), ...rest } });
const pairs = (values) => Object.entries(values).map(([name, value]) => ({ name, value }));
const setting = (values) => ({ type: "RequestHeaderModifier", requestHeaderModifier: { set: pairs(values) } });
const filtered = (match, ...filters) => rule(match, "web", { filters });
const redirecting = (match, asked) => rule(match, [], { filters: [redirect(asked)] });
const withHeader = (value, ...headers) => ({ path: { value }, headers });
const flaky = (path, rest) => rule(path, "flaky", rest);

const CHANGES = {
  set: pairs({
    "X-Set": "$host %[src] \\1",
    "x-set": "second",
    "X-Empty": "",
    "X-`#'%|": "odd",
    "Content-Length": "1",
  }),
  add: pairs({ "X-Add": "two" }),
  remove: ["X-Gone", "X-*"],
};
const REDIRECTS = [
  redirecting("/plain", {}),
  redirecting("/secure", { scheme: "https", statusCode: 301 }),
  redirecting("/port", { scheme: "https", port: 8443, hostname: "new.test", statusCode: 303 }),
  redirecting("/usual", { port: 80, path: full("/all"), statusCode: 307 }),
  redirecting("/strip", { path: prefix("/"), statusCode: 308 }),
];
const authority = certificate("authority", { isAuthority: true });
const podCertificate = certificate("pod.test", { issuer: authority });
const OBJECTS = [
  configMap("ca", { "ca.crt": authority.cert }),
  tlsPolicy("tls"),
  gateway("edge", [listener("HTTP", 80)], { joins: true }),
  gateway("own", [listener("HTTP", 8080)]),
  secret("users", { auth: "ann:{PLAIN}secret" }),
  route("headers", {
    rules: [
      filtered(
        "/",
        { type: "RequestHeaderModifier", requestHeaderModifier: CHANGES },
        { type: "ResponseHeaderModifier", responseHeaderModifier: CHANGES },
      ),
    ],
  }),
  route("redirect", { parent: ["edge", "own"], rules: REDIRECTS, hostnames: ["redirect.test", "*.wild.test"] }),
  route("rewrite", {
    nginx: { "upstream-vhost": "annotated.test" },
    rules: [
      filtered(["/foo", "/longer/one/"], rewrite(prefix("/xyz/"))),
      filtered("/strip", rewrite(prefix(""))),
      filtered("/full", rewrite(full("/a b|%?%2F"), "new.test")),
      filtered("/caf%C3%A9", rewrite(prefix("/cafe"))),
      filtered("/", rewrite(prefix("/root"))),
    ],
  }),
  route("moved", {
    nginx: { "configuration-snippet": "rewrite ^/old(.*) /new$1 last; rewrite ^/gone(.*) /away$1 last;" },
    rules: [
      filtered("/", rewrite(prefix("/v1"))),
      filtered("/new", rewrite(prefix("/v2"))),
      redirecting("/away", { path: prefix("/v3") }),
    ],
  }),
  route("conditions", {
    rules: [
      filtered(withHeader("/", { name: "X-V", value: "a,b" }), rewrite(prefix("/both"))),
      filtered(withHeader("/", { name: "X-V", value: "a" }), rewrite(prefix("/one"))),
      filtered(withHeader("/", { name: "Host", value: "conditions.test:80" }), rewrite(prefix("/first"))),
    ],
  }),
  route("cors", {
    rules: [
      filtered("/", cors({ allowOrigins: ["https://a.test:443", "https://*.b.test"], allowMethods: ["GET", "PUT"] })),
      filtered(
        "/any",
        cors({
          ...{ allowOrigins: ["*"], allowMethods: ["*"], allowHeaders: ["*"], exposeHeaders: ["*"] },
          allowCredentials: true,
        }),
      ),
    ],
  }),
  route("mirror", {
    rules: [
      filtered(
        "/",
        setting({ "X-Set": "1" }),
        rewrite(prefix("/v2")),
        mirror("copy"),
        mirror("h2c"),
        mirror("tls"),
        mirror("absent"),
      ),
      filtered("/half", mirror("copy", { fraction: { numerator: 1, denominator: 2 } }), mirror("h2c")),
    ],
  }),
  route("guarded", {
    nginx: { "auth-type": "basic", "auth-secret": "users" },
    rules: [filtered(["/", "/.well-known/acme-challenge"], rewrite(prefix("/guarded")), mirror("copy"))],
  }),
  route("grpc", { kind: "GRPCRoute", rules: [{ backendRefs: [to("h2c")], filters: [mirror("h2c")] }] }),
  route("time", {
    rules: [
      flaky("/request", { timeouts: { request: "200ms" } }),
      flaky("/off", { timeouts: { request: "0s" } }),
      flaky("/codes", { retry: { codes: [418, 503], attempts: 2 } }),
      flaky("/pause", { retry: { codes: [503], attempts: 1, backoff: "150ms" } }),
      flaky("/slow", { retry: { attempts: 1 }, timeouts: { backendRequest: "200ms" } }),
      flaky("/cut", { retry: { codes: [503] }, timeouts: { request: "1200ms" } }),
      flaky("/deadline", { retry: { attempts: 9 }, timeouts: { request: "500ms", backendRequest: "300ms" } }),
    ],
    nginx: { "proxy-read-timeout": "1" },
  }),
  route("session", { rules: [rule("/", "pair", { sessionPersistence: { sessionName: "visit" } })] }),
];

/** Does what the query's `do` lists, one step for each attempt, and then answers 200. */
function flakyPod(attempts) {
  return (request, response) => {
    const times = attempts.set(request.url, [...(attempts.get(request.url) ?? []), performance.now()]).get(request.url);
    const step = new URL(request.url, "http://pod").searchParams.get("do").split(",")[times.length - 1] ?? "200";
    if (step === "reset") request.socket.resetAndDestroy();
    else if (step === "junk") request.socket.end("junk\r\n\r\n");
    else if (step === "pause") setTimeout(() => response.writeHead(503).end(), 600).unref();
    else if (step === "late") setTimeout(() => response.end(), 1100).unref();
    else if (step !== "hang") response.writeHead(Number(step)).end("body");
  };
}

function h2cPod(requests) {
  return createH2c(async (request, response) => {
    requests.push({ url: request.url, headers: request.headers, body: await text(request) });
    response.end();
  });
}

const desired = desiredUnder(withGateways(), [...service("web"), ...service("copy"), ...OBJECTS]);

function explained(url, headers = {}, method = "GET") {
  return explain(desired, parseRequest(url, { method, headers: Object.entries(headers) }));
}

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const lab = useProxy({ haproxy });
  const [apps, attempts, h2cRequests, tlsRequests] = [{}, new Map(), [], []];
  beforeAll(async () => {
    for (const name of ["copy", "red"]) apps[name] = await startApp(name);
    apps.flaky = await startApp("flaky", { handler: flakyPod(attempts) });
    apps.tls = await startApp("tls", { server: createTls(podCertificate, echo("tls", tlsRequests)) });
    apps.h2c = await startApp("h2c", { server: h2cPod(h2cRequests) });
    const ports = [{ name: "http", port: 80, appProtocol: "kubernetes.io/h2c" }];
    const services = Object.values(apps).map((app) =>
      service(app.name, app, app === apps.h2c ? { spec: { ports } } : {}),
    );
    apps.dns = await startDns({ "copy.example.test": apps.copy.address });
    const map = withGateways({ dns: { nameservers: [apps.dns.address] } });
    await lab.proxy.apply(map, ...services, service("pair", [lab.web, apps.red]), OBJECTS);
  });
  afterAll(() => Object.values(apps).map((app) => app.stop()));
  const request = (...asked) => lab.proxy.request(...asked);
  const arrival = (requests, url) => until(url, () => requests.find((one) => one.url === url && "body" in one));

  test("headers change as they are written", async () => {
    const sent = { "x-set": "old", "x-add": "one", "x-gone": "1", "x-*": "1", "x-stays": "1" };
    const answer = await request("headers.test/", {
      headers: { ...sent, "x-respond": JSON.stringify(sent) },
      body: "abc",
    });
    for (const { headers } of [answer, answer.echo]) {
      const expected = { "x-set": "$host %[src] \\1", "x-add": "one, two", "x-empty": "", "x-`#'%|": "odd" };
      expect(headers).toMatchObject({ ...expected, "x-stays": "1" });
      expect([headers["x-gone"], headers["x-*"]]).toEqual([undefined, undefined]);
    }
    expect(answer.echo.body).toBe("abc");
    expect(explained("headers.test/").rewrites).toContainEqual({
      name: "request-header",
      detail: "add X-Add: two",
      sources: [{ type: "spec", from: "HTTPRoute default/headers", key: "filters" }],
    });
  });

  test.each([
    ["/plain/a%2fb?q=1", 302, "http://redirect.test/plain/a%2fb?q=1", "http://redirect.test:8080/plain/a%2fb?q=1"],
    ["/secure", 301, "https://redirect.test/secure"],
    ["/port/x", 303, "https://new.test:8443/port/x"],
    ["/usual/x?q", 307, "http://redirect.test/all?q"],
    ["/strip", 308, "http://redirect.test/", "http://redirect.test:8080/"],
    ["/strip//evil.test", 308, "http://redirect.test//evil.test", "http://redirect.test:8080//evil.test"],
    ["/strip/\\evil.test", 308, "http://redirect.test/\\evil.test", "http://redirect.test:8080/\\evil.test"],
  ])("%s redirects with %i to %s", async (path, status, location, onOwnPort = location) => {
    const url = `redirect.test:1234${path}`;
    expect(await request(url)).toMatchObject({ status, headers: { location } });
    expect(await request(url, { port: 8080 })).toMatchObject({ status, headers: { location: onOwnPort } });
    expect(explained(url).outcome).toMatchObject({ status, location });
  });

  test("a Host that is no name leads no redirect elsewhere", async () => {
    const headers = { host: "evil.test/.wild.test" };
    expect(await lab.proxy.status("any/plain", { port: 8080, headers })).toBe(400);
  });

  test.each([
    ["/foo/bar?q=/foo", "/xyz/bar?q=/foo"],
    ["/foo", "/xyz"],
    ["/foo/", "/xyz/"],
    ["/longer/one/bar", "/xyz/bar"],
    ["/foobar", "/root/foobar"],
    ["/strip", "/"],
    ["/strip/?q", "/?q"],
    ["/strip/a/b", "/a/b"],
    ["/%73trip", "/"],
    ["/strip%2Fa", "/a"],
    ["/foo/a%2Fb%2f%c3%A9//c", "/xyz/a%2Fb%2f%c3%A9//c"],
    ["//longer%2f%6Fne/a%41", "/xyz/a%41"],
    ["/caf%c3%a9/x", "/cafe/x"],
    ["/foo/a/../b", "/xyz/b"],
    ["/foo/%2e%2e/x", "/root/x"],
    ["/foo/..%2Fx", "/root/x"],
    ["/foo/..;/x", undefined],
    ["/foo/..%5Cx", undefined],
    ["/full/x?q", "/a%20b%7C%25%3F%2F?q"],
    ["/full/%78", "/a%20b%7C%25%3F%2F"],
  ])("%s is rewritten to %s", async (path, url) => {
    expect((await request(`rewrite.test${path}`)).echo?.url).toBe(url);
    expect(explained(`rewrite.test${path}`).outcome.uri).toBe(url);
  });

  test("a filter wins over an annotation, on its own rule", async () => {
    const answers = await Promise.all([request("rewrite.test/full"), request("rewrite.test/foo")]);
    expect(answers.map(({ echo }) => echo.headers.host)).toEqual(["new.test", "annotated.test"]);
    expect(explained("rewrite.test/full").rewrites[0]).toMatchObject({ sources: [{ type: "spec" }] });
  });

  test("a rewritten request is counted for its route", async () => {
    await request("rewrite.test/foo");
    const counted = () => lab.proxy.metric('hawser_requests_total{name="rewrite",status="200"}');
    expect(await lab.proxy.until("the count", counted)).toBeGreaterThan(0);
  });

  test.each([
    [{ "x-v": "a" }, "/one/"],
    [{ "x-v": ["a", "b"] }, "/both/"],
    [{ host: "conditions.test:80" }, "/first/"],
    [{ "x-x-v": "a", "x-other": "x-v: a" }, 404],
  ])("the headers %j lead to %s", async (headers, expected) => {
    const { echo, status } = await request("conditions.test/", { headers });
    expect(echo?.url ?? status).toBe(expected);
  });

  const corsOf = async (path, headers, method) => {
    const answer = await request(`cors.test${path}`, { method, headers });
    expect(explained(`cors.test${path}`, headers, method).outcome.status ?? 200).toBe(answer.status);
    const own = Object.entries(answer.headers).filter(([name]) => name.startsWith("access-control-"));
    return { status: answer.status, ...Object.fromEntries(own.map(([name, value]) => [name.slice(15), value])) };
  };
  const asking = { "access-control-request-method": "PUT", "access-control-request-headers": "x-a, x-b" };

  test("CORS answers preflights, and allows the listed origins alone", async () => {
    for (const origin of ["https://a.test", "https://x.y.b.test"]) {
      const allowed = { status: 204, "allow-origin": origin, "allow-methods": "GET, PUT", "max-age": "5" };
      expect(await corsOf("/", { origin, ...asking }, "OPTIONS")).toEqual(allowed);
      expect(await corsOf("/", { origin }, "OPTIONS")).toEqual({ status: 200, "allow-origin": origin });
    }
    for (const origin of ["https://b.test", "http://a.test", "https://a.test:8443", "https://x.b.test.evil.test"])
      expect(await corsOf("/", { origin, ...asking }, "OPTIONS")).toEqual({ status: 204 });
    const fromPod = { origin: "https://evil.test", "x-respond": '{"access-control-allow-origin":"*"}' };
    expect(await corsOf("/", fromPod, "GET")).toEqual({ status: 200 });
  });

  test("CORS spells out a * where credentials are allowed", async () => {
    const origin = "https://any.test:1234";
    const allowed = { "allow-origin": origin, "allow-credentials": "true" };
    const preflight = await corsOf("/any", { origin, ...asking }, "OPTIONS");
    expect(preflight).toMatchObject({ ...allowed, "allow-methods": "PUT", "allow-headers": "x-a, x-b" });
    const exposed = { "expose-headers": expect.stringContaining("x-echo") };
    expect(await corsOf("/any", { origin }, "GET")).toEqual({ status: 200, ...allowed, ...exposed });
  });

  test("each mirror gets what the pod gets, and one that is missing stops nothing", async () => {
    expect((await request("mirror.test/a?q", { body: ["in ", "chunks"] })).echo.body).toBe("in chunks");
    for (const requests of [apps.copy.requests, h2cRequests, tlsRequests]) {
      const { headers, body } = await arrival(requests, "/v2/a?q");
      expect([headers.host ?? headers[":authority"], headers["x-set"], body]).toEqual([
        "mirror.test",
        "1",
        "in chunks",
      ]);
    }
    expect(await lab.proxy.finding("UnresolvedReference", "mirror")).toContain("nothing is mirrored");
    expect(explained("mirror.test/half").rewrites[0].detail).toMatch(/default\/copy port 80, for 1 in 2/);
  });

  test("a mirror takes its share", async () => {
    const count = (requests) => requests.filter(({ url }) => url === "/half").length;
    for (let sent = 0; sent < 60; sent += 1) await request("mirror.test/half");
    await until("all copies", () => count(h2cRequests) === 60);
    expect(Math.abs(count(apps.copy.requests) - 30)).toBeLessThan(22);
  });

  test("guards come before a mirror, and a rewritten route is exempt from none", async () => {
    for (const path of ["/refused", "/.well-known/acme-challenge/refused"])
      expect(await lab.proxy.status(`guarded.test${path}`)).toBe(401);
    await request("guarded.test/admitted", { auth: "ann:secret" });
    expect((await arrival(apps.copy.requests, "/guarded/admitted")).headers.authorization).toBeUndefined();
    expect(apps.copy.requests.filter(({ url }) => url.includes("refused"))).toEqual([]);
  });

  test("a gRPC call with one message is mirrored", async () => {
    const session = connect(`http://${lab.proxy.address}`);
    const headers = {
      ":method": "POST",
      "content-type": "application/grpc",
      te: "trailers",
    };
    await text(session.request({ ...headers, ":authority": "grpc.test", ":path": "/a.B/C" }).end("message"));
    session.close();
    const calls = () => h2cRequests.filter(({ url }) => url === "/a.B/C");
    await until("the copy", () => calls().length === 2);
    for (const call of calls()) expect(call).toMatchObject({ headers, body: "message" });
  });

  test.concurrent.for([
    ["GET", "/request?do=hang", 504, 1],
    ["GET", "/off?do=late", 200, 1],
    ["GET", "/codes?do=418,503", 200, 3],
    ["GET", "/codes?do=503,503,418", 418, 3],
    ["GET", "/codes?do=500", 500, 1],
    ["GET", "/codes?do=425", 425, 1],
    ["GET", "/codes?do=reset,junk", 200, 3],
    ["GET", "/codes?do=reset,reset,reset", 502, 3],
    ["POST", "/codes?do=503", 503, 1],
    ["GET", "/slow?do=hang", 200, 2],
    ["GET", "/slow?do=hang,hang", 504, 2],
    ["GET", "/deadline?do=hang,hang,hang", 504, 2],
  ])("%s %s gets %i after %i attempts", async ([method, path, status, count], { expect }) => {
    expect([await lab.proxy.status(`time.test${path}`, { method }), attempts.get(path).length]).toEqual([
      status,
      count,
    ]);
  });

  test.concurrent("the request's deadline ends an attempt that has time left", async ({ expect }) => {
    expect(await lab.proxy.status("time.test/cut?do=pause,late")).toBe(504);
  });

  test("a retry waits for its backoff", async () => {
    expect(await lab.proxy.status("time.test/pause?do=503")).toBe(200);
    const [first, second] = attempts.get("/pause?do=503");
    expect(second - first).toBeGreaterThan(145);
  });

  test("a cookie keeps a session on its pod", async () => {
    const first = await request("session.test/");
    const [cookie] = first.headers["set-cookie"][0].split(";");
    expect(cookie).toMatch(/^visit=/);
    for (let turn = 0; turn < 4; turn += 1)
      expect((await request("session.test/", { headers: { cookie } })).echo.app).toBe(first.echo.app);
  });

  // Before HAProxy 3.4, a new backend takes a reload.
  if (haproxy === HAPROXIES[0].haproxy) {
    test("a route changes with no reload and no failed request", async () => {
      const match = (name) => withHeader("/", { name, value: "1" });
      const [retry, timeouts] = [{ codes: [500, 507], attempts: 7, backoff: "1ms" }, { request: "7s" }];
      const versions = [
        rule(match("a"), "web", { filters: [rewrite(prefix("/web"))] }),
        rule(match("a"), "red", { filters: [rewrite(prefix("/red"), "red.test")], timeouts }),
        rule(match("b"), "web", {
          filters: [rewrite(full("/web")), mirror("red", { percent: 0 }), mirror("h2c")],
          retry,
        }),
        rule("/", "red", { filters: [rewrite(prefix("/red")), cors({})], timeouts, sessionPersistence: {} }),
        rule({ method: "GET" }, "web", { filters: [rewrite(full("/web")), setting({ c: "1" })], retry, timeouts }),
        rule(match("a"), "red", { filters: [rewrite(full("/red"))], retry: {}, sessionPersistence: {} }),
      ].map((one) => route("moving", { rules: [one] }));
      await expectNoReload(lab.proxy, async () => {
        await lab.proxy.apply(versions.at(-1));
        const clients = Array(6).fill(["moving.test/", { headers: { a: "1", b: "1" } }]);
        const answers = await underTraffic(lab.proxy, clients, async () => {
          for (const version of versions) await lab.proxy.apply(version);
        });
        expect(answers.filter(({ echo }) => !echo.url.startsWith(`/${echo.app}`))).toEqual([]);
      });
    });

    test("a new mirror to an ExternalName takes no reload", async () => {
      const ports = [{ port: 80, targetPort: apps.copy.port }];
      const outside = service("outside", [], {
        spec: { type: "ExternalName", externalName: "copy.example.test", ports },
      });
      const mirrored = route("outside", { rules: [filtered("/", mirror("outside"))] });
      await expectNoReload(lab.proxy, () => lab.proxy.apply(outside, mirrored));
      await request("outside.test/outside");
      expect((await arrival(apps.copy.requests, "/outside")).headers.host).toBe("outside.test");
    });
  }

  test("a snippet's rewrite meets the filters of the rule that it leads to", async () => {
    expect((await request("moved.test/old/x")).echo.url).toBe("/v2/x");
    expect((await request("moved.test/gone/x")).headers.location).toBe("http://moved.test/v3/x");
  });

  test("no script has failed", () => {
    expect(lab.proxy.lines.filter((line) => /Lua (function|converter)/.test(line))).toEqual([]);
  });
});
