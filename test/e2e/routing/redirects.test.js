import { describe, expect, test } from "vitest";
import {
  certificate,
  controllerMap,
  expectNoReload,
  HAPROXIES,
  ingress,
  nginxIngress,
  tlsSecret,
  useProxy,
} from "../../lab/suite.js";

async function redirectOf(proxy, url, options) {
  const { status, headers } = await proxy.request(url, options);
  return [status, headers.location].join(" ").trim();
}

describe.each(HAPROXIES)("to HTTPS, on $name", ({ haproxy }) => {
  const lab = useProxy({
    haproxy,
    objects: [
      ingress("std", { tls: true }),
      ingress("asked", { tls: true, nginx: { "ssl-redirect": "true" } }),
      nginxIngress("tls", { tls: true, paths: ["/app", "/.well-known/acme-challenge/token"] }),
      nginxIngress("off", { tls: true, nginx: { "ssl-redirect": "False" } }),
      nginxIngress("bare", { nginx: { "ssl-redirect": "true" } }),
      nginxIngress("forced", { nginx: { "force-ssl-redirect": "true", "ssl-redirect": "false" } }),
      nginxIngress("slash", {
        tls: true,
        nginx: { "preserve-trailing-slash": "true", "use-port-in-redirects": "true" },
      }),
    ],
  });

  test.each([
    ["std.test/a", "200"],
    ["asked.test:80/a/?b", "308 https://asked.test/a/?b"],
    ["https://asked.test/a", "200"],
    ["tls.test/app/", "308 https://tls.test/app"],
    ["tls.test/unmatched?q=1", "308 https://tls.test/unmatched?q=1"],
    ["tls.test/.well-known/acme-challenge/token", "200"],
    ["off.test/a", "200"],
    ["bare.test/a", "200"],
    ["forced.test/a", "308 https://forced.test/a"],
    ["slash.test/a/", "308 https://slash.test:443/a/"],
  ])("%s answers %s", async (url, expected) => expect(await redirectOf(lab.proxy, url)).toBe(expected));

  test("a client cannot skip it with X-Forwarded-Proto", async () => {
    expect(await lab.proxy.status("forced.test", { headers: { "x-forwarded-proto": "https" } })).toBe(308);
  });
});

describe("other redirects", () => {
  const lab = useProxy();

  test("none takes a reload", () =>
    expectNoReload(lab.proxy, () =>
      lab.proxy.apply(
        ingress("moved", { paths: ["/old"], nginx: { "permanent-redirect": "https://new.test$request_uri" } }),
        ingress("solver", { host: "moved.test", paths: ["/.well-known/acme-challenge/token"] }),
        nginxIngress("rooted", { nginx: { "from-to-www-redirect": "true", "app-root": "/shop" } }),
        nginxIngress("path", {
          paths: ["/old"],
          nginx: { "permanent-redirect": "/new", "permanent-redirect-code": "308" },
        }),
        nginxIngress("relative", {
          nginx: { "temporal-redirect": "/new", "relative-redirects": "true", "temporal-redirect-code": "307" },
        }),
        nginxIngress("both", {
          nginx: {
            "temporal-redirect": "https://t.test/%20",
            "permanent-redirect": "https://p.test",
            "denylist-source-range": "0.0.0.0/0",
          },
        }),
        nginxIngress("echoed", { nginx: { "permanent-redirect": "/$arg_to" } }),
        ingress("root", { paths: ["/shop"], nginx: { "app-root": "/shop" } }),
        nginxIngress("nroot", { nginx: { "app-root": "/shop/" } }),
        nginxIngress("dir", { paths: ["/docs/"] }),
        ingress("site", { nginx: { "from-to-www-redirect": "true" } }),
        nginxIngress("nsite", { nginx: { "from-to-www-redirect": "true", "ssl-redirect": "false" }, tls: "nsite" }),
        tlsSecret("nsite", certificate("both names", { names: ["nsite.test", "www.nsite.test"] })),
        ingress("loop", { nginx: { "from-to-www-redirect": "true" } }),
        ingress("loop-www", { host: "www.loop.test", nginx: { "from-to-www-redirect": "true" } }),
      ),
    ));

  test.each([
    ["moved.test/any/path?q=1", "301 https://new.test/any/path?q=1"],
    ["moved.test/.well-known/acme-challenge/token", "200"],
    ["www.rooted.test/", "308 http://rooted.test:80"],
    ["www.rooted.test:8080/", "308 http://rooted.test:8080"],
    ["path.test:8080/old/x", "308 http://path.test:8080/new"],
    ["path.test/else", "404"],
    ["relative.test", "307 /new"],
    ["both.test", "302 https://t.test/%20"],
    ["echoed.test/?to=/evil.test", "301 http://echoed.test/evil.test"],
    ["root.test/", "302 /shop"],
    ["root.test/shop", "200"],
    ["root.test/else", "404"],
    ["nroot.test/?a", "302 http://nroot.test/shop/"],
    ["nroot.test/shop/", "200"],
    ["dir.test/docs?a=1", "301 http://dir.test/docs/?a=1"],
    ["dir.test/docs/", "200"],
    ["site.test/a/?b", "301 http://www.site.test/a/?b"],
    ["www.site.test/a", "200"],
    ["https://www.nsite.test/a/", "308 https://nsite.test:443/a"],
    ["nsite.test/a", "200"],
    ["loop.test/", "301 http://www.loop.test/"],
    ["www.loop.test/", "200"],
  ])("%s answers %s", async (url, expected) => expect(await redirectOf(lab.proxy, url)).toBe(expected));

  test("the www name gets the certificate that covers it", async () => {
    expect((await lab.proxy.request("https://www.nsite.test")).certificate.subject.CN).toBe("both names");
  });

  test("the ConfigMap sets the default, the status and the exempt paths", async () => {
    const keys = { "force-ssl-redirect": "true", "http-redirect-code": "301", "no-tls-redirect-locations": "/open" };
    await lab.proxy.apply(controllerMap({}, keys), nginxIngress("keys", { paths: ["/", "/open"] }));
    expect(await redirectOf(lab.proxy, "keys.test/a")).toBe("301 https://keys.test/a");
    expect(await redirectOf(lab.proxy, "keys.test/open/a")).toBe("200");
  });
});
