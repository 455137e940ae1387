// Gateways with ports of their own: who gets a name, TLS, and the routes that relay connections.
import { Agent } from "node:http";
import { createServer } from "node:https";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { gateway, gatewayObject, listener, route, rule, to, withGateways } from "../../lab/routes.js";
import {
  CLIENT,
  certificate,
  configMap,
  echo,
  expectNoReload,
  HAPROXIES,
  ingress,
  service,
  startApp,
  tlsSecret,
  useProxy,
} from "../../lab/suite.js";

const authority = certificate("clients", { isAuthority: true });
const certificates = {
  any: certificate("any.test"),
  shop: certificate("shop.example.test", { rsaBits: 2048 }),
  wild: certificate("wild", { names: ["*.example.test"] }),
  pod: certificate("pod.test"),
  client: certificate("client", { issuer: authority }),
};
const validation = (mode) => ({
  validation: { mode, caCertificateRefs: [{ group: "", kind: "ConfigMap", name: "ca" }] },
});
const on = (name, sectionName) => ({ name, sectionName });
const stream = (kind, name, parent, backends, options) =>
  route(name, { kind, parent, rules: [{ backendRefs: backends }], ...options });

const OBJECTS = [
  withGateways(),
  configMap("ca", { "ca.crt": authority.cert }),
  ...["any", "shop", "wild"].map((name) => tlsSecret(name, certificates[name])),
  ingress("main"),
  gateway("edge", [
    listener("HTTP", 8080, { name: "any" }),
    listener("HTTP", 8080, { name: "wild", hostname: "*.example.test" }),
    listener("HTTP", 8080, { name: "idle", hostname: "idle.example.test" }),
  ]),
  route("rest", { parent: on("edge", "any"), hostnames: [], rules: [rule("/", "red")] }),
  route("thief", { parent: on("edge", "any"), hostnames: ["a.example.test"], rules: [rule("/", "red")] }),
  route("wild", { parent: on("edge", "wild"), hostnames: [], rules: [rule("/wide", "green")] }),
  route("deep", { parent: on("edge", "wild"), hostnames: ["a.b.example.test"], rules: [rule("/own", "web")] }),
  gateway("other", [listener("HTTP", 8080)]),
  route("private", { parent: "other", nginx: { "auth-url": "http://$host/allow" }, rules: [rule("/app")] }),
  route("sign-on", { parent: "other", hostnames: ["private.test"], rules: [rule("/allow", "green")] }),
  gateway(
    "secure",
    [
      listener("HTTPS", 8443, { name: "any", secret: "any" }),
      listener("HTTPS", 8443, { name: "shop", hostname: "shop.example.test", secret: "shop" }),
      listener("HTTPS", 8443, { name: "wild", hostname: "*.example.test", secret: "wild" }),
      listener("HTTPS", 8443, { hostname: "lacking.test", secret: "absent" }),
      listener("HTTPS", 8444, { secret: "any" }),
      listener("HTTPS", 8445, { secret: "any" }),
    ],
    {
      spec: {
        tls: {
          frontend: {
            default: {},
            perPort: [
              { port: 8444, tls: validation() },
              { port: 8445, tls: validation("AllowInsecureFallback") },
            ],
          },
        },
      },
    },
  ),
  route("secure", { parent: "secure", hostnames: [] }),
  gateway("mixed", [
    listener("HTTPS", 9443, { name: "https", hostname: "any.test", secret: "any" }),
    listener("TLS", 9443, { name: "through", hostname: "*.through.test", mode: "Passthrough" }),
    listener("TLS", 9443, { name: "opened", hostname: "shop.example.test", secret: "shop" }),
    listener("TCP", 9000, { name: "tcp" }),
    listener("TCP", 9001, { name: "spare" }),
  ]),
  route("mixed", { parent: on("mixed", "https"), hostnames: [] }),
  stream("TLSRoute", "through", on("mixed", "through"), [to("tls")], { hostnames: ["*.a.through.test"] }),
  stream("TLSRoute", "opened", on("mixed", "opened"), [to("green")], { hostnames: ["shop.example.test"] }),
  stream("TCPRoute", "tcp", on("mixed", "tcp"), [to("red", { weight: 2 }), to("green"), to("absent")]),
];

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const lab = useProxy({ haproxy, objects: OBJECTS });
  const apps = {};
  beforeAll(async () => {
    for (const name of ["red", "green"]) apps[name] = await startApp(name);
    apps.tls = await startApp("tls", { server: createServer(certificates.pod, echo("tls")) });
    await lab.proxy.apply(...Object.values(apps).map((app) => service(app.name, app)));
  });
  afterAll(() => Object.values(apps).map((app) => app.stop()));

  const answerTo = (port, url, options) =>
    lab.proxy.request(url, { port, ...options }).then(
      ({ status, echo }) => echo?.app ?? status,
      () => "refused",
    );
  /** The second Gateway on port 8080 gets the first of the pod's ports. */
  const OTHER = 20_000;

  test.each([
    ["elsewhere.test/", "red"],
    ["a.example.test/", 404],
    ["a.example.test/wide", "green"],
    ["x.y.z.example.test:8080/wide", "green"],
    ["a.b.example.test/own", "web"],
    ["A.B.example.test./wide/x", "green"],
    ["a.b.example.test/", 404],
    ["idle.example.test/wide", 404],
    ["example.test/wide", "red"],
  ])("%s goes to its most specific listener, and there to %s", async (url, expected) => {
    expect(await answerTo(8080, url)).toBe(expected);
  });

  test("no Host header leads from one address to another", async () => {
    const forged = ["private.test", `gateway:${OTHER}:8080|private.test`, `gateway:${OTHER}:8080,*,private.test`];
    for (const host of forged) expect([400, 404]).toContain(await answerTo(80, "any/app", { headers: { host } }));
    const answers = [answerTo(OTHER, "main.test/"), answerTo(8080, "private.test/app"), answerTo(80, "main.test/")];
    expect(await Promise.all(answers)).toEqual([404, "red", "web"]);
  });

  test("a subrequest for the request's own host stays on its Gateway", async () => {
    expect(await answerTo(OTHER, "private.test/app")).toBe("web");
    expect(await answerTo(OTHER, "private.test/app", { headers: { "x-status": "401" } })).toBe(401);
    expect(apps.green.requests.at(-1).url).toBe("/allow");
  });

  test.each([
    ["shop.example.test", "shop.example.test"],
    ["other.example.test", "wild"],
    ["elsewhere.test", "any.test"],
  ])("a handshake for %s gets the certificate of its listener", async (host, name) => {
    const { status, certificate } = await lab.proxy.request(`https://${host}/`, { port: 8443 });
    expect([status, certificate.subject.CN]).toEqual([200, name]);
  });

  test("a listener without a certificate serves no route under another's", async () => {
    expect(await answerTo(8443, "https://lacking.test/")).toBe(404);
  });

  test("a request for another listener than its connection's gets 421", async () => {
    const asking = (servername, host) => answerTo(8443, `https://${host}/`, { servername });
    const pairs = [
      ["a.example.test", "b.example.test"],
      ["a.example.test", "shop.example.test"],
      ["elsewhere.test", "a.example.test"],
    ];
    expect(await Promise.all(pairs.map((pair) => asking(...pair)))).toEqual(["web", 421, 421]);
  });

  test("client certificates are checked port by port", async () => {
    const clients = [{}, certificates.client, certificates.pod];
    const answersOn = (port) => Promise.all(clients.map((client) => answerTo(port, "https://any.test/", client)));
    expect(await answersOn(8444)).toEqual(["refused", "web", "refused"]);
    expect(await answersOn(8445)).toEqual(["web", "web", "web"]);
  });

  test("one port serves HTTPS, opens TLS and passes it through, by name", async () => {
    const hosts = ["any.test", "shop.example.test", "x.y.a.through.test", "b.through.test", "unknown.test"];
    const answers = await Promise.all(hosts.map((host) => answerTo(9443, `https://${host}/`)));
    expect(answers).toEqual(["web", "green", "tls", "refused", "refused"]);
    const { echo } = await lab.proxy.request("https://any.test/", { port: 9443 });
    expect(echo.headers["x-forwarded-for"]).toBe(CLIENT);
    expect(await answerTo(9443, "https://main.test/", { servername: "any.test" })).toBe(404);
  });

  test("connections are shared by weight, and the share of a missing Service is refused", async () => {
    const counts = { red: 0, green: 0, refused: 0 };
    for (let round = 0; round < 15; round += 1)
      for (const one of await Promise.all(Array.from({ length: 20 }, () => answerTo(9000, "any/")))) counts[one] += 1;
    expect(counts).toEqual({
      red: expect.closeTo(150, -2),
      green: expect.closeTo(75, -2),
      refused: expect.closeTo(75, -2),
    });
  });

  test("a TCPRoute keeps its address lists, and is closed by a guard that needs HTTP", async () => {
    const spare = (nginx) => stream("TCPRoute", "spare", on("mixed", "spare"), [to("red")], { nginx });
    const answers = [];
    const lists = [
      { "allowlist-source-range": CLIENT },
      { "allowlist-source-range": "192.0.2.0/24" },
      { "denylist-source-range": CLIENT },
      { "auth-url": "http://web.default.svc/" },
    ];
    for (const nginx of lists) {
      await lab.proxy.apply(spare(nginx));
      answers.push(await answerTo(9001, "any/"));
    }
    expect(answers).toEqual(["red", "refused", "refused", "refused"]);
    expect(await lab.proxy.finding("InvalidAnnotation", "spare")).toContain("cannot hold on this TCPRoute");
  });

  test("a renewed certificate takes no reload", async () => {
    await expectNoReload(lab.proxy, () =>
      lab.proxy.apply(tlsSecret("wild", certificate("new", { names: ["*.example.test"] }))),
    );
    expect((await lab.proxy.request("https://a.example.test/", { port: 8443 })).certificate.subject.CN).toBe("new");
  });

  test("a ListenerSet adds a port, and a kept connection stays on its Gateway across that reload", async () => {
    const agent = new Agent({ keepAlive: true, maxSockets: 1 });
    const onMain = () => answerTo(80, "main.test/", { agent });
    expect([await answerTo(8080, "main.test/", { agent }), await onMain()]).toEqual(["red", "web"]);
    const [edge] = OBJECTS.filter(({ metadata }) => metadata.name === "edge");
    await lab.proxy.apply(
      { ...edge, spec: { ...edge.spec, allowedListeners: { namespaces: { from: "Same" } } } },
      gatewayObject("ListenerSet", "more", { parentRef: { name: "edge" }, listeners: [listener("HTTP", 8081)] }),
      route("more", { parent: { kind: "ListenerSet", name: "more" } }),
      route("rest", { parent: on("edge", "any"), hostnames: [], rules: [rule("/", "green")] }),
    );
    expect([await answerTo(8080, "main.test/", { agent }), await answerTo(8081, "more.test/")]).toEqual([
      "green",
      "web",
    ]);
    expect(await onMain()).toBe("web");
    agent.destroy();
  });
});
