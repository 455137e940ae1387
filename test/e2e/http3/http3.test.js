// One proxy of each version serves all of these. The tests that change its settings come last.
import { execFile } from "node:child_process";
import { createServer } from "node:https";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { gateway, listener, route } from "../../lab/routes.js";
import {
  CLIENT,
  certificate,
  contour,
  echo,
  expectNoReload,
  forThisTest,
  HAPROXIES,
  ingress,
  nginxIngress,
  secret,
  service,
  startApp,
  tlsSecret,
} from "../../lab/suite.js";
import { startWaf } from "../../lab/waf.js";
import { basic } from "../guards/support.js";
import { endOldWorkers, holding, holdUdpPort, OFFER, settings, useHttp3 } from "./support.js";

const [site, renewed, added] = ["site", "renewed", "added"].map((name) => certificate(name, { names: ["*.test"] }));
const authority = certificate("staff", { isAuthority: true });
const [ann, stranger] = [certificate("ann", { issuer: authority }), certificate("stranger")];
const HASH_OF_OPEN = "$5$hawser$7NSLivEf4OJ9HEyv3R4UvfSE4/OpKEzchZUAL0lEJ29";

const guarded = (name, nginx, options) => nginxIngress(name, { nginx, ...options });
const TLS_1_2 = { annotations: contour({ "tls-maximum-protocol-version": "1.2" }), tls: "site" };
const OBJECTS = [
  settings(),
  tlsSecret("site", site),
  secret("staff", { "ca.crt": authority.cert }),
  secret("users", { auth: `ann:${HASH_OF_OPEN}` }),
  nginxIngress("site", { tls: "site" }),
  ingress("standard"),
  ingress("held", { service: "held" }),
  guarded("own-offer", { "configuration-snippet": 'more_set_headers "Alt-Svc: clear";' }),
  guarded("allow", { "whitelist-source-range": "198.19.7.0/24" }),
  guarded("deny", { "denylist-source-range": "198.19.7.0/24" }),
  guarded("admin", { "whitelist-source-range": "10.0.0.0/8" }, { host: "site.test", paths: ["/admin"] }),
  guarded("password", { "auth-type": "basic", "auth-secret": "users" }),
  guarded("auth", { "auth-url": "http://web.default.svc/" }),
  guarded("rate", { "limit-rpm": "1", "limit-burst-multiplier": "1" }),
  guarded("crowd", { "limit-connections": "2" }, { service: "held" }),
  guarded("body", { "proxy-body-size": "48k" }),
  guarded("streamed", { "proxy-body-size": "48k", "proxy-request-buffering": "off" }),
  guarded("waf", {
    "enable-modsecurity": "true",
    "modsecurity-snippet": 'SecRuleEngine On\nSecRule ARGS "@contains forbidden" "id:1,deny,phase:2"',
  }),
  guarded("mutual", { "auth-tls-secret": "default/staff", "server-alias": "alias.test" }, { tls: "site" }),
  guarded("mutuals", { "auth-tls-secret": "default/staff" }, { host: "*.mutual.test" }),
  guarded("relayed", { "ssl-passthrough": "true" }, { service: "secure" }),
  guarded("relays", { "ssl-passthrough": "true" }, { service: "secure", host: "*.relayed.test" }),
  nginxIngress("beside", { host: "beside.relayed.test" }),
  ingress("old", TLS_1_2),
  gateway("edge", [listener("HTTPS", 8443, { secret: "site" })]),
  route("gated"),
];

const fieldsOf = (authority, path, ...more) => [
  [":method", "POST"],
  [":scheme", "https"],
  [":authority", authority],
  [":path", path],
  ...more,
];
const withSnippet = (template) => settings({ templateSnippets: { "https-bind-extra-500-own": { template } } });
const FAILED_HANDSHAKE = expect.stringMatching(/CRYPTO_ERROR/);

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const lab = useHttp3({ haproxy, objects: OBJECTS });
  const [held, pods] = [holding(), []];
  beforeAll(async () => {
    pods.push(await startApp("held", held), await startApp("secure", { server: createServer(site, echo("secure")) }));
    await lab.proxy.apply(pods.flatMap((pod) => service(pod.name, pod)));
  });
  afterAll(() => {
    for (const pod of pods) pod.stop();
  });
  const whenHeld = (count) => lab.proxy.until("the pod to have the requests", () => held.waiting.length === count);

  /** A stopping worker closes a connection just behind its last answer, which quic-go may drop unread. So one more follows. */
  async function expectToOutlast(connection, interruption) {
    const streams = Array.from({ length: 20 }, () => lab.h3("held.test", { connection, body: "x" }));
    await whenHeld(20);
    const last = lab.status("held.test", { connection });
    await whenHeld(21);
    await interruption();
    held.release(20);
    expect((await Promise.all(streams)).map(({ text }) => text)).toEqual(Array(20).fill("held"));
    held.release();
    await last;
  }

  describe("Alt-Svc", () => {
    test("leads curl from TCP to HTTP/3", async () => {
      const { address, folder } = lab.proxy;
      const flags = ["-qsk", "--noproxy", "*", "--resolve", `site.test:443:${address}`, "-o", "/dev/null"];
      const more = ["--alt-svc", join(folder, "alt-svc"), "-w", "%{http_version} %{http_code}", "https://site.test/"];
      const curl = async () => (await promisify(execFile)(process.env.LAB_CURL, [...flags, ...more])).stdout;
      expect([await curl(), await curl()]).toEqual(["2 200", "3 200"]);
    });

    test("is on the main HTTPS port alone, where it replaces a pod's and yields to an Ingress's", async () => {
      const pods = { headers: { "x-respond": JSON.stringify({ "alt-svc": 'h3=":8080"' }) } };
      expect(await lab.offer("https://site.test", pods)).toBe(OFFER);
      expect((await lab.h3("site.test", pods)).headers["alt-svc"]).toBe(OFFER);
      expect(await lab.offer("https://allow.test")).toBe(OFFER);
      expect(await lab.offer("https://own-offer.test")).toBe("clear");
      expect(await lab.offer("standard.test")).toBeUndefined();
      expect(await lab.offer("standard.test", pods)).toBe('h3=":8080"');
      const gated = await lab.proxy.request("https://gated.test", { port: 8443 });
      expect([gated.status, gated.headers["alt-svc"], await lab.status("gated.test")]).toEqual([200, undefined, 404]);
    });
  });

  describe("a request over HTTP/3", () => {
    test.each(["site.test", "standard.test"])("to %s tells the pod what one over TCP does", async (host) => {
      const headers = { "x-forwarded-for": "10.0.0.1", "x-request-id": "1", "ssl-client-verify": "SUCCESS" };
      const options = { from: "198.19.3.4", headers: { ...headers, "user-agent": "lab" } };
      const { echo: tcp } = await lab.proxy.request(`https://${host}/a?b`, options);
      const { echo: quic } = await lab.h3(`${host}/a?b`, options);
      // A client may end its stream apart from the headers.
      const [{ connection: _, ...wanted }, { "transfer-encoding": __, ...seen }] = [tcp.headers, quic.headers];
      expect([quic.url, seen]).toEqual([tcp.url, wanted]);
      expect(seen).toMatchObject({ "x-real-ip": "198.19.3.4", "x-forwarded-proto": "https" });
    });

    test("is logged and counted", async () => {
      await lab.h3("standard.test/logged", { headers: { "x-status": "207" } });
      const record = await lab.proxy.logged({ path: "/logged" });
      expect(record).toMatchObject({ client_ip: CLIENT, protocol: "HTTP/3.0", status: 207, service: "web" });
      await expect.poll(() => lab.proxy.metric('hawser_requests_total{name="standard",status="207"}')).toBe(1);
    });

    test.each([
      ["allow.test", { from: "198.19.7.1" }, 200],
      ["allow.test", { headers: { "x-forwarded-for": "198.19.7.1" } }, 403],
      ["deny.test", { from: "198.19.7.1" }, 403],
      ["deny.test", {}, 200],
      ["site.test", { from: "198.19.66.1" }, 403],
      ["site.test", { headers: { "user-agent": "BadBot" } }, 403],
      ["password.test", basic("ann", "shut"), 401],
      ["password.test", basic("ann", "open"), 200],
      ["auth.test", { headers: { "x-status": "401" } }, 401],
      ["auth.test", {}, 200],
      ["site.test/x/../admin", {}, 403],
      ["site.test//%61dmin", {}, 403],
    ])("for %s with %j gets %i", async (url, options, status) => {
      expect(await lab.status(url, options)).toBe(status);
    });

    test("shares a client's limits with TCP", async () => {
      const first = [await lab.status("rate.test"), await lab.proxy.status("https://rate.test")];
      expect([...first, await lab.status("rate.test")]).toEqual([200, 200, 503]);
      const two = [lab.h3("crowd.test", { connection: "crowd" }), lab.proxy.request("https://crowd.test")];
      await whenHeld(2);
      expect(await lab.status("crowd.test", { connection: "crowd" })).toBe(503);
      held.release();
      expect(await Promise.all(two)).toMatchObject([{ status: 200 }, { status: 200 }]);
    });

    test.each(["body.test", "streamed.test"])("to %s has a limit on its body, with a length or none", async (host) => {
      // Small enough that HAProxy drops no datagram, after which an upload can stall: see docs/http3.md.
      const [most, over] = ["x".repeat(48 * 1024), "x".repeat(48 * 1024 + 1)];
      for (const hidesLength of [false, true]) {
        expect((await lab.h3(host, { body: most, hidesLength })).echo.bodyLength).toBe(most.length);
        for (const method of ["POST", "GET"])
          expect(await lab.status(host, { method, body: over, hidesLength }), method).toBe(413);
      }
    });

    test("whose body has no length and overflows the buffer reaches the pod with its length", async () => {
      const upload = { body: "x".repeat(45_000), hidesLength: true };
      // The fault that this guards against depends on timing.
      for (let turn = 0; turn < 8; turn += 1)
        expect((await lab.h3("body.test", upload)).echo).toMatchObject({
          bodyLength: 45_000,
          headers: { "content-length": "45000" },
        });
    });

    test.each(["body.test", "streamed.test"])("to %s is answered though it expects 100 Continue", async (host) => {
      const upload = { body: "abc", headers: { expect: "100-continue" } };
      // The fault that this guards against depends on timing.
      for (let turn = 0; turn < 8; turn += 1) expect((await lab.h3(host, upload)).echo.body).toBe("abc");
    });

    test("gets an answer of many buffers whole", async () => {
      const [answer, text] = [lab.h3("held.test"), "0123456789".repeat(500_000)];
      await whenHeld(1);
      held.waiting.pop().end(text);
      expect((await answer).text === text).toBe(true);
    });

    test("has a limit on its headers", async () => {
      const sized = (length) => ({ headers: { cookie: "x".repeat(length) } });
      expect([await lab.status("site.test", sized(30_000)), await lab.status("site.test", sized(36_000))]).toEqual([
        200, 431,
      ]);
    });

    test.each([
      ["Upgrade, which would pass for a WebSocket", fieldsOf("body.test", "/", ["upgrade", "websocket"])],
      ["a Host that is not its authority", fieldsOf("site.test", "/", ["host", "allow.test"])],
      ["a length that is too short", fieldsOf("body.test", "/", ["content-length", "1"])],
      ["a fragment", fieldsOf("site.test", "/admin#")],
      ["a path without a slash", fieldsOf("site.test", "admin").with(1, [":scheme", "x"])],
      ["a URL for a path", fieldsOf("site.test", "https://allow.test/").with(1, [":scheme", "x"])],
    ])("with %s reaches no pod", async (_, fields) => {
      const before = lab.web.requests.length;
      const status = await lab.status(fields[2][1], { fields, body: "x".repeat(50_000) });
      expect(String(status)).toMatch(/^400$|error code 270|H3_MESSAGE_ERROR|0x10e/);
      expect(lab.web.requests.slice(before)).toEqual([]);
    });

    test("is inspected by the WAF", async () => {
      await forThisTest(startWaf(lab.proxy));
      const form = (body) => ({
        body,
        hidesLength: true,
        headers: { "content-type": "application/x-www-form-urlencoded" },
      });
      await expect.poll(() => lab.status("waf.test", form("a=fine"))).toBe(200);
      expect([await lab.status("waf.test", form("a=forbidden")), await lab.status("waf.test/?a=forbidden")]).toEqual([
        403, 403,
      ]);
    });
  });

  describe("a host that needs TCP", () => {
    test.each(["mutual.test", "alias.test", "a.mutual.test", "old.test"])("%s takes back any offer", async (host) => {
      const { status, headers } = await lab.proxy.request(`https://${host}`, ann);
      expect([status, headers["alt-svc"]]).toEqual([200, "clear"]);
    });

    test("with passthrough is the pod's alone, and its neighbour has HTTP/3", async () => {
      const { echo, headers } = await lab.proxy.request("https://relayed.test");
      expect([echo.app, headers["alt-svc"]]).toEqual(["secure", undefined]);
      expect(await lab.h3("beside.relayed.test")).toMatchObject({ status: 200, headers: { "alt-svc": OFFER } });
    });

    test.each(["mutual.test", "MUTUAL.test.:443", "alias.test", "a.mutual.test", "relayed.test", "a.relayed.test"])(
      "%s sends HTTP/3 back, whatever the certificate and the server name",
      async (host) => {
        const before = lab.web.requests.length;
        for (const options of [{}, ann, stranger, { sni: "site.test" }, { sni: "192.0.2.1" }])
          expect(await lab.h3(host, options)).toMatchObject({ status: 421, headers: { "alt-svc": "clear" } });
        expect(lab.web.requests.slice(before)).toEqual([]);
      },
    );

    test("is not reached over another host's connection, which goes on", async () => {
      const shared = { connection: "coalesced", sni: "site.test" };
      const answers = [];
      for (const host of ["site", "mutual", "old", "relayed", "site"])
        answers.push(await lab.h3(`${host}.test`, shared));
      expect(answers.map(({ status }) => status)).toEqual([200, 421, 421, 421, 200]);
      expect(answers.at(-1).handshakes).toBe(1);
      expect(await lab.proxy.logged({ host: "old.test", status: 421 })).toMatchObject({ denied_by: "tcp_only" });
    });

    test("refuses the handshake, as over TCP, where client-ca demands a certificate", async () => {
      const classes = { hawser: "standard", "hawser-nginx": "ingress-nginx", haproxy: "haproxytech" };
      const members = ingress("members", { className: "haproxy" });
      const trusted = tlsSecret("members", authority, { namespace: "hawser" });
      await lab.proxy.apply(settings({ classes }, { "haproxy.client-ca": "hawser/members" }), trusted, members);
      expect(await lab.offer("https://members.test", ann)).toBe("clear");
      const statuses = await Promise.all([{}, ann, { sni: "site.test" }].map((how) => lab.status("members.test", how)));
      expect(statuses).toEqual([FAILED_HANDSHAKE, 421, 421]);
      lab.proxy.store(settings());
      await lab.proxy.remove(members, trusted);
    });

    test("lends its server name to no other host", async () => {
      for (const sni of ["relayed.test", "a.relayed.test"]) expect(await lab.status("site.test", { sni })).toBe(421);
      expect(await lab.status("old.test")).toEqual(FAILED_HANDSHAKE);
    });
  });

  test("a client that returns may send no early data", async () => {
    const options = { connection: "resumed" };
    await lab.h3("site.test", options);
    expect(await lab.h3("site.test", { ...options, reconnects: true })).toMatchObject({
      status: 200,
      handshakes: 2,
      usedEarlyData: false,
    });
  });

  test("certificates are renewed and added without a reload, and are not taken for drift", async () => {
    const { proxy } = lab;
    const served = async (host) => (await lab.h3(host)).certificate.subject;
    expect((await lab.h3("site.test", { connection: "kept" })).certificate.subject).toBe("CN=site");
    await expectNoReload(proxy, async () => {
      await proxy.apply(tlsSecret("site", renewed), tlsSecret("added", added), ingress("standard", { tls: "added" }));
      expect([await served("site.test"), await served("standard.test")]).toEqual(["CN=renewed", "CN=added"]);
      expect(await lab.h3("site.test", { connection: "kept" })).toMatchObject({ status: 200, handshakes: 1 });
      await proxy.apply(ingress("standard"));
      expect(await served("standard.test")).toBe("CN=hawser default certificate");
      const checks = await proxy.metric("hawser_drift_checks_total");
      await expect.poll(() => proxy.metric("hawser_drift_checks_total")).toBeGreaterThan(checks + 1);
    });
    expect((await proxy.metric("hawser_drift_repairs_total")) ?? 0).toBe(0);
  });

  test("a flood of handshakes that are never finished gets Retry, and others still get in", async () => {
    const forged = { neverListens: true, timeoutMs: 1000, from: "198.19.9.9" };
    await lab.proxy.until("a Retry", async () => {
      for (let count = 0; count < 40; count += 1) lab.status("site.test", forged);
      return /\.quic_retry_sent\..*:[1-9]\d*$/m.test(await lab.proxy.runtimeApi("show stat https 1 -1 typed"));
    });
    expect([await lab.status("site.test"), await lab.proxy.status("https://site.test")]).toEqual([200, 200]);
  });

  test("a reload lets requests finish, and moves kept connections to the new worker", async () => {
    const { proxy } = lab;
    const secretOf = () => /cluster-secret (\w{64})/.exec(proxy.config())[1];
    const before = secretOf();
    await lab.h3("site.test", { connection: "idle" });
    await expectToOutlast("busy", async () => {
      const lenient = { http: { urls: "lenient" }, http3: { enabled: true, advertisedPort: 8443, maxAge: "30d" } };
      await proxy.apply(settings(lenient));
      const fresh = { status: 200, headers: { "alt-svc": 'h3=":8443"; ma=2592000' } };
      for (const connection of ["new", "idle"])
        await expect.poll(() => lab.h3("site.test", { connection })).toMatchObject(fresh);
    });
    expect(secretOf()).toBe(before);
  });

  test.each(["900", "0"])("quic-alt-svc-max-age %s is the offer's age", async (seconds) => {
    await lab.proxy.apply(settings({}, { "haproxy.quic-alt-svc-max-age": seconds }));
    expect(await lab.offer("https://site.test")).toBe(`h3=":443"; ma=${seconds}`);
  });

  test("client-strict-sni holds for QUIC too, and tls-alpn is for TCP alone", async () => {
    await lab.proxy.apply(settings({}, { "haproxy.client-strict-sni": "true", "haproxy.tls-alpn": "http/1.1" }));
    await expect.poll(() => lab.status("unknown.example")).toEqual(FAILED_HANDSHAKE);
    expect(await lab.status("site.test")).toBe(200);
  });

  // HAProxy 3.0 cannot pause handshakes.
  if (haproxy !== process.env.LAB_OLDEST_HAPROXY)
    test("no handshake is lost to a reload", async () => {
      let isReloading = true;
      const seen = new Set();
      const clients = Array.from({ length: 6 }, async () => {
        while (isReloading) seen.add(await lab.status("site.test"));
      });
      for (const client of ["41s", "42s", "43s"]) await lab.proxy.apply(settings({ timeouts: { client } }));
      isReloading = false;
      await Promise.all(clients);
      // A connection that a stopping worker closes is not left hanging.
      expect([...seen].filter((one) => !String(one).includes("H3_NO_ERROR"))).toEqual([200]);
    });

  test("the admin's rules for connections hold, and a refused reload leaves no pause behind", async () => {
    await lab.proxy.apply(withSnippet("tcp-request connection reject if { src 198.19.5.5 }"));
    await expect.poll(() => lab.status("site.test", { from: "198.19.5.5", timeoutMs: 300 })).toBeTypeOf("string");
    await lab.proxy.apply(withSnippet("tcp-request connection no-such-action"));
    expect(await lab.proxy.metric('hawser_reloads_total{result="refused"}')).toBe(1);
    expect(await lab.status("site.test")).toBe(200);
  });

  test.each([
    ["PROXY protocol", settings({}, { "use-proxy-protocol": "true" })],
    ["PROXY protocol", settings({}, { "haproxy.proxy-protocol": "198.19.8.0/24" })],
    ["TLS 1.3", settings({}, { "ssl-protocols": "TLSv1.2" })],
    ["PROXY protocol", withSnippet("tcp-request connection expect-proxy layer4 if FALSE")],
  ])("for a reason such as %s there is no HTTP/3, and a warning", async (cause, changed) => {
    await lab.proxy.apply(changed);
    await expect.poll(() => lab.warnings().at(-1)).toContain(cause);
    await endOldWorkers(lab.proxy);
    (await holdUdpPort(lab.proxy)).close();
    expect(lab.proxy.config()).not.toContain("alt-svc");
  });

  test("it is turned off and on, and a UDP port that is taken costs TCP nothing", async () => {
    const { proxy } = lab;
    await proxy.apply(settings({ http3: { enabled: false } }));
    expect(await lab.offer("https://site.test")).toBeUndefined();
    const holder = await holdUdpPort(proxy);
    await expectNoReload(proxy, () => proxy.apply(settings()));
    await expect.poll(() => lab.warnings().at(-1)).toContain("UDP port 443 is in use");
    const { status, headers } = await proxy.request("https://site.test");
    expect([status, headers["alt-svc"]]).toEqual([200, undefined]);
    holder.close();
    await expect.poll(() => lab.offer("https://site.test")).toBe(OFFER);
    expect(await lab.status("site.test")).toBe(200);
  });

  test("a soft stop lets requests finish, and closes idle connections", async () => {
    const { proxy } = lab;
    await proxy.process.kill("SIGTERM");
    await lab.h3("site.test", { connection: "last" });
    await expectToOutlast("stopped", async () => {
      process.kill(Number(/^(\d+)\s+master/m.exec(await proxy.master("show proc"))[1]), "SIGUSR1");
      await expect.poll(() => proxy.status("site.test").catch(({ code }) => code)).toBe("ECONNREFUSED");
    });
    (await holdUdpPort(proxy)).close();
  });
});

describe("on an HAProxy that was built without QUIC", () => {
  const lab = useHttp3({ haproxy: process.env.LAB_HAPROXY_WITHOUT_QUIC, objects: [settings(), ingress("site")] });

  test("the agent says so once, offers nothing, and serves TCP", async () => {
    await lab.proxy.apply(settings({ timeouts: { client: "40s" } }));
    const { status, headers } = await lab.proxy.request("https://site.test");
    expect([status, headers["alt-svc"]]).toEqual([200, undefined]);
    expect(lab.warnings()).toEqual([expect.stringContaining("built without QUIC")]);
    expect(await lab.proxy.metric('hawser_reloads_total{result="refused"}')).toBeUndefined();
  });
});
