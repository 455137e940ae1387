import { once } from "node:events";
import http from "node:http";
import http2 from "node:http2";
import { connect as connectPlain, createServer } from "node:net";
import { text } from "node:stream/consumers";
import { connect } from "node:tls";
import { gunzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test } from "vitest";
import {
  certificate,
  configMap,
  controllerMap,
  forThisTest,
  HAPROXIES,
  nginxIngress,
  service,
  startProxy,
  tlsSecret,
} from "../../lab/suite.js";
import { dead, repeat, useBackends } from "../backends/support.js";

const TICKET_KEY = Buffer.alloc(80, "ticket key").toString("base64");
const SETTINGS = { reload: { minInterval: 1 }, nginx: { tcpServicesConfigMap: "default/tcp" } };
const site = [
  tlsSecret("site", certificate("site.test")),
  nginxIngress("site", { tls: "site", nginx: { "ssl-redirect": "false" } }),
];

/** Answers with the number of the connection, as the pod counts them. */
function numbering(server) {
  const numbers = new Map();
  return server.on("request", (request, response) => {
    const connection = request.stream?.session ?? request.socket;
    if (!numbers.has(connection)) numbers.set(connection, numbers.size);
    request.resume().on("end", () => response.end(String(numbers.get(connection))));
  });
}

/** One request over TLS. `session` resumes the connection. */
async function visit({ address }, options) {
  const socket = connect({ host: address, port: 443, servername: "site.test", rejectUnauthorized: false, ...options });
  let session;
  socket.on("session", (newest) => (session = newest));
  await once(socket, "secureConnect");
  const seen = {
    isResumed: socket.isSessionReused(),
    hasTicket: Boolean(socket.getTLSTicket()),
    curve: socket.getEphemeralKeyInfo().name,
  };
  socket.write("GET / HTTP/1.1\r\nhost: site.test\r\nconnection: close\r\n\r\n");
  await text(socket);
  return { ...seen, session };
}

async function resumes(proxy, maxVersion, other = proxy) {
  const { session } = await visit(proxy, { maxVersion });
  return (await visit(other, { maxVersion, session })).isResumed;
}

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const lab = useBackends({
    haproxy,
    objects: async ({ start }) => [
      controllerMap(SETTINGS),
      ...site,
      service("counter", await start("counter", { server: numbering(http.createServer()) })),
      service("streams", await start("streams", { server: numbering(http2.createServer()) })),
      service(
        "greeter",
        await start("greeter", {
          server: createServer((socket) =>
            socket
              .on("error", () => {})
              .resume()
              .write("hello"),
          ),
        }),
      ),
      service("flaky", [lab.pods.greeter, dead(lab.pods.greeter)]),
      nginxIngress("counter", { service: "counter" }),
      nginxIngress("streams", { service: "streams", nginx: { "backend-protocol": "GRPC" } }),
      nginxIngress("loud", { nginx: { "enable-access-log": "true" } }),
      configMap("tcp", { 2222: "default/greeter:80", 2223: "default/flaky:80" }),
    ],
  });
  const configure = (keys) => lab.proxy.apply(controllerMap(SETTINGS, keys));

  /** Requests on one client connection, for as long as the proxy keeps that. */
  function client() {
    const agent = new http.Agent({ keepAlive: true, maxSockets: 1 });
    onTestFinished(() => agent.destroy());
    return async (url, count) => {
      const answers = [];
      while (answers.length < count) answers.push(await lab.proxy.request(url, { agent }));
      return answers;
    };
  }
  /** HAProxy logs no connection on which the client said nothing. */
  function greet(port = 2222) {
    const socket = connectPlain(port, lab.proxy.address);
    socket.write("hi");
    return socket;
  }
  const greetings = async () => new Set(await repeat(2, () => text(greet(2223).end()).catch(() => "")));
  const bodies = (answers) => answers.map((answer) => answer.text);
  const endings = (answers) => answers.map(({ headers }) => headers.connection === "close");

  /** Whether each URL was logged. Lines come in order, so a last request shows that the others would be there. */
  async function logged(...urls) {
    const before = lab.proxy.accessLog().length;
    const mark = `/mark-${before}`;
    for (const url of [...urls, `loud.test${mark}`]) await lab.proxy.request(url);
    await lab.proxy.logged({ path: mark });
    const lines = lab.proxy.accessLog().slice(before);
    return urls.map((url) => lines.some(({ host, path }) => host + path === url.split("?")[0]));
  }

  describe("without any key", () => {
    test("sessions resume from the cache, and no ticket is issued", async () => {
      expect((await visit(lab.proxy, { maxVersion: "TLSv1.2" })).hasTicket).toBe(false);
      expect([await resumes(lab.proxy, "TLSv1.2"), await resumes(lab.proxy, "TLSv1.3")]).toEqual([true, true]);
    });

    test("connections are kept on both sides, and all is logged", async () => {
      const answers = await client()("counter.test", 5);
      expect(new Set(bodies(answers)).size).toBe(1);
      expect(endings(answers)).not.toContain(true);
      expect(await logged("site.test/health", "unknown.test/")).toEqual([true, true]);
    });

    test("a TCP connection that fails is tried on another pod", async () => {
      expect(await greetings()).toEqual(new Set(["hello"]));
    });
  });

  describe("with limits", () => {
    const keys = {
      "keep-alive-requests": "3",
      "http2-max-concurrent-streams": "7",
      "upstream-keepalive-requests": "2",
      "ssl-session-tickets": "true",
      "ssl-session-ticket-key": TICKET_KEY,
      "ssl-session-cache": "false",
      "ssl-ecdh-curve": "secp384r1",
      "enable-brotli": "true",
      "brotli-types": "application/json",
      "skip-access-log-urls": "/health, ~^/probe/",
      "enable-access-log-for-default-backend": "false",
      "enable-auth-access-log": "true",
      "proxy-stream-timeout": "200ms",
      "proxy-stream-next-upstream": "false",
      "proxy-add-original-uri-header": "true",
      "forwarded-host-header": "X-Public-Host",
    };

    test("a client's connection ends after keep-alive-requests", async () => {
      await configure(keys);
      expect(endings(await client()("site.test", 6))).toEqual([false, false, true, false, false, true]);
    });

    test("and so does one that speaks HTTP/2", async () => {
      const session = http2.connect(`http://${lab.proxy.address}`).on("error", () => {});
      onTestFinished(() => session.destroy());
      const [[{ maxConcurrentStreams }], ended] = [await once(session, "remoteSettings"), once(session, "goaway")];
      expect(maxConcurrentStreams).toBe(7);
      for (let sent = 0; sent < 3; sent += 1) await text(session.request({ ":authority": "site.test" }));
      expect((await ended)[0]).toBe(http2.constants.NGHTTP2_NO_ERROR);
    });

    test.each(["counter", "streams"])(
      "a connection to the pod %s carries upstream-keepalive-requests",
      async (name) => {
        const numbers = bodies(await client()(`${name}.test`, 9));
        expect(Math.max(...numbers.map((number) => numbers.filter((other) => other === number).length))).toBe(2);
      },
    );

    test("a ticket holds on another replica with the same key", async () => {
      const other = await forThisTest(startProxy({ haproxy, objects: [controllerMap({}, keys), ...site] }));
      expect([await resumes(lab.proxy, "TLSv1.2", other), await resumes(lab.proxy, "TLSv1.3", other)]).toEqual([
        true,
        true,
      ]);
    });

    test("the key exchange uses ssl-ecdh-curve", async () => {
      expect((await visit(lab.proxy, { maxVersion: "TLSv1.3" })).curve).toBe("secp384r1");
    });

    test("enable-brotli gives gzip", async () => {
      const { headers, bytes } = await lab.proxy.request("site.test", { headers: { "accept-encoding": "br, gzip" } });
      expect(headers["content-encoding"]).toBe("gzip");
      expect(JSON.parse(gunzipSync(bytes)).app).toBe("web");
    });

    test("skipped URLs and unknown hosts stay out of the log", async () => {
      const urls = [
        "site.test/health",
        "site.test/probe/a",
        "unknown.test/",
        "site.test/healthy",
        "site.test/a/probe/",
      ];
      expect(await logged(...urls)).toEqual([false, false, false, true, true]);
      expect(await logged("site.test/health?verbose")).toEqual([true]);
    });

    test("the log has the outcome of authentication", async () => {
      await lab.proxy.apply(nginxIngress("guarded", { nginx: { "auth-url": "http://web.default.svc/" } }));
      await lab.proxy.request("guarded.test", { headers: { "x-status": "401" } });
      expect((await lab.proxy.logged({ host: "guarded.test" })).auth).toBe("unauthorized");
    });

    test("an idle TCP connection ends after proxy-stream-timeout, and is logged", async () => {
      expect(await text(greet())).toBe("hello");
      await lab.proxy.logged({ frontend: "tcp-2222" });
    });

    test("a TCP connection that fails is not tried on another pod", async () => {
      expect(await greetings()).toEqual(new Set(["hello", ""]));
    });

    test("the pod learns what the client sent", async () => {
      await lab.proxy.apply(nginxIngress("moved", { nginx: { "rewrite-target": "/inner" } }));
      const headers = { "x-original-uri": "/forged", "x-public-host": "public.test" };
      const { echo } = await lab.proxy.request("moved.test/a%20b?c", { headers });
      expect(echo.headers).toMatchObject({ "x-original-uri": "/a%20b?c", "x-original-forwarded-host": "public.test" });
    });
  });

  describe("with short times", () => {
    test("a pod's connection is given up, and a session expires", async () => {
      await configure({
        "upstream-keepalive-time": "300ms",
        "ssl-session-timeout": "1s",
        "disable-stream-access-log": "true",
      });
      let session;
      const isResumed = async () => (await visit(lab.proxy, { maxVersion: "TLSv1.2", session })).isResumed;
      // On a busy machine a session can expire before its first use.
      await lab.proxy.until("a session that resumes", async () => {
        ({ session } = await visit(lab.proxy, { maxVersion: "TLSv1.2" }));
        return isResumed();
      });
      for (const host of ["counter.test", "streams.test"]) {
        const ask = client();
        const numbers = bodies(await ask(host, 5));
        expect(new Set(numbers).size).toBeLessThan(5);
        await lab.proxy.until("another connection", async () => !numbers.includes(bodies(await ask(host, 1))[0]));
      }
      await lab.proxy.until("the session to expire", async () => !(await isResumed()));
    });

    test("TCP connections stay out of the log, and requests do not", async () => {
      const connections = () => lab.proxy.accessLog().filter(({ frontend }) => frontend === "tcp-2222").length;
      const before = connections();
      await text(greet().end());
      expect(await logged("site.test/")).toEqual([true]);
      expect(connections()).toBe(before);
    });
  });

  describe("with all turned off", () => {
    test("each connection carries one request to its pod", async () => {
      await configure({
        "upstream-keepalive-connections": "0",
        "ssl-session-cache": "false",
        "disable-http-access-log": "true",
      });
      for (const host of ["counter.test", "streams.test"])
        expect(new Set(bodies(await client()(host, 4))).size).toBe(4);
    });

    test("no session resumes", async () => {
      expect([await resumes(lab.proxy, "TLSv1.2"), await resumes(lab.proxy, "TLSv1.3")]).toEqual([false, false]);
    });

    test("only an Ingress that asks is logged", async () => {
      expect(await logged("site.test/", "unknown.test/", "loud.test/")).toEqual([false, false, true]);
    });

    test("keep-alive 0 says so in each response", async () => {
      await configure({ "keep-alive": "0", "custom-http-errors": "404", "disable-proxy-intercept-errors": "true" });
      expect(endings(await client()("site.test", 2))).toEqual([true, true]);
    });

    test("a pod's errors pass, unless its Ingress lists them", async () => {
      const pages = { "default-backend": "counter" };
      await lab.proxy.apply(
        nginxIngress("spared", { nginx: pages }),
        nginxIngress("paged", { nginx: { ...pages, "custom-http-errors": "404" } }),
      );
      const appOn = async (host) => (await lab.proxy.request(host, { headers: { "x-status": "404" } })).echo?.app;
      expect([await appOn("spared.test"), await appOn("paged.test")]).toEqual(["web", undefined]);
    });
  });
});
