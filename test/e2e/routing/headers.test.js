import { gunzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import {
  configMap,
  controllerMap,
  expectNoReload,
  HAPROXIES,
  ingress,
  nginxIngress,
  useProxy,
} from "../../lab/suite.js";

const responding = (headers) => ({ headers: { "x-respond": JSON.stringify(headers) } });

describe("per route", () => {
  const lab = useProxy({
    objects: [controllerMap({ nginx: { allowedResponseHeaders: ["X-Frame-Options", "x-price", "x-lines"] } })],
  });
  const sent = async (url, options) => (await lab.proxy.request(url, options)).echo.headers;
  const received = async (url, options) => (await lab.proxy.request(url, options)).headers;

  test("upstream-vhost, x-forwarded-prefix and connection-proxy-header reach the backend without a reload", async () => {
    await expectNoReload(lab.proxy, () =>
      lab.proxy.apply(
        ingress("mesh", {
          nginx: {
            "upstream-vhost": "$service_name.$namespace.svc:$service_port",
            "x-forwarded-prefix": "/a%20b",
            "connection-proxy-header": "close",
          },
        }),
        nginxIngress("vars", {
          paths: ["/(\\w+)/(.*)"],
          nginx: { "upstream-vhost": "$http_x_tenant.$host", "x-forwarded-prefix": "/$1", "rewrite-target": "/$2" },
        }),
        nginxIngress("norewrite", { nginx: { "x-forwarded-prefix": "/a" } }),
      ),
    );
    expect(await sent("mesh.test", { headers: { connection: "keep-alive" } })).toMatchObject({
      host: "web.default.svc:80",
      "x-forwarded-prefix": "/a%20b",
      connection: "close",
    });
    expect(await sent("vars.test/shop/cart", { headers: { "x-tenant": "blue" } })).toMatchObject({
      host: "blue.vars.test",
      "x-forwarded-prefix": "/shop",
    });
    expect(await sent("norewrite.test")).not.toHaveProperty("x-forwarded-prefix");
  });

  test("custom-request-headers and custom-response-headers set text as text", async () => {
    const nginx = {
      "custom-request-headers": 'X-One:1|X-Odd: a "b" %[src] $c; #d',
      "custom-response-headers": "X-Frame-Options:DENY|Link: <https://a.test>",
    };
    await expectNoReload(lab.proxy, () => lab.proxy.apply(ingress("pairs", { nginx })));
    expect(await sent("pairs.test", { headers: { "x-one": "forged" } })).toMatchObject({
      "x-one": "1",
      "x-odd": 'a "b" %[src] $c; #d',
    });
    expect(await received("pairs.test", responding({ "x-frame-options": "ALLOW" }))).toMatchObject({
      "x-frame-options": "DENY",
      link: "<https://a.test>",
    });
  });

  test("custom-headers follows its ConfigMap, and sets only allowed, clean entries", async () => {
    const entries = { "X-Frame-Options": "DENY", "X-Price": "$5", "X-Secret": "no", "X-Lines": "a\r\nX-Injected: b" };
    await lab.proxy.apply(
      ingress("mapped", { nginx: { "custom-headers": "default/headers" } }),
      configMap("headers", entries),
    );
    const headers = await received("mapped.test");
    expect(headers).toMatchObject({ "x-frame-options": "DENY", "x-price": "$5" });
    expect([headers["x-secret"], headers["x-lines"], headers["x-injected"]]).toEqual([undefined, undefined, undefined]);
    expect(await lab.proxy.finding("InvalidHeader", "mapped")).toContain("skipped");
    await lab.proxy.apply(configMap("headers", { "X-Price": "$6" }));
    expect((await received("mapped.test"))["x-price"]).toBe("$6");
  });

  test("HSTS is asked for under standard, and the default under ingress-nginx", async () => {
    const nginx = { hsts: "true", "hsts-max-age": "60", "hsts-include-subdomains": "true", "hsts-preload": "true" };
    await lab.proxy.apply(
      ingress("none"),
      ingress("on", { nginx: { hsts: "true" } }),
      ingress("all", { nginx }),
      nginxIngress("usual", { paths: ["/a"] }),
    );
    const hsts = async (url) => (await received(url))["strict-transport-security"];
    expect([await hsts("https://none.test"), await hsts("http://on.test")]).toEqual([undefined, undefined]);
    expect(await hsts("https://on.test")).toBe("max-age=15724800");
    expect(await hsts("https://all.test")).toBe("max-age=60; includeSubDomains; preload");
    expect(await hsts("https://usual.test/unmatched")).toBe("max-age=31536000; includeSubDomains");
  });

  test("only the ingress-nginx profile hides the backend's Server header", async () => {
    expect([(await received("none.test")).server, (await received("usual.test/a")).server]).toEqual([
      "echo",
      undefined,
    ]);
  });
});

describe.each(HAPROXIES)("from the controller ConfigMap, on $name", ({ haproxy }) => {
  const keys = {
    "add-headers": "hawser/out",
    "proxy-set-headers": "hawser/in",
    "hide-headers": "X-Powered-By",
    "allow-backend-server-header": "true",
    "hsts-max-age": "5",
    "use-gzip": "true",
    "keep-alive": "30",
  };
  const inHawser = { namespace: "hawser" };
  const lab = useProxy({
    haproxy,
    objects: [
      controllerMap({}, keys),
      configMap("out", { "X-Served": "$ingress_name", "X-Host": "$host" }, inHawser),
      configMap("in", { "X-Client": "$remote_addr" }, inHawser),
      nginxIngress("site"),
    ],
  });

  test("headers are added, hidden and let through", async () => {
    const { headers, echo } = await lab.proxy.request("https://site.test", responding({ "x-powered-by": "php" }));
    expect(headers).toMatchObject({
      "x-served": "site",
      server: "echo",
      "strict-transport-security": "max-age=5; includeSubDomains",
    });
    expect([headers["x-powered-by"], echo.headers["x-client"]]).toEqual([undefined, "198.19.0.1"]);
  });

  test("an unknown host gets the added headers too", async () => {
    const { status, headers } = await lab.proxy.request("unknown.test");
    expect([status, headers["x-host"], headers["x-served"]]).toEqual([404, "unknown.test", undefined]);
  });

  test("use-gzip compresses", async () => {
    const { headers, bytes } = await lab.proxy.request("site.test", {
      headers: { "accept-encoding": "gzip", padding: "x".repeat(2000) },
    });
    expect(headers["content-encoding"]).toBe("gzip");
    expect(JSON.parse(gunzipSync(bytes)).app).toBe("web");
  });
});
