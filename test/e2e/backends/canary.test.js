import { describe, expect, test } from "vitest";
import { expectNoReload, ingress, service } from "../../lab/suite.js";
import { appOf, appsOf, CLASSES, NGINX_CLASS, openSession, repeat, useBackends } from "./support.js";

const lab = useBackends({
  pods: ["next", "other"],
  objects: ({ pods }) => [service("next", pods.next), service("other", pods.other), service("empty")],
});

/** Applies a main and its canary on a new host, and returns the host. */
async function pair(name, className, nginx, { main, canary } = {}) {
  const host = `${name}-${className}.test`;
  await expectNoReload(lab.proxy, () =>
    lab.proxy.apply(
      ingress(`${name}-${className}`, { className, ...main }),
      ingress(`${name}-${className}-next`, {
        className,
        host,
        service: "next",
        nginx: { canary: "true", ...nginx },
        ...canary,
      }),
    ),
  );
  return host;
}

const header = (value) => ({ headers: { "x-canary": value } });
const all = { "canary-weight": "100" };

describe.each(CLASSES)("in class %s", (className) => {
  test("the weight is a share of the total", async () => {
    const share = async (nginx) => {
      const host = await pair("weight", className, nginx);
      return (await repeat(60, () => appOf(lab.proxy, host))).filter((app) => app === "next").length / 60;
    };
    expect(await share({ "canary-weight": "0" })).toBe(0);
    expect(await share(all)).toBe(1);
    expect(Math.abs((await share({ ...all, "canary-weight-total": "200" })) - 0.5)).toBeLessThan(0.35);
  });

  test("the header comes before the cookie, and the cookie before the weight", async () => {
    const nginx = { "canary-by-header": "X-Canary", "canary-by-cookie": "beta" };
    const host = await pair("order", className, nginx);
    const app = (headers) => appOf(lab.proxy, host, { headers });
    expect(await app({})).toBe("web");
    expect(await app({ "x-canary": "always", cookie: "beta=never" })).toBe("next");
    expect(await app({ "x-canary": "never", cookie: "beta=always" })).toBe("web");
    expect(await app({ cookie: "a=b; beta=always" })).toBe("next");
    expect(await app({ "x-canary": "yes" })).toBe(className === NGINX_CLASS ? "web" : "next");
    await pair("order", className, { ...nginx, ...all });
    expect([await app({ cookie: "beta=never" }), await app({ cookie: "beta=maybe" })]).toEqual(["web", "next"]);
  });

  test.each([
    [{ "canary-by-header-value": "beta, v2" }, "beta, v2"],
    [{ "canary-by-header-pattern": "v[2-9]$" }, "app-v3"],
  ])("%j replaces always", async (condition, matching) => {
    const host = await pair("value", className, { "canary-by-header": "X-Canary", ...condition });
    expect(await appOf(lab.proxy, host, header(matching))).toBe("next");
    expect(await appOf(lab.proxy, host, header("always"))).toBe("web");
  });

  test("the main's guards and values hold on the canary", async () => {
    const nginx = { "denylist-source-range": "198.19.9.9", "rewrite-target": "/new", "proxy-read-timeout": "300ms" };
    const host = await pair("guarded", className, all, { main: { nginx } });
    expect((await lab.proxy.request(host)).echo).toMatchObject({ app: "next", url: "/new" });
    expect(await lab.proxy.status(host, { from: "198.19.9.9" })).toBe(403);
    expect(await lab.proxy.status(host, { body: "x", headers: { "x-delay-ms": 10_000 } })).toBe(504);
  });

  test("a canary counts against its main's rate limit, and against its own", async () => {
    // ingress-nginx admits one request more.
    const [overLimit, second] = className === NGINX_CLASS ? [503, "next"] : [429, 429];
    const once = { "limit-rpm": "1", "limit-burst-multiplier": "1" };
    const byHeader = { "canary-by-header": "X-Canary" };
    const apps = (host, side, from) => repeat(3, () => appOf(lab.proxy, host, { ...header(side), from }));
    const onMain = await pair("main-limit", className, byHeader, { main: { nginx: once } });
    expect(await apps(onMain, "always")).toEqual(["next", second, overLimit]);
    expect(await apps(onMain, "never")).toEqual(Array(3).fill(overLimit));

    const own = { ...byHeader, ...once, "limit-allowlist": "198.19.9.9" };
    const main = { nginx: { "limit-rps": "1000", "limit-connections": "9" } };
    const onCanary = await pair("own-limit", className, own, { main });
    expect(await apps(onCanary, "always")).toEqual(["next", second, overLimit]);
    expect(await apps(onCanary, "always", "198.19.9.9")).toEqual(["next", "next", "next"]);
    expect(await apps(onCanary, "never")).toEqual(["web", "web", "web"]);
  });

  test("a canary alone leaves its host to the rules without one", async () => {
    const hostless = ingress("hostless", { className, host: "", service: "other" });
    await lab.proxy.apply(hostless, ingress("lone", { className, service: "next", nginx: { canary: "true", ...all } }));
    expect(await appOf(lab.proxy, "lone.test")).toBe("other");
    await lab.proxy.remove(hostless);
  });

  test("a canary without endpoints gets nothing", async () => {
    expect(await appOf(lab.proxy, await pair("bare", className, all, { canary: { service: "empty" } }))).toBe("web");
    const host = await pair("orphan", className, all, { main: { service: "empty" } });
    expect(await appOf(lab.proxy, host)).toBe(className === NGINX_CLASS ? 503 : "next");
  });

  test("affinity keeps a session on its side, unless the canary is legacy", async () => {
    const main = { nginx: { affinity: "cookie" } };
    const host = await pair("sticky", className, all, { main });
    const onCanary = await openSession(lab.proxy, host);
    await pair("sticky", className, {}, { main });
    const onMain = await openSession(lab.proxy, host);
    await pair("sticky", className, { "canary-weight": "50" }, { main });
    expect(await appsOf(lab.proxy, host, onCanary.again, 20)).toEqual(["next"]);
    expect(await appsOf(lab.proxy, host, onMain.again, 20)).toEqual(["web"]);
    await pair("sticky", className, { "affinity-canary-behavior": "legacy" }, { main });
    expect(await appOf(lab.proxy, host, onCanary.again)).toBe("web");
  });
});

test("under ingress-nginx, a canary takes every path of its main's Service port", async () => {
  const main = { paths: ["/a", "/b", { path: "/c", service: "other" }] };
  const apps = async (className) => {
    const host = await pair("reach", className, all, { main, canary: { paths: ["/a"] } });
    return Promise.all(["a", "b", "c"].map((path) => appOf(lab.proxy, `${host}/${path}`)));
  };
  expect(await apps(NGINX_CLASS)).toEqual(["next", "next", "other"]);
  expect(await apps("hawser")).toEqual(["next", "web", "other"]);
});

test("under standard, the paths need only overlap", async () => {
  const wider = await pair("wider", "hawser", all, { main: { paths: ["/api"] } });
  expect([await appOf(lab.proxy, `${wider}/api`), await appOf(lab.proxy, wider)]).toEqual(["next", 404]);
  const narrower = await pair("narrower", "hawser", all, { canary: { paths: ["/v2"] } });
  expect([await appOf(lab.proxy, `${narrower}/v2`), await appOf(lab.proxy, narrower)]).toEqual(["next", "web"]);
});

test("under standard, a canary has timeouts of its own", async () => {
  const host = await pair("own", "hawser", { ...all, "proxy-read-timeout": "200ms" });
  expect(await lab.proxy.status(host, { body: "x", headers: { "x-delay-ms": 10_000 } })).toBe(504);
});
