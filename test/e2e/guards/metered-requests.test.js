import { once } from "node:events";
import { createServer } from "node:http2";
import { afterAll, describe, expect, test } from "vitest";
import { controllerMap, HAPROXIES, nginxIngress, service, startApp, until, useProxy } from "../../lab/suite.js";
import { withHttp2 } from "./support.js";

/** Echoes each message at once, and ends with a trailer, as a gRPC stream does. */
const streaming = createServer().on("stream", (stream) => {
  stream.respond({ ":status": 200, "content-type": "application/grpc" }, { waitForTrailers: true });
  stream.on("wantTrailers", () => stream.sendTrailers({ "grpc-status": "0" }));
  stream.on("error", () => {}).pipe(stream);
});
let connections = 0;
streaming.on("connection", (socket) => {
  connections += 1;
  socket.on("error", () => {});
});

const grpc = await startApp("grpc", { server: streaming });
const pods = await Promise.all(["one", "two", "three"].map((name) => startApp(name)));
afterAll(() => [grpc, ...pods].map((app) => app.stop()));

describe.each(HAPROXIES)("requests of unknown length on $name", ({ haproxy }) => {
  const lab = useProxy({
    haproxy,
    objects: [
      controllerMap({}, { "use-gzip": "true" }),
      ...service("grpc", grpc),
      ...service("pods", pods),
      nginxIngress("grpc", { service: "grpc", nginx: { "backend-protocol": "GRPC", "proxy-body-size": "1k" } }),
      nginxIngress("throttled", {
        service: "grpc",
        nginx: { "backend-protocol": "GRPC", "proxy-body-size": "0", "limit-rate": "100" },
      }),
      nginxIngress("direct", { service: "grpc", nginx: { "backend-protocol": "GRPC", "proxy-body-size": "0" } }),
      nginxIngress("patient", { service: "grpc", nginx: { "backend-protocol": "GRPC", "proxy-read-timeout": "30" } }),
      nginxIngress("tuned", {
        service: "grpc",
        nginx: { "backend-protocol": "GRPC", "server-snippet": "client_body_timeout 30s;" },
      }),
      nginxIngress("hashed", { service: "pods", nginx: { "upstream-hash-by": "$request_uri" } }),
      nginxIngress("sticky", { service: "pods", nginx: { affinity: "cookie", "affinity-mode": "persistent" } }),
      nginxIngress("renamed", { nginx: { "upstream-vhost": "inner.test:81", "rewrite-target": "/new" } }),
    ],
  });
  const chunked = { body: ["a", "b"] };

  function call(session, host = "grpc.test") {
    const headers = {
      ":method": "POST",
      ":authority": host,
      "content-type": "application/grpc",
      te: "trailers",
      "accept-encoding": "gzip",
    };
    return session.request(headers).on("error", () => {});
  }

  async function converse(stream) {
    let heard = "";
    stream.on("data", (data) => (heard += data));
    for (const message of ["one", "two", "three"]) {
      stream.write(message);
      await until(`the echo of ${message}`, () => heard.endsWith(message));
    }
  }

  test("a stream runs both ways and ends with its trailers, and calls share their connection to the pod", async () => {
    const before = connections;
    await withHttp2(lab.proxy, async (session) => {
      for (let calls = 0; calls < 10; calls += 1) {
        const stream = call(session);
        await converse(stream);
        const [trailers] = await once(stream.end(), "trailers");
        expect(trailers["grpc-status"]).toBe("0");
      }
    });
    expect(connections - before).toBeLessThan(5);
  });

  test.each(["throttled", "direct"])("a %s stream runs both ways too, with use-gzip on", async (name) => {
    await expect(withHttp2(lab.proxy, (session) => converse(call(session, `${name}.test`)))).resolves.toBeUndefined();
  });

  test("a stream that passes the limit after its answer began is cut off", async () => {
    await withHttp2(lab.proxy, async (session) => {
      const stream = call(session);
      await converse(stream);
      let more = false;
      stream.on("data", () => (more = true)).on("trailers", () => (more = true));
      stream.end(Buffer.alloc(2000));
      await new Promise((resolve) => stream.on("close", resolve));
      expect(more).toBe(false);
    });
    await lab.proxy.logged({ host: "grpc.test", denied_by: "body_size" });
  });

  test("hashing and affinity choose the same pod as for any other request", async () => {
    const appOf = async (url, options) => (await lab.proxy.request(url, options)).echo.app;
    for (const path of ["a", "b%20c", "d?e=f", "g".repeat(7000), "h".repeat(8050)]) {
      const app = await appOf(`hashed.test/${path}`);
      expect([await appOf(`hashed.test/${path}`, chunked), await appOf(`hashed.test/${path}`, chunked)]).toEqual([
        app,
        app,
      ]);
    }
    const first = await lab.proxy.request("sticky.test", chunked);
    const headers = { cookie: first.headers["set-cookie"][0].split(";")[0] };
    for (const options of [chunked, {}, chunked]) {
      expect(await appOf("sticky.test", { headers, ...options })).toBe(first.echo.app);
    }
  });

  test("the pod gets the same request", async () => {
    const headers = { "x-request-id": "1", cookie: "a=1; b=2" };
    const { echo: direct } = await lab.proxy.request("renamed.test/old?x", { headers, body: "ab" });
    const { echo: metered } = await lab.proxy.request("renamed.test/old?x", { headers, ...chunked });
    expect(metered).toEqual(direct);
  });

  test("the route's timeouts keep an idle stream beyond the client timeout", async () => {
    await lab.proxy.apply(controllerMap({ timeouts: { client: "700ms" } }));
    await withHttp2(lab.proxy, async (session) => {
      const kept = [call(session, "patient.test"), call(session, "tuned.test")];
      for (const stream of kept) await converse(stream);
      const usual = call(session, "direct.test");
      await converse(usual);
      await new Promise((resolve) => usual.on("close", resolve).on("end", resolve));
      for (const stream of kept) await expect(converse(stream)).resolves.toBeUndefined();
    });
  });
});
