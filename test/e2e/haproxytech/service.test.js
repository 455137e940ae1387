import http2 from "node:http2";
import https from "node:https";
import net from "node:net";
import { describe, expect, test } from "vitest";
import {
  CLIENT,
  certificate,
  configMap,
  echo,
  expectNoReload,
  HAPROXIES,
  secret,
  service,
  tlsSecret,
} from "../../lab/suite.js";
import {
  annotated,
  appOf,
  appsOf,
  basic,
  HASH,
  openSession,
  repeat,
  route,
  settings,
  useHaproxytech,
} from "./support.js";

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const lab = useHaproxytech({
    haproxy,
    pods: ["a", "b", "c"],
    objects: ({ pods: { a, b, c } }) => [service("three", [a, b, c]), secret("users", { bob: HASH })],
  });
  const apply = (...objects) => lab.proxy.apply(...objects);
  const servers = async (name) =>
    (await lab.proxy.runtimeApi("show stat"))
      .split("\n")
      .map((line) => line.split(","))
      .filter(([backend, server]) => backend.includes(`_svc_${name}_`) && server !== "BACKEND");
  const statesOf = async (name) =>
    (await servers(name))
      .map((fields) => fields[17].split(" ")[0])
      .sort()
      .join();

  test("timeout-server: a Service's comes before an Ingress's, and that before the ConfigMap's", async () => {
    await apply(
      settings({ "timeout-server": "50ms" }),
      service("bare", lab.web),
      annotated("short", { "timeout-server": "50ms" }, lab.web),
      route("map", {}, { service: "bare" }),
      route(
        "own",
        { "timeout-server": "1m" },
        {
          paths: [
            { path: "/", service: "bare" },
            { path: "/short", service: "short" },
          ],
        },
      ),
    );
    const slow = { headers: { "x-delay-ms": 400 } };
    expect(
      await Promise.all(["map.test/once", "own.test/", "own.test/short"].map((url) => lab.proxy.status(url, slow))),
    ).toEqual([504, 200, 504]);
    expect(lab.web.requests.filter(({ url }) => url === "/once")).toHaveLength(1);
    await apply(settings());
  });

  describe("load-balance", () => {
    const balanced = (value) => apply(route("balance", { "load-balance": value }, { service: "three" }));

    test.each(["roundrobin", "static-rr", "leastconn", "random(2)", "rdp-cookie(x)"])(
      "%s uses every pod",
      async (value) => {
        await balanced(value);
        expect(await appsOf(lab.proxy, "balance.test/", {}, 40)).toEqual(["a", "b", "c"]);
      },
    );

    test("first uses one", async () => {
      await balanced("first");
      expect(await appsOf(lab.proxy, "balance.test/")).toHaveLength(1);
    });

    test.each([
      ["source", (key) => ["/", { from: `198.19.3.${key + 1}` }]],
      ["uri", (key, noise) => [`/${key}?${noise}`]],
      ["uri whole", (key) => [`/?${key}`]],
      ["uri path-only depth 1", (key, noise) => [`/${key}/${noise}`]],
      ["uri len 3", (key, noise) => [`/${key + 10}${noise}`]],
      ["url_param id", (key, noise) => [`/${noise}?x=${noise}&id=${key}`]],
      ["url_param id check_post", (key, noise) => [`/${noise}`, { body: `id=${key}&x=${noise}` }]],
      ["hdr(X-User)", (key, noise) => [`/${noise}`, { headers: { "x-user": key } }]],
      ["hdr(X-Site) use_domain_only", (key, noise) => ["/", { headers: { "x-site": `n${noise}.k${key}.test` } }]],
    ])("%s keeps a key on one pod, and spreads the keys", async (value, requestFor) => {
      await balanced(value);
      const podsFor = (key) =>
        repeat(3, (noise) => appOf(lab.proxy, `balance.test${requestFor(key, noise)[0]}`, requestFor(key, noise)[1]));
      const all = await repeat(16, podsFor);
      expect(all.filter((pods) => new Set(pods).size > 1)).toEqual([]);
      expect(new Set(all.flat()).size).toBeGreaterThan(1);
    });
  });

  test.each(["cookie-persistence", "cookie-persistence-no-dynamic"])("%s keeps a client on its pod", async (key) => {
    await apply(
      annotated("sticky", { [key]: "mine" }, Object.values(lab.pods).slice(0, 3)),
      route("sticky", {}, { service: "sticky" }),
    );
    const { app, setCookie, again } = await openSession(lab.proxy, "sticky.test/deep/path");
    expect(setCookie).toMatch(/^mine=[^;]+; Path=\/;/);
    expect(await appsOf(lab.proxy, "sticky.test/", again)).toEqual([app]);
    expect(await appsOf(lab.proxy, "sticky.test/")).toEqual(["a", "b", "c"]);
  });

  test("a new route of the class takes no reload where HAProxy can add backends", async () => {
    const values = [
      {},
      { "load-balance": "uri", "timeout-server": "1m" },
      { "cookie-persistence": "a", "pod-maxconn": 9 },
    ];
    const before = await lab.proxy.reloads();
    await apply(values.map((own, at) => route(`new${at}`, own)));
    expect((await lab.proxy.reloads()) > before).toBe(haproxy !== process.env.LAB_HAPROXY);
    expect(await repeat(3, (at) => lab.proxy.status(`new${at}.test/`))).toEqual([200, 200, 200]);
  });

  test("check is on in the class, and takes out a pod that refuses", async () => {
    const pods = [lab.web, { name: "dead", address: lab.web.address, port: 1 }];
    await apply(
      service("checked", pods),
      annotated("unchecked", { check: "false" }, pods),
      route("checked", {}, { service: "checked" }),
      route("unchecked", {}, { service: "unchecked" }),
    );
    await lab.proxy.until("the check", async () => (await statesOf("checked")) === "DOWN,UP");
    expect(await statesOf("unchecked")).toBe("no,no");
    expect(await appsOf(lab.proxy, "checked.test/")).toEqual(["web"]);
  });

  test("check-http, check-interval and timeout-check combine from both objects", async () => {
    const probes = [];
    const pod = (name, onProbe) =>
      lab.start(name, {
        handler(request, response) {
          if (request.url !== "/health") return echo(name)(request, response);
          probes.push(`${request.method} ${request.httpVersion} ${request.headers.host}`);
          return onProbe(response);
        },
      });
    const pods = [
      await pod("well", (response) => response.end()),
      await pod("ill", (response) => response.writeHead(500).end()),
      await pod("mute", () => {}),
    ];
    await apply(
      annotated("probed", { "check-http": "HEAD /health HTTP/1.1 app.internal", "timeout-check": "500ms" }, pods),
      route("probed", { "check-interval": "100ms", "check-http": "/other" }, { service: "probed" }),
    );
    await lab.proxy.until("the checks", async () => (await statesOf("probed")) === "DOWN,DOWN,UP");
    expect(await appsOf(lab.proxy, "probed.test/")).toEqual(["well"]);
    expect(new Set(probes)).toEqual(new Set(["HEAD 1.1 app.internal"]));
    expect((await servers("probed")).map((fields) => fields[36].replace("* ", "")).sort()).toEqual([
      "L7OK",
      "L7STS",
      "L7TOUT",
    ]);
    await lab.proxy.remove(route("probed"));
  });

  test("pod-maxconn makes further requests wait, for as long as timeout-queue says", async () => {
    const held = [];
    const pod = await lab.start("slow", { handler: (_, response) => held.push(response) });
    await apply(
      settings({ "timeout-queue": "100ms" }),
      annotated("narrow", { "pod-maxconn": 1 }, pod),
      route("narrow", {}, { service: "narrow" }),
    );
    const first = lab.proxy.status("narrow.test/");
    await lab.proxy.until("the first request", () => held.length === 1);
    expect(await lab.proxy.status("narrow.test/")).toBe(503);
    expect((await lab.proxy.logged({ host: "narrow.test", status: 503 })).queue_ms).toBeLessThan(4000);
    held[0].end();
    expect([await first, held.length]).toEqual([200, 1]);
    await apply(settings());
  });

  describe("send-proxy-protocol", () => {
    const V2 = "\r\n\r\n\0\r\nQUIT\n";
    const recorder = () =>
      net.createServer((socket) =>
        socket
          .on("error", () => {})
          .once("data", (bytes) => socket.end(`HTTP/1.0 200 OK\r\n\r\n${bytes.toString("hex")}`)),
      );
    const start = async (url, how) => Buffer.from((await lab.proxy.request(url, how)).text, "hex").toString("latin1");

    test.each([
      ["proxy", `PROXY TCP4 ${CLIENT} `, false],
      ["proxy-v1", `PROXY TCP4 ${CLIENT} `, false],
      ["proxy-v2", V2, false],
      ["proxy-v2-ssl", V2, true],
      ["proxy-v2-ssl-cn", V2, true],
    ])("%s", async (value, beginning, namesTls) => {
      const pod = lab.pods.recorder ?? (await lab.start("recorder", { server: recorder() }));
      await apply(
        annotated("proxied", { "send-proxy-protocol": value }, pod),
        route("proxied", {}, { service: "proxied" }),
      );
      const received = await start("https://proxied.test/");
      expect([received.slice(0, beginning.length), received.includes("TLSv1.3")]).toEqual([beginning, namesTls]);
    });

    test("holds for a TCP service too", async () => {
      await apply(
        settings({}, { nginx: { tcpServicesConfigMap: "hawser/tcp" } }),
        configMap("tcp", { 7001: "default/proxied:80" }, { namespace: "hawser" }),
      );
      expect(await start("any/", { port: 7001 })).toContain(V2);
      await apply(annotated("proxied", { "backend-config-snippet": "tcp-request content reject" }, lab.pods.recorder));
      await expect(start("any/", { port: 7001 })).rejects.toThrow("ECONNREFUSED");
      await apply(settings());
    });
  });

  describe("TLS and HTTP/2", () => {
    const [authority, stranger] = ["ca", "stranger"].map((name) => certificate(name, { isAuthority: true }));
    const identity = certificate("any.name", { issuer: authority });
    const outcome = async (values, pod) => {
      await apply(annotated("secure", values, pod), route("secure", {}, { service: "secure" }));
      const { status, echo: seen } = await lab.proxy.request("secure.test/");
      return seen?.httpVersion ?? status;
    };

    test("server-ssl and server-proto", async () => {
      const both = await lab.start("both", {
        server: http2.createSecureServer({ ...identity, allowHTTP1: true }, echo("both")),
      });
      const old = await lab.start("old", { server: https.createServer(identity, echo("old")) });
      const clear = await lab.start("clear", { server: http2.createServer(echo("clear")) });
      expect(await outcome({ "server-ssl": "true" }, both)).toBe("2.0");
      expect(await outcome({ "server-ssl": "true", "server-proto": "h1" }, both)).toBe("1.1");
      await lab.proxy.remove(service("secure", both));
      expect(await outcome({ "server-ssl": "enabled", "server-proto": "h2" }, old)).toBe("1.1");
      await lab.proxy.remove(service("secure", old));
      expect(await outcome({ "server-proto": "h2", "check-http": "GET /" }, clear)).toBe("2.0");
      await lab.proxy.until("a check over HTTP/2", async () =>
        (await servers("secure")).some((fields) => fields[36].endsWith("L7OK")),
      );
      await lab.proxy.remove(service("secure", clear));
    });

    test("server-ca verifies the pod, and server-crt identifies the proxy", async () => {
      const server = https.createServer({ ...identity, ca: authority.cert, requestCert: true }, echo("mutual"));
      const pod = await lab.start("mutual", { server });
      await apply(
        secret("ca", { "tls.crt": authority.cert }),
        tlsSecret("stranger", stranger),
        tlsSecret("client", certificate("client", { issuer: authority })),
      );
      const values = { "server-ca": "default/ca", "server-crt": "client", check: "false" };
      expect(await outcome({ ...values, "server-ca": "stranger" }, pod)).toBe(503);
      expect(await outcome({ ...values, "server-ca": "absent" }, pod)).toBe(503);
      expect(await outcome({ ...values, "server-crt": "" }, pod)).toBeGreaterThan(500);
      expect(await outcome(values, pod)).toBe("1.1");
    });

    test("ssl-passthrough leaves TLS to the pod", async () => {
      const pod = await lab.start("own", { server: https.createServer(identity, echo("own")) });
      await apply(service("own", pod), route("through", { "ssl-passthrough": "true" }, { service: "own" }));
      const { certificate: shown, echo: seen } = await lab.proxy.request("https://through.test/");
      expect([shown.subject.CN, seen.app]).toEqual(["any.name", "own"]);
      await lab.proxy.remove(route("through"));
    });
  });

  describe("route-acl", () => {
    const split = (acl) =>
      apply(
        annotated("staging", { "route-acl": acl }, lab.pods.a),
        route("split", {}, { paths: ["/", { path: "/", service: "staging" }] }),
      );

    test.each([
      ["cookie(staging) -m found", ["/", { cookie: "a=b; staging=1" }], ["/", { cookie: "nostaging=1" }]],
      ["hdr(X-Track) -i canary beta", ["/", { "x-track": "x, Beta" }], ["/", { "x-track": "betamax" }]],
      ["req.hdr_beg(user-agent) curl", ["/", { "user-agent": "curl/8" }], ["/", { "user-agent": "a curl" }]],
      ["path_reg ^/v[2-9]/", ["/v2/x"], ["/v1/x"]],
      ["path_dir beta", ["/a/beta/x"], ["/a/betamax"]],
      ["hdr_dom(referer) a.test", ["/", { referer: "https://www.a.test/x" }], ["/", { referer: "https://ba.test/" }]],
      ["urlp(v) -m int ge 2", ["/?v=1&v=3"], ["/?v=1"]],
      ["req.hdr_ip(x-peer) 10.0.0.0/8", ["/", { "x-peer": "10.1.2.3" }], ["/", { "x-peer": "11.1.2.3" }]],
      ["req.cook(id),crc32,mod(2) eq 1", ["/", { cookie: "id=a" }], ["/", { cookie: "id=d" }]],
      ["path_end .a } !{ hdr(x-a) -m found", ["/x.a"], ["/x.a", { "x-a": "1" }]],
    ])("%s", async (acl, ...requests) => {
      await split(acl);
      expect(
        await repeat(2, (at) => appOf(lab.proxy, `split.test${requests[at][0]}`, { headers: requests[at][1] })),
      ).toEqual(["a", "web"]);
    });

    test("rand shares the requests, and a new share takes no reload", async () => {
      await split("rand(100) lt 50");
      expect(await appsOf(lab.proxy, "split.test/", {}, 40)).toEqual(["a", "web"]);
      await expectNoReload(lab.proxy, () => split("rand(100) lt 0"));
      expect(await appsOf(lab.proxy, "split.test/", {}, 20)).toEqual(["web"]);
      await split("rand(100) lt 100");
      expect(await appsOf(lab.proxy, "split.test/", {}, 20)).toEqual(["a"]);
    });

    test("one that cannot be read takes no request", async () => {
      await apply(
        annotated("staging", { "route-acl": "env(HOME) -m found" }, lab.pods.a),
        route("split", {}, { paths: [{ path: "/", service: "staging" }, "/"] }),
      );
      expect(await appOf(lab.proxy, "split.test/")).toBe("web");
    });

    test("a second Ingress with a snippet of its own is no way round the first one's", async () => {
      const snippet = (...lines) => ({
        "backend-config-snippet": lines.map((one) => `http-request ${one}`).join("\n"),
      });
      await apply(
        annotated("staging", { "route-acl": "cook(staging) -m found" }, lab.pods.a),
        route("live", snippet("set-path /v1%[path]", "deny if { path_beg /v1/admin }", "allow"), { host: "both.test" }),
        route("next", snippet("deny if { path /own }", "allow"), { host: "both.test", service: "staging" }),
      );
      const how = { headers: { cookie: "staging=1" } };
      expect(await repeat(3, (at) => appOf(lab.proxy, `both.test/${["admin", "own", "x"][at]}`, how))).toEqual([
        403,
        403,
        "a",
      ]);
      expect((await lab.seen("both.test/x", how)).url).toBe("/x");
    });

    test("a second Ingress shares the path, and is no way round the first one's password", async () => {
      await apply(
        annotated("staging", { "route-acl": "cook(staging) -m found" }, lab.pods.a),
        route("live", { "auth-type": "basic-auth", "auth-secret": "users" }, { host: "both.test" }),
        route("next", {}, { host: "both.test", service: "staging", paths: ["/", "/new"] }),
      );
      const { headers } = basic("bob", "secret");
      const asked = [
        ["/", { cookie: "staging=1" }],
        ["/new", { cookie: "staging=1" }],
        ["/", { cookie: "staging=1", ...headers }],
        ["/new", headers],
      ];
      expect(
        await Promise.all(asked.map(([path, all]) => appOf(lab.proxy, `both.test${path}`, { headers: all }))),
      ).toEqual([401, 401, "a", "web"]);
    });
  });
});
