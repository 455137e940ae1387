// What ingress-nginx's end-to-end suite shows of hosts, paths, rewrites and redirects.
import { describe, expect, test } from "vitest";
import { backend, certificate, nginxIngress, service, tlsSecret } from "../../lab/suite.js";
import { useBackends } from "../backends/support.js";
import { expectExchange, play, redirect, SECURE, sending } from "./scenes.js";

const lab = useBackends({ pods: ["other"] });

const LONGEST_NAME = "n".repeat(63);
const REGEX = { "use-regex": "true" };
const exact = (path) => ({ path, type: "Exact", service: "other" });
const [WEB, OTHER] = [{ app: "web" }, { app: "other" }];
const bucket = { apiGroup: "store.test", kind: "Bucket", name: "files" };
const rule = (host, target) => ({ host, http: { paths: [{ path: "/", pathType: "Prefix", backend: target }] } });
const pattern = (path, found, missed) => ({
  paths: [path],
  nginx: REGEX,
  shows: [...found.map((one) => [one, 200]), ...missed.map((one) => [one, 404])],
});

describe("paths and hosts", () => {
  play(
    lab,
    {
      prefix: {
        paths: ["/cart"],
        shows: [
          ["/cart", 200],
          ["/cart/", 200],
          ["/cart/7", 200],
          ["/carton", 404],
        ],
      },
      "exact-and-prefix": {
        paths: [exact("/"), exact("/cart")],
        beside: [{ paths: ["/", "/cart"] }],
        shows: [
          ["/", OTHER],
          ["/any", WEB],
          ["/cart", OTHER],
          ["/cart/7", WEB],
          ["/carton", WEB],
        ],
      },
      "repeated-path": {
        paths: ["/a"],
        beside: [{ paths: ["/a"], service: "other" }],
        isFaulty: true,
        shows: [["/a/b", WEB]],
      },
      "open-pattern": pattern("/order/[0-9]+", ["/order/4", "/order/456", "/order/456x"], ["/order/x"]),
      "closed-pattern": pattern("/order/[0-9]+$", ["/order/4"], ["/order/x", "/order/456x"]),
      "counted-pattern": pattern("/order/[0-9]{2}$", ["/order/45"], ["/order/4", "/order/456", "/order/45x"]),
      "long-pattern": pattern(
        "/order/[0-9]+/item/[a-z]+$",
        ["/order/4/item/x"],
        ["/order/4/item/x1", "/order/x/item/x"],
      ),
      "path-with-directives": {
        paths: ["/fine"],
        beside: [{ paths: ["/x{alias /srv/;}location ~* ^/y"] }],
        shows: [
          ["/fine", 200],
          ["/x", 404],
          ["/y/", 404],
        ],
      },
      "two-hosts": {
        spec: { rules: [rule("two-hosts.test", backend("web")), rule("second.test", backend("other"))] },
        shows: [
          ["/", WEB],
          [{ host: "second.test" }, OTHER],
        ],
      },
      "rule-without-paths": {
        spec: { defaultBackend: backend("web"), rules: [{ host: "rule-without-paths.test" }] },
        nginx: { "upstream-vhost": "inner.test" },
        shows: [
          ["/a", { pod: { host: "inner.test" } }],
          [{ host: "nobody.test" }, 404],
        ],
      },
      alias: {
        paths: ["/a"],
        beside: [{ paths: ["/b"], nginx: { "server-alias": "also.test" } }],
        shows: [
          ["/a", 200],
          [{ host: "also.test", path: "/a" }, { pod: { host: "also.test" } }],
        ],
      },
      "alias-of-two": {
        spec: { rules: [rule("zebra.test", backend("web")), rule("aardvark.test", backend("other"))] },
        nginx: { "server-alias": ".zone.test, http://unmatched.test" },
        shows: [
          [{ host: "zone.test" }, OTHER],
          [{ host: "a.b.zone.test" }, OTHER],
          [{ host: "unmatched.test" }, 404],
        ],
      },
      "long-service-name": { service: LONGEST_NAME, shows: [["/", 200]] },
      "no-service": { service: "absent", shows: [["/", 503]] },
      "no-endpoints": { service: "empty", shows: [["/", 503]] },
      "resource-backend": {
        spec: { rules: [rule("resource-backend.test", { resource: bucket })] },
        shows: [["/", 404]],
      },
      "stand-in": {
        service: "absent",
        nginx: { "default-backend": "other" },
        shows: [
          [
            sending({ "x-request-id": "r1" }, { path: "/a/b" }),
            {
              app: "other",
              url: "/a/b",
              pod: { "x-code": "503", "x-ingress-name": "stand-in", "x-service-name": "absent", "x-request-id": "r1" },
            },
          ],
        ],
      },
      "other-class": { className: "elsewhere", shows: [["/", 404]] },
      "class-annotation": {
        className: "",
        annotations: { "kubernetes.io/ingress.class": "hawser-nginx" },
        shows: [["/", 200]],
      },
      "other-class-annotation": {
        className: "",
        annotations: { "kubernetes.io/ingress.class": "elsewhere" },
        shows: [["/", 404]],
      },
      "no-class": { className: "", shows: [["/", 404]] },
    },
    { objects: ({ web, pods }) => [service("other", pods.other), service(LONGEST_NAME, web), service("empty")] },
  );

  test.each(["GET", "POST"])("a %s that matches nothing gets 404, with and without TLS and a name", async (method) => {
    for (const host of [lab.proxy.address, "nobody.test"])
      for (const isSecure of [false, true])
        await expectExchange(lab.proxy, host, { method, isSecure, path: "/a", servername: "" }, 404);
  });

  test("an Ingress comes and goes with its class", async () => {
    for (const [className, status] of [
      ["hawser-nginx", 200],
      ["", 404],
      ["hawser-nginx", 200],
    ]) {
      await lab.proxy.apply(nginxIngress("moving", { className }));
      expect(await lab.proxy.status("moving.test")).toBe(status);
    }
  });
});

describe("rewrites", () => {
  const toNew = { "rewrite-target": "/new/place" };
  play(lab, {
    "to-root": {
      paths: ["/old"],
      nginx: { "rewrite-target": "/", "enable-rewrite-log": "true" },
      shows: [["/old", { url: "/" }]],
    },
    "longer-plain-path": {
      paths: ["/.well-known/keys"],
      beside: [{ nginx: toNew }],
      shows: [
        ["/.well-known/keys", { url: "/.well-known/keys" }],
        ["/else", { url: "/new/place" }],
      ],
    },
    "longer-pattern": {
      paths: ["/doc"],
      beside: [{ paths: ["/doc.+"], nginx: { ...REGEX, ...toNew } }],
      shows: [
        ["/doc", { url: "/doc" }],
        ["/doc/a", { url: "/new/place" }],
      ],
    },
    "longer-text-wins": {
      paths: ["/doc/abc"],
      beside: [{ paths: ["/doc/[a-z]{3}"], nginx: { ...REGEX, ...toNew } }],
      shows: [["/doc/abc", { url: "/new/place" }]],
    },
    capture: {
      paths: ["/doc/(.+)"],
      nginx: { ...REGEX, "rewrite-target": "/new/$1" },
      shows: [["/doc/a", { url: "/new/a" }]],
    },
    "prefix-header": {
      nginx: { ...toNew, "x-forwarded-prefix": "/shop" },
      shows: [["/", { pod: { "x-forwarded-prefix": "/shop" } }]],
    },
    "empty-prefix-header": {
      nginx: { ...toNew, "x-forwarded-prefix": "" },
      shows: [["/", { pod: { "x-forwarded-prefix": undefined } }]],
    },
  });
});

describe("redirects", () => {
  const www = { "from-to-www-redirect": "true" };
  const moved = (target, more) => ({
    paths: ["/old"],
    nginx: { "permanent-redirect": target, ...more },
    service: "absent",
  });
  play(
    lab,
    {
      root: { nginx: { "app-root": "/shop" }, shows: [["/", redirect(302, "http://root.test/shop")]] },
      "relative-root": {
        nginx: { "app-root": "/shop", "relative-redirects": "true" },
        shows: [["/", redirect(302, "http://relative-root.test/shop")]],
      },
      "odd-code": {
        ...moved("http://new.test", { "permanent-redirect-code": "0" }),
        shows: [["/old", redirect(301, "http://new.test")]],
      },
      forced: { nginx: { "force-ssl-redirect": "true" }, shows: [["/", redirect(308, "https://forced.test")]] },
      "missing-secret": {
        tls: "absent",
        shows: [
          ["/", redirect(308, "https://missing-secret.test")],
          [SECURE, 200],
        ],
      },
      slash: {
        tls: true,
        nginx: { "preserve-trailing-slash": "true" },
        shows: [["/", redirect(308, "https://slash.test/")]],
      },
      moved: { ...moved("http://new.test"), shows: [["/old", redirect(301, "http://new.test")]] },
      coded: {
        ...moved("http://new.test", { "permanent-redirect-code": "302" }),
        shows: [["/old", redirect(302, "http://new.test")]],
      },
      absolute: {
        ...moved("/new", { "relative-redirects": "false" }),
        shows: [["/old", redirect(301, "http://absolute.test/new")]],
      },
      relative: { ...moved("/new", { "relative-redirects": "true" }), shows: [["/old", redirect(301, "/new")]] },
      bare: { nginx: www, shows: [[{ host: "www.bare.test", path: "/a" }, redirect(308, "http://bare.test:80/a")]] },
      both: {
        nginx: www,
        tls: "both",
        shows: [
          [
            { ...SECURE, host: "www.both.test" },
            { ...redirect(308, "https://both.test:443"), certificate: "both" },
          ],
          [SECURE, 200],
        ],
      },
    },
    { objects: [tlsSecret("both", certificate("both", { names: ["both.test", "www.both.test"] }))] },
  );
});

describe("an Ingress without rules", () => {
  const spec = { rules: [], defaultBackend: backend("web") };
  const nginx = { "rewrite-target": "/new", "upstream-vhost": "inner.test" };
  play(lab, { "catch-all": { spec, nginx, shows: [["/a/b", { url: "/a/b", pod: { host: "inner.test" } }]] } });
});
