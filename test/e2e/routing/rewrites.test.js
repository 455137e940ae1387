import { describe, expect, test } from "vitest";
import {
  controllerMap,
  expectNoReload,
  forThisTest,
  HAPROXIES,
  ingress,
  service,
  startApp,
  useProxy,
} from "../../lab/suite.js";

const NGINX_CLASS = { className: "hawser-nginx" };

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const lab = useProxy({
    haproxy,
    objects: [
      ingress("strip", { paths: ["/api(/|$)(.*)"], nginx: { "rewrite-target": "/$2" } }),
      ingress("swap", { paths: ["/(\\w+)/(\\w+)"], nginx: { "rewrite-target": "/$2/$1/$namespace?via=$arg_from" } }),
      ingress("fixed", { paths: ["/app", "/"], nginx: { "rewrite-target": "/" } }),
      ingress("away", { paths: ["/(.*)"], nginx: { "rewrite-target": "https://new.test/v2/$1" } }),
      ingress("look", { paths: ["/((?!internal/).*)", "/x|/y"], nginx: { "use-regex": "true" } }),
      ingress("plain", { paths: ["/only"] }),
      ingress("moved", { paths: ["/old/(.*)"], nginx: { "use-regex": "true", "permanent-redirect": "/new/$1" } }),
      ingress("tenant", { paths: ["/(\\w+)/home"], nginx: { "rewrite-target": "/", "x-forwarded-prefix": "/$1" } }),
    ],
  });
  const url = async (target) => (await lab.proxy.request(target)).echo?.url;

  test("rewrite-target fills in captures and keeps the query", async () => {
    expect(await url("strip.test/api/users?page=2")).toBe("/users?page=2");
    expect(await url("strip.test/API")).toBe("/");
    expect(await lab.proxy.status("strip.test/apiary")).toBe(404);
    expect(await url("swap.test/a/b?from=c")).toBe("/b/a/default?via=c&from=c");
  });

  test("the path's captures also fill redirects and headers", async () => {
    expect((await lab.proxy.request("moved.test/old/a%20b")).headers.location).toBe("/new/a%20b");
    const { echo } = await lab.proxy.request("tenant.test/acme/home");
    expect([echo.url, echo.headers["x-forwarded-prefix"]]).toEqual(["/", "/acme"]);
  });

  test("a capture cannot add a query, a line or a parent segment", async () => {
    expect(await url("strip.test/api/a%3Fb%20c%25%23")).toBe("/a%3Fb%20c%25%23");
    expect(await url("strip.test/api/a%0dX:%20y")).toBe("/a%0DX:%20y");
    expect(await lab.proxy.status("strip.test/api/%2e%2e/secret")).toBe(404);
  });

  test("a fixed target replaces the whole path, except where it equals the rule's", async () => {
    expect(await url("fixed.test/app/deep?q=1")).toBe("/?q=1");
    expect(await url("fixed.test/other")).toBe("/other");
  });

  test("a URL as the target redirects", async () => {
    const { status, headers } = await lab.proxy.request("away.test/a?b=c");
    expect([status, headers.location]).toEqual([302, "https://new.test/v2/a?b=c"]);
  });

  test("use-regex paths are PCRE, and stay on their host", async () => {
    expect(await lab.proxy.status("look.test/public")).toBe(200);
    expect(await lab.proxy.status("look.test/internal/y")).toBe(404);
    expect(await lab.proxy.status("plain.test/y")).toBe(404);
  });
});

describe("which paths become patterns", () => {
  const lab = useProxy();
  const app = async (target) => (await lab.proxy.request(target)).echo?.app;
  const pair = (host, options) => [
    ingress(`${host}-regex`, { ...options, host: `${host}.test`, paths: ["/v[0-9]+"], nginx: { "use-regex": "true" } }),
    ingress(`${host}-plain`, {
      ...options,
      host: `${host}.test`,
      paths: ["/foo", "/v1/longer/path"],
      service: "other",
    }),
  ];

  test("standard: only the Ingress's own, before prefixes unless regexMatchOrder is last", async () => {
    await expectNoReload(lab.proxy, async () =>
      lab.proxy.apply(pair("std"), service("other", await forThisTest(startApp("other")))),
    );
    expect(await app("std.test/FOObar")).toBeUndefined();
    expect(await app("std.test/v1/longer/path")).toBe("web");
    await lab.proxy.apply(controllerMap({ routing: { regexMatchOrder: "last" } }));
    expect([await app("std.test/v1/longer/path"), await app("std.test/V2")]).toEqual(["other", "web"]);
  });

  test("ingress-nginx: all of the namespace's, longest first; other namespaces keep their matching", async () => {
    const other = await forThisTest(startApp("other"));
    const guest = ingress("guest", {
      ...NGINX_CLASS,
      namespace: "guest",
      host: "ngx.test",
      paths: ["/v2/guest/area", "/bar"],
    });
    await lab.proxy.apply(
      controllerMap({ security: { sharedHosts: [{ hosts: ["ngx.test"] }] } }),
      pair("ngx", NGINX_CLASS),
      service("other", other),
    );
    await lab.proxy.apply(guest, service("web", await forThisTest(startApp("guest")), { namespace: "guest" }));
    expect(await app("ngx.test/FOObar")).toBe("other");
    expect(await app("ngx.test/v1/longer/path")).toBe("other");
    expect(await app("ngx.test/v1/short")).toBe("web");
    expect([await app("ngx.test/v2/guest/area/x"), await app("ngx.test/bar"), await app("ngx.test/barn")]).toEqual([
      "guest",
      "guest",
      undefined,
    ]);
  });

  test("a pattern that does not compile is reported and never reaches HAProxy", async () => {
    await lab.proxy.apply(ingress("broken", { paths: ["/a)|(.*", "/good"], nginx: { "use-regex": "true" } }));
    expect(await lab.proxy.finding("InvalidPath", "broken")).toContain("a ) has no ( before it");
    expect([await lab.proxy.status("broken.test/good"), await lab.proxy.status("broken.test/z")]).toEqual([200, 404]);
  });
});
