import { createHash } from "node:crypto";
import { once } from "node:events";
import { describe, expect, test } from "vitest";
import {
  CLIENT,
  expectNoReload,
  forThisTest,
  HAPROXIES,
  ingress,
  nginxIngress,
  service,
  startApp,
  useProxy,
} from "../../lab/suite.js";
import { withHttp2 } from "./support.js";

const LIMIT = 100 * 1024;
const limited = (name, { nginx, ...options } = {}) =>
  ingress(name, { nginx: { "proxy-body-size": "100k", ...nginx }, ...options });
const chunks = (total) => [Buffer.alloc(10), Buffer.alloc(total - 10)];

describe.each(HAPROXIES)("body size on $name", ({ haproxy }) => {
  const lab = useProxy({
    haproxy,
    objects: [
      limited("small"),
      limited("hasty", { nginx: { "proxy-read-timeout": "1" } }),
      ingress("unlimited"),
      nginxIngress("drop-in"),
      nginxIngress("lifted", { nginx: { "proxy-body-size": "0" } }),
    ],
  });
  const overHttp2 = (method, path, size) =>
    withHttp2(lab.proxy, async (session) => {
      const headers = { ":authority": "small.test", ":method": method, ":path": path };
      const stream = session.request(headers, { endStream: size === 0 }).on("error", () => {});
      if (size > 0) stream.end(Buffer.alloc(size));
      const [answer] = await once(stream.resume(), "response");
      return answer[":status"];
    });
  const completed = (url) => lab.web.requests.filter((seen) => seen.url === url && "bodyLength" in seen);

  test("a declared size is judged at once, with 1m as the ingress-nginx profile's default", async () => {
    const declare = (url, size) =>
      lab.proxy.status(url, { method: "POST", headers: { "content-length": size, expect: "100-continue" } });
    expect(await lab.proxy.status("small.test", { body: Buffer.alloc(LIMIT) })).toBe(200);
    expect(await declare("small.test", LIMIT + 1)).toBe(413);
    expect(await declare("drop-in.test", 2 ** 20 + 1)).toBe(413);
    expect(await lab.proxy.status("lifted.test", { body: Buffer.alloc(2 ** 21) })).toBe(200);
  });

  test("a chunked body may reach the limit, and one byte more never arrives whole", async () => {
    const { echo, headers } = await lab.proxy.request("small.test/fits", { body: chunks(LIMIT) });
    expect(echo).toMatchObject({ bodyLength: LIMIT, headers: { host: "small.test", "x-forwarded-for": CLIENT } });
    expect(Object.keys(headers).join()).not.toContain("hawser");
    const refusal = await lab.proxy.request("small.test/chunked", { body: chunks(LIMIT + 1) });
    expect(refusal).toMatchObject({ status: 413, text: expect.stringMatching(/^413 Payload Too Large\n/) });
    const upgrade = { upgrade: "h2c, other", connection: "upgrade" };
    expect(await lab.proxy.status("small.test", { body: chunks(LIMIT), headers: upgrade })).toBe(200);
    expect(await lab.proxy.status("small.test/chunked", { body: chunks(LIMIT + 1), headers: upgrade })).toBe(413);
    await lab.proxy.logged({ path: "/chunked", status: 413, denied_by: "body_size" });
    expect(completed("/chunked")).toEqual([]);
  });

  test.each(["POST", "GET"])("an HTTP/2 %s without a length is counted too", async (method) => {
    expect(await overHttp2(method, "/", LIMIT)).toBe(200);
    expect(await overHttp2(method, "/h2", LIMIT + 1)).toBe(413);
    expect(completed("/h2")).toEqual([]);
  });

  test("a counted request is logged once, with its client, backend and pod, and no other request is counted", async () => {
    await lab.proxy.request("small.test/counted", { body: chunks(20) });
    await lab.proxy.request("small.test/declared", { body: "text" });
    await lab.proxy.request("unlimited.test/free", { body: chunks(20) });
    await overHttp2("GET", "/bodiless", 0);
    const { server, backend } = await lab.proxy.logged({ path: "/declared" });
    expect(server).not.toBe("meter");
    await lab.proxy.logged({ path: "/counted", client_ip: CLIENT, backend, metered_server: server });
    await lab.proxy.logged({ path: "/free", server });
    await lab.proxy.logged({ path: "/bodiless", server });
    expect(lab.proxy.accessLog().filter(({ path }) => path === "/counted")).toHaveLength(1);
  });

  test("a counted request keeps its route's timeout", async () => {
    expect(await lab.proxy.status("hasty.test", { body: chunks(20), headers: { "x-delay-ms": 30_000 } })).toBe(504);
  });

  test("a WebSocket is no body", async () => {
    const app = await forThisTest(startApp("socket"));
    app.server.on("upgrade", ({ headers }, socket) => {
      const key = `${headers["sec-websocket-key"]}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`;
      const accept = `sec-websocket-accept: ${createHash("sha1").update(key).digest("base64")}`;
      socket.write(`HTTP/1.1 101 OK\r\nconnection: upgrade\r\nupgrade: websocket\r\n${accept}\r\n\r\n`);
      socket.on("error", () => {}).pipe(socket);
    });
    await lab.proxy.apply(limited("socket", { service: "socket" }), service("socket", app));
    await withHttp2(lab.proxy, async (session) => {
      await expect.poll(() => session.remoteSettings.enableConnectProtocol).toBe(true);
      const target = { ":authority": "socket.test", ":scheme": "http", ":path": "/" };
      let received = 0;
      const stream = session.request({ ":method": "CONNECT", ":protocol": "websocket", ...target });
      stream.on("error", () => {}).on("data", ({ length }) => (received += length));
      await once(stream, "response");
      stream.write(Buffer.alloc(2 * LIMIT));
      await expect.poll(() => received).toBe(2 * LIMIT);
    });
  });

  test("a route gains a limit without a reload", async () => {
    await expectNoReload(lab.proxy, () => lab.proxy.apply(limited("unlimited")));
    expect(await lab.proxy.status("unlimited.test", { body: chunks(LIMIT + 1) })).toBe(413);
  });
});
