// No spelling of a path, and no neighbouring route, leads round a guard.
import { describe, expect, test } from "vitest";
import { controllerMap, HAPROXIES, ingress, nginxIngress, useProxy } from "../../lab/suite.js";

const STAFF = "198.19.7.7";
const ONLY_STAFF = { "allowlist-source-range": `${STAFF}/32` };
const CLASSES = { hawser: "standard", "hawser-nginx": "ingress-nginx", contour: "contour" };
const loosely = (path) => ({ path, type: "ImplementationSpecific" });

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const lab = useProxy({ haproxy, objects: [controllerMap({ classes: CLASSES })] });
  const statuses = (host, paths, options) => Promise.all(paths.map((path) => lab.proxy.status(host + path, options)));

  describe("a pattern that PCRE gives up on", () => {
    const PATTERN = "/admin/([a-z0-9]|-|_)+$";
    const LONG = "a".repeat(8000);

    test.each(Object.keys(CLASSES))("leaves a guarded path closed under %s", async (className) => {
      const host = `costly-${className}.test`;
      await lab.proxy.apply(
        ingress(`costly-open-${className}`, { host, className }),
        ingress(`costly-${className}`, {
          host,
          className,
          paths: [PATTERN],
          nginx: { ...ONLY_STAFF, "use-regex": "true" },
        }),
      );
      expect(await statuses(host, ["/admin/short", `/admin/${LONG}`, `/other/${LONG}`])).toEqual([403, 500, 200]);
    });

    test.each([
      ["if", `if ($uri ~ "${PATTERN}") { return 403; }`],
      ["location", `location ~ "${PATTERN}" { deny all; }`],
      ["rewrite", `rewrite "${PATTERN}" /denied last; location /denied { return 403; }`],
    ])("refuses the request in a snippet's %s", async (name, snippet) => {
      await lab.proxy.apply(nginxIngress(`costly-${name}`, { nginx: { "server-snippet": snippet } }));
      const paths = ["/x/admin/short", `/x/admin/${LONG}`, `/other/${LONG}`];
      expect(await statuses(`costly-${name}.test`, paths)).toEqual([403, 500, 200]);
    });
  });

  describe("ImplementationSpecific", () => {
    const PATHS = ["/admin", "/admin/x", "/admin.php", "/administrator", "/adm", "/Admin"];

    test.each([
      ["hawser", [403, 403, 200, 200, 200, 200]],
      ["hawser-nginx", [403, 403, 403, 403, 200, 200]],
      ["contour", [403, 403, 403, 403, 200, 200]],
    ])("matches under %s as that profile's controller does", async (className, expected) => {
      const host = `loose-${className}.test`;
      await lab.proxy.apply(
        ingress(`loose-open-${className}`, { host, className }),
        ingress(`loose-${className}`, { host, className, paths: [loosely("/admin")], nginx: ONLY_STAFF }),
      );
      expect(await statuses(host, PATHS)).toEqual(expected);
    });

    test("stays a string prefix beside a Prefix of the same text", async () => {
      const paths = ["/admin", loosely("/admin"), loosely("/docs/"), loosely("/files")];
      await lab.proxy.apply(
        nginxIngress("twins", { paths, nginx: ONLY_STAFF }),
        nginxIngress("twins-open", { host: "twins.test", paths: ["/", "/files/"] }),
      );
      const asked = ["/admin", "/admin.php", "/docs", "/docs/x", "/docsx", "/files", "/files/x"];
      expect(await statuses("twins.test", asked)).toEqual([403, 403, 301, 403, 200, 403, 200]);
    });

    test("is a pattern for the whole path under contour, if it looks like one", async () => {
      const [host, className] = ["whole.test", "contour"];
      await lab.proxy.apply(
        ingress("whole-open", { host, className }),
        ingress("whole", { host, className, paths: ["/v[0-9]+/keys", "/a%20b"].map(loosely), nginx: ONLY_STAFF }),
      );
      const asked = ["/v12/keys", "/v12/keys/1", "/V12/keys", "/a%20b"];
      expect(await statuses(host, asked)).toEqual([403, 200, 200, 403]);
    });
  });

  describe("an open pattern", () => {
    const pattern = (name, host, className, path, nginx) =>
      ingress(name, { host, className, paths: [loosely(path)], nginx: { "use-regex": "true", ...nginx } });

    test.each(Object.keys(CLASSES))("takes nothing from a longer guarded path under %s", async (className) => {
      const host = `greedy-${className}.test`;
      await lab.proxy.apply(
        pattern(`greedy-${className}`, host, className, "/(.*)/?(.*)"),
        pattern(`greedy-dots-${className}`, host, className, "/...../(.*)/?(.*)/?"),
        pattern(`greedy-part-${className}`, host, className, "/admin/public/(.*)"),
        ingress(`greedy-admin-${className}`, { host, className, paths: ["/admin"], nginx: ONLY_STAFF }),
        pattern(`greedy-keys-${className}`, host, className, "/keys/.+", ONLY_STAFF),
      );
      const asked = ["/admin", "/admin/x", "/keys/1", "/admin/public/x", "/x"];
      expect(await statuses(host, asked)).toEqual([403, 403, 403, 200, 200]);
      expect(await statuses(host, ["/admin/x"], { from: STAFF })).toEqual([200]);
    });

    test.each([
      ["/(api|admin)(/|$)(.*)", "/admin", [403, 403, 200]],
      ["/admin(/|$)(.*)", "/admin", [403, 403, 404]],
      ["/admin/.+", "/admin", [403, 403, 404]],
      ["/(.*)", "/", [403, 403, 403]],
      ["/admin/.*[.]css", "/admin", [403, 200, 404]],
      ["/admin/?$", "/admin", [200, 403, 404]],
      ["/.*[.]css", "/", [403, 200, 403]],
    ])("%s opens at most a part of the guarded %s", async (open, guarded, expected) => {
      const host = "equal.test";
      await lab.proxy.apply(
        pattern("equal-open", host, "hawser", open),
        ingress("equal-guarded", { host, paths: [guarded], nginx: ONLY_STAFF }),
      );
      expect(await statuses(host, ["/admin", "/admin/a.css", "/api/x"])).toEqual(expected);
    });

    test("takes nothing from a guarded pattern with a shorter text", async () => {
      await lab.proxy.apply(
        pattern("tie-open", "tie.test", "hawser", "/(.*)/?(.*)"),
        pattern("tie-guarded", "tie.test", "hawser", "/.*/admin", ONLY_STAFF),
      );
      expect(await statuses("tie.test", ["/a/admin", "/a/b"])).toEqual([403, 200]);
    });

    test("keeps its requests where the longer path adds no guard, or only a weaker one", async () => {
      const host = "keeps.test";
      await lab.proxy.apply(
        pattern("keeps", host, "hawser", "/.*[.]php", ONLY_STAFF),
        ingress("keeps-limited", { host, paths: ["/limited"], nginx: { "limit-rps": "1000" } }),
        ingress("keeps-plain", { host, paths: ["/plain"] }),
      );
      expect(await statuses(host, ["/limited/a.php", "/plain/a.php", "/limited/a"])).toEqual([403, 403, 200]);
    });
  });

  describe("dot segments", () => {
    test.each([
      ["/admin/../x?to=/a/../b", "/x?to=/a/../b"],
      ["/admin/%2e%2E/x", "/x"],
      ["/admin/..%2Fx", "/x"],
      ["/admin%2f..%2fx", "/x"],
      ["/admin//../x", "/x"],
      ["/a/./b/c/..", "/a/b/"],
      ["/admin/..", "/"],
      ["/a//b%2Fc/d/../%41", "/a//b%2Fc/%41"],
      ["//a%2Fb//c/..d/e../...", "//a%2Fb//c/..d/e../..."],
    ])("%s reaches the pod as %s", async (sent, received) => {
      await lab.proxy.apply(
        ingress("dots"),
        ingress("dots-admin", { host: "dots.test", paths: ["/admin"], nginx: ONLY_STAFF }),
      );
      expect((await lab.proxy.request(`dots.test${sent}`)).echo.url).toBe(received);
    });

    test("that only some servers resolve get 400", async () => {
      await lab.proxy.apply(ingress("dots"));
      const asked = ["/x/..;/admin", "/x/..\\admin", "/x\\..\\admin", "/x/%2e%2e%5cadmin", "/x/a;b\\c"];
      expect(await statuses("dots.test", asked)).toEqual([400, 400, 400, 400, 200]);
    });

    test("that a rewrite would put together get 400", async () => {
      await lab.proxy.apply(nginxIngress("joined", { paths: ["/pub(.*)"], nginx: { "rewrite-target": "/public/$1" } }));
      expect(await statuses("joined.test", ["/pub../admin", "/pub..", "/pub..x"])).toEqual([400, 400, 200]);
    });
  });
});
