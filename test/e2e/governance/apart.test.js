// Under default settings, no namespace gets a request, a name or a key of another's.
import { beforeAll, describe, expect, test } from "vitest";
import {
  backend,
  certificate,
  controllerMap,
  ingress,
  NGINX,
  service,
  startApp,
  tlsSecret,
  useProxy,
} from "../../lab/suite.js";

const PROFILES = { hawser: "standard", "hawser-nginx": "ingress-nginx", contour: "contour" };
const [OLD, YOUNG] = ["2020-01-01T00:00:00Z", "2021-01-01T00:00:00Z"];

describe.each(Object.keys(PROFILES))("under the class %s", (className) => {
  const settings = (more) => controllerMap({ classes: PROFILES, ...more });
  const lab = useProxy({ objects: [settings()] });
  const own = (name, options) => ingress(name, { className, created: OLD, ...options });
  const other = (name, options) => ingress(name, { className, created: YOUNG, namespace: "other", ...options });
  const appOf = async (url) => (await lab.proxy.request(url)).echo?.app;
  beforeAll(async () => {
    const pod = await startApp("other");
    await lab.proxy.apply(service("web", pod, { namespace: "other" }));
    return pod.stop;
  });

  test("a default backend without rules gets no path of another namespace's host, and answers no auth-url there", async () => {
    const catchAll = other("catch-all", { spec: { rules: [], defaultBackend: backend("web") } });
    await lab.proxy.apply(
      own("shop", { paths: ["/app"] }),
      own("signed", { paths: ["/app"], nginx: { "auth-url": "http://$host/oauth2/auth" } }),
      [catchAll, other("neighbour", { paths: ["/app"] })],
    );
    expect(await lab.proxy.status("shop.test/elsewhere")).toBe(404);
    expect([401, 500]).toContain(await lab.proxy.status("signed.test/app"));
    expect(await appOf("unknown.test/")).toBe("other");
    expect(await appOf("neighbour.test/elsewhere")).toBe(className === "hawser-nginx" ? undefined : "other");
    await lab.proxy.apply(settings({ nginx: { defaultBackendService: "default/web" } }));
    expect([await appOf("shop.test/elsewhere"), await appOf("unknown.test/")]).toEqual(["web", "other"]);
    await lab.proxy.remove(catchAll);
  });

  test("a path on another's host takes the admin's grant", async () => {
    await lab.proxy.apply(settings(), own("bank"), other("login", { host: "bank.test", paths: ["/login"] }));
    expect(await appOf("bank.test/login")).toBe("web");
    expect(await lab.proxy.finding("HostConflict", "other/login")).toContain("security.sharedHosts");
    await lab.proxy.apply(settings({ security: { sharedHosts: [{ hosts: ["bank.test"], namespaces: ["other"] }] } }));
    expect(await appOf("bank.test/login")).toBe("other");
  });

  test("so does a name below another's wildcard, and the use of its key", async () => {
    await lab.proxy.apply(
      [settings(), tlsSecret("wild", certificate("*.wild.test"))],
      own("wild", { host: "*.wild.test", tls: "wild" }),
      other("below", { host: "below.wild.test" }),
      other("before", { host: "before.wild.test", created: "2019-01-01T00:00:00Z" }),
    );
    const servedAt = async (host) => {
      const { echo, certificate } = await lab.proxy.request(`https://${host}/`);
      return [echo.app, certificate.subject.CN];
    };
    expect(await servedAt("below.wild.test")).toEqual(["web", "*.wild.test"]);
    expect(await servedAt("before.wild.test")).toEqual(["other", "hawser default certificate"]);
    await lab.proxy.apply(
      settings({ security: { sharedHosts: [{ hosts: ["below.wild.test"], namespaces: ["other"] }] } }),
    );
    expect(await servedAt("below.wild.test")).toEqual(["other", "*.wild.test"]);
  });

  test("a policy's exclusions leave out just what they name", async () => {
    const policy = {
      name: "most",
      names: ["!x-*"],
      namespaces: ["*", "!other"],
      defaults: { [`${NGINX}allowlist-source-range`]: "10.0.0.0/8" },
    };
    await lab.proxy.apply(settings({ policies: [policy] }), own("chosen"), own("x-spared"), other("elsewhere"));
    const statuses = await Promise.all(
      ["chosen", "x-spared", "elsewhere"].map((name) => lab.proxy.status(`${name}.test`)),
    );
    expect(statuses).toEqual([403, 200, 200]);
  });
});
