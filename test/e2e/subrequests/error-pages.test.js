import { Agent } from "node:http";
import { text } from "node:stream/consumers";
import { beforeAll, describe, expect, test } from "vitest";
import { CLIENT, controllerMap, expectNoReload, ingress, secret, service, useProxy } from "../../lab/suite.js";
import { digestOf, MIB } from "../bodies/support.js";
import { withHttp2 } from "../guards/support.js";
import {
  AUTH_URL,
  answering,
  authService,
  incidents,
  NGINX_CLASS,
  numbered,
  pageService,
  useService,
} from "./servers.js";

const lab = useProxy();
useService(lab, "pages", pageService);
useService(lab, "sso", authService);
useService(lab, "varied", () => ({ url, socket }, response) => {
  if (url === "/dropped") socket.destroy();
  else if (url === "/empty") response.writeHead(500, { "content-length": 0 }).end();
  else response.writeHead(500, { "content-type": "text/html" }).end("secret".repeat(url === "/long" ? MIB / 2 : 100));
});

const paged = (name, nginx, options) =>
  ingress(name, {
    ...NGINX_CLASS,
    nginx: { "custom-http-errors": "401, 403,404,503", "default-backend": "pages", ...nginx },
    ...options,
  });
const failing = (status, more) => ({ headers: { "x-status": status, ...more } });
const DENIED = { from: "198.19.9.9" };

beforeAll(() =>
  expectNoReload(lab.proxy, () =>
    lab.proxy.apply(
      paged("shop", { "denylist-source-range": DENIED.from }),
      paged("standard", {}, { className: "hawser" }),
      paged("spared", { "disable-proxy-intercept-errors": "true", "denylist-source-range": DENIED.from }),
      paged("guarded", { "auth-url": AUTH_URL }),
      paged("password", { "auth-type": "basic", "auth-secret": "users", "auth-realm": "Shop" }),
      secret("users", { auth: "ann:{PLAIN}open" }),
      paged("office", { "allowlist-source-range": "10.0.0.0/8" }),
      paged("limited", { "limit-rpm": "1", "limit-burst-multiplier": "1" }),
      paged("slow", { "custom-http-errors": "502,504", "proxy-read-timeout": "1" }),
      paged("narrow", {}, { paths: ["/only"] }),
      paged("decorated", {
        "enable-cors": "true",
        "configuration-snippet": 'more_set_headers "X-Frame-Options: DENY";',
        "denylist-source-range": DENIED.from,
      }),
      paged("varied", { "custom-http-errors": "500,502" }, { service: "varied" }),
      paged("hop", { "custom-http-errors": "502,503,504" }),
      paged("no-pods", { "default-backend": "empty" }),
      paged("no-service", { "default-backend": "absent" }),
      service("empty"),
    ),
  ),
);

describe("a backend's error", () => {
  test("is replaced by a page that is fetched with ingress-nginx's headers", async () => {
    const upstream = failing(404, { accept: "text/html, */*", "x-respond": '{"x-secret":"1"}' });
    const response = await lab.proxy.request("shop.test/a?b=c", { method: "PUT", body: "x", ...upstream });
    expect(response).toMatchObject({ status: 404, text: "page 404", headers: { "content-type": "text/x-page" } });
    expect(response.headers["x-secret"]).toBeUndefined();
    expect(lab.pages.requests.at(-1)).toMatchObject({
      method: "PUT",
      url: "/?b=c",
      headers: {
        host: "shop.test",
        "x-code": "404",
        "x-format": "text/html, */*",
        "x-original-uri": "/a?b=c",
        "x-namespace": "default",
        "x-ingress-name": "shop",
        "x-service-name": "web",
        "x-service-port": "80",
        "x-request-id": expect.any(String),
        "x-forwarded-for": CLIENT,
      },
    });
  });

  test("passes when it is not listed, or with disable-proxy-intercept-errors", async () => {
    expect((await lab.proxy.request("shop.test", failing(500))).echo.app).toBe("web");
    expect((await lab.proxy.request("spared.test", failing(404))).echo.app).toBe("web");
    expect((await lab.proxy.request("spared.test", DENIED)).text).toBe("page 403");
  });

  test("is labelled as JSON under standard if it was asked for as that and looks it", async () => {
    const typeOf = async (accept, page) =>
      (await lab.proxy.request("standard.test", failing(404, { accept, "x-page-text": page }))).headers["content-type"];
    expect(await typeOf("application/json", '{"code":404}')).toBe("application/json");
    expect([await typeOf("application/json", "<p>"), await typeOf("*/*", "{}")]).toEqual([
      "text/x-page",
      "text/x-page",
    ]);
  });

  test("takes the page's status under ingress-nginx, and keeps its own under standard", async () => {
    const options = failing(404, { "x-page-status": 200, accept: "application/json, */*" });
    expect(await lab.proxy.request("shop.test", options)).toMatchObject({ status: 200, text: "page 404" });
    expect(await lab.proxy.request("standard.test", options)).toMatchObject({ status: 404, text: "page 404" });
    expect(lab.pages.requests.at(-1).headers["x-format"]).toBe("application/json");
  });

  test("keeps its status for a write, which the page must not make look done", async () => {
    const options = { method: "POST", body: "order", ...failing(503, { "x-page-status": 200 }) };
    expect(await lab.proxy.request("shop.test", options)).toMatchObject({ status: 503, text: "page 503" });
  });

  test("gives way to a plain page when the page is empty, too large or out of reach, and that is reported", async () => {
    const plain = { status: 404, text: expect.stringContaining("<h1>Error 404</h1>") };
    for (const size of ["0", MIB + 1, 3 * MIB]) {
      expect(await lab.proxy.request("shop.test", failing(404, { "x-page-size": size })), size).toMatchObject(plain);
    }
    const challenged = failing(401, { "x-respond": '{"www-authenticate":"Bearer","x-secret":"1"}' });
    const { headers, text } = await lab.proxy.request("no-pods.test", challenged);
    expect([headers["www-authenticate"], headers["x-secret"], text]).toEqual([
      "Bearer",
      undefined,
      expect.stringContaining("<h1>Error 401</h1>"),
    ]);
    expect(await lab.proxy.finding("CustomErrorPageUnavailable", "default/no-pods")).toContain("did not answer");
    expect(await incidents(lab.proxy, "error_page", "too_large")).toBe(2);
  });

  test("stays when the default backend does not exist", async () => {
    expect((await lab.proxy.request("no-service.test", failing(404))).echo.app).toBe("web");
    expect(await lab.proxy.finding("CustomHTTPErrorsNoDefaultBackend", "no-service")).toContain("default/absent");
  });
});

describe("a page that is larger than a buffer", () => {
  const pageOf = (size) => ({ "x-page-size": size, "x-page-text": "numbered" });
  const expectPage = ({ status, text, headers }, wanted, size) => {
    expect([status, digestOf(text), headers["content-length"]]).toEqual([wanted, digestOf(numbered(size)), `${size}`]);
    expect(headers).toMatchObject({ "content-type": "text/x-page" });
    expect(headers["x-echo"]).toBeUndefined();
  };

  test.each([30_000, 70_000, 300_000, MIB])("replaces an error or a denial, at %d bytes", async (size) => {
    expectPage(await lab.proxy.request("shop.test", failing(404, pageOf(size))), 404, size);
    expectPage(await lab.proxy.request("shop.test", { ...DENIED, headers: pageOf(size) }), 403, size);
    expectPage(await lab.proxy.request("narrow.test/other", { headers: pageOf(size) }), 404, size);
  });

  test.each(["empty", "chunked", "long", "dropped"])("replaces an answer that is %s", async (kind) => {
    const response = await lab.proxy.request(`varied.test/${kind}`, { body: "x", headers: pageOf(MIB) });
    expectPage(response, kind === "dropped" ? 502 : 500, MIB);
  });

  test("goes over HTTP/2, and leaves a connection fit for the next request", async () => {
    await withHttp2(lab.proxy, async (session) => {
      const stream = session.request({ ":authority": "varied.test", ":path": "/empty", ...pageOf(MIB) });
      expect(digestOf(await text(stream))).toBe(digestOf(numbered(MIB)));
    });
    const agent = new Agent({ keepAlive: true, maxSockets: 1 });
    for (const url of ["varied.test/empty", "varied.test/long", "varied.test/chunked"]) {
      expectPage(await lab.proxy.request(url, { agent, headers: pageOf(200_000) }), 500, 200_000);
      expect(await lab.proxy.status(url, { agent, method: "HEAD", headers: pageOf(200_000) })).toBe(500);
    }
    agent.destroy();
  });

  test("carries the route's own response headers, and keeps a denial's challenge", async () => {
    const headers = { origin: "https://a.test", ...pageOf(MIB) };
    for (const options of [failing(404, headers), { ...DENIED, headers }]) {
      const response = await lab.proxy.request("decorated.test", options);
      expect(response.bytes).toHaveLength(MIB);
      expect(response.headers).toMatchObject({ "x-frame-options": "DENY", "access-control-allow-origin": "*" });
    }
    const refusal = await lab.proxy.request("password.test", { headers: { ...pageOf(MIB), "x-page-status": 200 } });
    expectPage(refusal, 401, MIB);
    expect(refusal.headers["www-authenticate"]).toContain('Basic realm="Shop"');
  });

  test("reaches each of many clients, among answers that pass", async () => {
    const clients = Array.from({ length: 24 }, (_, number) =>
      lab.proxy.request("shop.test", number % 3 ? {} : failing(404, pageOf(100_000 + number))),
    );
    for (const [number, response] of (await Promise.all(clients)).entries()) {
      if (number % 3) expect(response.echo.app).toBe("web");
      else expectPage(response, 404, 100_000 + number);
    }
  });
});

describe("the second hop", () => {
  test("keeps its connection, and shows itself to neither the client nor the pod", async () => {
    const connections = async () => {
      const rows = (await lab.proxy.runtimeApi("show stat detoured 1 -1 typed")).split("\n");
      const count = (name) =>
        Number(
          rows
            .find((row) => row.includes(`.${name}.`))
            .split(":")
            .at(-1),
        );
      return [count("conn_tot"), count("req_tot")];
    };
    const agent = new Agent({ keepAlive: true, maxSockets: 1 });
    const headers = { "x-hawser-detour": "other|0|192.0.2.1|", "x-respond": '{"x-hawser-pod":"other|192.0.2.1"}' };
    const before = await connections();
    for (let number = 0; number < 20; number += 1) {
      const response = await lab.proxy.request(`hop.test/${number}`, { agent, headers, body: "x" });
      const names = Object.keys({ ...response.headers, ...response.echo.headers });
      expect(names.filter((name) => name.includes("hawser"))).toEqual([]);
      expect(response.echo).toMatchObject({ body: "x", headers: { "x-real-ip": CLIENT } });
    }
    agent.destroy();
    const [opened, passed] = (await connections()).map((count, at) => count - before[at]);
    expect([opened <= 1, passed]).toEqual([true, 20]);
    await lab.proxy.logged({ path: "/19", metered_server: "web", pod_address: lab.web.address, client_ip: CLIENT });
  });

  test.each([
    ["large headers", { "x-large": "x".repeat(8100) }],
    ["NTLM", { authorization: "NTLM abc" }],
  ])("gives pages to a request with %s too", async (_, headers) => {
    expect((await lab.proxy.request("hop.test", { headers })).echo.headers).toMatchObject(headers);
    expect((await lab.proxy.request("hop.test", failing(502, headers))).text).toBe("page 502");
  });
});

describe("a denial gets the page, and stays a denial", () => {
  const SUCCESS = { "x-page-status": 200 };
  const CHALLENGE = { "www-authenticate": "Bearer" };

  test("by an address list", async () => {
    const response = await lab.proxy.request("shop.test/denied", { ...DENIED, headers: SUCCESS });
    expect(response).toMatchObject({ status: 403, text: "page 403" });
    await lab.proxy.logged({ path: "/denied", denied_by: "denylist", status: 403 });
  });

  test("by an allowlist, a password or a rate limit", async () => {
    expect(await lab.proxy.request("office.test")).toMatchObject({ status: 403, text: "page 403" });
    const { headers, ...response } = await lab.proxy.request("password.test", { headers: SUCCESS });
    expect(response).toMatchObject({ status: 401, text: "page 401" });
    expect(headers["www-authenticate"]).toContain('Basic realm="Shop"');
    await expect.poll(() => lab.proxy.request("limited.test")).toMatchObject({ status: 503, text: "page 503" });
  });

  test.each([
    ["the authentication service", "guarded.test", answering(401, CHALLENGE, SUCCESS)],
    ["the backend", "shop.test", failing(401, { ...SUCCESS, "x-respond": JSON.stringify(CHALLENGE) })],
  ])("by %s, with its challenge", async (_, url, options) => {
    expect(await lab.proxy.request(url, options)).toMatchObject({ status: 401, text: "page 401", headers: CHALLENGE });
  });
});

test("a timeout and a path that no rule matches get their pages", async () => {
  expect((await lab.proxy.request("slow.test", { body: "x" })).echo.body).toBe("x");
  const response = await lab.proxy.request("slow.test", { body: "", headers: { "x-delay-ms": 60_000 } });
  expect(response).toMatchObject({ status: 504, text: "page 504" });
  expect(await lab.proxy.request("narrow.test/other")).toMatchObject({ status: 404, text: "page 404" });
});

test("a page carries the route's own response headers", async () => {
  const origin = { origin: "https://a.test" };
  for (const options of [failing(404, origin), { ...DENIED, headers: origin }]) {
    const { text, headers } = await lab.proxy.request("decorated.test", options);
    expect(text).toMatch(/^page/);
    expect(headers).toMatchObject({ "x-frame-options": "DENY", "access-control-allow-origin": "*" });
  }
});

test("the ConfigMap's list and the global default backend serve a Service without pods too", async () => {
  await lab.proxy.apply(
    controllerMap({ nginx: { defaultBackendService: "default/pages" } }, { "custom-http-errors": "410,503" }),
    ingress("global"),
    ingress("vacant", { service: "empty" }),
  );
  expect((await lab.proxy.request("global.test", failing(410))).text).toBe("page 410");
  expect(await lab.proxy.request("vacant.test")).toMatchObject({ status: 503, text: "page 503" });
  expect((await lab.proxy.request("shop.test", failing(410))).echo.app).toBe("web");
});

test("the second hop keeps no old worker alive", async () => {
  await Promise.all(Array.from({ length: 6 }, () => lab.proxy.request("hop.test", { headers: { "x-delay-ms": 50 } })));
  await lab.proxy.apply(controllerMap({ timeouts: { client: "51s" } }));
  // HAProxy's usual pace of closing idle connections would take twice this long.
  await expect.poll(() => lab.proxy.master("show proc"), { timeout: 10_000 }).not.toMatch(/# old workers\n\d/);
});

test("a large page is not taken for the compressed body that it replaces", async () => {
  await lab.proxy.apply(controllerMap({}, { "use-gzip": "true" }));
  for (const path of ["/chunked", "/long"]) {
    const headers = { "accept-encoding": "gzip", "x-page-size": MIB };
    const response = await lab.proxy.request(`varied.test${path}`, { headers });
    expect([response.headers["content-encoding"], response.text === "x".repeat(MIB)]).toEqual([undefined, true]);
  }
});
