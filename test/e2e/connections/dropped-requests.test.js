import { once } from "node:events";
import http2 from "node:http2";
import { createServer } from "node:net";
import { afterAll, describe, expect, test } from "vitest";
import {
  controllerMap,
  forThisTest,
  HAPROXIES,
  ingress,
  nginxIngress,
  service,
  startApp,
  startProxy,
  useProxy,
} from "../../lab/suite.js";
import { keptAlive, openHttp2, overHttp2 } from "./support.js";

/** The paths of the requests that came on a connection that had served another. */
const reused = [];
const used = new WeakSet();
const arrivals = [];
function note(connection, path) {
  arrivals.push(path);
  if (used.has(connection)) reused.push(path);
  used.add(connection);
}

const pod = await startApp("pod", {
  async handler(request, response) {
    note(request.socket, request.url);
    if (request.url === "/early") return request.socket.destroy();
    await once(request.resume(), "end");
    if (request.url === "/close") request.socket.end();
    else if (request.url === "/junk") request.socket.end("junk\r\n\r\n");
    else if (request.url === "/reset") request.socket.resetAndDestroy();
    else if (request.url !== "/hang") response.end();
  },
});
const h2Pod = await startApp("h2", {
  server: http2.createServer().on("stream", (stream, { ":path": path }) => {
    note(stream.session, path);
    stream.on("error", () => {});
    if (path === "/close") stream.session.destroy();
    else if (path === "/refuse") stream.close(http2.constants.NGHTTP2_REFUSED_STREAM);
    else stream.resume().respond({}, { endStream: true });
  }),
});
afterAll(() => [pod, h2Pod].map((app) => app.stop()));

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const lab = useProxy({
    haproxy,
    objects: [
      controllerMap({
        errorPages: { 502: "<h1>Sorry</h1>" },
        tune: { threads: 1 },
        classes: { hawser: "standard", "hawser-nginx": "ingress-nginx", contour: "contour" },
      }),
      ...service("pod", pod),
      ...service("h2", h2Pod),
      ingress("standard", { service: "pod" }),
      nginxIngress("nginx", { service: "pod" }),
      ingress("contour", { service: "pod", className: "contour" }),
      ingress("brief", { service: "pod", nginx: { "proxy-read-timeout": "300ms" } }),
      ingress("second", { service: "pod", nginx: { "proxy-read-timeout": "1050ms" } }),
      ingress("once", { service: "pod", nginx: { "proxy-next-upstream": "off" } }),
      ingress("connects", { service: "pod", nginx: { "proxy-next-upstream": "error" } }),
      nginxIngress("any", { service: "pod", nginx: { "proxy-next-upstream": "error non_idempotent" } }),
      ingress("grpc", { service: "h2", nginx: { "backend-protocol": "GRPC" } }),
    ],
  });

  test("a POST whose answer is no HTTP gets 502", async () => {
    expect(await lab.proxy.status("brief.test/junk", { body: "x" })).toBe(502);
  });

  /** A POST reuses only a connection of the same second, so this tries until it has met one. */
  function onReusedConnection(ask, path, options = {}) {
    return lab.proxy.until("a reused connection", async () => {
      const opener = options.method === "GET" ? {} : { body: "x" };
      expect((await ask("/", opener)).status).toBe(200);
      reused.length = 0;
      const answer = await ask(path, options);
      return reused.includes(path) && answer;
    });
  }
  function http1(host) {
    const ask = keptAlive(lab.proxy);
    return (path, options) => ask(`${host}.test${path}`, options);
  }
  async function h2(host) {
    const session = await openHttp2(lab.proxy);
    return (path, options) => overHttp2(session, `${host}.test`, path, options).catch((error) => error);
  }
  const SORRY = { status: 502, text: "<h1>Sorry</h1>" };

  test.each(["standard", "nginx", "contour"])("a POST that a pod takes and drops gets 502 under %s", async (host) => {
    for (const ask of [http1(host), await h2(host)]) {
      for (const path of ["/close", "/reset"]) {
        for (const body of ["x", "x".repeat(100_000)]) {
          expect(await onReusedConnection(ask, path, { body })).toMatchObject(SORRY);
        }
      }
    }
    expect(await onReusedConnection(http1(host), "/close", { body: ["x", "y"] })).toMatchObject(SORRY);
    await lab.proxy.logged({ host: `${host}.test`, method: "POST", status: 502 });
  });

  const LARGE = "x".repeat(100_000);

  test.each(["standard", "nginx", "contour", "any"])(
    "so does a request too large to resend, under %s",
    async (host) => {
      for (const method of ["PUT", "DELETE", "GET", "POST"]) {
        const options = { method, body: LARGE, headers: { "content-length": LARGE.length } };
        for (const path of ["/close", "/reset"]) {
          expect(await onReusedConnection(http1(host), path, options), method).toMatchObject(SORRY);
        }
      }
      const [ask, headers] = [await h2(host), { ":method": "PUT" }];
      const withLength = { body: LARGE, headers: { ...headers, "content-length": LARGE.length } };
      expect(await onReusedConnection(ask, "/close", withLength)).toMatchObject(SORRY);
      // Without a length it may be spooled, and then reuses a connection only by chance.
      expect(await ask("/close", { body: LARGE, headers })).toMatchObject(SORRY);
    },
  );

  test.each(["once", "connects", "contour"])(
    "so do a GET and a small PUT on the route %s, which resends none",
    async (host) => {
      expect(await onReusedConnection(http1(host), "/close", { method: "GET" })).toMatchObject(SORRY);
      expect(await onReusedConnection(http1(host), "/close", { method: "PUT", body: "x" })).toMatchObject(SORRY);
    },
  );

  test.each([
    ["standard", 4],
    ["nginx", 3],
  ])("a small PUT gets 502 under %s after %i attempts", async (host, attempts) => {
    const ask = http1(host);
    await ask("/");
    await Promise.all([1, 2, 3, 4, 5].map(() => lab.proxy.status(`${host}.test`, { method: "PUT", body: "x" })));
    arrivals.length = 0;
    expect(await ask("/close", { method: "PUT", body: "x" })).toMatchObject(SORRY);
    expect(arrivals).toEqual(Array(attempts).fill("/close"));
  });

  test("a POST that the pod drops while its body is still coming gets 502", async () => {
    const session = await openHttp2(lab.proxy);
    const ask = async (path) => {
      const stream = session.request({ ":authority": "standard.test", ":path": path, ":method": "POST" });
      stream
        .on("error", () => {})
        .resume()
        [path === "/early" ? "write" : "end"]("x");
      return { status: (await once(stream, "response"))[0][":status"] };
    };
    expect((await onReusedConnection(ask, "/early")).status).toBe(502);
  });

  test("pods that reset each new connection cost no client its answer", async () => {
    const resetting = (name) => startApp(name, { server: createServer((socket) => socket.resetAndDestroy()) });
    const pods = await Promise.all(["one", "two"].map((name) => forThisTest(resetting(name))));
    await lab.proxy.apply(service("resets", pods), ingress("resets", { service: "resets" }));
    for (let turn = 0; turn < 50; turn += 1) {
      const answers = await Promise.all([{}, {}, {}, { body: "x" }].map((options) => http1("resets")("/", options)));
      for (const { status } of answers) expect([502, 503]).toContain(status);
    }
  });

  test("a backend that came without a reload answers POSTs, and gives 502 too", async () => {
    await lab.proxy.apply(ingress("later", { service: "pod" }));
    expect((await onReusedConnection(http1("later"), "/fine", { body: "x" })).status).toBe(200);
    expect(await onReusedConnection(http1("later"), "/close", { body: "x" })).toMatchObject(SORRY);
  });

  test("so does an HTTP/2 pod, unless that pod says it has not begun", async () => {
    const ask = await h2("grpc");
    expect(await onReusedConnection(ask, "/close", { body: "x" })).toMatchObject(SORRY);
    expect((await onReusedConnection(ask, "/refuse", { body: "x" })).message).toContain("REFUSED_STREAM");
  });

  test("a pod that is only slow gets 504", async () => {
    expect((await onReusedConnection(http1("brief"), "/hang", { body: "x" })).status).toBe(504);
    expect((await lab.proxy.logged({ host: "brief.test", status: 504 })).termination).toMatch(/^sH/);
    expect((await onReusedConnection(http1("brief"), "/hang", { body: ["x", "y"] })).status).toBe(504);
  });

  test("a client that leaves is no fault of the pod's", async () => {
    const session = await openHttp2(lab.proxy);
    await overHttp2(session, "brief.test", "/");
    const arrived = once(pod.server, "request");
    const stream = session.request({ ":authority": "brief.test", ":path": "/hang", ":method": "PATCH" }).end("x");
    await arrived;
    stream.close(http2.constants.NGHTTP2_CANCEL);
    expect((await lab.proxy.logged({ method: "PATCH" })).status).not.toBe(502);
  });

  test("a large POST gets 502 where every method may be resent", async () => {
    const lenient = await forThisTest(
      startProxy({
        haproxy,
        objects: [
          controllerMap({ retryNonIdempotent: true }),
          ...service("pod", pod),
          ingress("a", { service: "pod" }),
        ],
      }),
    );
    const ask = keptAlive(lenient);
    const answer = await onReusedConnection((path, options) => ask(`a.test${path}`, options), "/close", {
      body: LARGE,
    });
    expect(answer.status).toBe(502);
  });

  test("a POST takes no connection that has idled for long enough that its pod may be closing it", async () => {
    const ask = http1("standard");
    await onReusedConnection(ask, "/first", { body: "x" });
    // HAProxy gives up on this one after more than a second, while the first connection idles.
    expect(await lab.proxy.status("second.test/hang", { body: "x" })).toBe(504);
    expect((await ask("/late", { body: "x" })).status).toBe(200);
    expect(reused).not.toContain("/late");
  });
});
