// How large headers may be, who can raise that, and what a request past the limit gets.
import { beforeAll, beforeEach, describe, expect, test } from "vitest";
import {
  controllerMap,
  expectNoReload,
  HAPROXIES,
  ingress,
  nginxIngress,
  service,
  startApp,
  useProxy,
} from "../../lab/suite.js";
import { bytePod, head, OK, sendBytes, sendFrames, valuesOf } from "./wire-lab.js";

const K = 1024;
const filler = (bytes) => "x".repeat(bytes);

describe.each(HAPROXIES)("on $name", ({ haproxy, name }) => {
  const [pod, guard] = [bytePod(), bytePod()];
  const guarded = (name, more) =>
    nginxIngress(name, { service: "pod", nginx: { "auth-url": "http://guard.default.svc/check", ...more } });
  const lab = useProxy({
    haproxy,
    objects: [
      ingress("plain", { service: "pod" }),
      nginxIngress("strip", { service: "pod", paths: ["/(.*)"], nginx: { "rewrite-target": "/$1" } }),
      nginxIngress("search", { service: "pod", nginx: { "configuration-snippet": "rewrite ^/(.*) /s?q=$1 break;" } }),
      guarded("auth", { "auth-response-headers": "X-Token" }),
      guarded("thrice", { "auth-method": "POST" }),
      guarded("twice", { "auth-url": "http://guard.default.svc/check?rd=$request_uri" }),
      guarded("sign-in", { "auth-signin": "https://login.test/" }),
    ],
  });
  beforeAll(async () => {
    const apps = await Promise.all([startApp("pod", { server: pod }), startApp("guard", { server: guard })]);
    await lab.proxy.apply(...apps.map((app) => service(app.name, app)));
    return () => apps.forEach((app) => void app.stop());
  });
  beforeEach(() => {
    for (const one of [pod, guard]) Object.assign(one, { seen: [], reply: OK });
  });

  const get = (host, target, ...lines) => sendBytes(lab.proxy, head(`GET ${target} HTTP/1.1`, `Host: ${host}`, lines));
  const withCookie = async (host, bytes) => (await get(host, "/", `Cookie: ${filler(bytes)}`)).status;
  const overHttp2 = async (host, bytes) =>
    (await sendFrames(lab.proxy, { ":authority": host, ":path": "/", cookie: filler(bytes) })).status;
  async function answeredWith(host, bytes) {
    pod.reply = head("HTTP/1.1 200 OK", "Content-Length: 0", `Set-Cookie: ${filler(bytes)}`);
    const { status } = await get(host, "/");
    pod.reply = OK;
    return status;
  }

  test("32k pass both ways under the standard profile too", async () => {
    const statuses = [withCookie, overHttp2, answeredWith];
    for (const statusOf of statuses) expect(await statusOf("plain.test", 32 * K)).toBe(200);
  });

  test.each([
    ["header_size", 431, "/", [`Cookie: ${filler(34 * K)}`]],
    ["header_count", 431, "/", Array.from({ length: 1001 }, (_, at) => `X-${at}: 1`)],
    ["url_size", 414, `/${filler(34 * K)}`, []],
  ])("a request past the limit is logged with %s, and gets %i", async (cause, status, target, lines) => {
    expect((await get("plain.test", target, ...lines)).status).toBe(status);
    await lab.proxy.logged({ status, denied_by: cause, resource: "default/plain" });
    expect(pod.seen).toEqual([]);
  });

  test("over HTTP/2 too, and far past it the stream is reset", async () => {
    expect([await overHttp2("plain.test", 34 * K), await overHttp2("plain.test", 50 * K)]).toEqual([431, 0]);
    await lab.proxy.logged({ status: 431, denied_by: "header_size", protocol: "HTTP/2.0" });
    await lab.proxy.logged({ denied_by: "too_large_or_malformed", frontend: "https" });
  });

  test("HTTP/2 headers past the whole buffer are logged without a cause", async () => {
    const headers = Object.fromEntries(Array.from({ length: 48 }, (_, at) => [`x-${at}`, filler(2 * K)]));
    expect((await sendFrames(lab.proxy, { ":authority": "plain.test", ":path": "/", ...headers })).status).toBe(0);
    await lab.proxy.logged({ status: 0, termination: "PR", denied_by: "", frontend: "https" });
  });

  test("a request that HAProxy cannot hold is refused and logged", async () => {
    const statuses = [await withCookie("plain.test", 50 * K), (await get("plain.test", `/${filler(100 * K)}`)).status];
    expect(statuses).toEqual(name.includes("3.0") ? [400, 400] : [431, 414]);
    const cause = name.includes("3.0") ? {} : { denied_by: "too_large_or_malformed" };
    for (const status of statuses) await lab.proxy.logged({ status, termination: "PR", ...cause });
  });

  test("a body does not count", async () => {
    const start = head("POST / HTTP/1.1", "Host: plain.test", `Cookie: ${filler(30 * K)}`, "Content-Length: 90000");
    expect((await sendBytes(lab.proxy, start + filler(90_000))).status).toBe(200);
  });

  test("a URL that a rewrite makes too long gets 414, and does not reach the pod as it was", async () => {
    expect((await get("strip.test", `/${"|".repeat(30 * K)}`)).status).toBe(414);
    expect((await get("search.test", `/${"+".repeat(30 * K)}`)).status).toBe(414);
    expect(pod.seen).toEqual([]);
  });

  test("auth-url takes as long a URL as any route, and the service gets all of it", async () => {
    const target = `/?${filler(32 * K)}`;
    expect((await get("auth.test", target)).status).toBe(200);
    const [asked] = guard.seen;
    expect(valuesOf(asked, "x-original-url")).toEqual([`http://auth.test${target}`]);
    expect(valuesOf(asked, "x-auth-request-redirect")).toEqual([target]);
    expect(asked.headers.filter(([header]) => header.startsWith("x-hawser"))).toEqual([]);
  });

  test("a URL of which the subrequest or the redirect cannot hold its copies gets 414", async () => {
    expect((await get("thrice.test", `/?${filler(23 * K)}`)).status).toBe(200);
    expect(valuesOf(guard.seen[0], "x-original-uri")).toEqual([`/?${filler(23 * K)}`]);
    expect((await get("twice.test", `/?${filler(18 * K)}`)).status).toBe(200);
    expect((await get("twice.test", `/?${filler(20 * K)}`)).status).toBe(414);
    expect((await get("thrice.test", `/?${filler(30 * K)}`)).status).toBe(414);
    await lab.proxy.logged({ status: 414, denied_by: "url_size", resource: "default/thrice" });
    guard.reply = head("HTTP/1.1 401 No", "Content-Length: 0");
    expect((await get("sign-in.test", `/?${filler(32 * K)}`)).status).toBe(302);
    expect((await get("sign-in.test", `/?${"=".repeat(32 * K)}`)).status).toBe(414);
  });

  test("a large answer of the service reaches the pod, also beside a large body", async () => {
    const others = Array.from({ length: 300 }, (_, at) => `X-${at}: 1`);
    guard.reply = head("HTTP/1.1 200 OK", "Content-Length: 0", `X-Token: ${filler(30 * K)}`, others);
    const start = head("POST / HTTP/1.1", "Host: auth.test", "Content-Length: 200000");
    expect((await sendBytes(lab.proxy, start + filler(200_000))).status).toBe(200);
    expect(valuesOf(pod.seen[0], "x-token")).toEqual([filler(30 * K)]);
  });

  describe("on the meter's hop", () => {
    const own = [0, 1, 2, 3].map((at) => `X-Big: ${at}${filler(7500)}`);
    const post = (host, bytes, lines) => {
      const start = head("POST / HTTP/1.1", `Host: ${host}`, "Transfer-Encoding: chunked", lines);
      return sendBytes(lab.proxy, `${start}${bytes.toString(16)}\r\n${filler(bytes)}\r\n0\r\n\r\n`);
    };
    const grant = (bytes) => {
      guard.reply = head("HTTP/1.1 200 OK", "Content-Length: 0", `X-Token: ${filler(bytes)}`);
    };
    beforeAll(() =>
      lab.proxy.apply(
        guarded("paced", { "auth-response-headers": "X-Token", "limit-rate": "999", "limit-rate-after": "1" }),
        nginxIngress("hashed", { service: "pod", nginx: { "upstream-hash-by": "$http_cookie$http_cookie" } }),
      ),
    );

    test.each([
      ["a short chunked body", () => post("auth.test", 3, own), 3],
      ["a spooled body", () => post("auth.test", 200_000, own), 200_000],
      ["no body", () => get("paced.test", "/", ...own), 0],
    ])("added headers pass beside the client's largest, with %s", async (_, send, bytes) => {
      for (const size of [8 * K, 9 * K, 12 * K, 30.5 * K, 32 * K]) {
        grant(size);
        expect([size, (await send()).status]).toEqual([size, 200]);
        const seen = pod.seen.pop();
        expect(valuesOf(seen, "x-token")).toEqual([filler(size)]);
        expect(valuesOf(seen, "x-big").map((value) => `X-Big: ${value}`)).toEqual(own);
        expect(seen.body).toHaveLength(bytes);
      }
    });

    test("headers that it cannot carry are refused, with the cause", async () => {
      grant(33.5 * K);
      expect((await get("paced.test", `/${filler(20 * K)}`)).status).toBe(431);
      await lab.proxy.logged({ status: 431, denied_by: "header_size", resource: "default/paced" });
      expect(pod.seen).toEqual([]);
    });

    test("up to the most that it carries, a request passes", async () => {
      const statuses = new Set();
      for (let size = 31_000; size < 32_800; size += 50) {
        grant(size);
        statuses.add((await get("paced.test", `/${filler(20 * K)}`)).status);
      }
      expect([...statuses]).toEqual([200, 431]);
    });

    test("a hash key may be of any length", async () => {
      expect((await post("hashed.test", 3, `Cookie: ${filler(30 * K)}`)).status).toBe(200);
    });
  });

  const asking = (name, nginx, options) => nginxIngress(name, { service: "pod", nginx, ...options });

  test("a tenant raises the limits for its own host, up to the ceiling", async () => {
    expect(await answeredWith("plain.test", 60 * K)).toBe(502);
    await lab.proxy.apply(
      asking("roomy", { "server-snippet": "large_client_header_buffers 4 256k;" }, { paths: ["/own"] }),
      asking("beside", {}, { host: "roomy.test" }),
      asking("some", { "server-snippet": "large_client_header_buffers 4 16k; proxy_buffer_size 64k;" }),
      asking("keycloak", { "proxy-buffer-size": "128k" }),
    );
    await lab.proxy.until("larger buffers", async () => (await withCookie("roomy.test", 128 * K)) === 200);
    expect([await overHttp2("roomy.test", 128 * K), await withCookie("roomy.test", 130 * K)]).toEqual([200, 431]);
    expect([await withCookie("some.test", 64 * K), await withCookie("some.test", 66 * K)]).toEqual([200, 431]);
    expect([await withCookie("plain.test", 34 * K), await overHttp2("plain.test", 100 * K)]).toEqual([431, 431]);
    expect([await answeredWith("keycloak.test", 128 * K), await answeredWith("some.test", 60 * K)]).toEqual([200, 200]);
    expect(await lab.proxy.finding("ProxyBufferSizeExceeded", "roomy")).toContain("tune.maxHeaderSize to 1m");
  });

  test("a smaller size than another's takes no reload", async () => {
    const some = asking("some", { "server-snippet": "large_client_header_buffers 4 20k;" });
    await expectNoReload(lab.proxy, () => lab.proxy.apply(some));
    expect(await withCookie("some.test", 80 * K)).toBe(200);
  });

  test("the ConfigMap raises the limit for every host, and the admin moves the ceiling", async () => {
    await lab.proxy.apply(
      controllerMap({ tune: { maxHeaderSize: "200k" } }, { "large-client-header-buffers": "4 12k" }),
    );
    await lab.proxy.until("larger buffers", async () => (await withCookie("roomy.test", 200 * K)) === 200);
    expect([await withCookie("plain.test", 48 * K), await withCookie("plain.test", 50 * K)]).toEqual([200, 431]);
  });

  test("beside a FastCGI backend, HAProxy 3.0 gets no buffer that overflows a record", async () => {
    const php = asking("php", { "backend-protocol": "FCGI" });
    await lab.proxy.apply(php);
    await lab.proxy.until("the backend", async () => (await lab.proxy.runtimeApi("show backend")).includes("_php_"));
    expect(await withCookie("roomy.test", 47 * K)).toBe(200);
    expect(await withCookie("roomy.test", 64 * K)).toBe(name.includes("3.0") ? 400 : 200);
    await lab.proxy.remove(php);
  });

  test("buffers shrink when nobody asks any more", async () => {
    await lab.proxy.remove(["roomy", "some", "keycloak"].map((name) => asking(name)));
    await lab.proxy.until("smaller buffers", async () => (await answeredWith("plain.test", 60 * K)) === 502);
    expect(await withCookie("plain.test", 48 * K)).toBe(200);
  });
});
