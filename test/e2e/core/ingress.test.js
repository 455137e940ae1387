import { once } from "node:events";
import { connect } from "node:http2";
import { json } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import {
  backend,
  certificate,
  controllerMap,
  expectNoReload,
  forThisTest,
  HAPROXIES,
  ingress,
  STATUS_PORT,
  secret,
  service,
  startApp,
  startDns,
  startProxy,
  tlsSecret,
  useProxy,
} from "../../lab/suite.js";

const externalName = (name, target, port = 8080) =>
  service(name, [], {
    spec: { type: "ExternalName", externalName: target, ports: [{ name: "http", port: 80, targetPort: port }] },
  });
const ingressClass = (name, isDefault) => ({
  kind: "IngressClass",
  metadata: { name, annotations: { "ingressclass.kubernetes.io/is-default-class": String(isDefault) } },
});

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const lab = useProxy({ haproxy, objects: [controllerMap({ reload: { minInterval: 1 } }), ingress("site")] });
  const app = async (url) => (await lab.proxy.request(url)).echo?.app;

  test("the host matches in any case, with a port or a final dot", async () => {
    expect(await Promise.all(["SITE.test", "site.test:8080", "site.test."].map(app))).toEqual(["web", "web", "web"]);
  });

  test("paths are matched once normalised, and reach the backend as sent but for dot segments", async () => {
    await lab.proxy.apply(
      ingress("paths", { paths: ["/a/b", { path: "/caf%C3%A9 x", type: "ImplementationSpecific" }] }),
    );
    for (const path of ["/a//b", "/%61%2Fb", "/caf%c3%a9%20x/y"]) {
      expect((await lab.proxy.request(`paths.test${path}`)).echo?.url).toBe(path);
    }
    expect((await lab.proxy.request("paths.test/x/../a/./b/c")).echo?.url).toBe("/a/b/c");
    expect(await lab.proxy.status("paths.test/a/b/..")).toBe(404);
    for (const path of ["/../a/b", "/a/b/%zz", "/a/b/%00"])
      expect(await lab.proxy.status(`paths.test${path}`)).toBe(400);
  });

  test("HTTP/2 is served over TLS and in the clear", async () => {
    for (const origin of [`https://${lab.proxy.address}`, `http://${lab.proxy.address}`]) {
      const session = connect(origin, { rejectUnauthorized: false });
      const answer = await json(session.request({ ":authority": "site.test", ":path": "/h2" }));
      session.close();
      expect(answer).toMatchObject({ url: "/h2", headers: { "x-forwarded-proto": origin.split(":")[0] } });
    }
  });

  test("a terminating pod keeps its WebSocket and gets no new request, until the drain timeout", async () => {
    const [old, fresh] = [await forThisTest(startApp("old")), await forThisTest(startApp("fresh"))];
    new WebSocketServer({ server: old.server }).on("connection", (peer) =>
      peer.on("message", (data) => peer.send(`old ${data}`)),
    );
    await lab.proxy.apply(ingress("chat", { service: "chat" }), service("chat", old));
    const socket = new WebSocket(`ws://${lab.proxy.address}`, { headers: { host: "chat.test" } });
    await once(socket, "open");
    const say = async (text) => {
      socket.send(text);
      return String(await once(socket, "message").then(([data]) => data));
    };

    await lab.proxy.apply(
      service("chat", [{ ...old, conditions: { ready: false, serving: true, terminating: true } }, fresh]),
    );
    expect([await app("chat.test"), await app("chat.test"), await say("one")]).toEqual(["fresh", "fresh", "old one"]);
    await lab.proxy.remove(service("chat", old)[1]);
    expect(await say("two")).toBe("old two");

    const closed = once(socket, "close");
    await lab.proxy.apply(controllerMap({ reload: { minInterval: 1, drainTimeout: 1 } }));
    await closed;
    await expect.poll(() => lab.proxy.runtimeApi("show servers state")).not.toContain(old.address);
  });

  test("ExternalName follows DNS, keeps the Host, and cannot reach the proxy's own addresses", async () => {
    const [first, second] = [await forThisTest(startApp("first")), await forThisTest(startApp("second"))];
    const local = await forThisTest(startApp("local", { address: "127.0.0.1", port: 0 }));
    const dns = await forThisTest(
      startDns({ "api.example": first.address, "inside.example": "127.0.0.1", "self.example": lab.proxy.address }),
    );
    const settings = { reload: { minInterval: 1 }, dns: { nameservers: [dns.address], cacheTime: 50 } };
    const targets = {
      api: ["api.example."],
      literal: [second.address],
      inside: ["inside.example", local.port],
      loop: ["127.0.0.1", local.port],
      self: ["self.example", STATUS_PORT],
      lost: ["lost.example"],
    };
    await lab.proxy.apply(
      controllerMap(settings),
      ...Object.entries(targets).map(([name, target]) => [
        ...externalName(name, ...target),
        ingress(name, { service: name }),
      ]),
    );
    expect((await lab.proxy.request("api.test")).echo).toMatchObject({ app: "first", headers: { host: "api.test" } });
    dns.names["api.example"] = second.address;
    await expect.poll(() => app("api.test")).toBe("second");
    expect(await app("literal.test")).toBe("second");
    for (const name of ["inside", "loop", "self", "lost"])
      expect([name, await lab.proxy.status(`${name}.test/healthz`)]).toEqual([name, 503]);
    expect(local.requests).toEqual([]);

    await lab.proxy.apply(controllerMap({ ...settings, security: { allowLocalTargets: true } }));
    expect([await app("inside.test"), await app("loop.test")]).toEqual(["local", "local"]);
  });
});

describe("ownership and fallbacks", () => {
  const lab = useProxy();
  const app = async (url) => (await lab.proxy.request(url)).echo?.app;
  const subject = async (url) => (await lab.proxy.request(url)).certificate.subject.CN;
  const OLD = { created: "2020-01-01T00:00:00Z" };

  test("the class comes from the field, the annotation or the default IngressClass", async () => {
    const annotated = (name, value) =>
      ingress(name, { className: null, annotations: { "kubernetes.io/ingress.class": value } });
    await lab.proxy.apply(
      annotated("ours", "hawser"),
      annotated("theirs", "traefik"),
      ingress("classless", { className: null }),
    );
    expect([await app("ours.test"), await app("theirs.test"), await app("classless.test")]).toEqual([
      "web",
      undefined,
      undefined,
    ]);
    await lab.proxy.apply(ingressClass("hawser", true));
    expect([await app("classless.test"), await app("theirs.test")]).toEqual(["web", undefined]);
    await lab.proxy.apply(ingressClass("hawser", false), ingressClass("traefik", true));
    expect(await app("classless.test")).toBeUndefined();
  });

  test("a host belongs to the namespace of its oldest Ingress, and passes on when that goes", async () => {
    const rival = service("web", await forThisTest(startApp("rival")), { namespace: "rival" });
    const first = ingress("first", { ...OLD, host: "owned.test", paths: ["/a"] });
    await lab.proxy.apply(
      first,
      rival,
      ingress("second", { namespace: "rival", host: "owned.test", paths: ["/a", "/b"] }),
    );
    expect([await app("owned.test/a"), await app("owned.test/b")]).toEqual(["web", undefined]);
    expect(await lab.proxy.finding("HostConflict", "rival/second")).toContain("default/first");
    await lab.proxy.remove(first);
    expect([await app("owned.test/a"), await app("owned.test/b")]).toEqual(["rival", "rival"]);
  });

  test("a shared host is owned path by path", async () => {
    const shared = { className: "hawser-nginx", host: "shared.test" };
    const rival = service("web", await forThisTest(startApp("rival")), { namespace: "rival" });
    await lab.proxy.apply(
      controllerMap({ security: { sharedHosts: [{ hosts: ["shared.test"] }] } }),
      rival,
      ingress("one", { ...shared, ...OLD, paths: ["/a"] }),
      ingress("two", { ...shared, namespace: "rival", paths: ["/a", "/b"] }),
    );
    expect([await app("shared.test/a"), await app("shared.test/b")]).toEqual(["web", "rival"]);
    expect(await lab.proxy.finding("RouteConflict", "rival/two")).toContain("default/one");
  });

  test("a wildcard certificate serves its hosts, and an unusable Secret leaves the default", async () => {
    const tls = [{ hosts: ["*.certs.test"], secretName: "wild" }];
    await expectNoReload(lab.proxy, () =>
      lab.proxy.apply(
        ingress("covered", { host: "a.certs.test", spec: { tls } }),
        tlsSecret("wild", certificate("*.certs.test", { rsaBits: 2048 })),
        ingress("garbled", { tls: "garbled" }),
        secret("garbled", { "tls.crt": "no PEM", "tls.key": "none" }),
        ingress("mixed", { tls: "mixed" }),
        tlsSecret("mixed", { ...certificate("mixed.test"), key: certificate("other").key }),
      ),
    );
    expect(await subject("https://a.certs.test")).toBe("*.certs.test");
    for (const name of ["garbled", "mixed"]) {
      expect([await subject(`https://${name}.test`), await app(`https://${name}.test`)]).toEqual([
        "hawser default certificate",
        "web",
      ]);
    }
    expect(await lab.proxy.finding("InvalidCertificate", "mixed")).toContain("does not match");
  });

  test("a missing Service or port answers 503 until it appears", async () => {
    await lab.proxy.apply(ingress("early", { service: "late" }), ingress("port", { port: "grpc" }));
    expect([await lab.proxy.status("early.test"), await lab.proxy.status("port.test")]).toEqual([503, 503]);
    await lab.proxy.apply(service("late", lab.web));
    expect(await app("early.test")).toBe("web");
  });

  test("hostless rules take unknown hosts, and default backends take what is left", async () => {
    const [own, rest] = [await forThisTest(startApp("own")), await forThisTest(startApp("rest"))];
    await lab.proxy.apply(
      service("own", own),
      service("rest", rest),
      ingress("anywhere", { host: null, paths: ["/any"] }),
      ingress("fallback", { paths: ["/a"], spec: { defaultBackend: backend("own") } }),
      ingress("neighbour", { paths: ["/a"] }),
      ingress("stranger", { namespace: "other", paths: ["/a"] }),
      ingress("rest", { spec: { rules: undefined, defaultBackend: backend("rest") } }),
    );
    const urls = [
      "unknown.test/any",
      "unknown.test/else",
      "fallback.test/a",
      "fallback.test/any",
      "neighbour.test/any",
      "stranger.test/any",
      "shared.test/any",
    ];
    expect(await Promise.all(urls.map(app))).toEqual(["web", "rest", "web", "own", "rest", undefined, undefined]);
  });
});

test("IPv6 clients reach IPv6 pods", async () => {
  const pod = await forThisTest(startApp("six", { address: "2001:db8::2", port: 0 }));
  const proxy = await forThisTest(
    startProxy({ address: "2001:db8:1::1", objects: [...service("web", pod), ingress("six")] }),
  );
  expect((await proxy.request("six.test")).echo).toMatchObject({
    app: "six",
    headers: { "x-forwarded-for": "2001:db8:1::1" },
  });
});
